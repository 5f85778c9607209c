//! Reads and writes the items of one record, and its root.
//!
//! A save works on a copy of the [`Layout`], which replaces the original once the root is written. So a
//! failed write changes nothing here.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use bytes::Bytes;
use freshet_apply::ApiError;
use freshet_proto::{BlobRead, Digest};
use freshet_reason::{Fault, Reason};
use freshet_service::trace::{Span, SpanKind};

use crate::compression::{
    Compressed, INVENTORY_LEVEL, blocking, compress, compress_far, sized, stated_size,
};
use crate::difference;
use crate::format::{self, Fields};
use crate::layout::{INVENTORY, Layout, OVERFLOW, Place, RENDERED};
use crate::names::SharedItem;
use crate::secrets::Secrets;
use crate::shared::SharedParts;

/// A sweep leaves a new part alone for twice this time. Only a record that names the same bytes and drops them
/// again in that time could delete the part, and a missing part is written again.
const LEFT_ALONE_FOR: Duration = Duration::from_secs(15);

pub struct Items {
    pub secrets: Secrets,
    pub shared: SharedParts,
    pub layout: Layout,
    /// Whether the stored root may lack a change to the items.
    pub has_changed: bool,
    /// The names of the parts that were listed, read or written. An item whose part is missing stays in
    /// the layout, because a restore may still bring the part.
    present: BTreeSet<String>,
    /// The bytes of the shared items that must be looked at again once a root names them, and when
    /// this store began to create each.
    unconfirmed: BTreeMap<Digest, (Bytes, Option<Instant>)>,
}

/// A content or `rendered` that is ready to be added.
pub struct NewItem {
    pub key: String,
    pub place: Place,
    compressed: Bytes,
}

impl Items {
    /// `found` are the names of the record's own Secrets.
    pub fn new(secrets: Secrets, shared: SharedParts, found: BTreeSet<String>) -> Self {
        let (layout, unconfirmed) = Default::default();
        Self { secrets, shared, layout, has_changed: false, present: found, unconfirmed }
    }

    /// Starts again from the layout of the stored root.
    pub fn reset(&mut self, layout: Layout) {
        for name in layout.shared().flat_map(|(_, item)| item.names()) {
            if self.shared.index.as_ref().is_none_or(|index| index.has_secret(&name)) {
                self.present.insert(name);
            } else {
                self.present.remove(&name);
            }
        }
        self.layout = layout;
        self.has_changed = false;
        self.unconfirmed.clear();
    }

    /// Finds out which parts exist. Returns whether the root does.
    pub async fn list(&mut self) -> Result<bool, Fault> {
        let mut present = self.secrets.list().await.map_err(unavailable)?;
        for item in self.layout.shared().map(|(_, item)| item).collect::<Vec<_>>() {
            if self.shared.exists(item).await.map_err(unavailable)? {
                present.extend(item.names());
            }
        }
        let has_root = present.remove(&self.secrets.root_name());
        self.present = present;
        Ok(has_root)
    }

    /// Writes the deleted bases of differences again, if they are in memory. Many revisions may need one.
    pub async fn restore_bases(&mut self) -> Result<(), Fault> {
        for place in self.layout.places.values() {
            if let Place::Difference { base, .. } = place
                && !base.names().into_iter().all(|name| self.present.contains(&name))
                && let Some(compressed) = self.shared.index.as_ref().and_then(|it| it.recent(*base))
            {
                self.shared.ensure(*base, &compressed).await.map_err(unavailable)?;
                self.present.extend(base.names());
                self.unconfirmed.insert(base.digest, (compressed, None));
            }
        }
        Ok(())
    }

    /// The names of all parts.
    pub fn names(&self) -> BTreeSet<String> {
        self.layout.places.values().flat_map(|place| self.names_at(place)).collect()
    }

    /// Whether the item is inline, or all that it needs is known to exist.
    pub fn is_present(&self, key: &str) -> bool {
        let has = |key: &str| {
            let names = self.layout.places.get(key).map(|place| self.names_at(place));
            names.is_some_and(|names| names.iter().all(|name| self.present.contains(name)))
        };
        has(key) && (key != RENDERED || self.layout.base_key().is_none_or(|base| has(&base)))
    }

    /// Notes what a read of the item has shown.
    pub fn set_present(&mut self, key: &str, is_present: bool) {
        match self.layout.places.get(key).map(|place| self.names_at(place)) {
            Some(names) if is_present => self.present.extend(names),
            // No restore can mend an inline item.
            Some(names) if names.is_empty() => self.remove(key),
            Some(names) => self.present.retain(|name| !names.contains(name)),
            None => {}
        }
    }

