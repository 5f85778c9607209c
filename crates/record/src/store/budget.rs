//! Keeps a record within the budget of its Component's namespace.
//!
//! A new revision is judged by what the record needs once that revision has replaced the current one: its
//! own items, and the content to roll back to. The content of older revisions is dropped to make room. A
//! revision that is no larger than the current one always passes, and so does one of the history.

use std::collections::BTreeSet;

use freshet_lifecycle::{RenderedRevision, Stored};
use freshet_manifest::ObjectId;
use freshet_proto::Digest;
use freshet_reason::Fault;
use freshet_render::Revision;
use serde::Serialize;

use super::RecordStore;
use crate::index::{Growth, IndexEntry};
use crate::items::NewItem;
use crate::layout::{Layout, Place, RENDERED, STATE, content_key};
use crate::usage::Usage;

/// How many Secrets the content of older revisions may take.
const MAX_OLDER_PARTS: usize = 10;
/// About what a header and its history take.
const NEW_RECORD_BYTES: usize = 4 << 10;
/// About what an entry of the inventory takes beside its name.
const ENTRY_BYTES: usize = 96;
/// Smaller inputs are not growth, so that a full namespace can still change a spec.
const FREE_BYTES: usize = 4 << 10;
/// Fewer random values are saved whatever the namespace takes.
const STAGED_BYTES: usize = 32 << 10;
/// A rollback may fill the namespace to this many budgets. Past that, its items are not kept.
const ROLLBACK_FACTOR: usize = 2;

/// What items are added for.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    /// A held revision, or one of the history.
    Content(Digest),
    Revision(&'a RenderedRevision),
}

/// Room that was granted, and that no saved root has used yet.
#[derive(Default)]
pub(super) struct Reservation {
    keys: BTreeSet<String>,
    /// For the header and the inventory.
    bytes: usize,
    gives_up: GivesUp,
}

/// Which content the record drops while its namespace is over the budget.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum GivesUp {
    #[default]
    Nothing,
    History,
    /// Also that of the last good revision, once the current one has been healthy.
    LastGood,
}

/// The record's share of its namespace's budget.
#[derive(Default)]
pub(super) struct Allowance {
    pub entry: Option<IndexEntry>,
    reserved: Reservation,
}

impl Allowance {
    pub fn reserve(&mut self, more: Reservation) {
        self.reserved.keys.extend(more.keys);
        self.reserved.bytes = self.reserved.bytes.max(more.bytes);
        self.reserved.gives_up = self.reserved.gives_up.max(more.gives_up);
    }

    /// The stored root now has `layout`.
    pub fn on_stored(&mut self, layout: &Layout) {
        let gives_up = std::mem::take(&mut self.reserved).gives_up;
        if gives_up != GivesUp::Nothing && !self.fits(&layout.usage(|_| true)) {
            self.reserved.gives_up = gives_up;
        }
    }

    fn fits(&self, usage: &Usage) -> bool {
        self.entry.as_ref().is_none_or(|entry| entry.fits(usage))
    }

    fn is_asked_for_room(&self) -> bool {
        self.entry.as_ref().is_some_and(IndexEntry::is_asked_for_room)
    }
}

impl RecordStore {
    /// `None` if the items are for a revision of the history, and there is no room to keep them.
    pub(super) async fn admit(
        &self,
        items: &[NewItem],
        purpose: Purpose<'_>,
    ) -> Result<Option<Reservation>, Fault> {
        let keys = items.iter().map(|item| item.key.clone()).collect();
        let Some(entry) = &self.allowance.entry else { return Ok(Some(Reservation::default())) };
        let empty = Stored::default();
        let saved = self.saved_state().unwrap_or(&empty);
        let mut history = history_of(saved);
        let (is_in_history, bytes) = match purpose {
            _ if entry.limit().is_none() => (true, 0),
            Purpose::Content(digest) => (history.any(|it| it.blob_digest() == digest), 0),
            Purpose::Revision(rendered) => {
                (history.any(|it| *it == *rendered.revision), self.state_growth(rendered, saved))
            }
        };
        let [with_last_good, alone] = self.growths(items, purpose, saved, bytes);
        let limit = entry.limit().unwrap_or(usize::MAX);
        let gives_up = if is_in_history {
            let has_room = entry.admit(&alone, limit.saturating_mul(ROLLBACK_FACTOR)).await;
            return Ok(has_room.then_some(Reservation { keys, bytes, ..Reservation::default() }));
        } else if entry.admit(&with_last_good, limit).await {
            GivesUp::History
        } else if entry.admit(&alone, 0).await {
            GivesUp::LastGood
        } else {
            return Err(entry.refusal());
        };
        Ok(Some(Reservation { keys, bytes, gives_up }))
    }

