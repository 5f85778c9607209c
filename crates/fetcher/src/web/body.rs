//! Downloaded bytes, which wait on the disk until there is memory to work on them.
//!
//! A download takes no reservation, so a slow origin keeps no other source from memory, and no deadline
//! runs while a source waits for memory. The work on a [`Body`] needs no network, and takes one
//! reservation for all that it needs.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Once};

use bytes::Bytes;
use freshet_reason::Reason;
use freshet_service::{KeyedPermit, KeyedSemaphore, MemoryBudget, Reservation};
use futures::FutureExt;
use tokio::sync::OnceCell;

use crate::blocking::blocking;
use crate::error::Error;

/// A body up to this size stays in memory. So does a registry's token.
const MAX_TAIL_BYTES: usize = 64 << 10;
/// A body over this size needs a turn.
const LARGE_BYTES: usize = 4 << 20;
/// How many fetches may have large bodies on the disk. One namespace may have half of the turns.
const TURNS: usize = 64;
/// Parsed JSON takes several times its size.
const PARSED_FACTOR: usize = 4;
const MIN_ALLOWANCE: usize = 256 << 10;
const ALLOWANCE_GROWTH: usize = 4;

/// The disk and the memory that all fetches share.
pub struct Spool {
    /// `None` keeps every body in memory.
    folder: Option<PathBuf>,
    turns: KeyedSemaphore,
    budget: MemoryBudget,
}

/// One fetch's use of the [`Spool`].
pub struct SpoolShare {
    spool: Arc<Spool>,
    namespace: String,
    turn: OnceCell<KeyedPermit>,
}

/// Bytes in a file that has no name, followed by bytes in memory. Clones share the file, so add
/// nothing to a body that has been cloned.
#[derive(Clone)]
pub struct Body {
    share: Arc<SpoolShare>,
    file: Option<Arc<File>>,
    file_bytes: usize,
    tail: Bytes,
}

/// The memory that one try of [`Body::process`] may take, besides the body.
#[derive(Clone, Copy)]
pub struct Allowance(Option<usize>);

impl Spool {
    pub fn for_service(folder: Option<PathBuf>, memory: usize) -> Self {
        let folder = Some(folder.unwrap_or_else(std::env::temp_dir));
        Self { folder, turns: KeyedSemaphore::new(TURNS), budget: MemoryBudget::new(memory) }
    }

    /// A command keeps every blob until it ends, so waiting would free nothing.
    pub fn for_command() -> Self {
        Self { folder: None, turns: KeyedSemaphore::new(TURNS), budget: MemoryBudget::unlimited() }
    }

    /// `None` if the bytes must stay in memory.
    fn create_file(&self) -> Option<File> {
        static WARNING: Once = Once::new();
        let folder = self.folder.as_ref()?;
        let file = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
        let warn = |error: &std::io::Error| {
            tracing::warn!(%error, "cannot write to --clone-dir, so downloads stay in memory");
        };
        file.inspect_err(|error| WARNING.call_once(|| warn(error))).ok()
    }
}

impl SpoolShare {
    pub fn new(spool: Arc<Spool>, namespace: &str) -> Self {
        Self { spool, namespace: namespace.into(), turn: OnceCell::new() }
    }

    /// The share of another fetch.
    pub fn for_namespace(&self, namespace: &str) -> Self {
        Self::new(self.spool.clone(), namespace)
    }

    /// Waits for memory. The caller must hold no other reservation.
    pub async fn reserve(&self, bytes: usize) -> Reservation {
        self.spool.budget.reserve(&self.namespace, bytes).await
    }

    /// As [`Self::reserve`], but `None` in place of waiting.
    pub fn try_reserve(&self, bytes: usize) -> Option<Reservation> {
        self.spool.budget.try_reserve(&self.namespace, bytes)
    }

    /// Whether a body of this size may be downloaded now. If not, call [`Self::wait_for_turn`].
    pub fn admits(&self, bytes: usize) -> bool {
        bytes <= LARGE_BYTES
            || self.spool.folder.is_none()
            || tokio::task::unconstrained(self.wait_for_turn()).now_or_never().is_some()
    }

    /// The turn lasts until the fetch ends.
    pub async fn wait_for_turn(&self) {
        self.turn.get_or_init(|| self.spool.turns.acquire(&self.namespace, TURNS / 2)).await;
    }
}

impl Body {
    pub fn new(share: Arc<SpoolShare>) -> Self {
        Self { share, file: None, file_bytes: 0, tail: Bytes::new() }
    }

    pub fn len(&self) -> usize {
        self.file_bytes + self.tail.len()
    }

    /// The bytes that are in memory. For a short body, those are all.
    pub fn tail(&self) -> &[u8] {
        &self.tail
    }

    pub async fn push(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let mut tail = Vec::from(std::mem::take(&mut self.tail));
        tail.extend_from_slice(bytes);
        if tail.len() > MAX_TAIL_BYTES && self.file.is_none() {
            self.file = self.share.spool.create_file().map(Arc::new);
        }
        let Some(file) = self.file.clone().filter(|_| tail.len() > MAX_TAIL_BYTES) else {
            self.tail = tail.into();
            return Ok(());
        };
        let offset = self.file_bytes as u64;
        self.file_bytes += tail.len();
        blocking(move || file.write_all_at(&tail, offset).map_err(|it| Error::Disk(it.kind())))
            .await
    }

    pub async fn append(&mut self, other: Self) -> Result<(), Error> {
        if self.len() == 0 {
            *self = other;
            return Ok(());
        }
        for start in (0..other.file_bytes).step_by(2 * MAX_TAIL_BYTES) {
            let other = other.clone();
            let length = (other.file_bytes - start).min(2 * MAX_TAIL_BYTES);
            self.push(&blocking(move || other.read_file(start, length, 0)).await?).await?;
        }
        self.push(&other.tail).await
    }

