//! What one read of a clone holds: a permit to run Git, and memory for the blob.
//!
//! A large commit may wait long for its memory. It then gives its permit up, so that the polls of small
//! repositories go on. Few such commits have memory at one time, so they need no permit afterwards.

use freshet_service::{KeyedPermit, Reservation};

use crate::web::SpoolShare;

/// A reservation up to this size waits only for other small ones.
const SMALL_BYTES: usize = 1 << 20;

pub struct Room<'a> {
    spool: &'a SpoolShare,
    permit: Option<KeyedPermit>,
    /// With the bytes that were asked for.
    held: Option<(usize, Reservation)>,
}

impl<'a> Room<'a> {
    pub fn new(spool: &'a SpoolShare, permit: KeyedPermit) -> Self {
        Self { spool, permit: Some(permit), held: None }
    }

    /// Whether there is memory for `bytes` with no long wait. If not, drop all that is large, and call
    /// [`Self::wait_for`].
    pub async fn has(&mut self, bytes: usize) -> bool {
        // Also in place of a larger reservation, which others then get.
        if let Some(exact) = self.spool.try_reserve(bytes) {
            self.held = Some((bytes, exact));
        } else if self.held.is_none() && bytes <= SMALL_BYTES {
            self.held = Some((bytes, self.spool.reserve(bytes).await));
        }
        self.held.as_ref().is_some_and(|(held, _)| *held >= bytes)
    }

    pub async fn wait_for(&mut self, bytes: usize) {
        (self.permit, self.held) = (None, None);
        self.held = Some((bytes, self.spool.reserve(bytes).await));
    }

    /// The memory, for the blob to keep.
    pub fn take(&mut self) -> Reservation {
        self.held.take().map(|(_, reservation)| reservation).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use freshet_service::KeyedSemaphore;
    use futures::FutureExt;

    use super::*;
    use crate::web::Spool;

    #[tokio::test]
    async fn a_commit_that_waits_for_memory_holds_no_permit() {
        let spool = SpoolShare::new(Spool::for_service(None, 0).into(), "a");
        let (permits, taken) = (KeyedSemaphore::new(1), spool.reserve(usize::MAX).await);
        let mut room = Room::new(&spool, permits.acquire("a", 1).await);
        assert!(!room.has(usize::MAX).await);
        let mut waiting = pin!(room.wait_for(usize::MAX));
        assert!(waiting.as_mut().now_or_never().is_none());
        assert!(permits.acquire("a", 1).now_or_never().is_some());
        drop(taken);
        waiting.await;
    }
}
