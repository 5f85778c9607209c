//! What lasts: a Component's revisions, their bytes, and its inventory, kept in the cluster.
//!
//! The root Secret holds `record.json`, which is [`Header`], and the items that are small enough.
//! An item is zstd: `inventory` of JSON, and `content-<digest>` of the blob.

mod history;
pub mod vault;

use std::collections::BTreeMap;

use bytes::Bytes;
use freshet_apply::{ApiError, Inventory};
use freshet_proto::Digest;
use freshet_service::trace::{self, Span, SpanKind};
use k8s_openapi::ByteString;

use serde::{Deserialize, Serialize};

use self::history::History;
use self::vault::{Data, Parts, Vault};
use crate::Problem;
use crate::delivery::hooks::{Phase, Run};
use crate::render::Drawn;
use crate::revision::Revision;

const FORMAT: u64 = 1;
const HEADER: &str = "record.json";
const INVENTORY: &str = "inventory";
const INLINE_INVENTORY_BYTES: usize = 512 << 10;
/// Small, since the root is written far more often than content changes.
const INLINE_CONTENT_BYTES: usize = 32 << 10;
const COMPRESSION_LEVEL: i32 = 3;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    format: u64,
    /// The cluster that the inventory describes.
    cluster: String,
    /// The last revision of which every object was written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied: Option<Revision>,
    /// A later one, of which some objects may be written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Revision>,
    /// How many objects the later of the two has.
    pub objects: usize,
    #[serde(default)]
    pub history: History,
    /// Whether the latest revision began after one was applied.
    #[serde(default)]
    upgraded: bool,
    /// Of the hooks before a revision's objects, and of those after them.
    #[serde(default)]
    pub hooks: [Option<Run>; 2],
    #[serde(default, skip_serializing_if = "Drawn::is_empty")]
    drawn: Drawn,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    staged: Option<(Digest, Drawn)>,
    /// The items that are not in the root.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    parts: BTreeMap<String, Parts>,
}

impl Header {
    /// The revision that the cluster was last sent.
    pub fn latest(&self) -> Option<&Revision> {
        self.attempt.as_ref().or(self.applied.as_ref())
    }

    /// Makes `revision` the latest, in the current trace.
    pub fn begin(&mut self, revision: &Revision, objects: usize) {
        let before = self.latest().cloned();
        self.upgraded = self.is_upgrade(revision);
        if let Some((_, drawn)) = self.staged.take().filter(|(key, _)| *key == revision.key()) {
            self.drawn.extend(drawn);
        }
        self.history.begin(before.as_ref(), revision, crate::status::reporter::now(), trace::id());
        (self.attempt, self.objects, self.hooks) = (Some(revision.clone()), objects, [None, None]);
    }

    pub fn finish(&mut self, revision: Revision) {
        (self.applied, self.hooks[Phase::After as usize]) = (Some(revision), None);
    }

    /// The same for a revision each time that it is rendered.
    pub fn is_upgrade(&self, revision: &Revision) -> bool {
        if self.latest() == Some(revision) { self.upgraded } else { self.applied.is_some() }
    }

    /// The random values to render `revision` with.
    pub fn drawn_for(&self, revision: &Revision) -> &Drawn {
        self.staged
            .as_ref()
            .filter(|(key, _)| *key == revision.key())
            .map_or(&self.drawn, |(_, drawn)| drawn)
    }

    /// Those of a new revision stay apart until it begins, since the one in force may be rendered again.
    pub fn note_drawn(&mut self, revision: &Revision, drawn: Drawn) {
        if self.latest() == Some(revision) {
            self.drawn.extend(drawn);
        } else {
            self.staged = (!drawn.is_empty()).then(|| (revision.key(), drawn));
        }
    }

    pub fn digests(&self) -> Vec<Digest> {
        self.applied.iter().chain(&self.attempt).map(|revision| revision.digest).collect()
    }
}

pub struct Record {
    pub header: Header,
    pub inventory: Inventory,
    inline: Data,
    /// Of the header and of the inventory as they are stored, so that saving no change is free.
    stored: Option<(Header, Digest)>,
}

impl Record {
    pub async fn load(vault: &mut Vault, cluster: &str) -> Result<Self, Problem> {
        let header = Header { format: FORMAT, cluster: cluster.into(), ..Header::default() };
        let mut record =
            Self { header, inventory: Inventory::default(), inline: Data::new(), stored: None };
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
        if record.header.cluster == cluster {
            record.inventory = serde_json::from_slice(&json).map_err(|_| damaged())?;
        } else {
            // Restored into another cluster, where nothing of it is known to be written.
            let header = &mut record.header;
            header.upgraded = false;
            (header.cluster, header.attempt) =
                (cluster.into(), header.attempt.take().or(header.applied.take()));
        }
        Ok(record)
    }

    /// Stores it again if someone has deleted it.
    pub async fn restore(mut self, vault: &mut Vault) -> Result<Self, Problem> {
        if self.stored.is_some() && vault.read_root().await.map_err(unavailable)?.is_none() {
            self.stored = None;
            self.save(vault).await?;
        }
        Ok(self)
    }

    /// After an error the stored state is unknown: load it again.
    pub async fn save(&mut self, vault: &mut Vault) -> Result<(), Problem> {
        let json = serde_json::to_vec(&self.inventory).map_err(internal)?;
        let digest = Digest::of(&json);
        match &self.stored {
            Some((header, stored)) if *stored == digest && *header == self.header => return Ok(()),
            Some((_, stored)) if *stored == digest => {}
            _ => {
                self.put(vault, INVENTORY.into(), compress(json).await?, INLINE_INVENTORY_BYTES)
                    .await?;
            }
        }
        let used: Vec<_> =
            self.header.digests().into_iter().map(content_key).chain([INVENTORY.into()]).collect();
        self.inline.retain(|key, _| used.contains(key));
        self.header.parts.retain(|key, _| used.contains(key));

        let mut root = self.inline.clone();
        root.insert(HEADER.into(), ByteString(serde_json::to_vec(&self.header).map_err(internal)?));
        let parts: Vec<_> = self.header.parts.values().collect();
        let span = Span::step("save record").kind(SpanKind::Client);
        span.try_run(vault.write_root(root, &parts), |error| error.reason())
            .await
            .map_err(unavailable)?;
        self.stored = Some((self.header.clone(), digest));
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
            let packed = compress(blob).await?;
            if packed.len() > limit {
                return Ok(false);
            }
            self.put(vault, key, packed, INLINE_CONTENT_BYTES).await?;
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

async fn compress(bytes: impl AsRef<[u8]> + Send + 'static) -> Result<Vec<u8>, Problem> {
    tokio::task::spawn_blocking(move || zstd::bulk::compress(bytes.as_ref(), COMPRESSION_LEVEL))
        .await?
        .map_err(internal)
}

#[expect(clippy::needless_pass_by_value, reason = "for map_err")]
fn unavailable(error: ApiError) -> Problem {
    Problem::new("RecordUnavailable", format!("cannot keep the Component's record: {error}"))
}

fn internal(error: impl std::error::Error) -> Problem {
    Problem::new("InternalError", format!("cannot encode the Component's record: {error}"))
}
