//! Loads and saves one Component's record.
//!
//! The store remembers what the record has, so a save with no change makes no request. A save that has
//! failed can be repeated, unless the store [is stale](RecordStore::is_stale).

mod additions;
mod budget;
mod recovery;

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use freshet_apply::{Client, Inventory, InventoryChecksum, Owner};
use freshet_lifecycle::{RenderedRevision, Stored};
use freshet_proto::{BlobRead, Digest};
use freshet_reason::{Fault, Reason};
use freshet_render::Revision;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;

use self::budget::Allowance;
use crate::compression::{internal, sized};
use crate::format::{self, Fields, NEWEST_FORMAT, Unreadable};
use crate::header::{Header, Revisions};
use crate::index::{IndexEntry, RecordIndex};
use crate::items::{Items, unavailable};
use crate::layout::{INVENTORY, Layout, OVERFLOW, RENDERED, REVISIONS, content_key};
use crate::listing::FoundRecord;
use crate::rendered::StoredObjects;
use crate::secrets::{Root, Secrets};
use crate::shared::SharedParts;

/// Reads and writes one Component's record.
pub struct RecordStore {
    /// The objects that were written. Each save stores it, unless only a few fingerprints are new.
    pub inventory: Inventory,
    items: Items,
    /// The state that the record has. `None` if there is no record.
    saved: Option<Stored>,
    /// Of the inventory that the record has.
    saved_inventory: InventoryChecksum,
    /// What the first load may take for the root, if the index agrees.
    expected_root: Option<Box<Root>>,
    has_unused_parts: bool,
    /// The shared items that a stored root has named since the last cleanup.
    once_named: BTreeSet<Digest>,
    allowance: Allowance,
}

impl RecordStore {
    /// A store for the record of `owner` in `namespace`. It makes no request.
    ///
    /// `found` is what [`list_records`](crate::list_records) gave. Parts among them that a crash
    /// has left behind are deleted after the next write.
    pub fn new(client: Client, namespace: String, owner: Owner, found: BTreeSet<String>) -> Self {
        let shared = SharedParts::new(client.clone(), namespace.clone());
        let secrets = Secrets::new(client, namespace, owner, found.clone());
        Self {
            inventory: Inventory::default(),
            items: Items::new(secrets, shared, found),
            saved: None,
            saved_inventory: InventoryChecksum::default(),
            expected_root: None,
            has_unused_parts: false,
            once_named: BTreeSet::new(),
            allowance: Allowance::default(),
        }
    }

    /// Counts the record against the budget of its Component's namespace. `wake` is notified when a save
    /// is due, because another record needs the room of this one's history.
    #[must_use]
    pub fn with_index(mut self, index: &RecordIndex, wake: Arc<Notify>) -> Self {
        let owner = self.items.secrets.owner().clone();
        self.allowance.entry = Some(IndexEntry::new(index.clone(), owner, wake));
        self.items.shared.index = Some(index.clone());
        self
    }

    /// Spares the first load its request. `is_new` says that the Component shows no sign of ever having had a
    /// record. Should it have one all the same, the first save fails, and the record is read then.
    #[doc(hidden)]
    #[must_use]
    pub fn expecting(mut self, found: FoundRecord, is_new: bool) -> Self {
        self.expected_root = found.root.or((is_new && found.names.is_empty()).then(Box::default));
        self
    }

    /// The name of the root Secret.
    pub fn name(&self) -> String {
        self.items.secrets.root_name()
    }

