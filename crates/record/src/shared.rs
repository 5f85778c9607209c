//! The parts that records share: `freshet-part-<digest>-<n>`.
//!
//! A shared item is named by the SHA-256 of its bytes, and a record names only bytes that its own
//! Component has brought. The roots are the only list of who uses an item, so a backup cannot have a wrong
//! count, and using an item writes nothing to it.
//!
//! Any shard may delete an item while another begins to use it. Each side first writes, and then looks:
//!
//! - To delete a part, mark it, then see that no root names it, and then delete it if it is unchanged.
//! - To use an item, write the root that names it, and then see that each part is there and is not marked.
//!
//! So either the deleter sees the root, or the user sees the mark and removes it. A user that crashes
//! before it looks has written no object from the item yet, and adds the item again after its restart. A user
//! that has just created the parts need not look, because a part that no root has named is left alone at first.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use freshet_apply::{ApiError, Client, Resource};
use freshet_proto::Digest;
use freshet_service::sync::lock;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;

use crate::index::RecordIndex;
use crate::names::{DELETING, PART_KEY, SECRET_BYTES, SECRET_TYPE, SHARED, SharedItem, SharedPart};
use crate::provenance::MARK;
use crate::usage::Usage;

/// How long a deletion waits for the watch to show its mark.
const WATCH_TIMEOUT: Duration = Duration::from_secs(5);

/// Reads, writes and deletes shared parts.
pub struct SharedParts {
    client: Client,
    namespace: String,
    /// Without an index, the roots are listed when they are needed.
    pub index: Option<RecordIndex>,
    /// The items whose parts were found to have other bytes.
    damaged: Mutex<BTreeSet<Digest>>,
}

impl SharedParts {
    pub fn new(client: Client, namespace: String) -> Self {
        Self { client, namespace, index: None, damaged: Mutex::default() }
    }

    /// `None` if a part is missing or damaged.
    pub async fn read(&self, item: SharedItem) -> Result<Option<Vec<u8>>, ApiError> {
        let mut bytes = Vec::new();
        for name in item.names() {
            let part: Option<Secret> = self.client.get(&self.path(&name)).await?;
            let Some(part) = part else { return Ok(None) };
            bytes.extend(part.data.and_then(|mut it| it.remove(PART_KEY)).unwrap_or_default().0);
        }
        let is_whole = SharedItem::of(&bytes) == item;
        lock(&self.damaged).extend((!is_whole).then_some(item.digest));
        Ok(is_whole.then_some(bytes))
    }

