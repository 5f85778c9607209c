//! Bounds the memory that tenants' own API servers can take.
//!
//! All clusters of one namespace share a budget. Whatever grows with what such a server sends holds a
//! [`Charge`]: a connection, a response that is still arriving, the summary of an object. The cluster
//! whose charge passes the budget is *cut off*: its requests and watches end, and no new ones begin.

use std::collections::HashMap;
use std::fmt::{self, Debug, Write};
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use freshet_service::metrics::catalog::REMOTE_MEMORY;
use freshet_service::metrics::{Metrics, Sample};
use freshet_service::sync::lock;
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio::time::{Instant, sleep_until};

use super::ApiError;

/// The buffers of one open connection, for HTTP and TLS.
const CONNECTION_BYTES: usize = 96 << 10;
/// What a cluster takes with no request open: its TLS settings and its idle connections.
const CLUSTER_BYTES: usize = 512 << 10;
/// The requests in flight of one cluster, and the fraction of the budget for those of all clusters. More
/// requests wait, so that a large rollout is not cut off.
const REQUESTS_PER_CLUSTER: usize = 48;
const REQUESTS_FRACTION: usize = 4;
/// All namespaces together may use this many budgets.
const SHARED_BUDGETS: usize = 2;
/// Beyond that, a namespace still gets this fraction of its budget.
const ASSURED_FRACTION: usize = 16;
/// How fast the servers of one namespace are read, so that an endless stream cannot take a processor.
const BYTES_PER_SECOND: f64 = 16e6;
const BURST: Duration = Duration::from_millis(500);

/// The memory budgets of all namespaces that are not trusted.
pub struct RemoteMemory {
    limit: usize,
    total: Arc<AtomicUsize>,
    namespaces: Arc<Mutex<HashMap<String, Weak<Budget>>>>,
}

struct Budget {
    namespace: String,
    limit: usize,
    used: AtomicUsize,
    total: Arc<AtomicUsize>,
    requests: Semaphore,
    /// When all that has been read is paid for.
    paid_at: Mutex<Instant>,
}

/// One cluster's use of its namespace's budget. The default is for a trusted cluster, and has no limit.
#[derive(Clone, Default)]
pub struct Account(Option<Arc<LimitedAccount>>);

struct LimitedAccount {
    budget: Arc<Budget>,
    requests: Semaphore,
    cut_off: watch::Sender<Option<CutOff>>,
}

/// Why a tenant's cluster is not used for now.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CutOff {
    /// The namespace has used up its budget, of this many bytes.
    #[error(
        "what this namespace's clusters send takes more than {} MiB of memory (--max-remote-memory)",
        .0.div_ceil(1 << 20)
    )]
    OverBudget(usize),
    /// All namespaces together have used up what they share.
    #[error("the clusters of all tenants together take too much memory (--max-remote-memory)")]
    SharedBudgetUsed,
    /// A watch event is larger than any that a real API server sends.
    #[error("the server sent a watch event that is too large")]
    EventTooLarge,
}

/// Bytes that count against a budget until this is dropped.
#[derive(Default)]
pub struct Charge {
    account: Account,
    bytes: usize,
}

impl RemoteMemory {
    /// Each namespace may use `limit` bytes. Adds the gauge of their use to `metrics`.
    pub fn new(limit: usize, metrics: &Metrics) -> Self {
        let memory = Self { limit, total: Arc::default(), namespaces: Arc::default() };
        let namespaces = memory.namespaces.clone();
        metrics.gauges(REMOTE_MEMORY.name, REMOTE_MEMORY.help, move || {
            let sample = |budget: Arc<Budget>| {
                let used = as_float(budget.used.load(Ordering::Relaxed));
                Sample::new([("namespace", &budget.namespace)], used)
            };
            lock(&namespaces).values().filter_map(Weak::upgrade).map(sample).collect()
        });
        memory
    }

    /// An account for one more cluster of `namespace`.
    pub(crate) fn open_account(&self, namespace: &str) -> Account {
        let mut all = lock(&self.namespaces);
        all.retain(|_, budget| budget.strong_count() > 0);
        let budget = all.get(namespace).and_then(Weak::upgrade).unwrap_or_else(|| {
            Arc::new(Budget {
                namespace: namespace.into(),
                limit: self.limit,
                used: 0.into(),
                total: self.total.clone(),
                requests: Semaphore::new(
                    (self.limit / REQUESTS_FRACTION / CONNECTION_BYTES).max(1),
                ),
                paid_at: Instant::now().into(),
            })
        });
        all.insert(namespace.into(), Arc::downgrade(&budget));
        let cut_off = watch::Sender::new(budget.take(CLUSTER_BYTES));
        let requests = Semaphore::new(REQUESTS_PER_CLUSTER);
        Account(Some(LimitedAccount { budget, requests, cut_off }.into()))
    }
}