    /// The change with the content to roll back to, and without it.
    fn growths(
        &self,
        items: &[NewItem],
        purpose: Purpose<'_>,
        saved: &Stored,
        bytes: usize,
    ) -> [Growth; 2] {
        let layout = &self.items.layout;
        let needed = |contents: &[Digest], has_objects: bool| {
            let keys = contents.iter().copied().map(content_key).collect::<Vec<_>>();
            layout.usage(|key| {
                STATE.contains(&key)
                    || has_objects && key == RENDERED
                    || keys.iter().any(|it| it == key)
            })
        };
        let state = Usage { own: bytes, ..Usage::default() };
        let new = items.iter().fold(state, |sum, item| sum.and(&item.place.usage()));
        let [current, held] =
            [saved.current(), saved.pending.as_ref()].map(|it| it.map(|it| it.blob_digest()));
        let mut last_good = saved.required_digests();
        last_good.retain(|it| ![current, held].contains(&Some(*it)));
        let growth = |earlier: &[Digest], stays: &[Digest]| {
            let (newest, has_objects) = match purpose {
                Purpose::Content(digest) => ([current, Some(digest)], true),
                Purpose::Revision(it) => ([Some(it.revision.blob_digest()), held], false),
            };
            let with = |some: [Option<Digest>; 2], more: &[Digest]| {
                some.into_iter().flatten().chain(more.iter().copied()).collect::<Vec<_>>()
            };
            Growth {
                before: needed(&with([current, held], earlier), true),
                after: needed(&with(newest, stays), has_objects).and(&new),
                meanwhile: layout.usage(|_| true).and(&new),
            }
        };
        let stays = match purpose {
            Purpose::Revision(_) if saved.is_settled() => Vec::from_iter(current),
            Purpose::Revision(_) | Purpose::Content(_) => last_good.clone(),
        };
        [growth(&last_good, &stays), growth(&[], &[])]
    }

    /// About how much the header, `revisions` and the inventory grow with `rendered`.
    fn state_growth(&self, rendered: &RenderedRevision, saved: &Stored) -> usize {
        let size = |id: &ObjectId| ENTRY_BYTES + id.name.len();
        let entries: usize = rendered.bundle.as_sent().map(|(id, _)| size(id)).sum();
        let known: usize = self.inventory.objects().map(|(id, _)| size(id)).sum();
        let header = if saved.current().is_none() { NEW_RECORD_BYTES } else { 0 };
        // The header has the inputs, and so has `revisions`.
        header + entries.saturating_sub(known) + 2 * new_input_bytes(&rendered.revision, saved)
    }

    /// Whether the inputs of the held revision can be stored. A hold is derived again after a restart.
    pub(super) fn has_room_for_held(&self, stored: &Stored) -> bool {
        stored.pending.as_ref().is_none_or(|held| self.has_room(new_input_bytes(held, stored)))
    }

    /// A chart's random values are saved before its pre-hooks run, and so before its revision is admitted.
    pub(super) fn admit_staged_values(&self, stored: &Stored) -> Result<(), Fault> {
        let saved = self.saved_state().and_then(|saved| saved.staged_values.as_ref());
        let is_new = stored.staged_values.as_ref() != saved;
        let growth = || json_bytes(&stored.staged_values).saturating_sub(json_bytes(&saved));
        match &self.allowance.entry {
            Some(entry) if is_new && growth() > STAGED_BYTES && !self.has_room(growth()) => {
                Err(entry.refusal())
            }
            _ => Ok(()),
        }
    }

