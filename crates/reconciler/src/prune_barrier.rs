//! Makes deletions wait for Components that have not said yet which objects they want.
//!
//! Such a Component may be the new name of another, or be about to take another's objects. So nothing
//! is deleted while there is one in the same namespace, or while the list of Components may still bring one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use freshet_lifecycle::{Claims, ObservedComponent};
use freshet_proto::SourceId;
use freshet_service::sync::lock;
use tokio::sync::Notify;

#[derive(Clone, Default)]
pub struct PruneBarrier(Arc<Mutex<Barrier>>);

#[derive(Default)]
struct Barrier {
    namespaces: HashMap<String, Namespace>,
    is_listed: bool,
    /// The Components that wait for the list, by UID.
    waiting: HashMap<String, Arc<Notify>>,
}

/// The Components of one namespace, by UID.
#[derive(Default)]
struct Namespace {
    /// Those whose claims are not complete.
    incomplete: HashMap<String, Claims>,
    /// Those that wait to delete objects.
    waiting: HashMap<String, Arc<Notify>>,
}

/// One Component's place in the barrier. The Component leaves when this is dropped.
pub struct BarrierMember {
    barrier: PruneBarrier,
    namespace: String,
    uid: String,
}

impl PruneBarrier {
    /// Says whether every Component has joined.
    pub fn set_listed(&self, is_listed: bool) {
        let mut barrier = lock(&self.0);
        barrier.is_listed = is_listed;
        barrier.waiting.drain().for_each(|(_, wake)| wake.notify_one());
    }

    pub fn join(&self, component: &ObservedComponent) -> BarrierMember {
        let member = BarrierMember {
            barrier: self.clone(),
            namespace: component.namespace.clone(),
            uid: component.uid.clone(),
        };
        member.set(Claims::Unknown);
        member
    }
}

impl BarrierMember {
    pub fn set(&self, claims: Claims) {
        let all = &mut lock(&self.barrier.0).namespaces;
        let namespace = all.entry(self.namespace.clone()).or_default();
        if namespace.incomplete.remove(&self.uid).is_some_and(|before| before != claims) {
            namespace.waiting.drain().for_each(|(_, wake)| wake.notify_one());
        }
        if claims != Claims::Complete {
            namespace.incomplete.insert(self.uid.clone(), claims);
        }
        if namespace.incomplete.is_empty() {
            all.remove(&self.namespace);
        }
    }

    /// If the answer is no, `wake` is notified when it may have changed. With `source`, the deletion
    /// also waits for Components that have the same source and have not applied it.
    pub fn may_delete(
        &self,
        component: &ObservedComponent,
        source: Option<&SourceId>,
        wake: &Arc<Notify>,
    ) -> bool {
        let mut barrier = lock(&self.barrier.0);
        if !barrier.is_listed {
            barrier.waiting.insert(self.uid.clone(), wake.clone());
            return false;
        }
        let Some(namespace) = barrier.namespaces.get_mut(&self.namespace) else { return true };
        let is_clear = namespace.incomplete.iter().all(|(uid, claims)| {
            *uid == self.uid
                || matches!(claims, Claims::NotApplied(theirs) if Some(theirs) != source)
                || matches!(claims, Claims::Unreachable(theirs) if *theirs != component.destination())
        });
        if !is_clear {
            namespace.waiting.insert(self.uid.clone(), wake.clone());
        }
        is_clear
    }
}

impl Drop for BarrierMember {
    fn drop(&mut self) {
        self.set(Claims::Complete);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use serde_json::json;

    use super::*;

    #[test]
    fn nothing_is_deleted_until_all_components_are_listed() {
        let metadata = json!({"namespace": "shop", "name": "app", "uid": "1"});
        let component = ObservedComponent::new(&json!({"metadata": metadata}));
        let (barrier, wake) = (PruneBarrier::default(), Arc::new(Notify::new()));
        let member = barrier.join(&component);
        member.set(Claims::Complete);
        assert!(!member.may_delete(&component, None, &wake));
        barrier.set_listed(true);
        assert!(wake.notified().now_or_never().is_some());
        assert!(member.may_delete(&component, None, &wake));
    }
}
