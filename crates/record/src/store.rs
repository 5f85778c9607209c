//! Loads and saves one Component's record.
//!
//! The store remembers what the record has, so a save with no change makes no request. A save that has
//! failed can be repeated, unless the store [is stale](RecordStore::is_stale).

mod recovery;

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use freshet_apply::{Client, Inventory, Owner};
use freshet_lifecycle::{RenderOutput, RenderedRevision, Stored};
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use freshet_render::Revision;

use crate::header::{FORMAT, Header, Revisions};
use crate::items::{
    HEADER, INVENTORY, Items, RENDERED, REVISIONS, blocking, content_key, internal, unavailable,
};
use crate::rendered::StoredObjects;
use crate::secrets::Secrets;

/// How many Secrets the content of older revisions may take.
const MAX_OLDER_PARTS: usize = 10;
const LEVEL: i32 = 3;
/// An inventory is mostly hashes, in which a longer search finds nothing.
const INVENTORY_LEVEL: i32 = 1;

/// Reads and writes one Component's record.
pub struct RecordStore {
    /// The objects that were written. Each save stores it.
    pub inventory: Inventory,
    items: Items,
    /// The state and the digest of the inventory that the record has. `None` if there is no record.
    saved: Option<(Stored, Digest)>,
    has_unused_parts: bool,
}

impl RecordStore {
    /// A store for the record of `owner` in `namespace`. It makes no request.
    ///
    /// `found` is what [`list_records`](crate::survey_records) gave. Parts among them that a crash
    /// has left behind are deleted after the next write.
    pub fn new(client: Client, namespace: String, owner: Owner, found: BTreeSet<String>) -> Self {
        Self {
            inventory: Inventory::default(),
            items: Items::new(Secrets::new(client, namespace, owner, found)),
            saved: None,
            has_unused_parts: false,
        }
    }

    /// The name of the root Secret.
    pub fn name(&self) -> String {
        self.items.secrets.root_name()
    }

    /// Reads the record, and forgets all that was not saved. With no record, the state is empty.
    pub async fn load(&mut self) -> Result<Stored, Fault> {
        let root = self.items.secrets.read_root().await.map_err(unavailable)?;
        self.inventory = Inventory::default();
        self.saved = None;
        self.items.retain(&[]);
        self.items.has_changed = false;
        let Some(mut root) = root else { return Ok(Stored::default()) };

        let location = self.items.secrets.location();
        let unreadable = |why: &str| {
            Fault::new(Reason::RecordUnreadable, format!("the record in Secret {location} {why}"))
        };
        let damaged = || {
            unreadable(
                "is damaged; delete the Secret, and Freshet will find the Component's objects \
                 again by their freshet.dev/owner label",
            )
        };
        let header = root.remove(HEADER).ok_or_else(damaged)?;
        let header: serde_json::Value = serde_json::from_slice(&header.0).map_err(|_| damaged())?;
        let format = &header["format"];
        if *format != FORMAT {
            let why = format!(
                "has format {format}, but this version of Freshet reads format {FORMAT}; \
                 run a newer Freshet"
            );
            return Err(unreadable(&why));
        }
        let mut header: Header = serde_json::from_value(header).map_err(|_| damaged())?;
        self.items.inline = root;
        self.items.parts = std::mem::take(&mut header.parts);

        self.require_restored_parts().await?;
        let inventory = self.items.get(INVENTORY).await?.ok_or_else(damaged)?;
        self.inventory = serde_json::from_slice(&inventory).map_err(|_| damaged())?;
        let revisions = match self.items.get(REVISIONS).await? {
            Some(json) => serde_json::from_slice(&json).map_err(|_| damaged())?,
            None => Revisions::default(),
        };
        let stored = header.into_stored(revisions);
        self.saved = Some((stored.clone(), Digest::of(&inventory)));
        Ok(stored)
    }

    /// Stores `stored`, the inventory and the items that were added, and deletes unused parts.
    pub async fn save(&mut self, stored: &Stored) -> Result<(), Fault> {
        self.save_without_cleanup(stored).await?;
        if std::mem::take(&mut self.has_unused_parts) {
            self.items.delete_unused_parts().await;
        }
        Ok(())
    }

    /// As [`Self::save`], for when objects wait to be written. The next save deletes unused parts.
    pub async fn save_without_cleanup(&mut self, stored: &Stored) -> Result<(), Fault> {
        let inventory = serde_json::to_vec(&self.inventory).map_err(internal)?;
        let digest = Digest::of(&inventory);
        let empty = Stored::default();
        let saved = self.saved.as_ref().map_or(&empty, |(saved, _)| saved);
        let has_new_revisions = !Revisions::are_same(saved, stored);
        let has_new_inventory = self.saved.as_ref().is_none_or(|(_, saved)| *saved != digest);
        let is_unchanged = !stored.must_replace(saved)
            && match self.saved {
                Some(_) => !has_new_inventory && !self.items.has_changed,
                // A Component with nothing to remember needs no record.
                None => true,
            };
        if is_unchanged {
            return Ok(());
        }
        if has_new_revisions {
            let json = serde_json::to_vec(&Revisions::of(stored)).map_err(internal)?;
            self.items.put(REVISIONS, compress(json, LEVEL).await?).await?;
        }
        if has_new_inventory {
            self.items.put(INVENTORY, compress(inventory, INVENTORY_LEVEL).await?).await?;
        }
        self.items.retain(&self.keys_to_keep(stored));
        let mut header = self.header(stored)?;
        if self.items.make_room(header.len()).await? {
            header = self.header(stored)?;
        }
        self.items.write_root(header).await?;
        self.saved = Some((stored.clone(), digest));
        self.has_unused_parts = true;
        Ok(())
    }

