//! The budget of fetches: how often a namespace has its sources and includes polled.
//!
//! What is refused is an interval, and never the source. The source is then polled as often as before,
//! or seldom if it is new. A source that several Components share counts once, at its shortest interval.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use freshet_proto::SourceId;
use freshet_service::slowed::Slowed;
use freshet_service::sync::lock;
use tokio::sync::Notify;

use super::{Budget, Budgets, Waiting};

/// An interval that is granted whatever the namespace uses, in milliseconds.
const SELDOM: u64 = 600_000;
/// The fetcher's default for `--min-interval`.
const SHORTEST: u64 = 1000;
/// Rates are whole numbers, so that their sum does not drift. This is one poll a minute.
const ONE_A_MINUTE: u32 = 1000;

pub type Ledger = HashMap<String, Namespace>;

#[derive(Default)]
pub struct Namespace {
    /// For each source, how many claims have each interval.
    intervals: HashMap<SourceId, BTreeMap<u64, usize>>,
    rate: u64,
    waiting: Waiting,
}

impl Namespace {
    fn replace(&mut self, id: &SourceId, old: Option<u64>, new: Option<u64>) {
        let rate_of = |intervals: &BTreeMap<u64, usize>| {
            let shortest = intervals.keys().next();
            shortest.map_or(0, |it| 60_000 * u64::from(ONE_A_MINUTE) / it.max(&SHORTEST))
        };
        let intervals = self.intervals.entry(id.clone()).or_default();
        self.rate -= rate_of(intervals);
        if let Some(old) = old {
            intervals.entry(old).and_modify(|count| *count -= 1);
            intervals.retain(|_, count| *count > 0);
        }
        if let Some(new) = new {
            *intervals.entry(new).or_default() += 1;
        }
        self.rate += rate_of(intervals);
        if intervals.is_empty() {
            self.intervals.remove(id);
        }
    }
}

/// One Component's polls of one source.
pub struct PollClaim {
    budgets: Budgets,
    namespace: String,
    id: SourceId,
    wake: Arc<Notify>,
    granted: Option<u64>,
    slowed: Option<Slowed>,
}

impl PollClaim {
    /// `wake` is notified when a refused interval may fit.
    pub fn new(budgets: Budgets, namespace: &str, id: SourceId, wake: Arc<Notify>) -> Self {
        Self { budgets, namespace: namespace.into(), id, wake, granted: None, slowed: None }
    }

    pub fn is_refused(&self) -> bool {
        self.slowed.is_some()
    }

    /// Asks for an interval, and returns the interval to poll at. Both are in milliseconds.
    pub fn ask(&mut self, wanted: u64) -> u64 {
        if self.granted != Some(wanted) {
            self.change(Some(wanted));
        }
        self.budgets.slowed.set(&mut self.slowed, self.granted != Some(wanted));
        self.granted.unwrap_or(wanted)
    }

    fn change(&mut self, wanted: Option<u64>) {
        let limit = self.budgets.limits.budget_fetches.saturating_mul(ONE_A_MINUTE.into());
        let mut ledger = lock(&self.budgets.polls);
        let own = ledger.entry(self.namespace.clone()).or_default();
        let (rate_before, before) = (own.rate, std::mem::replace(&mut self.granted, wanted));
        own.replace(&self.id, before, wanted);
        if own.rate > limit.max(rate_before) && wanted.is_some_and(|it| it < SELDOM) {
            self.granted = Some(before.map_or(SELDOM, |it| it.min(SELDOM)));
            own.replace(&self.id, wanted, self.granted);
            own.waiting.add(&self.wake);
        } else if own.rate < rate_before.min(limit) {
            own.waiting.wake_all();
        }
        #[expect(clippy::cast_precision_loss, reason = "exact below 2^53")]
        let used = own.rate as f64 / f64::from(ONE_A_MINUTE);
        self.budgets.set_used(&self.namespace, Budget::FetchesPerMinute, used);
        if own.intervals.is_empty() {
            ledger.remove(&self.namespace);
        }
    }
}

impl Drop for PollClaim {
    fn drop(&mut self) {
        self.change(None);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn an_interval_that_does_not_fit_is_refused_until_there_is_room() {
        let budgets = Budgets::with(|limits| limits.budget_fetches = 70);
        let wake = Arc::new(Notify::new());
        let claim = |namespace, id: &str| {
            PollClaim::new(budgets.clone(), namespace, id.parse().unwrap(), wake.clone())
        };
        let [mut first, mut shared, mut second] = ["x", "x", "y"].map(|id| claim("a", id));
        assert_eq!([first.ask(1000), shared.ask(1000), claim("b", "y").ask(1000)], [1000; 3]);
        assert_eq!((second.ask(1000), second.is_refused()), (SELDOM, true));
        assert_eq!((second.ask(6000), second.is_refused()), (6000, false));
        assert_eq!((second.ask(1000), second.is_refused()), (6000, true));
        assert_eq!(claim("a", "z").ask(SELDOM), SELDOM);

        let _ = wake.notified().now_or_never();
        second.ask(1000);
        drop(first);
        assert!(wake.notified().now_or_never().is_none());
        shared.ask(60_000);
        assert!(wake.notified().now_or_never().is_some());
        assert_eq!((second.ask(1000), second.is_refused()), (1000, false));
        drop((shared, second));
        assert!(lock(&budgets.polls).is_empty() && lock(&budgets.accounts).is_empty());
    }
}