    /// Reads the record, and forgets all that was not saved. With no record, the state is empty.
    pub async fn load(&mut self) -> Result<Stored, Fault> {
        let (secrets, index) = (&mut self.items.secrets, self.items.shared.index.as_ref());
        let is_current =
            |root: &Root| index.is_some_and(|it| it.root_version(secrets.owner()) == root.version);
        let root = match self.expected_root.take().filter(|it| is_current(it)) {
            Some(root) => *root,
            None => secrets.read_root().await.map_err(unavailable)?,
        };
        let root = secrets.note_root(root);
        self.inventory = Inventory::default();
        self.saved = None;
        self.has_unused_parts = false;
        self.items.reset(Layout::default());
        let stored = match root {
            Some(root) => {
                let (fields, layout) = format::decode(root).map_err(|why| self.unreadable(&why))?;
                self.items.reset(layout);
                let stored = self.read_state(fields).await?;
                self.saved = Some(stored.clone());
                self.saved_inventory = InventoryChecksum::of(&self.inventory);
                stored
            }
            None => Stored::default(),
        };
        self.on_stored();
        Ok(stored)
    }

    async fn read_state(&mut self, mut fields: Fields) -> Result<Stored, Fault> {
        self.require_restored_parts().await?;
        let inventory = self.read_json(INVENTORY).await?;
        self.inventory = inventory.ok_or_else(|| self.unreadable(&Unreadable::Damaged))?;
        if self.items.layout.contains(OVERFLOW) {
            let overflow: Option<Fields> = self.read_json(OVERFLOW).await?;
            fields.extend(overflow.ok_or_else(|| self.unreadable(&Unreadable::Damaged))?);
        }
        let revisions = self.read_json(REVISIONS).await?.unwrap_or_default();
        let header: Header = serde_json::from_value(fields.into())
            .map_err(|_| self.unreadable(&Unreadable::Damaged))?;
        Ok(header.into_stored(revisions))
    }

    async fn read_json<T: DeserializeOwned>(
        &mut self,
        key: &'static str,
    ) -> Result<Option<T>, Fault> {
        let json = self.items.get_state(key).await?;
        let parsed = json.map(|json| serde_json::from_slice(&json)).transpose();
        parsed.map_err(|_| self.unreadable(&Unreadable::Damaged))
    }

    fn unreadable(&self, why: &Unreadable) -> Fault {
        let why = match why {
            Unreadable::Damaged => {
                "is damaged; restore the Secret from a backup, or delete it and lose the Component's \
                 history and its list of objects to prune"
                    .into()
            }
            Unreadable::Format(format) => format!(
                "has format {format}, in a form that this version of Freshet does not know; it reads \
                 formats up to {NEWEST_FORMAT}, so run a newer Freshet"
            ),
        };
        let location = self.items.secrets.location();
        Fault::new(Reason::RecordUnreadable, format!("the record in Secret {location} {why}"))
    }

    /// Stores `stored`, the inventory and the items that were added, and deletes unused parts.
    pub async fn save(&mut self, stored: &Stored) -> Result<(), Fault> {
        self.save_without_cleanup(stored).await?;
        if std::mem::take(&mut self.has_unused_parts) {
            self.items.delete_unused_parts().await;
            self.release_shared_items().await;
        }
        Ok(())
    }

    /// As [`Self::save`], for when objects wait to be written. The next save deletes unused parts.
    pub async fn save_without_cleanup(&mut self, stored: &Stored) -> Result<(), Fault> {
        let must_write = match &self.saved {
            Some(saved) => {
                stored.must_replace(saved)
                    || self.items.has_changed
                    || InventoryChecksum::of(&self.inventory).must_replace(&self.saved_inventory)
                    || self.must_make_room(stored)
            }
            // A Component with nothing to remember needs no record.
            None if !stored.must_replace(&Stored::default()) => return Ok(()),
            None => true,
        };
        if must_write {
            Box::pin(self.write(stored)).await?;
        }
        self.items.confirm_shared().await
    }