    /// Adds a source's bytes. The next save keeps them if a revision has this digest. Returns false
    /// if, compressed, they are larger than `limit`.
    pub async fn add_content(
        &mut self,
        content: Bytes,
        digest: Digest,
        limit: usize,
    ) -> Result<bool, Fault> {
        let key = content_key(digest);
        if let Some(compressed) = self.compress_if_new(&key, content, limit).await? {
            self.items.put(&key, compressed).await?;
        }
        Ok(self.items.contains(&key))
    }

    /// Adds the content and the objects of the revision that is, or is about to be, the current one.
    /// Each is left out if it is larger than `limit`. Returns whether the record has the content.
    pub async fn add_revision(
        &mut self,
        output: &RenderOutput,
        limit: usize,
    ) -> Result<bool, Fault> {
        let key = content_key(output.rendered.revision.blob_digest());
        let rendered = output.rendered.clone();
        let objects = async {
            let json = blocking(move || serde_json::to_vec(&StoredObjects::of(&rendered))).await?;
            compress(json.map_err(internal)?, LEVEL).await
        };
        let content = self.compress_if_new(&key, output.content.clone(), limit);
        let (content, objects) = tokio::try_join!(content, objects)?;
        let objects = Some(objects).filter(|objects| objects.len() <= limit);
        let has_objects = objects.is_some();
        match (content, objects) {
            (Some(content), Some(objects)) => {
                self.items.put_both([(&key, content), (RENDERED, objects)]).await?;
            }
            (Some(content), None) => self.items.put(&key, content).await?,
            (None, Some(objects)) => self.items.put(RENDERED, objects).await?,
            (None, None) => {}
        }
        if !has_objects {
            self.items.remove(RENDERED);
        }
        Ok(self.items.contains(&key))
    }

    /// Whether the record is known to have these bytes. It makes no request.
    pub fn has_content(&self, digest: Digest) -> bool {
        self.items.is_present(&content_key(digest))
    }

    /// The bytes that have this digest. `None` if they are absent or damaged.
    pub async fn content(&mut self, digest: Digest) -> Result<Option<Bytes>, Fault> {
        let key = content_key(digest);
        let content = self.items.get(&key).await?.filter(|bytes| Digest::of(bytes) == digest);
        if content.is_none() {
            // The content can now be added again.
            self.items.remove(&key);
        }
        Ok(content.map(Bytes::from))
    }

    /// The stored objects of `revision` in `cluster`. `None` if they are absent or damaged.
    pub async fn objects(
        &self,
        revision: Arc<Revision>,
        cluster: String,
        owner: Owner,
    ) -> Result<Option<RenderedRevision>, Fault> {
        let Some(json) = self.rendered_item().await? else { return Ok(None) };
        blocking(move || {
            StoredObjects::parse(&json, &revision)?.into_revision(revision, cluster, &owner)
        })
        .await
    }

    pub(crate) async fn rendered_item(&self) -> Result<Option<Vec<u8>>, Fault> {
        self.items.get(RENDERED).await
    }

    fn header(&self, stored: &Stored) -> Result<Vec<u8>, Fault> {
        serde_json::to_vec(&Header::of(stored, self.items.parts.clone())).map_err(internal)
    }

    async fn compress_if_new(
        &self,
        key: &str,
        content: Bytes,
        limit: usize,
    ) -> Result<Option<Vec<u8>>, Fault> {
        if self.items.contains(key) {
            return Ok(None);
        }
        Ok(Some(compress(content, LEVEL).await?).filter(|compressed| compressed.len() <= limit))
    }

    /// The items that are always kept, and the content of older revisions as far as there is room.
    fn keys_to_keep(&self, stored: &Stored) -> Vec<String> {
        let required = stored.required_digests().into_iter().map(content_key);
        let mut keys: Vec<_> =
            required.chain([INVENTORY, REVISIONS, RENDERED].map(Into::into)).collect();
        let mut room = MAX_OLDER_PARTS;
        for key in stored.history_digests().map(content_key) {
            let parts = self.items.parts.get(&key).map_or(0, |parts| parts.count);
            if parts <= room && !keys.contains(&key) {
                room -= parts;
                keys.push(key);
            }
        }
        keys
    }
}

async fn compress(bytes: impl AsRef<[u8]> + Send + 'static, level: i32) -> Result<Vec<u8>, Fault> {
    let mut compressed =
        blocking(move || zstd::bulk::compress(bytes.as_ref(), level)).await?.map_err(internal)?;
    // The buffer had room for the worst case, and an inline item stays in memory.
    compressed.shrink_to_fit();
    Ok(compressed)
}
