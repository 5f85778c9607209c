//! Locking.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks whether or not a holder panicked: one failed task must not take the others with it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
