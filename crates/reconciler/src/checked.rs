//! Which Components have a status that this reconciler has confirmed.
//!
//! After a restart, a status may still say `Healthy` of objects that have failed since. Nothing is
//! promoted on the word of such a status. The Components of another shard count as checked.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use freshet_lifecycle::ObservedComponent;
use freshet_service::sync::lock;
use tokio::sync::Notify;

const NOT_YET: u64 = u64::MAX;

#[derive(Default)]
pub struct CheckedStatuses(Mutex<Ledger>);

#[derive(Default)]
struct Ledger {
    is_listed: bool,
    /// By UID: the first resourceVersion whose status counts. Most Components have no entry.
    first_versions: HashMap<String, u64>,
    /// By the UID that they wait for. The empty UID stands for the list of Components.
    waiting: HashMap<String, Vec<Weak<Notify>>>,
}

impl Ledger {
    fn wake(&mut self, uid: &str) {
        let waiting = self.waiting.remove(uid).into_iter().flatten();
        waiting.filter_map(|it| it.upgrade()).for_each(|wake| wake.notify_one());
    }
}

impl CheckedStatuses {
    pub fn set_listed(&self, is_listed: bool) {
        let mut ledger = lock(&self.0);
        ledger.is_listed = is_listed;
        ledger.wake("");
    }

    /// A worker starts for `component`.
    pub fn doubt(&self, component: &ObservedComponent) {
        if !component.status.history.is_empty() {
            lock(&self.0).first_versions.insert(component.uid.clone(), NOT_YET);
        }
    }

    /// A pass has looked at the objects. `written` is the resourceVersion of a status that it wrote.
    pub fn confirm(&self, uid: &str, written: Option<u64>) {
        let mut ledger = lock(&self.0);
        if ledger.first_versions.get(uid) == Some(&NOT_YET) {
            match written {
                Some(version) => ledger.first_versions.insert(uid.into(), version),
                None => ledger.first_versions.remove(uid),
            };
            ledger.wake(uid);
        }
    }

    pub fn forget(&self, uid: &str) {
        let mut ledger = lock(&self.0);
        ledger.first_versions.remove(uid);
        ledger.wake(uid);
    }

    /// If the answer is false, `wake` is notified when it may be true with no change to `component`.
    pub fn is_checked(&self, component: &ObservedComponent, wake: &Arc<Notify>) -> bool {
        let mut ledger = lock(&self.0);
        let awaited = match ledger.first_versions.get(&component.uid) {
            _ if !ledger.is_listed => "",
            Some(&NOT_YET) => &component.uid,
            Some(first) => {
                return component.resource_version.parse().is_ok_and(|seen: u64| seen >= *first);
            }
            None => return true,
        };
        let waiting = ledger.waiting.entry(awaited.into()).or_default();
        waiting.retain(|it| it.strong_count() > 0 && it.as_ptr() != Arc::as_ptr(wake));
        waiting.push(Arc::downgrade(wake));
        false
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use serde_json::json;

    use super::*;

    fn component(version: &str) -> ObservedComponent {
        let entry = json!({
            "revision": 1, "digest": "", "time": "2026-01-01T00:00:00Z", "cause": "", "outcome": "",
            "healthy": true, "created": 0, "configured": 0, "deleted": 0,
        });
        let metadata = json!({"uid": "a", "resourceVersion": version});
        ObservedComponent::new(&json!({"metadata": metadata, "status": {"history": [entry]}}))
    }

    #[test]
    fn a_status_counts_once_a_pass_has_confirmed_or_replaced_it() {
        for (written, counts) in [(None, true), (Some(8), false)] {
            let (statuses, wake) = (CheckedStatuses::default(), Arc::new(Notify::new()));
            assert!(!statuses.is_checked(&component("7"), &wake));
            statuses.doubt(&component("7"));
            statuses.set_listed(true);
            assert!(wake.notified().now_or_never().is_some());
            assert!(!statuses.is_checked(&component("7"), &wake));
            statuses.confirm("a", written);
            assert!(wake.notified().now_or_never().is_some());
            assert_eq!(statuses.is_checked(&component("7"), &wake), counts);
            assert!(statuses.is_checked(&component("8"), &wake));
        }
    }
}