    /// The uncompressed item. `None` if it is absent or damaged.
    pub async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, Fault> {
        let Some(item) = self.compressed(key).await? else { return Ok(None) };
        let Some(packing) = self.layout.packing.clone().filter(|_| key == RENDERED) else {
            return sized(item.size(), move || item.inflate()).await;
        };
        let base = match self.layout.base_key() {
            Some(key) => self.compressed(&key).await?,
            None => None,
        };
        let unpack = move || {
            let base = if packing.base.is_some() { base?.inflate()? } else { Vec::new() };
            packing.unpack(&item.bytes, &base)
        };
        blocking(unpack).await
    }

    /// As [`Self::get`] for a content, which is inflated only if `accepts` its size.
    pub async fn get_if(
        &self,
        key: &str,
        accepts: impl Fn(usize) -> bool,
    ) -> Result<Option<BlobRead>, Fault> {
        let Some(item) = self.compressed(key).await? else { return Ok(None) };
        match stated_size(&item.bytes) {
            Some(size) if !accepts(size) => Ok(Some(BlobRead::Declined(size))),
            _ => sized(item.size(), move || Some(BlobRead::Blob(item.inflate()?.into()))).await,
        }
    }

    /// As [`Self::get`], for an item of the state.
    pub async fn get_state(&mut self, key: &'static str) -> Result<Option<Vec<u8>>, Fault> {
        let json = self.get(key).await?;
        if let Some(json) = &json {
            self.layout.digests.insert(key, Digest::of(json));
            self.set_present(key, true);
        }
        Ok(json)
    }

    /// Decides where a content or `rendered` goes.
    pub async fn place(&self, key: &str, compressed: Vec<u8>) -> Result<NewItem, Fault> {
        let key = key.to_owned();
        if self.layout.fits_inline(&key, compressed.len()) {
            return Ok(NewItem { key, place: Place::Inline(compressed), compressed: Bytes::new() });
        }
        let hash = move || {
            let place = Place::Shared(SharedItem::of(&compressed));
            NewItem { key, place, compressed: compressed.into() }
        };
        blocking(hash).await
    }

    /// `content` as its difference from the content at `earlier`, if that is small and costs no request.
    pub async fn place_as_difference(
        &self,
        key: &str,
        content: Bytes,
        earlier: &str,
        limit: usize,
    ) -> Result<Option<NewItem>, Fault> {
        let base = self.layout.places.get(earlier).and_then(Place::shared);
        let base = base.filter(|_| self.is_present(earlier));
        let recent = base.zip(self.shared.index.as_ref());
        let Some((base, compressed)) = recent.and_then(|(it, index)| Some((it, index.recent(it)?)))
        else {
            return Ok(None);
        };
        let bytes = blocking(move || difference::between(&compressed, &content)).await?;
        let bytes = bytes.filter(|it| base.bytes + it.len() <= limit);
        Ok(bytes.filter(|it| self.layout.fits_inline(key, it.len())).map(|bytes| NewItem {
            key: key.into(),
            place: Place::Difference { base, bytes },
            compressed: Bytes::new(),
        }))
    }

    /// Adds all of `items`, or none. Parts are written now, and an inline item with the next root.
    pub async fn add(&mut self, items: Vec<NewItem>) -> Result<(), Fault> {
        let (began, mut created) = (Instant::now(), Vec::new());
        for NewItem { place, compressed, .. } in &items {
            if let Place::Shared(item) = place
                && self.shared.ensure(*item, compressed).await.map_err(unavailable)?
            {
                created.push(*item);
            }
        }
        for NewItem { key, place, compressed } in items {
            if let Place::Shared(item) = &place {
                self.present.extend(item.names());
                if let Some(index) = self.shared.index.as_ref().filter(|_| key != RENDERED) {
                    index.add_recent(*item, &compressed);
                }
                let created_at = created.contains(item).then_some(began);
                self.unconfirmed.insert(item.digest, (compressed, created_at));
            }
            self.has_changed |= self.layout.places.get(&key) != Some(&place);
            self.layout.places.insert(key, place);
        }
        let named = self.layout.usage(|_| true).shared;
        self.unconfirmed.retain(|digest, _| named.contains_key(digest));
        Ok(())
    }

    pub fn remove(&mut self, key: &str) {
        self.has_changed |= self.layout.contains(key);
        self.layout.retain(|other| other != key);
    }

