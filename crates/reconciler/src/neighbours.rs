//! Components that do not know yet what they want.
//!
//! One of them may be the new name of another, or be about to take its objects. So nothing is
//! deleted while there is one in the same namespace.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use freshet_proto::SourceId;
use freshet_service::sync::lock;
use tokio::sync::Notify;

use crate::component::Observed;

#[derive(Clone, PartialEq)]
pub enum Standing {
    Undecided,
    /// It has applied nothing of this source, and is not about to.
    Without(SourceId),
    /// The cluster of this Secret does not answer, so it has made no claims there.
    Away(String),
    Decided,
}

#[derive(Clone, Default)]
pub struct Neighbours(Arc<Mutex<HashMap<String, Street>>>);

/// The Components of one namespace, by UID.
#[derive(Default)]
struct Street {
    unsettled: HashMap<String, Standing>,
    waiting: HashMap<String, Arc<Notify>>,
}

pub struct Neighbour {
    all: Neighbours,
    namespace: String,
    uid: String,
}

impl Neighbours {
    pub fn join(&self, component: &Observed) -> Neighbour {
        let neighbour = Neighbour {
            all: self.clone(),
            namespace: component.namespace.clone(),
            uid: component.uid.clone(),
        };
        neighbour.set(Standing::Undecided);
        neighbour
    }
}

impl Neighbour {
    pub fn set(&self, standing: Standing) {
        let mut all = lock(&self.all.0);
        let street = all.entry(self.namespace.clone()).or_default();
        if street.unsettled.remove(&self.uid).is_some_and(|before| before != standing) {
            street.waiting.drain().for_each(|(_, wake)| wake.notify_one());
        }
        if standing != Standing::Decided {
            street.unsettled.insert(self.uid.clone(), standing);
        }
        if street.unsettled.is_empty() {
            all.remove(&self.namespace);
        }
    }

    /// If not, `wake` is notified when that may have changed. `source` also waits for those that
    /// have the same one.
    pub fn may_delete(
        &self,
        component: &Observed,
        source: Option<&SourceId>,
        wake: &Arc<Notify>,
    ) -> bool {
        let mut all = lock(&self.all.0);
        let Some(street) = all.get_mut(&self.namespace) else { return true };
        let is_clear = street.unsettled.iter().all(|(uid, standing)| {
            *uid == self.uid
                || matches!(standing, Standing::Without(theirs) if Some(theirs) != source)
                || matches!(standing, Standing::Away(theirs) if *theirs != component.destination())
        });
        if !is_clear {
            street.waiting.insert(self.uid.clone(), wake.clone());
        }
        is_clear
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        self.set(Standing::Decided);
    }
}
