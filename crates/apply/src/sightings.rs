//! Objects that a watch has just shown to be changed, kept for their owner's next plan. An inspection then
//! needs no read.
//!
//! Only a few small objects are kept, and only until that plan. The others are read.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use freshet_manifest::ObjectId;
use freshet_service::sync::lock;
use serde_json::Value;

use crate::client::{Account, Charge, json_footprint};
use crate::live::{LiveState, LiveView};

const MAX_OBJECTS: usize = 8;
const MAX_FOOTPRINT: usize = 512 << 10;

/// The changed objects of one owner.
#[derive(Default)]
pub struct Sightings(Mutex<HashMap<ObjectId, Sighting>>);

/// One object as the watch sent it. Of a kind that is watched by metadata, it has only that.
pub struct Sighting {
    pub object: Value,
    state: Arc<LiveState>,
    _charge: Charge,
}

impl Sightings {
    /// `state` is the summary of `object`.
    pub fn add(&self, id: &ObjectId, state: &Arc<LiveState>, object: &Value, account: &Account) {
        let mut all = lock(&self.0);
        all.remove(id);
        let footprint = (all.len() < MAX_OBJECTS).then(|| json_footprint(object));
        if let Some(footprint) = footprint.filter(|it| *it <= MAX_FOOTPRINT) {
            let (object, state, charge) =
                (object.clone(), state.clone(), account.charge(|| footprint));
            all.insert(id.clone(), Sighting { object, state, _charge: charge });
        }
    }

    pub fn remove(&self, id: &ObjectId) -> Option<Sighting> {
        lock(&self.0).remove(id)
    }

    pub fn take(&self) -> HashMap<ObjectId, Sighting> {
        std::mem::take(&mut lock(&self.0))
    }
}

impl Sighting {
    /// Whether the object is in the state that a plan has decided by.
    pub fn shows(&self, view: &LiveView) -> bool {
        matches!(view, LiveView::Present(state) if *state == self.state)
    }
}