    /// Puts an item of the state into `next`, unless `next` has these bytes.
    pub async fn put_state(
        &mut self,
        next: &mut Layout,
        key: &'static str,
        json: Vec<u8>,
    ) -> Result<(), Fault> {
        let digest = Digest::of(&json);
        if next.digests.get(key) == Some(&digest) && self.is_present(key) {
            return Ok(());
        }
        // Revisions have their inputs, which are mostly equal and may be large.
        let size = json.len();
        let pack = move || match key {
            INVENTORY => compress(&json, INVENTORY_LEVEL),
            _ => compress_far(&json, &[]),
        };
        let compressed = sized(size, pack).await??;
        let place = if next.fits_inline(key, compressed.len()) {
            Place::Inline(compressed)
        } else {
            self.write_own(&compressed).await?
        };
        next.places.insert(key.into(), place);
        next.digests.insert(key, digest);
        Ok(())
    }

    /// Writes a root that has the header `fields` and the items of `next`, and that fits in a Secret.
    pub async fn write_root(&mut self, mut next: Layout, mut fields: Fields) -> Result<(), Fault> {
        match format::take_overflow(&mut fields) {
            Some(json) => self.put_state(&mut next, OVERFLOW, json).await?,
            None => next.retain(|key| key != OVERFLOW),
        }
        let header = loop {
            let header = format::encode(&fields, &next)?;
            next.header_bytes = header.len();
            let Some((key, compressed)) = next.item_to_move() else { break header };
            next.places.insert(key, self.write_own(&compressed).await?);
        };
        let parts: Vec<_> = next.own().map(|(_, parts)| parts).collect();
        let usage = next.usage(|_| true);
        let write = self.secrets.write_root(next.root(header), &parts, &usage);
        let span = Span::child("save record").kind(SpanKind::Client);
        if let Err(error) = span.try_run(write, |error| error.typed_reason().as_str()).await {
            // With no refusal, the root may have been written.
            self.has_changed |= error.code().is_none_or(|code| code >= 500);
            return Err(unavailable(error));
        }
        self.layout = next;
        self.has_changed = false;
        let names = self.names();
        self.present.retain(|name| names.contains(name));
        self.unconfirmed.retain(|digest, _| usage.shared.contains_key(digest));
        Ok(())
    }

    /// Makes sure that no shard is deleting a shared item that the stored root has begun to name.
    pub async fn confirm_shared(&mut self) -> Result<(), Fault> {
        while let Some((&digest, (bytes, created_at))) = self.unconfirmed.first_key_value() {
            if created_at.is_none_or(|at| at.elapsed() > LEFT_ALONE_FOR) {
                let item = SharedItem { digest, bytes: bytes.len() };
                self.shared.ensure(item, bytes).await.map_err(unavailable)?;
            }
            self.unconfirmed.remove(&digest);
        }
        Ok(())
    }

    /// Call this only while the stored root has all changes.
    pub async fn delete_unused_parts(&mut self) {
        let named: Vec<_> = self.layout.own().map(|(_, parts)| parts).collect();
        self.secrets.delete_other_parts(&named).await;
    }

    async fn compressed(&self, key: &str) -> Result<Option<Compressed>, Fault> {
        let whole = |bytes| Compressed { bytes, base: None };
        let read = match self.layout.places.get(key) {
            None => Ok(None),
            Some(Place::Inline(bytes)) => Ok(Some(whole(bytes.clone()))),
            Some(Place::Own(parts)) => self.secrets.read_parts(parts).await.map(|it| it.map(whole)),
            Some(Place::Shared(item)) => self.shared.read(*item).await.map(|it| it.map(whole)),
            Some(Place::Difference { base, bytes }) => (self.shared.read(*base).await)
                .map(|base| base.is_some().then(|| Compressed { bytes: bytes.clone(), base })),
        };
        read.map_err(unavailable)
    }

    async fn write_own(&mut self, compressed: &[u8]) -> Result<Place, Fault> {
        let parts = self.secrets.write_parts(compressed).await.map_err(unavailable)?;
        self.present.extend(self.secrets.names(&parts));
        Ok(Place::Own(parts))
    }

    fn names_at(&self, place: &Place) -> Vec<String> {
        match place {
            Place::Inline(_) => Vec::new(),
            Place::Own(parts) => self.secrets.names(parts),
            Place::Shared(item) | Place::Difference { base: item, .. } => item.names().collect(),
        }
    }
}

#[expect(clippy::needless_pass_by_value, reason = "for map_err")]
pub fn unavailable(error: ApiError) -> Fault {
    Fault::new(
        Reason::RecordUnavailable,
        format!("cannot read or write the Component's record: {error}"),
    )
}
