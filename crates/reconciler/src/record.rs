//! What lasts: a Component's revisions, their bytes, and its inventory, kept in the cluster.
//!
//! The root Secret holds `record.json`, which is [`Header`], and the items that are small enough.
//! An item is zstd: `inventory` and `revisions` of JSON, and `content-<digest>` of the blob.

mod archive;
mod header;
pub mod history;
mod spent;
pub mod vault;

use std::collections::BTreeMap;

use bytes::Bytes;
use freshet_apply::{ApiError, Inventory};
use freshet_proto::Digest;
use freshet_service::trace::{self, Span, SpanKind};
use k8s_openapi::ByteString;

use serde::{Deserialize, Serialize};

pub use self::archive::Archive;
pub use self::header::Header;
pub use self::spent::Spent;
use self::vault::{Data, Vault};
use crate::Problem;
use crate::revision::Revision;

const FORMAT: u64 = 1;
const HEADER: &str = "record.json";
const INVENTORY: &str = "inventory";
const SHELF: &str = "revisions";
const INLINE_INVENTORY_BYTES: usize = 512 << 10;
/// Small, since the root is written far more often than content changes.
const INLINE_CONTENT_BYTES: usize = 32 << 10;
const ALL_INLINE_CONTENT_BYTES: usize = 128 << 10;
/// How many Secrets the bytes of older revisions may take.
const OLDER_PARTS: usize = 10;
const CONTENT_LEVEL: i32 = 3;
/// It is mostly hashes, in which a longer search finds nothing.
const INVENTORY_LEVEL: i32 = 1;

/// What would make the header too large: each revision has its inputs.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Shelf {
    /// Those of the history, by number.
    past: BTreeMap<i64, Revision>,
    /// One that is held back, so that it can be compared.
    pending: Option<Revision>,
}

pub struct Record {
    pub header: Header,
    pub inventory: Inventory,
    shelf: Shelf,
    is_shelf_stored: bool,
    is_untidy: bool,
    inline: Data,
    /// Of the header and of the inventory as they are stored, so that saving no change is free.
    stored: Option<(Header, Digest)>,
}

impl Record {
    pub async fn load(vault: &mut Vault) -> Result<Self, Problem> {
        let header = Header { format: FORMAT, ..Header::default() };
        let mut record = Self {
            header,
            inventory: Inventory::default(),
            shelf: Shelf::default(),
            is_shelf_stored: true,
            is_untidy: false,
            inline: Data::new(),
            stored: None,
        };
        let Some(root) = vault.read_root().await.map_err(unavailable)? else { return Ok(record) };
        let location = vault.location();
        let unreadable = |why: &str| {
            Problem::new("RecordUnreadable", format!("the record in Secret {location} {why}"))
        };
        let damaged = || {
            unreadable("is damaged; delete it, and the objects are found again by their owner mark")
        };

        record.inline = root;
        let header = record.inline.remove(HEADER).ok_or_else(damaged)?;
        let header: serde_json::Value = serde_json::from_slice(&header.0).map_err(|_| damaged())?;
        if header["format"] != FORMAT {
            let found = &header["format"];
            return Err(unreadable(&format!(
                "has format {found}, and this build reads {FORMAT}; run a newer Freshet"
            )));
        }
        record.header = serde_json::from_value(header).map_err(|_| damaged())?;
        let json = record.item(vault, INVENTORY).await?.ok_or_else(damaged)?;
        record.stored = Some((record.header.clone(), Digest::of(&json)));
        if let Some(shelf) = record.item(vault, SHELF).await? {
            record.shelf = serde_json::from_slice(&shelf).map_err(|_| damaged())?;
        }
        record.inventory = serde_json::from_slice(&json).map_err(|_| damaged())?;
        Ok(record)
    }

