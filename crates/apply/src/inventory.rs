//! The stored list of one owner's objects.
//!
//! An entry is added before its object is first written, and removed after the object is deleted.
//! So a crash never leaves an object that the inventory does not know. The serialised form is part
//! of the record's format: a new field must have a default, and be omitted when it has that
//! default.

mod checksum;

use std::collections::BTreeMap;

use freshet_manifest::ObjectId;
use itertools::{EitherOrBoth, merge_join_by};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use self::checksum::InventoryChecksum;
use crate::bundle::Bundle;
use crate::crds::LeftCopy;
use crate::hash::Hash;
use crate::uses::Uses;

/// Every object that one owner has written, or was about to write.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Inventory(pub(crate) BTreeMap<ObjectId, Entry>);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "each is a stored fact of its own")]
pub(crate) struct Entry {
    /// The API version of the last write, without the group.
    pub version: String,
    /// The object's UID. Unset until a write is known to have succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// The hash of the content that was last written. Unset during a write, because after a crash
    /// the object could have the old or the new content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent: Option<Hash>,
    /// The fingerprint of the server's response to that write, as a watch would compute it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Hash>,
    /// The hash of the fields that we own in that response, without the ignored fields.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ours: Option<Hash>,
    /// The hash of the paths that were ignored at that write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ignored: Option<Hash>,
    /// The object is a Job that failed. This must still be known after its TTL has deleted it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// The object was added after the last prune, so it does not count towards the total for
    /// `max_percent`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fresh: bool,
    /// Set if the object has left the source, and the last prune kept it on purpose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<KeptBy>,
    /// Set if the object is from a chart's `crds/` folder, and was left as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left: Option<LeftCopy>,
    /// The object's wave in the last revision that had it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub wave: i32,
    /// The object's new content waits for that wave. Only `freshet tree` reads this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_wave: bool,
    /// The last manifest said to keep the object when it leaves the source. The live object may not
    /// say so, because it may never have been updated.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outlives_manifest: bool,
    /// The same for when its owner is deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outlives_owner: bool,
    /// What the object's pods may need: those of its last complete rollout, and all later ones.
    #[serde(default, skip_serializing_if = "Uses::is_empty")]
    pub uses: Uses,
    /// The object is created only if it is not present, and someone else has made it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub foreign: bool,
    /// The next revision runs the object as a pre-hook, or has had to change it first. So this revision
    /// leaves it alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hook: bool,
    /// The object's deletion needed no approval or has got it, and waits for its turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approved: bool,
    /// The owner was restored from a backup, and the object has not been seen or written since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restored: bool,
    /// The object is a Job that was not seen to succeed since it was written.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// The object is a Job that had completed before a restore. It is left alone until its content changes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub completed: bool,
    /// The object is an owner itself, and its `freshet.dev/record` annotation had this value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<String>,
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "for serde")]
fn is_zero(number: &i32) -> bool {
    *number == 0
}

/// What keeps an object that has left the source.
#[derive(Debug, Clone, Copy, PartialEq, std::hash::Hash, Serialize, Deserialize)]
pub(crate) enum KeptBy {
    Annotation,
    Policy,
}

impl Inventory {
    /// Each object with its API version, without the group, sorted by identity. An object that was
    /// left as someone else made it is not among them.
    pub fn objects(&self) -> impl Iterator<Item = (&ObjectId, &str)> {
        let own =
            self.0.iter().filter(|(_, it)| it.left.is_none() && !it.foreign || it.uid.is_some());
        own.map(|(id, entry)| (id, entry.version.as_str()))
    }

    /// Whether the object left the source in an earlier revision, and pruning kept it on purpose.
    ///
    /// An inventory from a release that did not record this says `false` until its next prune.
    pub fn is_kept(&self, id: &ObjectId) -> bool {
        self.0.get(id).is_some_and(|entry| entry.kept.is_some())
    }

    /// Whether the object [is kept](Self::is_kept), and would be with pruning on too, because its
    /// annotation says so.
    pub fn is_kept_by_annotation(&self, id: &ObjectId) -> bool {
        self.0.get(id).is_some_and(|entry| entry.kept == Some(KeptBy::Annotation))
    }

    /// Whether the object's last manifest says to keep it when it leaves the source.
    pub fn outlives_manifest(&self, id: &ObjectId) -> bool {
        self.0.get(id).is_some_and(|entry| entry.outlives_manifest)
    }

    /// The object's wave, if its new content waits for that wave.
    pub fn awaited_wave(&self, id: &ObjectId) -> Option<i32> {
        self.0.get(id).filter(|entry| entry.awaits_wave).map(|entry| entry.wave)
    }

