//! Whose turn it is to render.
//!
//! A render holds the whole tree of a source in memory, and often a Helm process, so few run at once.
//! A chart reads its cluster during the render. If that cluster is slow while others wait for its turn or
//! its memory, the render is dropped with its content. It starts again once the cluster has answered, and
//! gets the answers that it already had from its [`Replay`].

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use freshet_apply::Replay;
use freshet_reason::{Fault, Reason};
use freshet_service::sync::lock;
use freshet_service::{KeyedPermit, KeyedSemaphore};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use crate::pass_memory::PassMemory;

const TURNS: usize = 4;
/// How many of the turns all trusted namespaces together may have. Any other namespace may have one.
const TRUSTED_TURNS: usize = 3;
/// How long the first attempt may wait for its cluster in all. That doubles up to the second figure.
const PATIENCE: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(2));
/// How long the read of one render's content may hold up its queue.
const READ_TIME: Duration = Duration::from_millis(500);
/// How often a render is checked for whether it waits.
const TICK: Duration = Duration::from_millis(50);
/// Together they have waited for a minute.
const MAX_ATTEMPTS: u32 = 32;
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
    /// Has one clone for each render that has a turn.
    running: Arc<()>,
    /// For each key of `turns`, has one clone for each render that waits.
    waiting: Mutex<HashMap<String, Weak<()>>>,
}

/// One render, over all its attempts. The caller reads the content between [`Self::queue`] and
/// [`Self::attempt`], so that it holds no content during a long wait.
pub struct Render<'a> {
    turns: &'a RenderTurns,
    renderer: Renderer<'a>,
    memory: &'a PassMemory,
    _remote: Option<KeyedPermit>,
    replay: Replay,
    attempts: u32,
}

/// The place at the head of a namespace's queue.
pub struct Queued {
    permit: Option<KeyedPermit>,
    waiting: Arc<()>,
}

impl Queued {
    /// Waits for the content. If that is slow, as for a large source that waits for memory, the next render
    /// of the queue goes ahead.
    pub async fn read<T>(&mut self, content: impl Future<Output = T>) -> T {
        let mut content = pin!(content);
        if let Ok(read) = timeout(READ_TIME, &mut content).await {
            return read;
        }
        self.permit = None;
        content.await
    }
}

impl RenderTurns {
    pub fn new() -> Self {
        Self {
            remotes: KeyedSemaphore::new(Semaphore::MAX_PERMITS),
            queues: KeyedSemaphore::new(Semaphore::MAX_PERMITS),
            turns: KeyedSemaphore::new(TURNS),
            kept_bytes: KeyedSemaphore::new(Semaphore::MAX_PERMITS),
            running: Arc::default(),
            waiting: Mutex::default(),
        }
    }

    pub async fn begin<'a>(&'a self, renderer: Renderer<'a>, memory: &'a PassMemory) -> Render<'a> {
        let namespace = renderer.namespace;
        let mut remote = None;
        if let Some(name) = &renderer.remote {
            let key = format!("{namespace} {name}");
            remote = Some(memory.release_if_slow(self.remotes.acquire(&key, 1)).await);
        }
        let replay = Replay::new(self.kept_bytes.of_key(namespace, KEPT_BYTES));
        Render { turns: self, renderer, memory, _remote: remote, replay, attempts: 0 }
    }

    fn note_waiting(&self, key: &str) -> Arc<()> {
        let mut waiting = lock(&self.waiting);
        waiting.retain(|_, it| it.strong_count() > 0);
        let own = waiting.get(key).and_then(Weak::upgrade).unwrap_or_default();
        waiting.insert(key.into(), Arc::downgrade(&own));
        own
    }

    /// Whether the end of a turn of `key` would let another render run.
    fn is_wanted(&self, key: &str) -> bool {
        let is_full = Arc::strong_count(&self.running) > TURNS;
        lock(&self.waiting)
            .iter()
            .any(|(other, it)| it.strong_count() > 0 && (is_full || other == key))
    }
}