    /// Makes `revision` the latest, in the current trace. In another cluster than before, nothing is
    /// known to be written, and it returns how many objects that leaves behind.
    pub fn begin(&mut self, revision: &Revision, cluster: &str, objects: usize) -> usize {
        let (is_rollback, header) = (self.is_rollback(revision), &mut self.header);
        let (before, now) = (header.latest().cloned(), crate::status::reporter::now());
        header.upgraded = header.is_upgrade(revision, cluster);
        let mut left = 0;
        if !header.is_about(cluster) {
            (header.cluster, header.applied) = (cluster.into(), None);
            left = std::mem::take(&mut self.inventory).objects().count();
        }
        if let Some((_, drawn)) = header.staged.take().filter(|(key, _)| *key == revision.key()) {
            header.drawn.extend(drawn);
        }
        let number = header.history.begin(before.as_ref(), revision, now, trace::id(), is_rollback);
        (header.attempt, header.objects, header.hooks) =
            (Some(revision.clone()), objects, [None, None]);
        header.rollback.iter_mut().for_each(|rollback| rollback.to = None);
        self.shelf.past.insert(number, revision.clone());
        self.shelf
            .past
            .retain(|number, _| header.history.0.iter().any(|it| it.revision == *number));
        self.is_shelf_stored = false;
        left
    }

    pub fn past(&self, number: i64) -> Option<&Revision> {
        self.shelf.past.get(&number)
    }

    /// Those of the history, newest first.
    pub fn revisions(&self) -> impl Iterator<Item = &Revision> {
        self.shelf.past.values().rev()
    }

    /// The one that a rollback is about to begin.
    pub fn rollback_target(&self) -> Option<&Revision> {
        self.past(self.header.rollback.as_ref()?.to?)
    }

    /// The same for a revision each time that it is rendered.
    pub fn is_rollback(&self, revision: &Revision) -> bool {
        self.rollback_target() == Some(revision)
            || self.header.latest() == Some(revision) && self.header.history.is_at_rollback()
    }

    pub fn set_pending(&mut self, revision: Option<&Revision>) {
        if self.shelf.pending.as_ref() != revision {
            (self.shelf.pending, self.is_shelf_stored) = (revision.cloned(), false);
        }
    }

    /// Those whose bytes must stay, and then those of the rest of the history.
    pub fn digests(&self) -> [Vec<Digest>; 2] {
        let Header { applied, attempt, history, .. } = &self.header;
        let good = history.last_good().and_then(|at| self.past(history.0[at].revision));
        let needed = [
            applied.as_ref(),
            attempt.as_ref(),
            good,
            self.rollback_target(),
            self.shelf.pending.as_ref(),
        ];
        [
            needed.into_iter().flatten().map(|it| it.digest).collect(),
            self.revisions().map(|it| it.digest).collect(),
        ]
    }

    fn keys_to_keep(&self) -> Vec<String> {
        let ([needed, older], mut room) = (self.digests(), OLDER_PARTS);
        let mut keys: Vec<_> =
            needed.into_iter().map(content_key).chain([INVENTORY, SHELF].map(Into::into)).collect();
        for key in older.into_iter().map(content_key) {
            let parts = self.header.parts.get(&key).map_or(0, |parts| parts.count);
            if parts <= room && !keys.contains(&key) {
                room -= parts;
                keys.push(key);
            }
        }
        keys
    }

    /// Whether anything but the inventory has changed since it was stored or, with none stored, loaded.
    pub fn has_news(&self) -> bool {
        let Header { handled_rollback, republication, .. } = &self.header;
        let is_blank = handled_rollback.is_none() && republication.is_none();
        !self.is_shelf_stored
            || self.stored.as_ref().map_or(!is_blank, |(header, _)| *header != self.header)
    }

    /// Stores it again if someone has deleted it.
    pub async fn restore(mut self, vault: &mut Vault) -> Result<Self, Problem> {
        if self.stored.is_some() && vault.read_root().await.map_err(unavailable)?.is_none() {
            (self.stored, self.is_shelf_stored) = (None, false);
            self.save(vault).await?;
        }
        Ok(self)
    }

    /// After an error the stored state is unknown: load it again.
    pub async fn save(&mut self, vault: &mut Vault) -> Result<(), Problem> {
        self.save_in_haste(vault).await?;
        if std::mem::take(&mut self.is_untidy) {
            vault.tidy(&self.header.parts.values().collect::<Vec<_>>()).await;
        }
        Ok(())
    }