    pub(super) fn has_room(&self, bytes: usize) -> bool {
        let more = Usage { own: bytes, ..Usage::default() };
        bytes == 0 || self.allowance.fits(&self.items.layout.usage(|_| true).and(&more))
    }

    /// Whether a save with no other change is due, to drop the content of older revisions.
    pub(super) fn must_make_room(&self, stored: &Stored) -> bool {
        let layout = &self.items.layout;
        (self.allowance.reserved.gives_up != GivesUp::Nothing || self.allowance.is_asked_for_room())
            && {
                let keys = self.keys_to_keep(layout, stored);
                layout.places.keys().any(|key| !keys.contains(key))
            }
    }

    /// The items that are always kept, and the content of older revisions as far as there is room.
    pub(super) fn keys_to_keep(&self, layout: &Layout, stored: &Stored) -> Vec<String> {
        let mut keys = required_keys(layout, stored);
        if self.allowance.is_asked_for_room() {
            return keys;
        }
        let required = keys.len();
        let mut room = MAX_OLDER_PARTS;
        for key in stored.history_digests().map(content_key) {
            let parts = layout.places.get(&key).map_or(0, Place::count);
            if parts <= room && !keys.contains(&key) {
                room -= parts;
                keys.push(key);
            }
        }
        let gives_up = self.allowance.reserved.gives_up;
        let is_over = |keys: &[String]| {
            !self.allowance.fits(&layout.usage(|key| keys.iter().any(|it| it == key)))
        };
        while gives_up >= GivesUp::History && keys.len() > required && is_over(&keys) {
            keys.pop();
        }
        if gives_up == GivesUp::LastGood
            && stored.is_settled()
            && stored.rollback.is_none()
            && is_over(&keys)
        {
            let in_use = stored.current().into_iter().chain(&stored.pending);
            let in_use = in_use.chain(stored.candidate_revisions());
            return keys_with(layout, in_use.map(|it| it.blob_digest()));
        }
        keys
    }

    /// Tells the index what the record takes and names.
    pub(super) fn publish_usage(&self) {
        let Allowance { entry: Some(entry), reserved } = &self.allowance else { return };
        let layout = &self.items.layout;
        let mut keys = required_keys(layout, self.saved_state().unwrap_or(&Stored::default()));
        keys.extend(reserved.keys.iter().cloned());
        let state = Usage { own: reserved.bytes, ..Usage::default() };
        let required = layout.usage(|key| keys.iter().any(|it| it == key));
        entry.set(layout.usage(|_| true).and(&state), required.and(&state));
    }
}

fn required_keys(layout: &Layout, stored: &Stored) -> Vec<String> {
    keys_with(layout, stored.required_digests())
}

/// The keys of the state, of the objects, and of `contents`.
fn keys_with(layout: &Layout, contents: impl IntoIterator<Item = Digest>) -> Vec<String> {
    let contents = contents.into_iter().map(content_key).chain(layout.base_key());
    contents.chain(STATE.into_iter().chain([RENDERED]).map(Into::into)).collect()
}

/// The revisions that have begun.
fn history_of(stored: &Stored) -> impl Iterator<Item = &Revision> {
    let current = stored.current().into_iter().chain(stored.applied());
    current.chain(stored.revisions.values()).map(|revision| &**revision)
}

/// What the inputs of `revision` add to those of the history.
fn new_input_bytes(revision: &Revision, stored: &Stored) -> usize {
    if history_of(stored).any(|it| it.inputs == revision.inputs) {
        return 0;
    }
    Some(json_bytes(&revision.inputs)).filter(|bytes| *bytes > FREE_BYTES).unwrap_or(0)
}

fn json_bytes(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}
