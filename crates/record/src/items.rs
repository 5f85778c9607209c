//! Where each item of a record is: inline in the root, or in parts.
//!
//! The root is written far more often than content changes, so only small items are inline.

use std::collections::BTreeMap;

use freshet_apply::ApiError;
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use freshet_service::trace::{Span, SpanKind};
use k8s_openapi::ByteString;

use crate::secrets::{Data, Parts, SECRET_BYTES, Secrets};

pub const HEADER: &str = "record.json";
pub const INVENTORY: &str = "inventory";
pub const REVISIONS: &str = "revisions";
pub const RENDERED: &str = "rendered";

const INLINE_INVENTORY_BYTES: usize = 512 << 10;
const INLINE_RENDERED_BYTES: usize = 128 << 10;
/// For the `revisions` item, and for each content.
const INLINE_OTHER_BYTES: usize = 32 << 10;
/// Content is inline only while all of those items together stay under this.
const ALL_INLINE_OTHER_BYTES: usize = 128 << 10;

pub fn content_key(digest: Digest) -> String {
    format!("content-{}", digest.hex())
}

pub struct Items {
    pub secrets: Secrets,
    pub inline: Data,
    pub parts: BTreeMap<String, Parts>,
    /// Whether the stored root lacks a change to the items.
    pub has_changed: bool,
}

impl Items {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, inline: Data::new(), parts: BTreeMap::new(), has_changed: false }
    }

    pub fn contains(&self, key: &str) -> bool {
        self.inline.contains_key(key) || self.parts.contains_key(key)
    }

    /// Whether the item is inline, or its parts are known to exist.
    pub fn is_present(&self, key: &str) -> bool {
        self.inline.contains_key(key)
            || self.parts.get(key).is_some_and(|it| self.secrets.knows(it))
    }

    /// The uncompressed item. `None` if it is absent or damaged.
    pub async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, Fault> {
        let compressed = match self.parts.get(key) {
            Some(parts) => self.secrets.read_parts(parts).await.map_err(unavailable)?,
            None => self.inline.get(key).map(|bytes| bytes.0.clone()),
        };
        let Some(compressed) = compressed else { return Ok(None) };
        blocking(move || zstd::decode_all(&compressed[..]).ok()).await
    }

    /// Adds a compressed item. Parts are written now, and an inline item with the next root.
    pub async fn put(&mut self, key: &str, compressed: Vec<u8>) -> Result<(), Fault> {
        if compressed.len() > self.inline_limit(key) {
            return self.put_in_parts(key, &compressed).await;
        }
        self.remove(key);
        self.inline.insert(key.into(), ByteString(compressed));
        self.has_changed = true;
        Ok(())
    }

    /// Adds two items. If neither is inline, they share a part where they fit.
    pub async fn put_both(&mut self, items: [(&str, Vec<u8>); 2]) -> Result<(), Fault> {
        let needs_parts = items.iter().all(|(key, bytes)| bytes.len() > self.inline_limit(key));
        let fit = items.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() <= SECRET_BYTES;
        let [(first_key, first), (second_key, second)] = items;
        if !(needs_parts && fit) {
            self.put(first_key, first).await?;
            return self.put(second_key, second).await;
        }
        let shared = self.secrets.write_shared_part([first, second]).await.map_err(unavailable)?;
        for (key, parts) in [first_key, second_key].into_iter().zip(shared) {
            self.set_parts(key, parts);
        }
        Ok(())
    }

    pub fn remove(&mut self, key: &str) {
        self.has_changed |= self.contains(key);
        self.inline.remove(key);
        self.parts.remove(key);
    }

    pub fn retain(&mut self, keys: &[String]) {
        self.inline.retain(|key, _| keys.contains(key));
        self.parts.retain(|key, _| keys.contains(key));
    }

    /// Moves the objects to a part if a header of this size would not fit beside them.
    pub async fn make_room(&mut self, header_bytes: usize) -> Result<bool, Fault> {
        let inline_bytes: usize = self.inline.values().map(|bytes| bytes.0.len()).sum();
        let is_full = inline_bytes + header_bytes > SECRET_BYTES;
        let Some(rendered) = self.inline.get(RENDERED).filter(|_| is_full).cloned() else {
            return Ok(false);
        };
        self.put_in_parts(RENDERED, &rendered.0).await.map(|()| true)
    }

    pub async fn write_root(&mut self, header: Vec<u8>) -> Result<(), Fault> {
        let mut root = self.inline.clone();
        root.insert(HEADER.into(), ByteString(header));
        let parts: Vec<_> = self.parts.values().collect();
        let span = Span::child("save record").kind(SpanKind::Client);
        let written = span
            .try_run(self.secrets.write_root(root, &parts), |error| error.typed_reason().as_str());
        written.await.map_err(unavailable)?;
        self.has_changed = false;
        Ok(())
    }

    /// Call this only while the stored root has all changes.
    pub async fn delete_unused_parts(&mut self) {
        self.secrets.delete_other_parts(&self.parts.values().collect::<Vec<_>>()).await;
    }

    fn inline_limit(&self, key: &str) -> usize {
        match key {
            INVENTORY => INLINE_INVENTORY_BYTES,
            RENDERED => INLINE_RENDERED_BYTES,
            REVISIONS => INLINE_OTHER_BYTES,
            _ => {
                let others =
                    self.inline.iter().filter(|it| ![INVENTORY, RENDERED].contains(&&**it.0));
                let used = others.map(|(_, bytes)| bytes.0.len()).sum();
                ALL_INLINE_OTHER_BYTES.saturating_sub(used).min(INLINE_OTHER_BYTES)
            }
        }
    }

    async fn put_in_parts(&mut self, key: &str, compressed: &[u8]) -> Result<(), Fault> {
        let parts = self.secrets.write_parts(compressed).await.map_err(unavailable)?;
        self.set_parts(key, parts);
        Ok(())
    }

    fn set_parts(&mut self, key: &str, parts: Parts) {
        self.inline.remove(key);
        self.parts.insert(key.into(), parts);
        self.has_changed = true;
    }
}

/// Runs work that may take long on a thread of its own.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Fault> {
    // The panic's own message might quote a secret.
    tokio::task::spawn_blocking(work).await.map_err(|_| internal("the task stopped unexpectedly"))
}

#[expect(clippy::needless_pass_by_value, reason = "for map_err")]
pub fn unavailable(error: ApiError) -> Fault {
    Fault::new(
        Reason::RecordUnavailable,
        format!("cannot read or write the Component's record: {error}"),
    )
}

pub fn internal(error: impl std::fmt::Display) -> Fault {
    Fault::new(Reason::InternalError, format!("cannot encode the Component's record: {error}"))
}
