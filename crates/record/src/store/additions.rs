//! Adds a revision's content and objects to a record.

use std::sync::Arc;

use bytes::Bytes;
use freshet_lifecycle::{RenderOutput, RenderedRevision};
use freshet_proto::Digest;
use freshet_reason::Fault;

use super::RecordStore;
use super::budget::Purpose;
use crate::compression::{LEVEL, blocking, compress, internal, sized};
use crate::items::NewItem;
use crate::layout::{INLINE_RENDERED_BYTES, RENDERED, content_key};
use crate::packing::{Packing, own_texts};
use crate::rendered::StoredObjects;

impl RecordStore {
    /// Adds a source's bytes. The next save keeps them if a revision has this digest. Returns false
    /// if, compressed, they are larger than `limit`.
    ///
    /// It fails with `BudgetExceeded` only for bytes that no revision of the history has. After any fault
    /// the store is as it was.
    pub async fn add_content(
        &mut self,
        content: Bytes,
        digest: Digest,
        limit: usize,
    ) -> Result<bool, Fault> {
        if let Some(content) = self.new_content(content, digest, limit).await? {
            self.add_if_admitted(vec![content], Purpose::Content(digest)).await?;
        }
        Ok(self.has_content(digest))
    }

    /// Adds the content and the objects of the revision that is, or is about to be, the current one.
    /// Each is left out if it is larger than `limit`. Returns whether the record has the content.
    ///
    /// It fails with `BudgetExceeded` only for a revision that is not in the history. After any fault the
    /// store is as it was.
    pub async fn add_revision(
        &mut self,
        output: &RenderOutput,
        limit: usize,
    ) -> Result<bool, Fault> {
        let digest = output.rendered.revision.blob_digest();
        let (content, mut objects) = tokio::try_join!(
            self.new_content(output.content.clone(), digest, limit),
            packed(&output.rendered, Some((digest, output.content.clone()))),
        )?;
        let needs_content = objects.0.as_ref().is_some_and(|packing| packing.base.is_some());
        if needs_content && content.is_none() && !self.has_content(digest) {
            objects = packed(&output.rendered, None).await?;
        }
        self.add_rendered(&output.rendered, content, objects, limit).await?;
        Ok(self.has_content(digest))
    }

    /// Adds the objects of the current revision, unless the record has them or they are larger than `limit`.
    pub async fn add_objects(
        &mut self,
        rendered: Arc<RenderedRevision>,
        limit: usize,
    ) -> Result<(), Fault> {
        if self.items.is_present(RENDERED) {
            return Ok(());
        }
        let digest = rendered.revision.blob_digest();
        let base = self.content(digest).await?.map(|content| (digest, content));
        self.add_rendered(&rendered, None, packed(&rendered, base).await?, limit).await
    }

    async fn add_rendered(
        &mut self,
        rendered: &Arc<RenderedRevision>,
        content: Option<NewItem>,
        (packing, objects): Packed,
        limit: usize,
    ) -> Result<(), Fault> {
        let objects = if objects.len() <= limit {
            Some(self.items.place(RENDERED, objects).await?)
        } else {
            None
        };
        let has_objects = objects.is_some();
        // A restore may still bring the missing parts of these very objects.
        let is_awaited = !self.items.is_present(RENDERED)
            && self.saved_state().and_then(|it| it.current()) == Some(&rendered.revision);
        let items = content.into_iter().chain(objects).collect();
        if self.add_if_admitted(items, Purpose::Revision(rendered)).await? && has_objects {
            self.items.has_changed |= self.items.layout.packing != packing;
            self.items.layout.packing = packing;
        } else if !is_awaited {
            self.items.remove(RENDERED);
        }
        self.publish_usage();
        Ok(())
    }

    /// Returns false if the items are left out for lack of room.
    async fn add_if_admitted(
        &mut self,
        items: Vec<NewItem>,
        purpose: Purpose<'_>,
    ) -> Result<bool, Fault> {
        let Some(reservation) = self.admit(&items, purpose).await? else { return Ok(false) };
        let added = self.items.add(items).await;
        if added.is_ok() {
            self.allowance.reserve(reservation);
        }
        self.publish_usage();
        added.map(|()| true)
    }

    /// `None` if the record has the content, or the content is too large.
    async fn new_content(
        &self,
        content: Bytes,
        digest: Digest,
        limit: usize,
    ) -> Result<Option<NewItem>, Fault> {
        if self.has_content(digest) {
            return Ok(None);
        }
        if let Some(difference) = self.new_difference(&content, digest, limit).await? {
            return Ok(Some(difference));
        }
        let compressed = sized(content.len(), move || compress(&content, LEVEL)).await??;
        if compressed.len() > limit {
            return Ok(None);
        }
        self.items.place(&content_key(digest), compressed).await.map(Some)
    }

    /// A difference is always growth. So a namespace with no room gets whole contents, which can replace each other.
    async fn new_difference(
        &self,
        content: &Bytes,
        digest: Digest,
        limit: usize,
    ) -> Result<Option<NewItem>, Fault> {
        let Some(current) = self.saved_state().and_then(|it| it.current()) else { return Ok(None) };
        let (key, earlier) = (content_key(digest), content_key(current.blob_digest()));
        let item = self.items.place_as_difference(&key, content.clone(), &earlier, limit).await?;
        Ok(item.filter(|_| self.has_room(content.len())))
    }
}

type Packed = (Option<Packing>, Vec<u8>);

async fn packed(
    rendered: &Arc<RenderedRevision>,
    content: Option<(Digest, Bytes)>,
) -> Result<Packed, Fault> {
    let rendered = rendered.clone();
    blocking(move || pack(&rendered, content.as_ref())).await?
}

/// The `rendered` item. One that fits in the root stays plain, so that earlier releases can read it.
fn pack(rendered: &RenderedRevision, content: Option<&(Digest, Bytes)>) -> Result<Packed, Fault> {
    let json = serde_json::to_string(&StoredObjects::of(rendered)).map_err(internal)?;
    let plain = compress(json.as_bytes(), LEVEL)?;
    if plain.len() <= INLINE_RENDERED_BYTES {
        return Ok((None, plain));
    }
    drop(plain);
    let content = content.map(|(digest, bytes)| (*digest, &bytes[..]));
    Packing::pack(json, own_texts(rendered), content).map(|(packing, it)| (Some(packing), it))
}
