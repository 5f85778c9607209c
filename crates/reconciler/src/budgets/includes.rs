//! The budget of includes: how many different includes a namespace has tracked.
//!
//! The includes of a Component's current revision are not growth. After a start they are reserved from
//! the record, until the Component has found its read set again. A new include waits for the records of
//! its namespace to be read, unless it would fit whatever they have.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use freshet_proto::{Digest, SourceId};
use freshet_reason::{Fault, Reason};
use freshet_service::sync::lock;
use tokio::sync::Notify;

use super::{Budget, Budgets, Waiting};

/// The most includes that one Component can have.
const MOST_PER_COMPONENT: u64 = 200;

#[derive(Default)]
pub struct Ledger {
    is_listed: bool,
    namespaces: HashMap<String, Namespace>,
}

/// The number of claims on one include, for each source that it is tracked as. Other credentials make
/// another source. `None` is for the reservations.
type Claims = HashMap<Option<SourceId>, usize>;

#[derive(Default)]
struct Namespace {
    /// By the include's key.
    claims: HashMap<Digest, Claims>,
    used: u64,
    /// The UIDs of the Components whose records have not been read.
    unread: HashSet<String>,
    waiting: Waiting,
}

impl Namespace {
    fn count(&mut self, key: Digest, id: Option<&SourceId>, change: isize) {
        let cost = |all: &Claims| all.keys().flatten().count().max(all.len().min(1)) as u64;
        let claims = self.claims.entry(key).or_default();
        self.used -= cost(claims);
        let count = claims.entry(id.cloned()).or_default();
        *count = count.saturating_add_signed(change);
        claims.retain(|_, count| *count > 0);
        self.used += cost(claims);
        if claims.is_empty() {
            self.claims.remove(&key);
        }
    }

    /// What the namespace may use once all records are read.
    fn most_used(&self) -> u64 {
        self.used + self.unread.len() as u64 * MOST_PER_COMPONENT
    }
}

impl Budgets {
    /// Says that a Component has a record, which may have includes.
    pub fn expect_record(&self, namespace: &str, uid: &str) -> UnreadRecord {
        self.edit_includes(namespace, |own, _| own.unread.insert(uid.into()));
        UnreadRecord { budgets: self.clone(), namespace: namespace.into(), uid: uid.into() }
    }

    pub(super) fn set_includes_listed(&self, is_listed: bool) {
        let mut ledger = lock(&self.includes);
        ledger.is_listed = is_listed;
        ledger.namespaces.values_mut().for_each(|own| own.waiting.wake_all());
    }

    /// `edit` is also told whether all Components are listed.
    fn edit_includes<T>(&self, namespace: &str, edit: impl FnOnce(&mut Namespace, bool) -> T) -> T {
        let mut ledger = lock(&self.includes);
        let is_listed = ledger.is_listed;
        let own = ledger.namespaces.entry(namespace.into()).or_default();
        let (most_before, had_unread) = (own.most_used(), !own.unread.is_empty());
        let result = edit(own, is_listed);
        let has_room = own.most_used() < most_before.min(self.limits.budget_includes);
        if has_room || had_unread && own.unread.is_empty() {
            own.waiting.wake_all();
        }
        #[expect(clippy::cast_precision_loss, reason = "exact below 2^53")]
        self.set_used(namespace, Budget::Includes, own.used as f64);
        if own.most_used() == 0 && own.waiting.is_empty() {
            ledger.namespaces.remove(namespace);
        }
        result
    }
}

/// A record that is no longer expected once this is dropped.
pub struct UnreadRecord {
    budgets: Budgets,
    namespace: String,
    uid: String,
}

impl Drop for UnreadRecord {
    fn drop(&mut self) {
        self.budgets.edit_includes(&self.namespace, |own, _| own.unread.remove(&self.uid));
    }
}

/// One Component's use of one include.
pub struct IncludeClaim {
    budgets: Budgets,
    namespace: String,
    key: Digest,
    id: Option<SourceId>,
}

impl Drop for IncludeClaim {
    fn drop(&mut self) {
        self.budgets
            .edit_includes(&self.namespace, |own, _| own.count(self.key, self.id.as_ref(), -1));
    }
}

/// One Component's access to the budget.
pub struct IncludeAccount {
    budgets: Budgets,
    namespace: String,
    uid: String,
    wake: Arc<Notify>,
    /// `None` until the includes of the current revision are known.
    reserved: Mutex<Option<Vec<IncludeClaim>>>,
}

impl IncludeAccount {
    /// `wake` is notified when a claim may get another answer.
    pub fn new(budgets: Budgets, namespace: &str, uid: &str, wake: Arc<Notify>) -> Self {
        // The record is read in the first pass, and the second pass reserves from it.
        if budgets.edit_includes(namespace, |own, _| own.unread.contains(uid)) {
            wake.notify_one();
        }
        let reserved = Mutex::default();
        Self { budgets, namespace: namespace.into(), uid: uid.into(), wake, reserved }
    }

