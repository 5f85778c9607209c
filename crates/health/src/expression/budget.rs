//! What one evaluation may cost. A unit is about one step, one value, or 16 bytes of text.

use std::sync::atomic::{AtomicUsize, Ordering};

use cel::ExecutionError;
use cel::common::types::{CelBytes, CelList, CelMap, CelOptional, CelString};
use cel::common::value::Val;

/// The units of one evaluation.
const LIMIT: usize = 500_000;
pub const BYTES_PER_UNIT: usize = 16;
/// The deepest that a value may be nested. Copying and comparing a value are recursive.
pub const MAX_VALUE_DEPTH: usize = 128;

#[derive(Default)]
pub struct Budget {
    spent: AtomicUsize,
}

impl Budget {
    pub fn is_spent(&self) -> bool {
        self.spent.load(Ordering::Relaxed) > LIMIT
    }

    /// Pays for work before it is done. The error is one that `||`, `&&` and `exists` cannot absorb.
    pub fn spend(&self, units: usize) -> Result<(), ExecutionError> {
        let spent = self.spent.load(Ordering::Relaxed).saturating_add(units);
        self.spent.store(spent, Ordering::Relaxed);
        if spent > LIMIT { Err(ExecutionError::Interrupted) } else { Ok(()) }
    }

    /// Pays for all of `value`, and returns the units.
    pub fn spend_on(&self, value: &dyn Val) -> Result<usize, ExecutionError> {
        let units = size_of(value, 0);
        self.spend(units).map(|()| units)
    }
}

fn size_of(value: &dyn Val, depth: usize) -> usize {
    let inner = |value: &dyn Val| size_of(value, depth + 1);
    let content = if depth > MAX_VALUE_DEPTH {
        LIMIT
    } else if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len() / BYTES_PER_UNIT
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        bytes.inner().len() / BYTES_PER_UNIT
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| inner(item.as_ref())).fold(0, usize::saturating_add)
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        let entries = map.inner().iter().flat_map(|(key, it)| [key.inner(), it.as_ref()]);
        entries.map(inner).fold(0, usize::saturating_add)
    } else {
        value.downcast_ref::<CelOptional>().and_then(CelOptional::option).map_or(0, inner)
    };
    content.saturating_add(1)
}
