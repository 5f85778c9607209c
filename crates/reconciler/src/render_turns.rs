//! Whose turn it is to render.
//!
//! A render holds the whole tree of a source in memory, and often a Helm process, so few run at once.
//! A chart reads its cluster during the render. If that cluster is slow while another render waits, the
//! chart's render is dropped with all its memory. It starts again once the cluster has answered, and
//! gets the answers that it already had from its [`Replay`].

use std::sync::Arc;
use std::time::Duration;

use freshet_apply::Replay;
use freshet_reason::{Fault, Reason};
use freshet_service::{KeyedPermit, KeyedSemaphore};
use tokio::sync::Semaphore;
use tokio::time::sleep;

const TURNS: usize = 4;
/// How many of the turns all trusted namespaces together may have. Any other namespace may have one.
const TRUSTED_TURNS: usize = 3;
/// How long the first attempt may wait for its cluster in all. That doubles up to the second figure.
const PATIENCE: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(2));
/// How often a render is checked for whether it waits.
const TICK: Duration = Duration::from_millis(50);
/// Together they have waited for a minute.
const MAX_ATTEMPTS: usize = 32;
/// The answers that are kept for all renders of one namespace.
const KEPT_BYTES: usize = 32 << 20;

/// For whom a render is.
pub struct Renderer<'a> {
    pub namespace: &'a str,
    pub is_trusted: bool,
    /// Names the destination, if that is another cluster.
    pub remote: Option<String>,
}

pub struct RenderTurns {
    /// One render at a time for each other cluster, so that only one finds out that it hangs.
    remotes: KeyedSemaphore,
    /// Keeps a long queue from standing before another namespace's, or before the renders of the same
    /// namespace for Freshet's own cluster.
    queues: KeyedSemaphore,
    turns: KeyedSemaphore,
    kept_bytes: KeyedSemaphore,
    /// Has one clone for each render that waits for a turn.
    waiting: Arc<()>,
}

impl RenderTurns {
    pub fn new() -> Self {
        Self {
            remotes: KeyedSemaphore::new(Semaphore::MAX_PERMITS),
            queues: KeyedSemaphore::new(Semaphore::MAX_PERMITS),
            turns: KeyedSemaphore::new(TURNS),
            kept_bytes: KeyedSemaphore::new(Semaphore::MAX_PERMITS),
            waiting: Arc::default(),
        }
    }

    /// Runs `attempt` in a turn. It must read the cluster through the replay that it is given.
    pub async fn run<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        renderer: &Renderer<'_>,
        attempt: impl Fn(Replay) -> F,
    ) -> Result<T, Fault> {
        let namespace = renderer.namespace;
        let _remote = match &renderer.remote {
            Some(remote) => Some(self.remotes.acquire(&format!("{namespace} {remote}"), 1).await),
            None => None,
        };
        let replay = Replay::new(self.kept_bytes.of_key(namespace, KEPT_BYTES));
        let mut patience = PATIENCE.0;
        for _ in 0..MAX_ATTEMPTS {
            let turn = self.take_turn(renderer).await;
            tokio::select! {
                biased;
                result = attempt(replay.clone()) => return result,
                () = self.must_give_way(&replay, patience) => {}
            }
            drop(turn);
            replay.answered().await;
            patience = PATIENCE.1.min(2 * patience);
        }
        Err(Fault::new(Reason::ServerError, "the cluster answers the chart's reads too slowly"))
    }

    async fn take_turn(&self, renderer: &Renderer<'_>) -> [KeyedPermit; 2] {
        let Renderer { namespace, is_trusted, remote } = renderer;
        let _waiting = self.waiting.clone();
        let (key, limit) = if *is_trusted { ("", TRUSTED_TURNS) } else { (*namespace, 1) };
        let queued = self.queues.acquire(&format!("{namespace} {}", remote.is_some()), limit).await;
        [queued, self.turns.acquire(key, limit).await]
    }

    async fn must_give_way(&self, replay: &Replay, patience: Duration) {
        let mut waited = Duration::ZERO;
        loop {
            sleep(TICK).await;
            if replay.is_waiting() {
                waited += TICK;
                if waited >= patience && Arc::strong_count(&self.waiting) > 1 {
                    return;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};

    use futures::future::join_all;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_long_queue_stands_before_no_other_namespace_and_the_turns_are_few() {
        let (turns, order, running) = (RenderTurns::new(), RefCell::new(Vec::new()), Cell::new(0));
        let crowds = [("crowd", false), ("platform", true)].map(|it| [it; 50]).concat();
        let renders = crowds.into_iter().chain([("tenant", false), ("system", true)]);
        join_all(renders.map(async |(namespace, is_trusted)| {
            let attempt = |_| async {
                order.borrow_mut().push(namespace);
                assert!(running.replace(running.get() + 1) < TURNS);
                sleep(Duration::from_secs(1)).await;
                running.set(running.get() - 1);
                Ok(())
            };
            turns.run(&Renderer { namespace, is_trusted, remote: None }, attempt).await.unwrap();
        }))
        .await;
        let first = &order.borrow()[..3 * TURNS];
        assert!(first.contains(&"tenant") && first.contains(&"system"), "{first:?}");
    }
}
