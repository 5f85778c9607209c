//! What each namespace that is not trusted may use, how much it uses, and the refusals.
//!
//! A budget refuses only growth. Whatever uses a budget keeps its own account, and reports the sum
//! here for the metrics.

mod args;
mod components;
mod includes;
mod polls;
mod render_time;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, Weak};

use freshet_reason::{Fault, Reason};
use freshet_service::metrics::catalog::{
    BUDGET_LIMIT, BUDGET_REFUSALS, BUDGET_SLOWED, BUDGET_USED,
};
use freshet_service::metrics::{Metrics, Sample};
use freshet_service::slowed::SlowedSources;
use freshet_service::sync::lock;
use tokio::sync::Notify;
use tokio::time::Instant;

pub use self::args::BudgetArgs;
pub use self::components::{Admission, ComponentClaim};
pub use self::includes::{IncludeAccount, IncludeClaim};
pub use self::polls::PollClaim;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Budget {
    StoredBytes,
    Components,
    Includes,
    FetchesPerMinute,
    RenderSeconds,
}

impl Budget {
    const ALL: [Self; 5] = [
        Self::StoredBytes,
        Self::Components,
        Self::Includes,
        Self::FetchesPerMinute,
        Self::RenderSeconds,
    ];

    fn label(self) -> &'static str {
        match self {
            Self::StoredBytes => "stored_bytes",
            Self::Components => "components",
            Self::Includes => "includes",
            Self::FetchesPerMinute => "fetches_per_minute",
            Self::RenderSeconds => "render_seconds",
        }
    }

    #[expect(clippy::cast_precision_loss, reason = "exact below 2^53")]
    fn limit(self, args: &BudgetArgs) -> f64 {
        match self {
            Self::StoredBytes => args.budget_stored_size as f64,
            Self::Components => args.budget_components as f64,
            Self::Includes => args.budget_includes as f64,
            Self::FetchesPerMinute => args.budget_fetches as f64,
            Self::RenderSeconds => args.budget_render_time.as_secs_f64(),
        }
    }

    /// The unit of the limit, the flag, and how a tenant makes room.
    fn wording(self) -> [&'static str; 3] {
        match self {
            Self::StoredBytes => [
                "stored bytes",
                "--budget-stored-size",
                "delete a Component, or make a source smaller",
            ],
            Self::Components => ["Components", "--budget-components", "delete a Component"],
            Self::Includes => ["includes", "--budget-includes", "use fewer includes"],
            Self::FetchesPerMinute => [
                "fetches a minute",
                "--budget-fetches",
                "the source is polled less often meanwhile; increase source.interval",
            ],
            Self::RenderSeconds => {
                ["seconds of rendering an hour", "--budget-render-time", "wait a few minutes"]
            }
        }
    }
}

#[derive(Default)]
struct Account {
    used: f64,
    refusals: u32,
    /// For render time, which is given back as time passes.
    given_back_at: Option<Instant>,
}

type Accounts = Arc<Mutex<BTreeMap<String, BTreeMap<Budget, Account>>>>;

/// The budgets of all namespaces. Clones share them.
#[derive(Clone)]
pub struct Budgets {
    pub limits: BudgetArgs,
    accounts: Accounts,
    components: Arc<Mutex<components::Ledger>>,
    includes: Arc<Mutex<includes::Ledger>>,
    polls: Arc<Mutex<polls::Ledger>>,
    slowed: SlowedSources,
}

impl Budgets {
    pub fn new(limits: BudgetArgs, metrics: &Metrics) -> Self {
        let budgets = Self {
            limits: limits.clone(),
            accounts: Accounts::default(),
            components: Arc::default(),
            includes: Arc::default(),
            polls: Arc::default(),
            slowed: SlowedSources::new(
                "--budget-fetches",
                "the Fetched condition of a Component says so if it is affected",
            ),
        };
        let slowed = budgets.slowed.clone();
        metrics.gauges(BUDGET_SLOWED.name, BUDGET_SLOWED.help, move || vec![slowed.sample()]);
        let each = |read: fn(&Account) -> f64| {
            let budgets = budgets.clone();
            move || {
                budgets.give_back_render_time();
                let mut samples = Vec::new();
                for (tenant, own) in &*lock(&budgets.accounts) {
                    samples.extend(own.iter().map(|(budget, account)| {
                        Sample::new([("tenant", tenant), ("budget", budget.label())], read(account))
                    }));
                }
                samples
            }
        };
        metrics.gauges(BUDGET_USED.name, BUDGET_USED.help, each(|it| it.used));
        metrics.counters(BUDGET_REFUSALS.name, BUDGET_REFUSALS.help, each(|it| it.refusals.into()));
        metrics.gauges(BUDGET_LIMIT.name, BUDGET_LIMIT.help, move || {
            Budget::ALL.map(|it| Sample::new([("budget", it.label())], it.limit(&limits))).into()
        });
        budgets
    }

    #[cfg(test)]
    fn with(change: impl FnOnce(&mut BudgetArgs)) -> Self {
        let mut limits = BudgetArgs::default();
        change(&mut limits);
        Self::new(limits, &Metrics::default())
    }

    /// Says whether every Component has been seen. Until then nothing grows, because it is not known
    /// what a namespace already uses.
    pub fn set_listed(&self, is_listed: bool) {
        self.set_components_listed(is_listed);
        self.set_includes_listed(is_listed);
    }

    /// Sets what the metrics show. The series of a namespace end once the namespace uses nothing.
    pub fn set_used(&self, namespace: &str, budget: Budget, used: f64) {
        let mut accounts = lock(&self.accounts);
        let own = accounts.entry(namespace.into()).or_default();
        own.entry(budget).or_default().used = used;
        if own.values().all(|account| account.used <= 0.0) {
            accounts.remove(namespace);
        }
    }

    /// Counts a refusal, and describes it. The message has no figure that changes, so a Component
    /// that is refused again writes no status.
    pub fn refuse(&self, namespace: &str, budget: Budget) -> Fault {
        let mut accounts = lock(&self.accounts);
        let account = accounts.entry(namespace.into()).or_default().entry(budget).or_default();
        // To Prometheus, a counter that wraps has been reset.
        account.refusals = account.refusals.wrapping_add(1);
        let limit = budget.limit(&self.limits);
        let [unit, flag, remedy] = budget.wording();
        let message = format!(
            "this would exceed the budget of namespace {namespace}, which is {limit} {unit} \
             ({flag}); {remedy}, and Freshet continues automatically"
        );
        Fault::new(Reason::BudgetExceeded, message)
    }
}

/// The workers that wait for room, each once.
#[derive(Default)]
struct Waiting(HashMap<usize, Weak<Notify>>);

impl Waiting {
    fn add(&mut self, wake: &Arc<Notify>) {
        // Before the map grows, so that the workers that have ended do not pile up.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, wake| wake.strong_count() > 0);
        }
        self.0.insert(Arc::as_ptr(wake).addr(), Arc::downgrade(wake));
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn wake_all(&mut self) {
        self.0.drain().filter_map(|(_, wake)| wake.upgrade()).for_each(|wake| wake.notify_one());
    }
}
