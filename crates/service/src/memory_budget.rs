//! A limit on the bytes that a service works on at one time.
//!
//! A budget has three pools: for small, medium and large reservations. A reservation waits only for
//! others of its own pool, so a small source never waits for a large source. Within a pool, the
//! callers with one key, such as a namespace, hold or queue for at most half.
//!
//! A caller that holds a reservation must not wait for another, or two such callers could wait for
//! each other.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::sync::lock;

/// One permit is this many bytes.
const UNIT: usize = 1 << 10;
/// With less, ordinary sources would count as large.
const MIN_TOTAL: usize = 16 << 20;
const MAX_TOTAL_UNITS: usize = 1 << 28;

/// Bytes that callers reserve before they take that much memory.
pub struct MemoryBudget {
    /// By the size of their reservations, ascending.
    pools: Vec<Pool>,
}

/// Bytes of a [`MemoryBudget`]. Dropping it releases them.
#[derive(Default)]
pub struct Reservation {
    _permits: [Option<OwnedSemaphorePermit>; 2],
}

struct Pool {
    /// The largest reservation, in bytes.
    largest: usize,
    units: u32,
    all: Arc<Semaphore>,
    by_key: Mutex<HashMap<String, Weak<Semaphore>>>,
}

impl MemoryBudget {
    /// A budget of `total` bytes, and of 16 MiB at least.
    pub fn new(total: usize) -> Self {
        let eighth = total.max(MIN_TOTAL) / 8;
        let pools = [(eighth / 8, eighth), (eighth, 2 * eighth), (usize::MAX, 5 * eighth)];
        Self { pools: pools.map(|(largest, bytes)| Pool::new(largest, bytes)).into() }
    }

    /// A budget for which nobody waits.
    pub fn unlimited() -> Self {
        Self { pools: Vec::new() }
    }

    /// Waits until `bytes` are free. More bytes than the pool has take the whole pool.
    pub async fn reserve(&self, key: &str, bytes: usize) -> Reservation {
        let Some(pool) = self.pool_for(bytes) else { return Reservation::default() };
        let (of_key, of_all) = pool.units_for(bytes);
        let own = pool.semaphore_of(key).acquire_many_owned(of_key).await.ok();
        Reservation { _permits: [own, pool.all.clone().acquire_many_owned(of_all).await.ok()] }
    }

    /// As [`Self::reserve`], but `None` in place of waiting.
    pub fn try_reserve(&self, key: &str, bytes: usize) -> Option<Reservation> {
        let Some(pool) = self.pool_for(bytes) else { return Some(Reservation::default()) };
        let (of_key, of_all) = pool.units_for(bytes);
        let own = pool.semaphore_of(key).try_acquire_many_owned(of_key).ok()?;
        let all = pool.all.clone().try_acquire_many_owned(of_all).ok()?;
        Some(Reservation { _permits: [Some(own), Some(all)] })
    }

    fn pool_for(&self, bytes: usize) -> Option<&Pool> {
        self.pools.iter().find(|pool| bytes <= pool.largest)
    }
}

impl Pool {
    fn new(largest: usize, bytes: usize) -> Self {
        let units = u32::try_from((bytes / UNIT).min(MAX_TOTAL_UNITS)).unwrap_or(u32::MAX);
        Self {
            largest,
            units,
            all: Semaphore::new(units as usize).into(),
            by_key: Mutex::default(),
        }
    }

    /// The permits to take from a key's half, and from the whole pool.
    fn units_for(&self, bytes: usize) -> (u32, u32) {
        let units = u32::try_from(bytes.div_ceil(UNIT)).unwrap_or(u32::MAX);
        (units.min(self.units / 2), units.min(self.units))
    }

    fn semaphore_of(&self, key: &str) -> Arc<Semaphore> {
        let mut by_key = lock(&self.by_key);
        by_key.get(key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let semaphore = Arc::new(Semaphore::new(self.units as usize / 2));
            by_key.retain(|_, semaphore| semaphore.strong_count() > 0);
            by_key.insert(key.into(), Arc::downgrade(&semaphore));
            semaphore
        })
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::FutureExt;

    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn all_reservations_together_stay_within_the_total() {
        let budget = MemoryBudget::new(256 * MIB);
        let sizes = [40, 16, 1].into_iter().flat_map(|size| [size; 100]);
        let granted = sizes.enumerate().filter_map(|(key, size)| {
            Some((size, budget.try_reserve(&key.to_string(), size * MIB)?))
        });
        assert_eq!(granted.collect::<Vec<_>>().iter().map(|it| it.0).sum::<usize>(), 256);
    }

    #[test]
    fn smaller_reservations_pass_a_large_one_that_waits() {
        let budget = MemoryBudget::new(256 * MIB);
        let whole_pool = budget.try_reserve("a", usize::MAX).unwrap();
        let mut next = pin!(budget.reserve("b", 50 * MIB));
        assert!(next.as_mut().now_or_never().is_none());
        assert!([MIB, 20 * MIB].iter().all(|size| budget.try_reserve("a", *size).is_some()));
        drop(whole_pool);
        assert!(next.now_or_never().is_some());
    }

    #[test]
    fn one_key_leaves_half_of_a_pool_to_others() {
        let budget = MemoryBudget::new(256 * MIB);
        let held: Vec<_> = (0..100).filter_map(|_| budget.try_reserve("a", MIB)).collect();
        let mut next = pin!(budget.reserve("a", MIB));
        assert!(held.len() == 16 && next.as_mut().now_or_never().is_none());
        assert!(budget.try_reserve("b", MIB).is_some());
    }
}