    /// Leaves the parts that are no longer used to the next [`Self::save`].
    pub async fn save_in_haste(&mut self, vault: &mut Vault) -> Result<(), Problem> {
        let json = serde_json::to_vec(&self.inventory).map_err(internal)?;
        let digest = Digest::of(&json);
        let is_shelf_stored = std::mem::replace(&mut self.is_shelf_stored, true);
        if !is_shelf_stored {
            let shelf =
                compress(serde_json::to_vec(&self.shelf).map_err(internal)?, CONTENT_LEVEL).await?;
            self.put(vault, SHELF.into(), shelf, INLINE_CONTENT_BYTES).await?;
        }
        match &self.stored {
            Some((header, stored))
                if is_shelf_stored && *stored == digest && *header == self.header =>
            {
                return Ok(());
            }
            Some((_, stored)) if *stored == digest => {}
            _ => {
                self.put(
                    vault,
                    INVENTORY.into(),
                    compress(json, INVENTORY_LEVEL).await?,
                    INLINE_INVENTORY_BYTES,
                )
                .await?;
            }
        }
        let used = self.keys_to_keep();
        self.inline.retain(|key, _| used.contains(key));
        self.header.parts.retain(|key, _| used.contains(key));

        let mut root = self.inline.clone();
        root.insert(HEADER.into(), ByteString(serde_json::to_vec(&self.header).map_err(internal)?));
        let parts: Vec<_> = self.header.parts.values().collect();
        let span = Span::step("save record").kind(SpanKind::Client);
        span.try_run(vault.write_root(root, &parts), |error| error.reason())
            .await
            .map_err(unavailable)?;
        (self.stored, self.is_untidy) = (Some((self.header.clone(), digest)), true);
        Ok(())
    }

    /// Adds content, which the next save keeps if a revision names it. False if it is too large.
    pub async fn keep(
        &mut self,
        vault: &mut Vault,
        blob: Bytes,
        digest: Digest,
        limit: usize,
    ) -> Result<bool, Problem> {
        let key = content_key(digest);
        if !self.inline.contains_key(&key) && !self.header.parts.contains_key(&key) {
            let packed = compress(blob, CONTENT_LEVEL).await?;
            if packed.len() > limit {
                return Ok(false);
            }
            let inline =
                self.inline.iter().filter(|(key, _)| *key != INVENTORY).map(|(_, it)| it.0.len());
            let room = ALL_INLINE_CONTENT_BYTES.saturating_sub(inline.sum());
            self.put(vault, key, packed, INLINE_CONTENT_BYTES.min(room)).await?;
            self.stored = None;
        }
        Ok(true)
    }

    /// The kept bytes of `digest`, and never those of another.
    pub async fn content(
        &mut self,
        vault: &mut Vault,
        digest: Digest,
    ) -> Result<Option<Bytes>, Problem> {
        let key = content_key(digest);
        let content = self
            .item(vault, &key)
            .await?
            .filter(|blob| Digest::of(blob) == digest)
            .map(Bytes::from);
        if content.is_none() {
            // So that it is kept anew.
            self.inline.remove(&key);
            self.header.parts.remove(&key);
        }
        Ok(content)
    }

    async fn item(&self, vault: &mut Vault, key: &str) -> Result<Option<Vec<u8>>, Problem> {
        let packed = match self.header.parts.get(key) {
            Some(parts) => vault.read_parts(parts).await.map_err(unavailable)?,
            None => self.inline.get(key).map(|bytes| bytes.0.clone()),
        };
        Ok(tokio::task::spawn_blocking(move || zstd::decode_all(&packed?[..]).ok()).await?)
    }

    async fn put(
        &mut self,
        vault: &mut Vault,
        key: String,
        packed: Vec<u8>,
        inline_limit: usize,
    ) -> Result<(), Problem> {
        if packed.len() <= inline_limit {
            self.header.parts.remove(&key);
            self.inline.insert(key, ByteString(packed));
        } else {
            self.inline.remove(&key);
            self.header.parts.insert(key, vault.write_parts(&packed).await.map_err(unavailable)?);
        }
        Ok(())
    }
}

fn content_key(digest: Digest) -> String {
    format!("content-{}", digest.hex())
}

async fn compress(
    bytes: impl AsRef<[u8]> + Send + 'static,
    level: i32,
) -> Result<Vec<u8>, Problem> {
    tokio::task::spawn_blocking(move || zstd::bulk::compress(bytes.as_ref(), level))
        .await?
        .map(|packed| packed.into_boxed_slice().into())
        .map_err(internal)
}

#[expect(clippy::needless_pass_by_value, reason = "for map_err")]
fn unavailable(error: ApiError) -> Problem {
    Problem::new("RecordUnavailable", format!("cannot keep the Component's record: {error}"))
}

fn internal(error: impl std::error::Error) -> Problem {
    Problem::new("InternalError", format!("cannot encode the Component's record: {error}"))
}
