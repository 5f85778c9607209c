//! Makes deletions wait for Components that have not said yet which objects they want.
//!
//! Such a Component may be the new name of another, or be about to take another's objects. So nothing
//! is deleted while there is one in the same namespace.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use freshet_lifecycle::{Claims, ObservedComponent};
use freshet_proto::SourceId;
use freshet_service::sync::lock;
use tokio::sync::Notify;

/// By namespace.
#[derive(Clone, Default)]
pub struct PruneBarrier(Arc<Mutex<HashMap<String, Namespace>>>);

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
        let mut all = lock(&self.barrier.0);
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
        let mut all = lock(&self.barrier.0);
        let Some(namespace) = all.get_mut(&self.namespace) else { return true };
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
