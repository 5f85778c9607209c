//! The live state of managed objects, from one shared watch for each resource in use.
//!
//! A watch selects the objects that have an owner label, and keeps a summary of each. When a
//! summary changes, the watch wakes that object's owner. A watch stops when the last owner drops
//! it. An object that has a health rule is also [offered](crate::rule_verdicts) to its owner.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use freshet_manifest::ObjectId;
use freshet_service::sync::lock;
use itertools::Itertools;
use serde_json::Value;
use tokio::sync::{Notify, broadcast};
use tokio_util::task::AbortOnDropHandle;

use crate::client::{Charge, footprint};
use crate::discovery::Discovery;
use crate::list_watch::{ListWatch, WatchEvent};
use crate::live::{LiveSnapshot, LiveState, LiveView};
use crate::managed_fields::{self, FieldManager};
use crate::peers::Peer;
use crate::{ApiError, Owner, Resource};

pub struct Watches {
    all: Mutex<HashMap<Resource, Weak<Watch>>>,
    /// Announces the owners that have not joined a watch, and whose objects someone has edited or deleted.
    pub unattended: broadcast::Sender<Owner>,
}

impl Default for Watches {
    fn default() -> Self {
        Self { all: Mutex::default(), unattended: broadcast::Sender::new(32) }
    }
}

pub struct Watch {
    table: Arc<Mutex<Table>>,
    /// Notified after each event.
    progress: Arc<Notify>,
    _task: AbortOnDropHandle<std::convert::Infallible>,
}

#[derive(Default)]
struct Table {
    objects: HashMap<ObjectId, Summary>,
    /// The last state of each deleted Job, because a Job that finished must not run again.
    gone: HashMap<ObjectId, Summary>,
    /// The objects of a list that is still in progress.
    listing: HashMap<ObjectId, Summary>,
    /// The resourceVersion that the table has reached. `None` while the table cannot be trusted.
    reached: Option<u64>,
    has_failed: bool,
    /// The owners to wake, by UID.
    peers: HashMap<String, Weak<Peer>>,
}

struct Summary {
    seen: LiveSnapshot,
    _charge: Charge,
}

/// The most deleted Jobs that are remembered. A forgotten Job counts as finished.
const MAX_GONE: usize = 1024;

impl Watches {
    pub fn join(
        &self,
        resource: &Resource,
        peer: &Arc<Peer>,
        start: impl FnOnce() -> Watch,
    ) -> Arc<Watch> {
        let mut all = lock(&self.all);
        all.retain(|_, watch| watch.strong_count() > 0);
        let watch = all.get(resource).and_then(Weak::upgrade).unwrap_or_else(|| start().into());
        all.insert(resource.clone(), Arc::downgrade(&watch));
        let mut table = lock(&watch.table);
        // Only before the map grows, so that a join does not visit every owner.
        if table.peers.len() == table.peers.capacity() {
            table.peers.retain(|_, peer| peer.strong_count() > 0);
        }
        table.peers.insert(peer.uid.clone(), Arc::downgrade(peer));
        drop(table);
        watch
    }
}

impl Watch {
    pub fn start(
        stream: ListWatch,
        discovery: Arc<Discovery>,
        resource: Resource,
        kind: String,
        unattended: broadcast::Sender<Owner>,
    ) -> Self {
        let table = Arc::new(Mutex::new(Table::default()));
        let shared = table.clone();
        let progress = Arc::new(Notify::new());
        let announced = progress.clone();
        let task = tokio::spawn(async move {
            let account = &stream.client.account;
            let reduce = |object: &Value| {
                let text = |field: &str| object["metadata"][field].as_str().map(str::to_owned);
                let id = ObjectId {
                    group: resource.group.to_string(),
                    kind: kind.clone(),
                    namespace: text("namespace"),
                    name: text("name").unwrap_or_default(),
                    concealed: freshet_manifest::Concealed::default(),
                };
                let seen = LiveSnapshot::of(&id, object);
                let charge = account.charge(|| {
                    let names = [&id.group, &id.kind, &id.name].into_iter().chain(&id.namespace);
                    // A table is at least a quarter full.
                    let slots = 3 * size_of::<(ObjectId, Summary)>();
                    names.map(String::len).sum::<usize>() + slots + footprint(&seen)
                });
                (id, Summary { seen, _charge: charge })
            };
            let offer = |object: &Value| {
                let (id, summary) = reduce(object);
                let owner =
                    summary.seen.state.owner.as_ref().and_then(|uid| lock(&shared).peer(uid));
                if let Some(owner) = owner {
                    owner.verdicts.offer(&id, &resource.version, object, account);
                }
                (id, summary)
            };
            let on_event = |event: WatchEvent<'_>| match event {
                WatchEvent::Listing => lock(&shared).listing = HashMap::new(),
                WatchEvent::Listed(object) => {
                    let listed = offer(object);
                    lock(&shared).listing.extend([listed]);
                }
                WatchEvent::ListDone(version) => lock(&shared).on_listed(version),
                WatchEvent::Changed(object) => {
                    let (id, summary) = offer(object);
                    let state = &summary.seen.state;
                    // Under one lock, so that no plan takes the sighting and then sees the old state.
                    let mut table = lock(&shared);
                    let owner = table.owner_if_edited(&id, state);
                    // No plan would come for the echo of a repair.
                    if let Some(owner) =
                        owner.filter(|it| !it.echoes.absorbs(&id, summary.seen.version))
                    {
                        owner.sightings.add(&id, state, object, account);
                    }
                    table.on_event((id, summary), false);
                }
                WatchEvent::Deleted(object) => lock(&shared).on_event(reduce(object), true),
                WatchEvent::Failed(error) if error.code() == Some(410) => {}
                WatchEvent::Failed(error) => {
                    if error.code() == Some(404) {
                        discovery.forget(Some(&resource.group));
                    }
                    if lock(&shared).on_failure(error) {
                        tracing::warn!("cannot watch {kind} objects: {error}");
                    }
                }
            };
            let announce = |event: WatchEvent<'_>| {
                if unattended.receiver_count() > 0
                    && let Some(owner) = owner_if_touched(&event)
                    && lock(&shared).peer(&owner.uid).is_none()
                {
                    let _ = unattended.send(owner);
                }
                on_event(event);
                announced.notify_waiters();
            };
            stream.run(announce).await
        });
        Self { table, progress, _task: AbortOnDropHandle::new(task) }
    }

    /// Whether the first list is still in progress.
    pub fn is_starting(&self) -> bool {
        let table = lock(&self.table);
        table.reached.is_none() && !table.has_failed
    }

    /// Waits until the watch has seen the resourceVersion `version`, or has failed.
    pub async fn reach(&self, version: u64) {
        loop {
            let progress = self.progress.notified();
            let is_over = |table: &Table| table.has_failed || table.reached >= Some(version);
            if is_over(&lock(&self.table)) {
                return;
            }
            progress.await;
        }
    }

    /// What is known about `id`. `written` is the response to our last write, and is used until the
    /// watch has caught up with it.
    pub fn view(&self, id: &ObjectId, written: Option<&LiveSnapshot>) -> LiveView {
        let table = lock(&self.table);
        match (table.reached, written) {
            (Some(reached), _) if written.is_none_or(|written| reached >= written.version) => {
                match table.objects.get(id) {
                    Some(it) => LiveView::Present(it.seen.state.clone()),
                    None => LiveView::Absent(table.gone.get(id).map(|it| it.seen.state.clone())),
                }
            }
            (reached, Some(written)) if reached.is_some() || !table.has_failed => {
                LiveView::Present(written.state.clone())
            }
            _ => LiveView::Unknown,
        }
    }
}

