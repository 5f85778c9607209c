use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use freshet_api::WriteProgress;
use freshet_proto::Digest;

/// How far one pass has come with a new revision.
#[derive(Default)]
pub struct Gauge {
    /// With the number of its objects.
    revision: OnceLock<(Digest, usize)>,
    pub written: AtomicUsize,
}

impl Gauge {
    pub fn start(&self, digest: Digest, objects: usize) {
        self.revision.get_or_init(|| (digest, objects));
    }

    /// `None` unless the pass has begun a revision.
    pub fn read(&self) -> Option<WriteProgress> {
        let &(digest, total) = self.revision.get()?;
        Some(WriteProgress {
            digest: digest.to_string(),
            written: self.written.load(Ordering::Relaxed),
            total,
        })
    }
}
