//! Lets an object move between two owners of one process without being deleted.
//!
//! An owner *claims* an object that it wants and that another owner has. When the object leaves the
//! other owner's source, that owner *releases* it by removing the owner label, and wakes the
//! claimant. Before that, it [checks](crate::claim) that the claimant could take the object.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use freshet_manifest::ObjectId;
use freshet_service::sync::lock;
use tokio::sync::Notify;

use crate::claim::Claim;
use crate::echoes::Echoes;
use crate::rule_verdicts::RuleVerdicts;
use crate::sightings::Sightings;
use crate::{ChartCrds, CrdMode, Identity};

/// For one object, how many accounts of one namespace have their claims checked. So a tenant's many
/// Components cannot keep the object's owner busy.
const ACCOUNTS_CHECKED: usize = 4;

/// The owners that have objects in one cluster.
#[derive(Default)]
pub struct Peers {
    all: Mutex<Vec<Weak<Peer>>>,
    /// When one of them last saw a restore bring an object.
    pub last_restored_at: Mutex<Option<tokio::time::Instant>>,
}

/// The part of an applier that other appliers and the watches can reach.
pub struct Peer {
    pub uid: String,
    wake: Arc<Notify>,
    retry_requested: AtomicBool,
    /// The objects that this owner wants and another owner has.
    pub claims: Mutex<HashMap<ObjectId, Arc<Claim>>>,
    /// The API groups of this owner's desired objects.
    pub groups: Mutex<HashSet<String>>,
    /// This owner's objects from a chart's `crds/` folder.
    pub crds: Mutex<ChartCrds>,
    /// Whether this owner has objects that are no longer desired.
    pub has_candidates: AtomicBool,
    /// What this owner's health rules say about its objects.
    pub verdicts: Arc<RuleVerdicts>,
    pub sightings: Sightings,
    pub echoes: Echoes,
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
            sightings: Sightings::default(),
            echoes: Echoes::default(),
        });
        let mut all = lock(&self.all);
        // Only before the list grows, so that a join does not visit every owner.
        if all.len() == all.capacity() {
            all.retain(|peer| peer.strong_count() > 0);
        }
        all.push(Arc::downgrade(&peer));
        peer
    }

    fn all(&self) -> Vec<Arc<Peer>> {
        lock(&self.all).iter().filter_map(Weak::upgrade).collect()
    }

    /// The claims of owners other than `uid` on the objects for which `matters` is true. None of
    /// them counts until it is checked.
    pub(crate) fn claims(&self, uid: &str, matters: impl Fn(&ObjectId) -> bool) -> Vec<Arc<Claim>> {
        let mut claims = Vec::new();
        for peer in self.all().iter().filter(|peer| peer.uid != uid) {
            claims.extend(lock(&peer.claims).values().filter(|it| matters(it.id())).cloned());
        }
        let mut accounts = HashMap::<_, Vec<String>>::new();
        claims.retain(|claim| {
            let Identity::ServiceAccount { namespace, name } = claim.identity() else {
                return true;
            };
            let names = accounts.entry((claim.id().clone(), namespace.clone())).or_default();
            let is_checked = names.len() < ACCOUNTS_CHECKED && !names.contains(name);
            names.extend(is_checked.then(|| name.clone()));
            is_checked
        });
        claims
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