/// The owner of an object that was deleted, or written by hand.
fn owner_if_touched(event: &WatchEvent<'_>) -> Option<Owner> {
    let object = event.object()?;
    let is_manual = || managed_fields::managers(object).any(FieldManager::is_manual);
    (matches!(event, WatchEvent::Deleted(_)) || is_manual()).then(|| Owner::of(object))?
}

impl Table {
    fn on_listed(&mut self, version: u64) {
        self.objects = std::mem::take(&mut self.listing);
        self.reached = Some(version);
        self.has_failed = false;
        self.wake_all();
    }

    fn on_event(&mut self, (id, summary): (ObjectId, Summary), deleted: bool) {
        self.reached = self.reached.max(Some(summary.seen.version));
        self.has_failed = false;
        let LiveSnapshot { state, version } = summary.seen.clone();
        self.gone.remove(&id);
        let before = if deleted {
            if id.is("batch", "Job") {
                if self.gone.len() >= MAX_GONE {
                    self.gone = HashMap::new();
                }
                self.gone.insert(id.clone(), summary);
            }
            self.objects.remove(&id)
        } else {
            self.objects.insert(id.clone(), summary)
        };
        if self.objects.len() < self.objects.capacity() / 4 {
            self.objects.shrink_to_fit();
        }
        let before = before.map(|before| before.seen.state);
        if deleted || before.as_ref() != Some(&state) {
            let is_only_health =
                !deleted && before.as_ref().is_some_and(|it| it.is_same_but_for_health(&state));
            let owners = [Some(&state), before.as_ref()].into_iter().flatten();
            owners
                .filter_map(|state| self.peer(state.owner.as_ref()?))
                .dedup_by(Arc::ptr_eq)
                .filter(|peer| deleted || !peer.echoes.absorbs(&id, version))
                .filter(|peer| !(is_only_health && peer.verdicts.overrides(&id)))
                .for_each(|peer| peer.wake());
        }
    }

    /// The owner of an object that may have drifted, now that it has `state`.
    fn owner_if_edited(&self, id: &ObjectId, state: &LiveState) -> Option<Arc<Peer>> {
        let before = &self.objects.get(id)?.seen.state;
        let is_edited =
            (before.fingerprint, before.manual_fields) != (state.fingerprint, state.manual_fields);
        self.peer(state.owner.as_ref().filter(|_| is_edited)?)
    }

    fn peer(&self, uid: &str) -> Option<Arc<Peer>> {
        self.peers.get(uid)?.upgrade()
    }

    /// Returns true for the first failure after a success. Once the server refuses the watch, its
    /// objects are unknown, and not absent.
    fn on_failure(&mut self, error: &ApiError) -> bool {
        let was_trusted = self.reached.take_if(|_| error.ends_watch()).is_some();
        self.listing = HashMap::new();
        if matches!(error, ApiError::TooLarge) {
            self.objects = HashMap::new();
        }
        let is_new = !std::mem::replace(&mut self.has_failed, true);
        if is_new || was_trusted {
            self.wake_all();
        }
        is_new
    }

    fn wake_all(&self) {
        self.peers.values().filter_map(Weak::upgrade).for_each(|peer| peer.wake());
    }
}
