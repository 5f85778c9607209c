//! Notices lost writes on a Redis that does not tell a script its replication id.
//!
//! Redis Cloud and Redis Enterprise forbid `INFO` in scripts, and their proxy keeps connections open
//! through a failover. There, each cache sends the newest state that it has seen with every call, and
//! `state.lua` starts a new epoch if the store lacks that state. A cache that has just started cannot
//! know what the cache before it saw, so it starts a new epoch too. So does a server that has lost the
//! script, as one does in a restart.

use std::sync::Mutex;

use freshet_service::sync::lock;

/// A state of the store: its generation, its sequence, its epoch, and the mark of its last change.
pub type Checkpoint = (u64, u64, String, String);

/// The newest checkpoint that this process has seen. Its epoch is empty before the first answer, and
/// on a server that has a replication id.
#[derive(Default)]
pub struct LastSeen(Mutex<Checkpoint>);

impl LastSeen {
    pub fn get(&self) -> Checkpoint {
        lock(&self.0).clone()
    }

    /// Answers can arrive out of order.
    pub fn advance(&self, checkpoint: Checkpoint) {
        let mut last = lock(&self.0);
        if (checkpoint.0, checkpoint.1) > (last.0, last.1) {
            *last = checkpoint;
        }
    }
}
