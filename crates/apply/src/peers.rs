//! What the owners of one process tell each other, so that an object moves without being deleted.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use freshet_manifest::ObjectId;
use freshet_service::sync::lock;
use tokio::sync::Notify;

#[derive(Default)]
pub struct Peers(Mutex<Vec<Weak<Peer>>>);

/// One owner, as the others and the watches reach it.
pub struct Peer {
    pub uid: String,
    wake: Arc<Notify>,
    hurried: AtomicBool,
    /// What it wants and another has.
    pub claims: Mutex<HashSet<ObjectId>>,
    /// The API groups of what it wants.
    pub groups: Mutex<HashSet<String>>,
    /// Whether it has objects that it no longer wants.
    pub has_spare: AtomicBool,
}

impl Peer {
    pub fn wake(&self) {
        self.wake.notify_one();
    }

    /// Has it try at once what failed.
    pub fn hurry(&self) {
        self.hurried.store(true, Ordering::SeqCst);
        self.wake();
    }

    pub fn take_hurry(&self) -> bool {
        self.hurried.swap(false, Ordering::SeqCst)
    }
}

impl Peers {
    pub(crate) fn join(&self, uid: String, wake: Arc<Notify>) -> Arc<Peer> {
        let peer = Arc::new(Peer {
            uid,
            wake,
            hurried: false.into(),
            claims: Mutex::default(),
            groups: Mutex::default(),
            has_spare: false.into(),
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

    pub(crate) fn on_claim(&self) {
        self.all()
            .iter()
            .filter(|peer| peer.has_spare.load(Ordering::SeqCst))
            .for_each(|peer| peer.wake());
    }

    /// Has those who wait for another owner's objects try again.
    pub fn on_release(&self) {
        self.all()
            .iter()
            .filter(|peer| !lock(&peer.claims).is_empty())
            .for_each(|peer| peer.hurry());
    }

    /// `None` for all groups.
    pub(crate) fn on_discovery(&self, group: Option<&str>) {
        let uses = |peer: &&Arc<Peer>| group.is_none_or(|group| lock(&peer.groups).contains(group));
        self.all().iter().filter(uses).for_each(|peer| peer.hurry());
    }
}