impl Budget {
    /// The bytes count even if they are too many, because the caller holds them already.
    fn take(&self, bytes: usize) -> Option<CutOff> {
        let used = self.used.fetch_add(bytes, Ordering::Relaxed) + bytes;
        let total = self.total.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if used > self.limit {
            return Some(CutOff::OverBudget(self.limit));
        }
        (total > self.limit.saturating_mul(SHARED_BUDGETS) && used > self.limit / ASSURED_FRACTION)
            .then_some(CutOff::SharedBudgetUsed)
    }

    fn give_back(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Ordering::Relaxed);
        self.total.fetch_sub(bytes, Ordering::Relaxed);
    }
}

impl Drop for LimitedAccount {
    fn drop(&mut self) {
        self.budget.give_back(CLUSTER_BYTES);
    }
}

impl Account {
    /// The namespace whose budget this is.
    pub fn tenant(&self) -> Option<&str> {
        Some(&self.0.as_ref()?.budget.namespace)
    }

    /// `bytes` is called only if there is a limit.
    pub fn charge(&self, bytes: impl FnOnce() -> usize) -> Charge {
        let mut charge = Charge { account: self.clone(), bytes: 0 };
        charge.resize(bytes);
        charge
    }

    /// The first reason stays.
    pub fn cut_off(&self, why: CutOff) {
        if let Some(account) = &self.0 {
            account.cut_off.send_if_modified(|known| {
                let is_first = known.is_none();
                known.get_or_insert(why);
                is_first
            });
        }
    }

    pub fn reopen(&self) {
        if let Some(account) = &self.0 {
            account.cut_off.send_replace(None);
        }
    }

    /// Fails if the cluster is cut off.
    pub fn check(&self) -> Result<(), ApiError> {
        let is_cut_off = self.0.as_ref().is_some_and(|it| it.cut_off.borrow().is_some());
        if is_cut_off { Err(ApiError::TooLarge) } else { Ok(()) }
    }

    pub async fn until_cut_off(&self) -> CutOff {
        if let Some(account) = &self.0
            && let Ok(Some(why)) =
                account.cut_off.subscribe().wait_for(Option::is_some).await.map(|why| *why)
        {
            return why;
        }
        std::future::pending().await
    }

    /// Waits until one more request that is not a watch may begin.
    pub async fn turn(&self) -> Option<[SemaphorePermit<'_>; 2]> {
        let LimitedAccount { requests, budget, .. } = &**self.0.as_ref()?;
        Some([requests.acquire().await.ok()?, budget.requests.acquire().await.ok()?])
    }

    /// Runs one request, which takes a connection, unless the cluster is cut off before it ends.
    pub async fn run<T>(
        &self,
        request: Pin<&mut impl Future<Output = Result<T, ApiError>>>,
    ) -> Result<T, ApiError> {
        let _connection = self.charge(|| CONNECTION_BYTES);
        tokio::select! {
            biased;
            _ = self.until_cut_off() => Err(ApiError::TooLarge),
            result = request => result,
        }
    }

    /// Waits if the namespace's servers send too fast. `bytes` have just been read.
    pub async fn pace(&self, bytes: usize) {
        let Some(account) = &self.0 else { return };
        let now = Instant::now();
        let paid_at = {
            let mut paid_at = lock(&account.budget.paid_at);
            *paid_at =
                now.max(*paid_at) + Duration::from_secs_f64(as_float(bytes) / BYTES_PER_SECOND);
            *paid_at
        };
        if paid_at > now + BURST {
            sleep_until(paid_at - BURST).await;
        }
    }
}

impl Charge {
    /// Cuts the cluster off if the charge grows beyond the budget. `bytes` is called only if there is one.
    pub fn resize(&mut self, bytes: impl FnOnce() -> usize) {
        let Some(account) = &self.account.0 else { return };
        let bytes = bytes();
        let before = std::mem::replace(&mut self.bytes, bytes);
        if bytes <= before {
            account.budget.give_back(before - bytes);
        } else if let Some(why) = account.budget.take(bytes - before) {
            self.account.cut_off(why);
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.resize(|| 0);
    }
}

/// A charge for a value that is too large to measure after each change.
pub struct Meter {
    charge: Charge,
    /// By how much the value may have changed since it was measured.
    unmeasured: usize,
}

impl Meter {
    pub fn new(account: &Account) -> Self {
        Self { charge: account.charge(|| 0), unmeasured: 0 }
    }

