//! The content of an inline or ConfigMap source, which passes through no cache.
//!
//! A ConfigMap of 1 MiB can have an archive that unpacks to a hundred times that. Such content is not kept
//! between passes. It is unpacked again when a pass has the memory for it.

use std::sync::Arc;

use freshet_manifest::Limits;
use freshet_proto::{BlobRead, Digest};
use freshet_reason::{Fault, Reason};
use freshet_render::LocalSource;
use k8s_openapi::api::core::v1::ConfigMap;

use crate::open_sources::blocking;
use crate::pass_memory::PassMemory;

/// Content up to this size stays unpacked.
const KEPT_BYTES: usize = 2 << 20;

#[derive(Clone)]
pub struct LocalContent {
    /// Its blob is empty if `packed` is set.
    pub source: LocalSource,
    /// With the size of the blob.
    packed: Option<(Arc<Packed>, usize)>,
}

struct Packed {
    map: ConfigMap,
    key: Option<String>,
    limits: Limits,
}

impl Packed {
    async fn unpack(self: Arc<Self>, most: usize) -> Result<LocalSource, Fault> {
        let limits = Limits { unpacked_bytes: self.limits.unpacked_bytes.min(most), ..self.limits };
        blocking(move || {
            LocalSource::from_config_map(self.map.clone(), self.key.as_deref(), &limits)
        })
        .await?
    }
}

impl LocalContent {
    pub fn inline(text: &str) -> Self {
        Self { source: LocalSource::inline(text), packed: None }
    }

    /// The size is not known in advance. So each try that exceeds its room waits for four times as much.
    pub async fn of_config_map(
        map: ConfigMap,
        key: Option<String>,
        limits: Limits,
        memory: &PassMemory,
    ) -> Result<Self, Fault> {
        let (packed, mut room) = (Arc::new(Packed { map, key, limits }), KEPT_BYTES / 2);
        let mut source = loop {
            memory.cover(Digest::of(""), room).await;
            let unpacked = packed.clone().unpack(room).await;
            memory.release();
            match unpacked {
                Err(it) if it.reason == Reason::LimitExceeded && room < limits.unpacked_bytes => {
                    room *= 4;
                }
                unpacked => break unpacked?,
            }
        };
        let size = source.blob.len();
        if size > KEPT_BYTES {
            source.blob = bytes::Bytes::new();
        }
        Ok(Self { source, packed: (size > KEPT_BYTES).then_some((packed, size)) })
    }

    /// The blob, if `memory` covers it.
    pub async fn read(&self, memory: &PassMemory) -> Result<BlobRead, Fault> {
        Ok(match &self.packed {
            None => BlobRead::Blob(self.source.blob.clone()),
            Some((_, size)) if !memory.try_cover(self.source.digest, *size) => {
                BlobRead::Declined(*size)
            }
            Some((packed, _)) => BlobRead::Blob(packed.clone().unpack(usize::MAX).await?.blob),
        })
    }
}

#[cfg(test)]
mod tests {
    use freshet_manifest::Content;
    use k8s_openapi::ByteString;

    use super::*;
    use crate::pass_memory::ContentBudget;

    #[tokio::test]
    async fn a_large_archive_is_not_kept_and_is_unpacked_only_with_memory_for_it() {
        let text = "# nothing\n".repeat(2 << 20);
        let tree = Content::of_folder(
            vec![("a.yaml".into(), text.clone().into())],
            &[],
            &Limits::default(),
        );
        let files = [("all".into(), ByteString(tree.unwrap().into_blob().into()))];
        let map = ConfigMap { binary_data: Some(files.into()), ..ConfigMap::default() };
        let budget = Arc::new(ContentBudget::new(256 << 20));
        let [own, other] = [(); 2].map(|()| PassMemory::new(budget.clone()));

        let content =
            LocalContent::of_config_map(map, None, Limits::default(), &own).await.unwrap();
        assert!(content.source.blob.is_empty() && other.try_cover(Digest::of("all"), usize::MAX));
        assert!(matches!(content.read(&own).await, Ok(BlobRead::Declined(_))));
        other.end();
        let Ok(BlobRead::Blob(blob)) = content.read(&own).await else { panic!("it is declined") };
        assert!(Digest::of(&blob) == content.source.digest && blob.len() >= text.len());
    }
}