    async fn write(&mut self, stored: &Stored) -> Result<(), Fault> {
        self.admit_staged_values(stored)?;
        let mut next = self.items.layout.clone();
        let is_lost = !self.items.is_present(REVISIONS)
            && (!stored.revisions.is_empty()
                || stored.pending.is_some()
                || stored.promotion.is_some());
        if is_lost || !Revisions::are_same(self.saved_state().unwrap_or(&Stored::default()), stored)
        {
            let mut revisions = Revisions::of(stored);
            if !self.has_room_for_held(stored) {
                revisions = revisions.without_pending();
            }
            let json = serde_json::to_vec(&revisions).map_err(internal)?;
            self.items.put_state(&mut next, REVISIONS, json).await?;
        }
        let inventory = serde_json::to_vec(&self.inventory).map_err(internal)?;
        self.items.put_state(&mut next, INVENTORY, inventory).await?;
        let keys = self.keys_to_keep(&next, stored);
        next.retain(|key| keys.iter().any(|it| it == key));
        let fields = serde_json::to_value(Header::of(stored)).and_then(serde_json::from_value);
        self.items.write_root(next, fields.map_err(internal)?).await?;
        self.saved = Some(stored.clone());
        self.saved_inventory = InventoryChecksum::of(&self.inventory);
        self.has_unused_parts = true;
        self.on_stored();
        Ok(())
    }

    /// The layout is now that of the stored root.
    fn on_stored(&mut self) {
        self.once_named.extend(self.items.layout.shared().map(|(_, item)| item.digest));
        self.allowance.on_stored(&self.items.layout);
        self.publish_usage();
    }

    /// Deletes the shared items that this record was the last to name.
    async fn release_shared_items(&mut self) {
        let named = self.items.layout.usage(|_| true).shared.into_keys().collect();
        let released = &std::mem::replace(&mut self.once_named, named) - &self.once_named;
        let shared = &self.items.shared;
        let deleted = match &self.allowance.entry {
            _ if released.is_empty() => Ok(()),
            Some(entry) => {
                let parts = released.iter().flat_map(|item| entry.parts_if_unnamed(*item));
                shared.delete_if_unnamed(parts.collect()).await
            }
            None => shared.delete_unnamed(|item| released.contains(&item)).await,
        };
        if let Err(error) = deleted {
            tracing::debug!("the sweep will delete the parts that no record uses: {error}");
        }
    }

    fn saved_state(&self) -> Option<&Stored> {
        self.saved.as_ref()
    }

    /// Whether the record is known to have these bytes. It makes no request.
    pub fn has_content(&self, digest: Digest) -> bool {
        self.items.is_present(&content_key(digest))
    }

    /// The bytes that have this digest. `None` if they are absent or damaged.
    pub async fn content(&mut self, digest: Digest) -> Result<Option<Bytes>, Fault> {
        Ok(match self.content_if(digest, |_| true).await? {
            Some(BlobRead::Blob(content)) => Some(content),
            Some(BlobRead::Declined(_)) | None => None,
        })
    }

    /// As [`Self::content`], but first asks `accepts` with the size of the bytes.
    pub async fn content_if(
        &mut self,
        digest: Digest,
        accepts: impl Fn(usize) -> bool,
    ) -> Result<Option<BlobRead>, Fault> {
        let key = content_key(digest);
        let mut read = self.items.get_if(&key, accepts).await?;
        read.take_if(
            |read| matches!(read, BlobRead::Blob(bytes) if Digest::of(&**bytes) != digest),
        );
        // Content that is missing can be added again.
        self.items.set_present(&key, read.is_some());
        Ok(read)
    }

    /// The stored objects of `revision` in `cluster`. `None` if they are absent or damaged.
    pub async fn objects(
        &self,
        revision: Arc<Revision>,
        cluster: String,
        owner: Owner,
    ) -> Result<Option<RenderedRevision>, Fault> {
        let Some(json) = self.rendered_item().await? else { return Ok(None) };
        sized(json.len(), move || {
            StoredObjects::parse(&json, &revision)?.into_revision(revision, cluster, &owner)
        })
        .await
    }

    pub(crate) async fn rendered_item(&self) -> Result<Option<Vec<u8>>, Fault> {
        self.items.get(RENDERED).await
    }
}