    /// `value` has changed by at most `change` bytes. It is measured once it may have doubled, and so
    /// is charged twice.
    pub fn update(&mut self, change: impl FnOnce() -> usize, value: &impl Debug) {
        if self.charge.account.0.is_some() {
            self.unmeasured += change();
            if self.unmeasured > self.charge.bytes / 2 {
                self.unmeasured = 0;
                self.charge.resize(|| 2 * footprint(value));
            }
        }
    }
}

/// Estimates the memory of `value` from the length of its `Debug` text. That text has every string in
/// the value, also in a field that is added later, and its labels stand for the rest.
pub fn footprint<T: Debug>(value: &T) -> usize {
    struct Length(usize);
    impl Write for Length {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 += text.len();
            Ok(())
        }
    }
    let mut length = Length(size_of::<T>());
    write!(length, "{value:?}").map_or(0, |()| length.0)
}

/// Estimates the memory of parsed JSON, whose mappings take far more than their text.
pub fn json_footprint(value: &Value) -> usize {
    serde_json::to_vec(value).map_or(0, |text| freshet_manifest::json_cost(&text))
}

fn as_float(bytes: usize) -> f64 {
    u32::try_from(bytes).unwrap_or(u32::MAX).into()
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::FutureExt;

    use super::*;

    const LIMIT: usize = 32 << 20;

    fn memory() -> RemoteMemory {
        RemoteMemory::new(LIMIT, &Metrics::default())
    }

    #[tokio::test]
    async fn the_cluster_that_passes_its_namespaces_budget_is_cut_off_with_its_requests() {
        let memory = memory();
        let [first, second, other] = ["a", "a", "b"].map(|name| memory.open_account(name));
        let held = first.charge(|| LIMIT / 2);
        let hanging = pin!(std::future::pending::<Result<(), ApiError>>());
        let (result, charge) =
            tokio::join!(second.run(hanging), async { second.charge(|| LIMIT / 2) });
        assert!(matches!(result, Err(ApiError::TooLarge)));
        assert_eq!(second.until_cut_off().await, CutOff::OverBudget(LIMIT));
        assert!(first.check().is_ok() && other.check().is_ok());

        drop((held, charge, first, second, other));
        assert_eq!(memory.total.load(Ordering::Relaxed), 0);
    }

    #[tokio::test]
    async fn a_rollout_to_many_clusters_waits_and_cuts_none_off() {
        let memory = memory();
        let clusters: Vec<_> = (0..20).map(|_| memory.open_account("a")).collect();
        let requests = clusters.iter().flat_map(|it| [it; 200]).map(async |cluster| {
            let _turn = cluster.turn().await;
            cluster.run(pin!(tokio::task::yield_now().map(Ok))).await
        });
        assert!(futures::future::join_all(requests).await.iter().all(Result::is_ok));
    }

    #[tokio::test]
    async fn kubeconfigs_alone_use_the_budget_up() {
        let memory = memory();
        let all: Vec<_> = (0..100).map(|_| memory.open_account("a")).collect();
        assert_eq!(all.iter().filter(|it| it.check().is_ok()).count(), LIMIT / CLUSTER_BYTES);
    }

    #[tokio::test]
    async fn many_namespaces_share_a_total_and_a_small_one_is_never_refused() {
        let memory = memory();
        let [a, b, c, small] = ["a", "b", "c", "d"].map(|name| memory.open_account(name));
        let _large = [&a, &b, &c].map(|account| account.charge(|| LIMIT * 3 / 4));
        let _small = small.charge(|| LIMIT / 32);
        assert_eq!(c.until_cut_off().await, CutOff::SharedBudgetUsed);
        assert!([a, b, small].iter().all(|account| account.check().is_ok()));
    }

    #[tokio::test]
    async fn a_meter_never_charges_less_than_its_value_takes() {
        let account = memory().open_account("a");
        let (mut meter, mut names) = (Meter::new(&account), Vec::new());
        for _ in 0..500 {
            names.push("x".repeat(100));
            meter.update(|| 110, &names);
            assert!(meter.charge.bytes >= 100 * names.len());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_clusters_of_a_namespace_are_read_at_one_pace() {
        let (memory, began) = (memory(), Instant::now());
        for account in ["a", "a", "a"].map(|name| memory.open_account(name)) {
            account.pace(16_000_000).await;
        }
        assert_eq!(began.elapsed().as_secs(), 2);
        memory.open_account("b").pace(1000).await;
        Account::default().pace(usize::MAX).await;
        assert_eq!(began.elapsed().as_secs(), 2);
    }
}
