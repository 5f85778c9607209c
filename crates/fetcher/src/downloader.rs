//! Downloads sources without a cache, for commands such as `freshet render`.

use std::collections::BTreeMap;

use bytes::Bytes;
use freshet_proto::v1;
use freshet_service::flag::UnpackArgs;

use crate::error::Error;
use crate::origin::{Clones, OriginClients, Packed, SourceMemory};
use crate::web::{Spool, WebArgs};

/// Downloads sources without a cache. Downloads share connections and Git clones. The clones are in
/// a temporary folder, which is deleted when this value is dropped.
#[non_exhaustive]
pub struct Downloader {
    clients: OriginClients,
}

/// What a source holds now.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Downloaded {
    /// The content, or an index of a Git repository that is too large to be one blob.
    pub blob: Bytes,
    /// The origin's name for this content, where it has one.
    pub version: String,
    /// The commit that has this content. Set only for a Git source.
    pub commit: Option<v1::Commit>,
    /// The commit of each Git submodule, by path.
    pub submodules: BTreeMap<String, String>,
}

impl Downloader {
    /// Creates no folder until a Git source or a bucket is downloaded.
    pub fn new(args: WebArgs, unpack: &UnpackArgs) -> Self {
        Self {
            clients: OriginClients::new(
                args,
                unpack,
                // A command has no flag for the disk.
                Clones::new(None, u64::MAX),
                Spool::for_command(),
            ),
        }
    }

    /// Asks the source's origin, and downloads the content.
    pub async fn download(&self, source: &v1::Source) -> Result<Downloaded, v1::Failure> {
        let packed = self.clients.fetch(source, &SourceMemory::default(), None, usize::MAX).await?;
        let Packed { blob, version, commit, submodules, .. } =
            packed.ok_or_else(Error::unexpected_not_modified)?;
        let blob = match &blob.parts[..] {
            [whole] => whole.clone(),
            parts => parts.concat().into(),
        };
        Ok(Downloaded { blob, version, commit, submodules })
    }
}
