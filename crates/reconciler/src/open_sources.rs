//! The sources and includes that are open now, shared among workers.
//!
//! One commit wakes every Component of a repository. The first of them reads the blob from the cache,
//! and the others use the same files.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use freshet_manifest::Limits;
use freshet_proto::{BlobRead, Digest};
use freshet_reason::{Fault, Reason};
use freshet_render::SourceFiles;
use freshet_service::MemoryBudget;
use freshet_service::sync::lock;
use tokio::sync::OnceCell;

use crate::pass_memory::{ContentBudget, PassMemory};

/// How long the files stay for a worker that wakes a little later.
const LINGER: Duration = Duration::from_secs(2);

/// The files of a blob, and the blob's size.
type Cell = OnceCell<(SourceFiles, usize)>;

pub struct OpenSources {
    cells: Mutex<HashMap<Digest, Weak<Cell>>>,
    pub budget: Arc<ContentBudget>,
    /// For the files that stay though no pass holds them.
    lingering: MemoryBudget,
}

enum NotOpened {
    /// The pass must first wait for memory for a blob of this size.
    NoMemory(usize),
    Failed(Fault),
}

impl OpenSources {
    /// Passes may hold `memory` bytes of content together.
    pub fn new(memory: usize) -> Self {
        let (budget, lingering) =
            (ContentBudget::new(memory).into(), MemoryBudget::new(memory / 4));
        Self { cells: Mutex::default(), budget, lingering }
    }

    /// The files of the blob with this digest. `read` runs only if they are not open already. It must
    /// decline a blob that `memory` does not cover.
    pub async fn open<F: Future<Output = Result<BlobRead, Fault>>>(
        &self,
        digest: Digest,
        read: impl Fn() -> F,
        limits: Limits,
        memory: &PassMemory,
    ) -> Result<SourceFiles, Fault> {
        loop {
            // A pass waits with no cell, so that it keeps no files in memory and no other pass waiting.
            let size = match self.try_open(digest, read(), limits).await {
                Ok((files, size)) if memory.try_cover(digest, size) => return Ok(files),
                Ok((_, size)) | Err(NotOpened::NoMemory(size)) => size,
                Err(NotOpened::Failed(fault)) => return Err(fault),
            };
            memory.cover(digest, size).await;
        }
    }

    async fn try_open(
        &self,
        digest: Digest,
        read: impl Future<Output = Result<BlobRead, Fault>>,
        limits: Limits,
    ) -> Result<(SourceFiles, usize), NotOpened> {
        let cell = self.cell(digest);
        let open = || async {
            let blob = match read.await.map_err(NotOpened::Failed)? {
                BlobRead::Blob(blob) => blob,
                BlobRead::Declined(size) => return Err(NotOpened::NoMemory(size)),
            };
            let size = blob.len();
            let files = blocking(move || SourceFiles::from_blob(blob, digest, &limits)).await;
            let files = files.flatten().map_err(NotOpened::Failed)?;
            if !files.is_single_file()
                && let Some(reservation) = self.lingering.try_reserve(&digest.hex(), size)
            {
                let kept = (cell.clone(), reservation);
                tokio::spawn(async move {
                    tokio::time::sleep(LINGER).await;
                    drop(kept);
                });
            }
            Ok((files, size))
        };
        cell.get_or_try_init(open).await.cloned()
    }

    fn cell(&self, digest: Digest) -> Arc<Cell> {
        let mut all = lock(&self.cells);
        all.get(&digest).and_then(Weak::upgrade).unwrap_or_else(|| {
            let cell = Arc::default();
            all.retain(|_, other| other.strong_count() > 0);
            all.insert(digest, Arc::downgrade(&cell));
            cell
        })
    }
}

/// Runs work on a source's content on a thread of its own.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Fault> {
    // The panic's own message might quote the content.
    let message =
        "the reconciler had an internal error on this content; please report this as a bug";
    tokio::task::spawn_blocking(work).await.map_err(|_| Fault::new(Reason::InternalError, message))
}
