//! Bounds the content that passes hold at one time, from reading a blob until the record has it.
//!
//! A pass that holds nothing waits its turn. A pass that needs more, as for an include, cannot only
//! wait: all passes might hold a part of the budget, and wait for the rest. So one pass at a time may
//! *overdraw*. It waits for no more memory, and so it ends, and frees what the others wait for.
//!
//! A pass that waits for a cluster or for its turn to render gives its memory up, and reads the content again.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use freshet_proto::Digest;
use freshet_service::sync::lock;
use freshet_service::{MemoryBudget, Reservation};
use tokio::sync::OwnedMutexGuard;

/// Content is in memory as a blob, as a read set or parsed, and compressed for the record.
const COPIES: usize = 3;
/// A pass may hold content up to this size while it has no reservation.
pub const SMALL_BYTES: usize = 256 << 10;
/// How long a pass keeps its memory while it waits for something else.
const IDLE_TIME: Duration = Duration::from_millis(100);

/// What all passes share.
pub struct ContentBudget {
    budget: MemoryBudget,
    overdraft: Arc<tokio::sync::Mutex<()>>,
    /// Has one clone for each pass that waits for memory.
    waiting: Arc<()>,
}

/// The memory of one Component's present pass.
pub struct PassMemory {
    shared: Arc<ContentBudget>,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    namespace: String,
    /// The blobs that are accounted for.
    covered: Vec<Digest>,
    reservations: Vec<Reservation>,
    overdraft: Option<OwnedMutexGuard<()>>,
    /// The read set that this pass has found last.
    read_set: Option<(Digest, Bytes)>,
}

impl ContentBudget {
    pub fn new(bytes: usize) -> Self {
        Self {
            budget: MemoryBudget::new(bytes),
            overdraft: Arc::default(),
            waiting: Arc::default(),
        }
    }
}

impl PassMemory {
    pub fn new(shared: Arc<ContentBudget>) -> Self {
        Self { shared, held: Mutex::default() }
    }

    /// Starts a pass. It holds nothing.
    pub fn start(&self, namespace: &str) {
        *lock(&self.held) = Held { namespace: namespace.into(), ..Held::default() };
    }

    /// Whether the pass may hold this blob now. If not, drop the blob, and call [`Self::cover`].
    pub fn try_cover(&self, digest: Digest, size: usize) -> bool {
        let mut held = lock(&self.held);
        if held.overdraft.is_some() || held.covered.contains(&digest) {
            return true;
        }
        let Some(reservation) = self.shared.budget.try_reserve(&held.namespace, cost(size)) else {
            return false;
        };
        held.reservations.push(reservation);
        held.covered.push(digest);
        true
    }

    /// Waits until the pass may hold this blob.
    pub async fn cover(&self, digest: Digest, size: usize) {
        if self.try_cover(digest, size) {
            return;
        }
        let (namespace, holds_some) = {
            let held = lock(&self.held);
            (held.namespace.clone(), !held.reservations.is_empty())
        };
        let _waiting = self.shared.waiting.clone();
        tokio::select! {
            biased;
            reservation = self.shared.budget.reserve(&namespace, cost(size)) => {
                lock(&self.held).reservations.push(reservation);
            }
            overdraft = self.shared.overdraft.clone().lock_owned(), if holds_some => {
                lock(&self.held).overdraft = Some(overdraft);
            }
        }
        lock(&self.held).covered.push(digest);
    }

    /// Keeps the result of a search, for which the sources are no longer needed. If the read set fits
    /// the budget by itself, the memory for the sources is released.
    pub fn keep(&self, digest: Digest, blob: Bytes) {
        let mut held = lock(&self.held);
        let own = self.shared.budget.try_reserve(&held.namespace, cost(blob.len()));
        if own.is_some() || blob.len() <= SMALL_BYTES {
            (held.reservations, held.overdraft, held.covered) =
                (Vec::from_iter(own), None, Vec::new());
        }
        held.covered.push(digest);
        held.read_set = Some((digest, blob));
    }

    /// The read set with this digest, if the pass still has it.
    pub fn read_set(&self, digest: Digest) -> Option<Bytes> {
        lock(&self.held).read_set.clone().filter(|(own, _)| *own == digest).map(|(_, blob)| blob)
    }

    /// Releases the memory before work that needs no content and may take long, such as an apply.
    pub fn release(&self) {
        let mut held = lock(&self.held);
        held.read_set.take_if(|(_, blob)| blob.len() > SMALL_BYTES);
        (held.reservations, held.overdraft, held.covered) = Default::default();
    }

    /// Waits for `work`, which needs no content. If that is slow, the memory is released.
    pub async fn release_if_slow<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        if let Ok(result) = tokio::time::timeout(IDLE_TIME, &mut work).await {
            return result;
        }
        self.release();
        work.await
    }

    /// Whether this pass has memory, and another waits for some.
    pub fn is_wanted(&self) -> bool {
        Arc::strong_count(&self.shared.waiting) > 1 && !lock(&self.held).reservations.is_empty()
    }

    /// Ends the pass.
    pub fn end(&self) {
        *lock(&self.held) = Held::default();
    }
}

fn cost(size: usize) -> usize {
    size.saturating_mul(COPIES)
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    const MIB: usize = 1 << 20;

    fn passes<const N: usize>() -> [PassMemory; N] {
        let shared = Arc::new(ContentBudget::new(256 * MIB));
        std::array::from_fn(|number| {
            let pass = PassMemory::new(shared.clone());
            pass.start(&number.to_string());
            pass
        })
    }

    #[test]
    fn passes_that_hold_a_part_and_need_more_go_on_one_at_a_time() {
        let ([first, second, third], include) = (passes(), Digest::of("include"));
        assert!([&first, &second].iter().all(|it| it.try_cover(Digest::of("source"), 25 * MIB)));
        assert!(third.cover(include, 25 * MIB).now_or_never().is_none());
        assert!(first.cover(include, 25 * MIB).now_or_never().is_some());
        let mut waiting = pin!(second.cover(include, 25 * MIB));
        assert!(waiting.as_mut().now_or_never().is_none());
        first.end();
        assert!(waiting.now_or_never().is_some());
    }

    #[test]
    fn a_small_read_set_of_a_large_source_frees_the_memory_of_the_source() {
        let ([first, second], source, files) =
            (passes(), Digest::of("source"), Digest::of("files"));
        assert!(first.try_cover(source, 100 * MIB) && !second.try_cover(source, 100 * MIB));
        first.keep(files, "files".into());
        assert!(second.try_cover(source, 100 * MIB));
        first.release();
        assert_eq!(first.read_set(files).unwrap(), "files");
    }
}
