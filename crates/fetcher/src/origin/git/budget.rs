//! Limits the memory that the blobs of large repositories take at one time.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{Mutex, MutexGuard, OwnedSemaphorePermit, Semaphore};

/// Half of the memory that the chart gives a fetcher. A larger blob takes the whole budget.
const TOTAL_MIB: u32 = 256;

pub struct MemoryBudget {
    mebibytes: Option<Arc<Semaphore>>,
    large_listing: Mutex<()>,
}

/// The right to hold one blob in memory.
pub struct Reservation(Option<OwnedSemaphorePermit>);

impl MemoryBudget {
    pub fn limited() -> Self {
        Self { mebibytes: Some(Semaphore::new(TOTAL_MIB as usize).into()), ..Self::unlimited() }
    }

    pub fn unlimited() -> Self {
        Self { mebibytes: None, large_listing: Mutex::default() }
    }

    /// Waits until other blobs have been published. A blob below 1 MiB never waits.
    pub async fn reserve(&self, bytes: usize) -> Reservation {
        let wanted = u32::try_from(bytes >> 20).unwrap_or(u32::MAX).min(TOTAL_MIB);
        match self.mebibytes.clone().filter(|_| wanted > 0) {
            Some(mebibytes) => Reservation(mebibytes.acquire_many_owned(wanted).await.ok()),
            None => Reservation(None),
        }
    }

    /// The size of a listing is not known before it is read, so large ones are read one at a time.
    pub async fn large_listing(&self) -> MutexGuard<'_, ()> {
        self.large_listing.lock().await
    }
}

impl Reservation {
    /// The reservation ends when the last copy of the result is dropped.
    pub fn hold(self, mut blob: Vec<u8>) -> Bytes {
        blob.shrink_to_fit();
        Bytes::from_owner(Held { blob, _permit: self.0 })
    }
}

struct Held {
    blob: Vec<u8>,
    _permit: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.blob
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_large_blob_waits_until_the_one_before_it_is_dropped() {
        let budget = MemoryBudget::limited();
        let reserve = |bytes| budget.reserve(bytes).now_or_never();
        let part = reserve(1 << 30).unwrap().hold(vec![1, 2]).slice(1..);
        assert!(reserve(2 << 20).is_none() && reserve(1000).is_some());
        drop(part);
        assert!(reserve(200 << 20).is_some());
    }
}
