//! What one source keeps in memory between fetches, such as parsed listings and a registry's token.
//!
//! Losing the memory costs a few requests, but never a download of the content.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use freshet_service::sync::lock;

/// Keys name versions and pages, so unused entries pile up. At this many, the memory is emptied.
const MAX_ENTRIES: usize = 256;

#[derive(Default)]
pub struct SourceMemory(Mutex<HashMap<String, Arc<dyn Any + Send + Sync>>>);

impl SourceMemory {
    pub(super) fn get<T: Clone + 'static>(&self, key: &str) -> Option<T> {
        lock(&self.0).get(key)?.downcast_ref().cloned()
    }

    pub(super) fn put(&self, key: &str, value: impl Any + Send + Sync) {
        let mut entries = lock(&self.0);
        if entries.len() >= MAX_ENTRIES {
            entries.clear();
        }
        entries.insert(key.into(), Arc::new(value));
    }
}
