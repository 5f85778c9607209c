//! Limits the memory of confined programs: of each run, and of all runs together.
//!
//! The memory that a run needs is not known before it starts. So runs start freely, and are
//! measured. When they hold too much together, the largest run is *evicted*: it is killed, and
//! starts again with the [`Priority`]. One run at a time has the priority, and is never evicted.
//!
//! This polls, because no rlimit stops a single large allocation in a Go program.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use crate::sync::lock;

const MEMORY_CHECK: Duration = Duration::from_millis(20);

/// The programs of a process share its container, so there is one table for the process.
static RUNS: Mutex<Runs> = Mutex::new(Runs(BTreeMap::new()));
static PRIORITY: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// The right not to be evicted.
pub type Priority = tokio::sync::MutexGuard<'static, ()>;

/// Why a run must be killed.
pub enum Excess {
    /// The run is over its own limit.
    Own,
    /// All runs together are over their limit.
    Shared,
}

/// The runs by process id.
struct Runs(BTreeMap<u32, Run>);

struct Run {
    bytes: usize,
    has_priority: bool,
}

/// Removes a run from [`RUNS`] when dropped.
struct Listed(u32);

pub async fn priority() -> Priority {
    PRIORITY.lock().await
}

/// Measures process `id` and the processes that it has started. Returns once they must be killed.
pub async fn watch(id: Option<u32>, limit: Option<usize>, has_priority: bool) -> Excess {
    let Some((id, limit)) = id.zip(limit) else { return std::future::pending().await };
    let _listed = Listed(id);
    loop {
        let held: Vec<_> = family_of(id).into_iter().filter_map(held_bytes).collect();
        if held.iter().any(|bytes| *bytes > limit) {
            return Excess::Own;
        } else if lock(&RUNS).must_evict(id, Run { bytes: held.iter().sum(), has_priority }, limit)
        {
            return Excess::Shared;
        }
        tokio::time::sleep(MEMORY_CHECK).await;
    }
}

impl Runs {
    /// Records a measurement. All runs together may have a quarter more than the `limit` of one, so
    /// that small runs go on beside a run at its limit.
    fn must_evict(&mut self, id: u32, run: Run, limit: usize) -> bool {
        self.0.insert(id, run);
        let total: usize = self.0.values().map(|run| run.bytes).sum();
        let candidates = self.0.iter().filter(|(_, run)| !run.has_priority);
        total > limit.saturating_add(limit / 4)
            && candidates.max_by_key(|(_, run)| run.bytes).is_some_and(|(other, _)| *other == id)
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        lock(&RUNS).0.remove(&self.0);
    }
}

fn held_bytes(id: u32) -> Option<usize> {
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    let kibibytes = status.split_once("RssAnon:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<usize>().ok()?.saturating_mul(1024))
}

/// Process `id`, and the children of each of its threads.
fn family_of(id: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|it| std::fs::read_to_string(it.path().join("children")).ok());
    let children = lists.collect::<Vec<_>>().join(" ");
    children.split_whitespace().filter_map(|child| child.parse().ok()).chain([id]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_run_without_the_priority_is_evicted_once_all_hold_too_much() {
        let mut runs = Runs(BTreeMap::new());
        let mut evicts =
            |id, bytes, has_priority| runs.must_evict(id, Run { bytes, has_priority }, 400);
        assert!(!evicts(1, 400, true) && !evicts(2, 70, false) && !evicts(3, 30, false));
        assert!(!evicts(3, 40, false) && !evicts(1, 400, true));
        assert!(evicts(2, 70, false));
    }
}