    pub async fn exists(&self, item: SharedItem) -> Result<bool, ApiError> {
        for name in item.names() {
            if self.client.get_metadata(&self.path(&name)).await?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Creates the parts that are missing, and keeps the others from being deleted. Call it before the
    /// first root that names the item, and again after that root. Returns whether it has created every part.
    pub async fn ensure(&self, item: SharedItem, bytes: &[u8]) -> Result<bool, ApiError> {
        let _turn = match &self.index {
            Some(index) => Some(index.writers().acquire(&item.digest.hex(), 1).await),
            None => None,
        };
        let is_damaged = lock(&self.damaged).contains(&item.digest);
        let mut is_all_new = true;
        for (name, chunk) in item.names().zip(bytes.chunks(SECRET_BYTES)) {
            let path = self.path(&name);
            if let Some(index) = self.index.as_ref().filter(|index| !index.has_secret(&name)) {
                let part = secret(name.clone(), chunk);
                match self.client.create_secret(&self.collection(), &part).await {
                    Ok(_) => {
                        index.on_created(&name);
                        continue;
                    }
                    // Another shard was first. A full quota refuses the creation even of a part that exists.
                    Err(error) if matches!(error.code(), Some(403 | 409)) => {}
                    Err(error) => return Err(error),
                }
            }
            is_all_new = false;
            let mut found = self.client.get_metadata(&path).await?;
            if found.as_ref().is_some_and(|it| it["annotations"][DELETING].is_string()) {
                found = self.client.annotate(&path, DELETING, None).await?;
            }
            let written = match found {
                None => self.client.create_secret(&self.collection(), &secret(name, chunk)).await,
                Some(_) if is_damaged => {
                    self.client.replace_secret(&path, &secret(name, chunk)).await
                }
                Some(_) => continue,
            };
            match written {
                // Another shard has just created the part.
                Err(error) if error.code() == Some(409) => {}
                written => drop(written?),
            }
        }
        lock(&self.damaged).remove(&item.digest);
        Ok(is_all_new)
    }

    /// Deletes the parts that no root names, of the items for which `matters` is true.
    pub async fn delete_unnamed(&self, matters: impl Fn(Digest) -> bool) -> Result<(), ApiError> {
        let (mut parts, named) = self.list().await?;
        parts.retain(|part| matters(part.item) && !named.contains(&part.item));
        self.delete_if_unnamed(parts).await
    }

    /// Deletes those of `parts` that no root names, and that no restore has just created.
    pub async fn delete_if_unnamed(&self, parts: Vec<SharedPart>) -> Result<(), ApiError> {
        let now = Timestamp::now();
        let kept =
            parts.iter().filter(|it| it.is_kept(now)).map(|it| it.item).collect::<BTreeSet<_>>();
        let mut marked = Vec::new();
        let mut last_mark = None;
        for part in parts.into_iter().filter(|part| !kept.contains(&part.item)) {
            let (path, mark) = (self.path(&part.name), rand::random::<u64>().to_string());
            let shown = self.index.as_ref().map(|index| index.await_mark(mark.clone()));
            let metadata = self.client.annotate(&path, DELETING, Some(&mark)).await?;
            // A restore may have replaced the part since it was seen.
            let is_free = |it: &_| SharedPart::of(it).is_some_and(|it| !it.is_kept(now));
            if let Some(metadata) = metadata.filter(is_free) {
                marked.push((part.item, path, metadata));
                last_mark = shown;
            }
        }
        if let Some((index, shown)) = self.index.as_ref().zip(last_mark) {
            let shown = tokio::time::timeout(WATCH_TIMEOUT, shown).await;
            shown.ok().and_then(Result::ok).ok_or(ApiError::Timeout(WATCH_TIMEOUT))?;
            marked.retain(|(item, ..)| !index.is_named(*item));
        } else if !marked.is_empty() {
            let (_, named) = self.list().await?;
            marked.retain(|(item, ..)| !named.contains(item));
        }
        for (_, path, metadata) in marked {
            match self.client.delete_if_unchanged(&path, &metadata).await {
                // Someone uses the part now, or has marked it after us.
                Err(error) if error.code() == Some(409) => {}
                deleted => deleted?,
            }
        }
        Ok(())
    }

    /// All shared parts, and the items that a root names.
    async fn list(&self) -> Result<(Vec<SharedPart>, BTreeSet<Digest>), ApiError> {
        let all = self.client.list_metadata(&self.collection(), MARK).await?;
        let named = all.iter().filter_map(Usage::of_root).flat_map(|it| it.shared.into_keys());
        Ok((all.iter().filter_map(SharedPart::of).collect(), named.collect()))
    }

    fn collection(&self) -> String {
        Resource::SECRETS.collection(Some(&self.namespace))
    }

    fn path(&self, name: &str) -> String {
        Resource::SECRETS.object(Some(&self.namespace), name)
    }
}

fn secret(name: String, chunk: &[u8]) -> Secret {
    let labels = Some([(MARK.into(), SHARED.into())].into());
    Secret {
        metadata: ObjectMeta { name: Some(name), labels, ..ObjectMeta::default() },
        type_: Some(SECRET_TYPE.into()),
        data: Some([(PART_KEY.into(), ByteString(chunk.into()))].into()),
        ..Secret::default()
    }
}

/// Deletes the shared parts that a crash, a restore or a failed request has left with no record. It makes
/// no request while there are none, and never returns.
pub async fn sweep_shared_parts(client: Client, index: RecordIndex) {
    let mut shared = SharedParts::new(client, index.namespace().into());
    shared.index = Some(index.clone());
    loop {
        if let Err(error) = shared.delete_if_unnamed(index.next_unnamed().await).await {
            tracing::warn!("cannot delete the parts that no record uses: {error}");
        }
    }
}

/// Deletes the shared parts in `namespace` that no record names, for when no reconciler runs.
pub async fn discard_unused_parts(client: &Client, namespace: &str) -> Result<(), ApiError> {
    SharedParts::new(client.clone(), namespace.into()).delete_unnamed(|_| true).await
}
