//! A record whose Secrets were restored from a backup, or were deleted.

use std::collections::BTreeSet;

use freshet_apply::Owner;
use freshet_lifecycle::Stored;
use freshet_reason::{Fault, Reason};
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::RecordStore;
use crate::compression::blocking;
use crate::layout::STATE;
use crate::rendered::StoredObjects;

/// How long a restored root waits for its parts. A backup can lack a part that was deleted while the
/// backup ran.
const PARTS_PATIENCE: SignedDuration = SignedDuration::from_mins(10);

impl RecordStore {
    /// Whether the record existed when it was last read or written.
    pub fn exists(&self) -> bool {
        self.items.secrets.has_root()
    }

    /// Whether someone else has written the record, so that it must be loaded before the next save.
    pub fn is_stale(&self) -> bool {
        self.items.secrets.is_stale
    }

    /// The `metadata.uid` of the Component that has the record. `None` if no Component names the record.
    pub fn holder(&self) -> Option<&str> {
        self.items.secrets.provenance.holder.as_deref()
    }

    /// Whether a restore has created the record, and it was not saved since.
    pub fn is_restored(&self) -> bool {
        self.items.secrets.provenance.restored_at.is_some()
    }

    /// Notes in the inventory that the record is restored. `owner` is the mark that the objects get now.
    pub async fn note_restore(&mut self, stored: &Stored, owner: Owner) -> Result<(), Fault> {
        self.inventory.note_restore(stored.is_settled());
        // Only in another cluster does the mark name Freshet's own.
        let remote = stored.current().filter(|it| it.inputs.kube_config.is_some());
        let Some(revision) = remote.cloned() else { return Ok(()) };
        let Some(json) = self.rendered_item().await? else { return Ok(()) };
        let (mut inventory, is_applied) = (self.inventory.clone(), stored.attempted().is_none());
        let note = move || {
            if let Some(objects) = StoredObjects::parse(&json, &revision)
                && let Some(bundle) = objects.bundle(&owner)
            {
                inventory.note_new_mark(objects.bodies(), &bundle, is_applied);
            }
            inventory
        };
        self.inventory = blocking(note).await?;
        Ok(())
    }

    /// Sets the holder for the next write.
    pub fn set_holder(&mut self, uid: &str) {
        self.items.secrets.holder = Some(uid.into());
    }

    /// Makes the next save write the root, even if nothing has changed.
    pub fn touch(&mut self) {
        self.items.has_changed = true;
    }

    /// The names of the Secrets that the record needs.
    pub fn secret_names(&self) -> BTreeSet<String> {
        let mut names = self.items.names();
        names.insert(self.name());
        names
    }

    /// Finds the Secrets that someone has deleted. The next save writes the state and the inventory again.
    /// Returns whether other items are lost, which the caller may be able to add again. The record goes
    /// on naming those, because a restore may bring them back.
    pub async fn forget_deleted(&mut self) -> Result<bool, Fault> {
        if self.saved.is_none() && self.items.names().is_empty() {
            return Ok(false);
        }
        let has_root = self.items.list().await?;
        self.items.restore_bases().await?;
        let lost = self.missing_items();
        self.items.has_changed |= !has_root || lost.iter().any(|key| STATE.contains(&&**key));
        Ok(!lost.is_empty())
    }

    /// A restore creates Secrets in any order, so a root may come before its parts.
    pub(super) async fn require_restored_parts(&mut self) -> Result<(), Fault> {
        let provenance = &self.items.secrets.provenance;
        let is_recent = provenance.is_restored_within(PARTS_PATIENCE, Timestamp::now());
        if provenance.restored_at.is_none() || self.items.names().is_empty() {
            return Ok(());
        }
        self.items.list().await?;
        if !is_recent || self.missing_items().is_empty() {
            return Ok(());
        }
        let root = self.items.secrets.location();
        let message = format!(
            "the record in Secret {root} is restored, and Freshet waits up to 10 minutes for the \
             record's other Secrets"
        );
        Err(Fault::new(Reason::RecordIncomplete, message))
    }

    fn missing_items(&self) -> Vec<String> {
        self.items.layout.places.keys().filter(|key| !self.items.is_present(key)).cloned().collect()
    }
}