impl Render<'_> {
    /// The key of the turns, and how many that key may have.
    fn share(&self) -> (&str, usize) {
        if self.renderer.is_trusted { ("", TRUSTED_TURNS) } else { (self.renderer.namespace, 1) }
    }

    /// Waits for the cluster's answers to the last attempt, and then for the namespace's earlier renders.
    pub async fn queue(&self) -> Result<Queued, Fault> {
        if self.attempts == MAX_ATTEMPTS {
            let message = "the cluster answers the chart's reads too slowly";
            return Err(Fault::new(Reason::ServerError, message));
        }
        self.replay.answered().await;
        let (Renderer { namespace, remote, .. }, (key, limit)) = (&self.renderer, self.share());
        let waiting = self.turns.note_waiting(key);
        let queue = format!("{namespace} {}", remote.is_some());
        let permit = self.memory.release_if_slow(self.turns.queues.acquire(&queue, limit)).await;
        Ok(Queued { permit: Some(permit), waiting })
    }

    /// Runs `work` in a turn. It must read the cluster through the replay that it is given. `None` if it has
    /// given way.
    pub async fn attempt<T, F: Future<Output = T>>(
        &mut self,
        queued: Queued,
        work: impl FnOnce(Replay) -> F,
    ) -> Option<T> {
        let (key, limit) = self.share();
        let _turn = (self.turns.turns.acquire(key, limit).await, self.turns.running.clone());
        drop(queued.waiting);
        tokio::select! {
            biased;
            result = work(self.replay.clone()) => return Some(result),
            () = self.must_give_way() => {}
        }
        self.memory.release();
        self.attempts += 1;
        None
    }

    async fn must_give_way(&self) {
        let patience =
            PATIENCE.1.min(PATIENCE.0.saturating_mul(2_u32.saturating_pow(self.attempts)));
        let mut waited = Duration::ZERO;
        while waited < patience
            || !(self.replay.is_waiting()
                && (self.turns.is_wanted(self.share().0) || self.memory.is_wanted()))
        {
            sleep(TICK).await;
            if self.replay.is_waiting() {
                waited += TICK;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};

    use futures::future::join_all;

    use super::*;
    use crate::pass_memory::ContentBudget;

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
            };
            let memory = PassMemory::new(ContentBudget::new(0).into());
            let mut render =
                turns.begin(Renderer { namespace, is_trusted, remote: None }, &memory).await;
            render.attempt(render.queue().await.unwrap(), attempt).await.unwrap();
        }))
        .await;
        let first = &order.borrow()[..3 * TURNS];
        assert!(first.contains(&"tenant") && first.contains(&"system"), "{first:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_render_that_waits_for_its_cluster_or_its_queue_holds_no_memory() {
        let (turns, budget) = (RenderTurns::new(), Arc::new(ContentBudget::new(0)));
        let [first, second, other] = [(); 3].map(|()| PassMemory::new(budget.clone()));
        let content = freshet_proto::Digest::of("content");
        for remote in [Some("far"), None] {
            let renderer =
                || Renderer { namespace: "a", is_trusted: false, remote: remote.map(Into::into) };
            let ahead = turns.begin(renderer(), &first).await;
            let _queued = ahead.queue().await.unwrap();
            assert!(second.try_cover(content, usize::MAX));
            tokio::select! {
                _ = async { turns.begin(renderer(), &second).await.queue().await } => panic!("{remote:?}"),
                () = other.cover(content, usize::MAX) => other.end(),
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_render_that_waits_for_its_content_lets_the_next_go_ahead() {
        let (turns, memory) = (RenderTurns::new(), PassMemory::new(ContentBudget::new(0).into()));
        let renderer = || Renderer { namespace: "a", is_trusted: false, remote: None };
        let (large, small) =
            (turns.begin(renderer(), &memory).await, turns.begin(renderer(), &memory).await);
        let mut queued = large.queue().await.unwrap();
        tokio::select! {
            () = queued.read(sleep(Duration::from_mins(1))) => panic!("the queue is held up"),
            next = small.queue() => assert!(next.is_ok()),
        }
    }

    #[test]
    fn a_turn_is_wanted_only_by_a_render_that_would_get_it() {
        let turns = RenderTurns::new();
        let _waiting = turns.note_waiting("crowd");
        assert!(turns.is_wanted("crowd") && !turns.is_wanted("other"));
        let _running = vec![turns.running.clone(); TURNS];
        assert!(turns.is_wanted("other"));
    }
}