    /// `keys` are the includes of the current revision, if there is one.
    pub fn reserve(&self, keys: Option<impl Iterator<Item = Digest>>) {
        let mut reserved = lock(&self.reserved);
        if reserved.is_none() {
            let reserve = |key| {
                self.budgets.edit_includes(&self.namespace, |own, _| own.count(key, None, 1));
                self.granted(key, None)
            };
            *reserved = keys.map(|keys| keys.map(reserve).collect());
        }
        self.budgets.edit_includes(&self.namespace, |own, _| own.unread.remove(&self.uid));
    }

    /// Ends the reservations for good.
    pub fn release(&self) {
        *lock(&self.reserved) = Some(Vec::new());
    }

    /// Gives up the reservations, for an include that may replace one of them. Returns false, and
    /// keeps them, in a namespace that is over its budget: there the room would not come back.
    pub fn make_room(&self) -> bool {
        let limit = self.budgets.limits.budget_includes;
        let is_within = self.budgets.edit_includes(&self.namespace, |own, _| own.used <= limit);
        if is_within {
            lock(&self.reserved).iter_mut().for_each(Vec::clear);
        }
        is_within
    }

    /// The reason `Fetching` means that there is no answer yet.
    pub fn claim(&self, key: Digest, id: &SourceId) -> Result<IncludeClaim, Fault> {
        let is_reserved = lock(&self.reserved).iter().flatten().any(|it| it.key == key);
        let limit = self.budgets.limits.budget_includes;
        let is_granted = self.budgets.edit_includes(&self.namespace, |own, is_listed| {
            let before = own.used;
            own.count(key, Some(id), 1);
            let is_known = is_listed && !own.unread.contains(&self.uid);
            if is_reserved || own.used == before || is_known && own.most_used() <= limit {
                return Some(true);
            }
            own.count(key, Some(id), -1);
            own.waiting.add(&self.wake);
            (is_known && own.used >= limit).then_some(false)
        });
        match is_granted {
            Some(true) => Ok(self.granted(key, Some(id.clone()))),
            Some(false) => Err(self.budgets.refuse(&self.namespace, Budget::Includes)),
            None => Err(Fault::new(Reason::Fetching, "waiting for the namespace's records")),
        }
    }

    fn granted(&self, key: Digest, id: Option<SourceId>) -> IncludeClaim {
        IncludeClaim { budgets: self.budgets.clone(), namespace: self.namespace.clone(), key, id }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn claim(account: &IncludeAccount, key: &str, id: &str) -> Result<IncludeClaim, Reason> {
        account.claim(Digest::of(key), &id.parse().unwrap()).map_err(|fault| fault.reason)
    }

    #[test]
    fn an_include_counts_once_for_each_source_that_it_is_tracked_as() {
        let budgets = Budgets::with(|limits| limits.budget_includes = 2);
        budgets.set_listed(true);
        let wake = Arc::new(Notify::new());
        let [one, two] =
            ["1", "2"].map(|uid| IncludeAccount::new(budgets.clone(), "a", uid, wake.clone()));
        let shared = [&one, &two].map(|account| claim(account, "x", "public").unwrap());
        let private = claim(&two, "x", "private").unwrap();
        assert_eq!(claim(&one, "y", "y").err(), Some(Reason::BudgetExceeded));
        assert!(wake.notified().now_or_never().is_none());
        drop(private);
        assert!(wake.notified().now_or_never().is_some());
        assert!(claim(&one, "y", "y").is_ok());
        drop(shared);
        assert!(lock(&budgets.includes).namespaces.is_empty());
    }

    #[test]
    fn after_a_start_a_new_include_does_not_take_the_room_of_one_in_a_record() {
        let budgets = Budgets::with(|limits| limits.budget_includes = 1);
        let _record = budgets.expect_record("a", "old");
        let wake = Arc::new(Notify::new());
        let old = IncludeAccount::new(budgets.clone(), "a", "old", Arc::default());
        let new = IncludeAccount::new(budgets.clone(), "a", "new", wake.clone());
        budgets.set_listed(true);
        assert_eq!(claim(&new, "z", "z").err(), Some(Reason::Fetching));
        assert_eq!(claim(&old, "x", "x").err(), Some(Reason::Fetching));

        old.reserve(Some(["x", "y"].map(Digest::of).into_iter()));
        assert!(wake.notified().now_or_never().is_some());
        assert_eq!(claim(&new, "z", "z").err(), Some(Reason::BudgetExceeded));
        let tracked = ["x", "y"].map(|key| claim(&old, key, key).unwrap());
        assert_eq!(claim(&old, "z", "z").err(), Some(Reason::BudgetExceeded));
        old.release();
        assert!(!old.make_room());
        drop(tracked);
        assert!(claim(&new, "z", "z").is_ok());
    }
}