    /// Notes that a pre-hook is about to take the place of the object, if the inventory has it.
    pub fn yield_to_hook(&mut self, id: &ObjectId) {
        if let Some(entry) = self.0.get_mut(id) {
            entry.hook = true;
        }
    }

    /// Takes back every [`Self::yield_to_hook`].
    pub fn reclaim_from_hooks(&mut self) {
        self.0.values_mut().for_each(|entry| entry.hook = false);
    }

    /// Notes that the owner was restored from a backup. `was_healthy` says that all its Jobs had completed.
    /// A backup leaves completed Jobs out, and they must not run again on the restored data.
    pub fn note_restore(&mut self, was_healthy: bool) {
        for (id, entry) in &mut self.0 {
            entry.restored = true;
            let has_succeeded = was_healthy || !(entry.unfinished || entry.failed);
            entry.completed |= has_succeeded && id.is("batch", "Job") && entry.sent.is_some();
        }
    }

    /// Notes that the owner's mark changes, as it does in another cluster once Freshet has moved. That is no
    /// new content, so the objects are repaired, and no Job runs again. `before` has the objects as they were stored,
    /// and `now` with the new mark. `is_applied` says that all of them were written.
    pub fn note_new_mark<'a>(
        &mut self,
        before: impl Iterator<Item = (&'a ObjectId, &'a str)>,
        now: &Bundle,
        is_applied: bool,
    ) {
        let before: BTreeMap<_, _> = before.collect();
        for desired in now.objects.iter() {
            let old = || before.get(&desired.id).map(|body| Hash::of(body.as_bytes()));
            if let Some(entry) = self.0.get_mut(&desired.id)
                && entry.sent.is_some_and(|sent| sent != desired.hash)
                && (is_applied || entry.sent == old())
            {
                (entry.sent, entry.fingerprint, entry.ours) = (Some(desired.hash), None, None);
            }
        }
    }

    /// Whether the inventory has the object.
    pub fn contains(&self, id: &ObjectId) -> bool {
        self.0.contains_key(id)
    }

    pub(crate) fn set_kept(&mut self, id: &ObjectId, kept: bool, annotation: Option<bool>) {
        if let Some(entry) = self.0.get_mut(id) {
            let by = if annotation == Some(false) { KeptBy::Annotation } else { KeptBy::Policy };
            entry.kept = kept.then_some(by);
        }
    }
}

/// Joins two maps that are sorted by identity, in one pass.
pub(crate) fn join_by_id<'a, 'b, A, B>(
    left: impl IntoIterator<Item = (&'a ObjectId, A)>,
    right: impl IntoIterator<Item = (&'b ObjectId, B)>,
) -> impl Iterator<Item = EitherOrBoth<(&'a ObjectId, A), (&'b ObjectId, B)>> {
    merge_join_by(left, right, |left, right| left.0.cmp(right.0))
}

impl Entry {
    pub fn fresh() -> Self {
        Self { fresh: true, ..Self::default() }
    }

    /// Whether the content `hash` counts as sent, and the object is left to its maker or to a hook.
    pub fn is_left_alone(&self, hash: Hash) -> bool {
        (self.foreign || self.hook || self.completed) && self.sent == Some(hash)
    }
}

impl Serialize for Inventory {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&self.0)
    }
}

impl<'de> Deserialize<'de> for Inventory {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Vec::<(ObjectId, Entry)>::deserialize(deserializer)?.into_iter().collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every field of the first stored format.
    const STORED: &str = concat!(
        r#"[[{"group":"batch","kind":"Job","namespace":"a","name":"b","concealed":true},"#,
        r#"{"version":"v1","uid":"u","sent":"000102030405060708090a0b0c0d0e0f","#,
        r#""fingerprint":"100102030405060708090a0b0c0d0e0f","#,
        r#""ours":"200102030405060708090a0b0c0d0e0f","#,
        r#""ignored":"300102030405060708090a0b0c0d0e0f","failed":true,"fresh":true}]]"#,
    );

    #[test]
    fn an_inventory_without_kept_objects_is_stored_as_before() {
        let inventory: Inventory = serde_json::from_str(STORED).unwrap();
        assert_eq!(serde_json::to_string(&inventory).unwrap(), STORED);
        assert_eq!(inventory.objects().filter(|(id, _)| inventory.is_kept(id)).count(), 0);
    }

    #[test]
    fn a_kept_object_is_still_kept_after_it_was_stored() {
        let mut inventory: Inventory = serde_json::from_str(STORED).unwrap();
        let id = inventory.0.keys().next().unwrap().clone();
        inventory.set_kept(&id, true, Some(false));
        let stored = serde_json::to_string(&inventory).unwrap();
        assert_eq!(stored, STORED.replace("}]]", r#","kept":"Annotation"}]]"#));
        assert!(serde_json::from_str::<Inventory>(&stored).unwrap().is_kept(&id));
    }
}