    /// The bytes of a document, such as a manifest or a signature, with memory to parse them. Drop
    /// them before the next request, and before another body is read.
    pub async fn read(&self) -> Result<Bytes, Error> {
        if self.file.is_none() {
            return Ok(self.tail.clone());
        }
        let reservation = self.share.reserve(self.len().saturating_mul(PARSED_FACTOR)).await;
        let body = self.clone();
        blocking(move || Ok(Bytes::from_owner(Reserved(body.load()?, reservation)))).await
    }

    /// Runs `work` on the bytes, on a thread that may block. Keep the reservation as long as the
    /// result is large.
    ///
    /// What an archive unpacks to is not known in advance. So `work` first gets a small allowance.
    /// Each time it exceeds a limit, it waits for a larger allowance and runs again. The last try
    /// has the real limits, under which `work` takes up to `most` bytes.
    pub async fn process<T: Send + 'static>(
        self,
        most: usize,
        work: impl Fn(Bytes, Allowance) -> Result<T, Error> + Send + Sync + 'static,
    ) -> Result<(T, Reservation), Error> {
        let (share, size) = (self.share.clone(), self.len());
        let mut bytes = if share.spool.folder.is_some() { 2 * size + MIN_ALLOWANCE } else { most };
        let job = Arc::new((self, work));
        loop {
            let allowance = Allowance(Some(bytes).filter(|bytes| *bytes < most));
            let reservation = share.reserve(size.saturating_add(bytes.min(most))).await;
            let job = job.clone();
            // The thread has the reservation, because it goes on if the fetch is cancelled.
            match blocking(move || Ok((job.1(job.0.load()?, allowance)?, reservation))).await {
                Err(error) if allowance.is_trial() && error.reason() == Reason::LimitExceeded => {
                    bytes = bytes.saturating_mul(ALLOWANCE_GROWTH);
                }
                outcome => return outcome,
            }
        }
    }

    fn load(&self) -> Result<Bytes, Error> {
        if self.file.is_none() {
            return Ok(self.tail.clone());
        }
        let mut bytes = self.read_file(0, self.file_bytes, self.tail.len())?;
        bytes.extend_from_slice(&self.tail);
        Ok(bytes.into())
    }

    /// Reads `length` bytes into a buffer that has room for `more`.
    fn read_file(&self, start: usize, length: usize, more: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; length + more];
        bytes.truncate(length);
        let read = |file: &Arc<File>| file.read_exact_at(&mut bytes, start as u64);
        self.file.as_ref().map_or(Ok(()), read).map_err(|error| Error::Disk(error.kind()))?;
        Ok(bytes)
    }
}

impl Allowance {
    /// Whether the work runs again if it exceeds a limit.
    pub fn is_trial(self) -> bool {
        self.0.is_some()
    }

    /// What counts in place of `limit` in this try.
    pub fn cap(self, limit: usize) -> usize {
        self.0.map_or(limit, |bytes| bytes.min(limit))
    }

    /// For work that has two things in memory at once.
    pub fn half(self) -> Self {
        Self(self.0.map(|bytes| bytes / 2))
    }
}

struct Reserved(Bytes, #[expect(dead_code, reason = "released when dropped")] Reservation);

impl AsRef<[u8]> for Reserved {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use freshet_manifest::Problem;

    use super::*;

    async fn body_of(share: &Arc<SpoolShare>, bytes: &[u8]) -> Body {
        let mut body = Body::new(share.clone());
        for piece in bytes.chunks(30_000) {
            body.push(piece).await.unwrap();
        }
        body
    }

    fn share() -> Arc<SpoolShare> {
        SpoolShare::new(Spool::for_service(None, 0).into(), "a").into()
    }

    #[tokio::test]
    async fn joined_bodies_come_back_whole_with_little_of_them_in_memory() {
        let share = share();
        let parts =
            [0, 200_001, 5, 400_000].map(|size| (0..=250).cycle().take(size).collect::<Vec<u8>>());
        let mut all = Body::new(share.clone());
        for part in &parts {
            all.append(body_of(&share, part).await).await.unwrap();
            assert!(all.tail().len() <= MAX_TAIL_BYTES);
        }
        assert!(all.read().await.unwrap() == parts.concat());
    }

    #[tokio::test]
    async fn work_gets_more_memory_until_it_fits_or_meets_the_real_limit() {
        const LIMIT: usize = 100 << 20;
        let needing = async |needed| {
            let work = move |_, allowance: Allowance| match allowance.cap(LIMIT) {
                cap if cap < needed => Err(Error::Content(Problem::TooLarge(cap).into())),
                cap => Ok(cap),
            };
            Body::new(share()).process(LIMIT, work).await.map(|(cap, _)| cap)
        };
        assert_eq!(needing(3 << 20).await.unwrap(), 4 << 20);
        assert_eq!(needing(LIMIT).await.unwrap(), LIMIT);
        assert!(needing(LIMIT + 1).await.unwrap_err().to_string().contains(&LIMIT.to_string()));
    }

    #[test]
    fn a_namespace_has_half_of_the_turns_and_a_small_body_needs_none() {
        let spool = Arc::new(Spool::for_service(None, 0));
        let of = |namespace| SpoolShare::new(spool.clone(), namespace);
        let large: Vec<_> =
            (0..TURNS).map(|_| of("a")).filter(|it| it.admits(usize::MAX)).collect();
        assert!(large.len() == TURNS / 2 && large[0].admits(usize::MAX));
        assert!(of("a").admits(LARGE_BYTES) && of("b").admits(usize::MAX));
    }
}
