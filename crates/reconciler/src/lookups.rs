//! Watches what a Component's chart has read from the cluster, and wakes the worker when it changes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use freshet_apply::{Cluster, RequestQueue};
use freshet_lifecycle::RenderedRevision;
use freshet_render::ClusterReads;
use freshet_service::Backoff;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use crate::destination::Destination;

/// The first pause between two renders for a change, and the longest. An object that changes all the
/// time, such as a Node, must not keep Helm running.
const PAUSES: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(30));
/// How long changes are gathered before the objects are read again.
const GATHER: Duration = Duration::from_millis(200);

/// The watches of one Component. Each ends at the first change.
pub struct LookupWatcher {
    wake: Arc<Notify>,
    has_changed: Arc<AtomicBool>,
    /// The revision in force, its cluster, and the watch of what it has read there.
    in_force: Option<(Arc<RenderedRevision>, Cluster, Option<Watch>)>,
    /// The watch of what the last render has read, until its revision begins.
    attempt: Option<Watch>,
    pauses: Backoff,
    /// When the last change was taken, and the earliest time for the next.
    last_change: Option<(Instant, Instant)>,
}

type Watch = AbortOnDropHandle<()>;

impl LookupWatcher {
    pub fn new(wake: Arc<Notify>) -> Self {
        let pauses = Backoff::new(PAUSES.0, PAUSES.1);
        Self {
            wake,
            has_changed: Arc::default(),
            in_force: None,
            attempt: None,
            pauses,
            last_change: None,
        }
    }

    /// Whether something has changed since the last call.
    pub fn take_change(&mut self) -> bool {
        let has_changed = self.has_changed.swap(false, Ordering::SeqCst);
        if has_changed {
            let now = Instant::now();
            if self.last_change.is_some_and(|(last, _)| now > last + 2 * PAUSES.1) {
                self.pauses.reset();
            }
            self.last_change = Some((now, now + self.pauses.next_delay()));
        }
        has_changed
    }

    /// Watches for the revision in force, unless that is done already.
    pub fn follow(&mut self, rendered: &Arc<RenderedRevision>, destination: &Destination) {
        let is_watched = self.in_force.as_ref().is_some_and(|(known, cluster, _)| {
            Arc::ptr_eq(known, rendered) && cluster.shares_connections_with(&destination.cluster)
        });
        if !is_watched {
            self.resume(rendered, rendered.reads.clone(), destination);
        }
    }

    /// Goes on from `reads`, which a check of `rendered` has made.
    pub fn resume(
        &mut self,
        rendered: &Arc<RenderedRevision>,
        reads: ClusterReads,
        destination: &Destination,
    ) {
        self.in_force =
            Some((rendered.clone(), destination.cluster.clone(), self.watch(reads, destination)));
    }

    /// Watches for a render that has failed, or that waits for its hooks.
    pub fn follow_attempt(&mut self, reads: ClusterReads, destination: &Destination) {
        self.attempt = self.watch(reads, destination);
    }

    pub fn release_attempt(&mut self) {
        self.attempt = None;
    }

    pub fn release_in_force(&mut self) {
        self.in_force = None;
    }

    fn watch(&self, reads: ClusterReads, destination: &Destination) -> Option<Watch> {
        if reads.is_empty() {
            return None;
        }
        let (wake, has_changed) = (self.wake.clone(), self.has_changed.clone());
        let (destination, earliest) = (destination.clone(), self.last_change.map(|it| it.1));
        Some(AbortOnDropHandle::new(tokio::spawn(RequestQueue::current().run(async move {
            sleep_until(earliest.unwrap_or_else(Instant::now)).await;
            wait_for_change(&reads, &destination).await;
            has_changed.store(true, Ordering::SeqCst);
            wake.notify_one();
        }))))
    }
}

async fn wait_for_change(reads: &ClusterReads, destination: &Destination) {
    let (cluster, client) = (&destination.cluster, destination.client());
    let events = Notify::new();
    let compare = async {
        let mut retries = Backoff::new(Duration::from_secs(1), Duration::from_mins(1));
        loop {
            events.notified().await;
            sleep(GATHER).await;
            match reads.have_changed(cluster, &client).await {
                Ok(true) => return,
                Ok(false) => retries.reset(),
                // What cannot be read is not known to have changed.
                Err(_) => {
                    retries.wait().await;
                    events.notify_one();
                }
            }
        }
    };
    tokio::select! {
        () = reads.watch(cluster, || events.notify_one()) => {}
        () = compare => {}
    }
}
