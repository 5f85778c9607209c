//! The sources and includes that are open now, shared among workers.
//!
//! One commit wakes every Component of a repository. The first of them reads the blob from the cache,
//! and the others use the same files.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use bytes::Bytes;
use freshet_manifest::Limits;
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use freshet_render::SourceFiles;
use freshet_service::sync::lock;
use tokio::sync::OnceCell;

/// How long the files stay for a worker that wakes a little later.
const LINGER: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct OpenSources(Mutex<HashMap<Digest, Weak<OnceCell<SourceFiles>>>>);

impl OpenSources {
    /// The files of the blob with this digest. `read` runs only if they are not open already.
    pub async fn open(
        &self,
        digest: Digest,
        read: impl Future<Output = Result<Bytes, Fault>>,
        limits: Limits,
    ) -> Result<SourceFiles, Fault> {
        let cell = self.cell(digest);
        let open = || async {
            let blob = read.await?;
            let files = blocking(move || SourceFiles::from_blob(blob, digest, &limits)).await??;
            if !files.is_single_file() {
                let kept = cell.clone();
                tokio::spawn(async move {
                    tokio::time::sleep(LINGER).await;
                    drop(kept);
                });
            }
            Ok(files)
        };
        cell.get_or_try_init(open).await.cloned()
    }

    fn cell(&self, digest: Digest) -> Arc<OnceCell<SourceFiles>> {
        let mut all = lock(&self.0);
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
