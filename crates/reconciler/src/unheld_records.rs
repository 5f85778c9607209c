//! Finds the restored records that only a name leads to. It uses the watch on all Secrets, and makes no request.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use freshet_apply::Owner;
use freshet_apply::watch::WatchEvent;
use freshet_lifecycle::ObservedComponent;
use freshet_record::restored_without_holder;
use freshet_service::sync::lock;

/// The restored records whose Components have no annotation that names them, by the name of the root.
#[derive(Clone)]
pub struct UnheldRecords {
    namespace: String,
    /// Each with whether the present list has yet to return it.
    found: Arc<Mutex<HashMap<String, (Owner, bool)>>>,
}

impl UnheldRecords {
    pub fn new(namespace: String) -> Self {
        Self { namespace, found: Arc::default() }
    }

    pub fn on_secret(&self, event: &WatchEvent<'_>) {
        let (metadata, exists) = match event {
            WatchEvent::Changed(it) | WatchEvent::Listed(it) => (&it["metadata"], true),
            WatchEvent::Deleted(it) => (&it["metadata"], false),
            WatchEvent::Listing => {
                return lock(&self.found).values_mut().for_each(|(_, unlisted)| *unlisted = true);
            }
            WatchEvent::ListDone(_) => {
                return lock(&self.found).retain(|_, (_, unlisted)| !*unlisted);
            }
            WatchEvent::Failed(_) => return,
        };
        let Some(name) =
            metadata["name"].as_str().filter(|_| metadata["namespace"] == *self.namespace)
        else {
            return;
        };
        match restored_without_holder(metadata).filter(|_| exists) {
            Some(owner) => lock(&self.found).insert(name.into(), (owner, false)),
            None => lock(&self.found).remove(name),
        };
    }

    /// The earlier identity of a Component that has no record of its own, if exactly one record has its name.
    pub fn owner_of(&self, component: &ObservedComponent) -> Option<Owner> {
        let own = component.owner();
        let is_new = component.record_uid().is_none() && component.deleted_at.is_none();
        let found = lock(&self.found);
        let mut named =
            found.values().map(|(owner, _)| owner).filter(|it| is_new && it.name == own.name);
        let only = named.next().filter(|_| named.next().is_none())?;
        (*only != own).then(|| only.clone())
    }
}
