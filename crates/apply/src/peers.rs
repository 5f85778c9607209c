//! Lets an object move between two owners of one process without being deleted.
//!
//! An owner *claims* an object that it wants and that another owner has. When the object leaves the
//! other owner's source, that owner *releases* it by removing the owner label, and wakes the
//! claimant.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use freshet_manifest::ObjectId;
use freshet_service::sync::lock;
use tokio::sync::Notify;

use crate::rule_verdicts::RuleVerdicts;
use crate::{ChartCrds, CrdMode};

/// The owners that have objects in one cluster.
#[derive(Default)]
pub struct Peers(Mutex<Vec<Weak<Peer>>>);

/// The part of an applier that other appliers and the watches can reach.
pub struct Peer {
    pub uid: String,
    wake: Arc<Notify>,
    retry_requested: AtomicBool,
    /// The objects that this owner wants and another owner has.
    pub claims: Mutex<HashSet<ObjectId>>,
    /// The API groups of this owner's desired objects.
    pub groups: Mutex<HashSet<String>>,
    /// This owner's objects from a chart's `crds/` folder.
    pub crds: Mutex<ChartCrds>,
    /// Whether this owner has objects that are no longer desired.
    pub has_candidates: AtomicBool,
    /// What this owner's health rules say about its objects.
    pub verdicts: Arc<RuleVerdicts>,
}

impl Peer {
    pub fn wake(&self) {
        self.wake.notify_one();
    }

    /// Starts a pass that retries the owner's failures at once.
    pub fn retry_now(&self) {
        self.retry_requested.store(true, Ordering::SeqCst);
        self.wake();
    }

    pub fn take_retry_request(&self) -> bool {
        self.retry_requested.swap(false, Ordering::SeqCst)
    }
}

impl Peers {
    pub(crate) fn join(&self, uid: String, wake: Arc<Notify>) -> Arc<Peer> {
        let peer = Arc::new(Peer {
            uid,
            verdicts: Arc::new(RuleVerdicts::new(wake.clone())),
            wake,
            retry_requested: false.into(),
            claims: Mutex::default(),
            groups: Mutex::default(),
            crds: Mutex::default(),
            has_candidates: false.into(),
        });
        let mut all = lock(&self.0);
        all.retain(|peer| peer.strong_count() > 0);
        all.push(Arc::downgrade(&peer));
        peer
    }

    fn all(&self) -> Vec<Arc<Peer>> {
        lock(&self.0).iter().filter_map(Weak::upgrade).collect()
    }

    pub(crate) fn claimed(&self) -> HashSet<ObjectId> {
        self.all().iter().flat_map(|peer| lock(&peer.claims).clone()).collect()
    }

    /// Whether an owner other than `uid` wants one of `objects`.
    pub(crate) fn is_any_claimed<'a>(
        &self,
        uid: &str,
        mut objects: impl Iterator<Item = &'a ObjectId>,
    ) -> bool {
        let mut others = self.all();
        others.retain(|peer| peer.uid != uid);
        objects.any(|id| others.iter().any(|peer| lock(&peer.claims).contains(id)))
    }

    /// The mode of the owner `uid`, if that owner has the object from a chart's `crds/` folder.
    pub(crate) fn crd_mode(&self, uid: &str, id: &ObjectId) -> Option<CrdMode> {
        let all = self.all();
        all.iter().filter(|peer| peer.uid == uid).find_map(|peer| lock(&peer.crds).mode_of(id))
    }

    /// Wakes the owners that may have an object to release.
    pub(crate) fn on_claim(&self) {
        self.all()
            .iter()
            .filter(|peer| peer.has_candidates.load(Ordering::SeqCst))
            .for_each(|peer| peer.wake());
    }

    /// Makes the owners that wait for another owner's objects try again.
    pub fn on_release(&self) {
        self.all()
            .iter()
            .filter(|peer| !lock(&peer.claims).is_empty())
            .for_each(|peer| peer.retry_now());
    }

    /// Makes the owners that use `group` try again. `None` means all groups.
    pub(crate) fn on_discovery(&self, group: Option<&str>) {
        let uses = |peer: &&Arc<Peer>| group.is_none_or(|group| lock(&peer.groups).contains(group));
        self.all().iter().filter(uses).for_each(|peer| peer.retry_now());
    }
}
