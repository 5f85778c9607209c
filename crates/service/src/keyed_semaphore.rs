//! A concurrency limit that is shared fairly, for example between namespaces.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::sync::lock;

/// A semaphore with a total limit and a limit for each key, so that no key can take every permit.
pub struct KeyedSemaphore {
    all: Arc<Semaphore>,
    by_key: Mutex<HashMap<String, Weak<Semaphore>>>,
}

/// A permit of a [`KeyedSemaphore`]. Dropping it releases it.
pub struct KeyedPermit {
    _permits: [Option<OwnedSemaphorePermit>; 2],
}

impl KeyedSemaphore {
    /// A semaphore with `total` permits for all keys together.
    pub fn new(total: usize) -> Self {
        Self { all: Semaphore::new(total).into(), by_key: Mutex::default() }
    }

    /// Waits for a permit. At most `per_key` callers with this `key` hold a permit or queue for the
    /// total limit. Pass the same `per_key` at every call for one key.
    pub async fn acquire(&self, key: &str, per_key: usize) -> KeyedPermit {
        let own = self.of_key(key, per_key).acquire_owned().await.ok();
        KeyedPermit { _permits: [own, self.all.clone().acquire_owned().await.ok()] }
    }

    /// The semaphore of `key` alone. Its permits do not count towards the total.
    pub fn of_key(&self, key: &str, per_key: usize) -> Arc<Semaphore> {
        let mut by_key = lock(&self.by_key);
        by_key.get(key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let semaphore = Arc::new(Semaphore::new(per_key));
            by_key.retain(|_, semaphore| semaphore.strong_count() > 0);
            by_key.insert(key.into(), Arc::downgrade(&semaphore));
            semaphore
        })
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_key_at_its_limit_does_not_block_other_keys() {
        let semaphore = KeyedSemaphore::new(3);
        let acquire = |key| semaphore.acquire(key, 2).now_or_never();
        let mut permits =
            vec![acquire("a"), acquire("a"), acquire("a"), acquire("b"), acquire("c")];
        assert_eq!(
            permits.iter().map(Option::is_some).collect::<Vec<_>>(),
            [true, true, false, true, false]
        );
        permits.remove(0);
        assert!(acquire("c").is_some());
    }
}
