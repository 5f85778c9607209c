//! Other clusters. Components that have the same kubeconfig share its connections and watches.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use freshet_apply::{ApiError, Cluster};
use freshet_proto::Digest;
use freshet_service::Backoff;
use freshet_service::guard::{Guard, IpNet};
use freshet_service::sync::lock;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::Problem;

pub const UNREACHABLE: &str = "ClusterUnreachable";
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Remotes {
    home: Cluster,
    allowed: Arc<[IpNet]>,
    /// By the kubeconfig, and whether it is a trusted Component's.
    known: Mutex<HashMap<(Digest, bool), Weak<Remote>>>,
}

pub struct Remote {
    pub cluster: Cluster,
    standing: Arc<Standing>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Standing {
    /// `None` until it has been asked.
    id: watch::Sender<Option<Result<String, Problem>>>,
    interested: Mutex<Vec<Weak<Notify>>>,
}

impl Remotes {
    pub fn new(home: Cluster, allowed: Vec<IpNet>) -> Self {
        Self { home, allowed: allowed.into(), known: Mutex::default() }
    }

    pub fn on_owner_gone(&self) {
        lock(&self.known)
            .values()
            .filter_map(Weak::upgrade)
            .for_each(|it| it.cluster.on_owner_gone());
    }

    pub(super) async fn get(
        &self,
        kubeconfig: &[u8],
        trusted: bool,
    ) -> Result<Arc<Remote>, Problem> {
        let key = (Digest::of(kubeconfig), trusted);
        if let Some(known) = lock(&self.known).get(&key).and_then(Weak::upgrade) {
            return Ok(known);
        }
        let cluster = self.home.remote(kubeconfig, Guard::new(self.allowed.clone(), trusted)).await;
        let cluster = cluster.map_err(|failure| Problem::new(failure.reason, failure.message))?;
        let mut known = lock(&self.known);
        known.retain(|_, remote| remote.strong_count() > 0);
        let remote = known.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let standing = Arc::<Standing>::default();
            let task =
                AbortOnDropHandle::new(tokio::spawn(probe(cluster.clone(), standing.clone())));
            Remote { cluster, standing, _task: task }.into()
        });
        known.insert(key, Arc::downgrade(&remote));
        Ok(remote)
    }
}

impl Remote {
    /// `wake` is notified when the answer changes.
    pub async fn id(&self, wake: &Arc<Notify>) -> Result<String, Problem> {
        self.standing.note_interest(wake);
        let id = self
            .standing
            .id
            .subscribe()
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|id| id.clone());
        id.unwrap_or(Err(Problem::new(UNREACHABLE, "it has not answered")))
    }
}

impl Standing {
    fn note_interest(&self, wake: &Arc<Notify>) {
        let mut interested = lock(&self.interested);
        interested.retain(|other| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(wake));
        interested.push(Arc::downgrade(wake));
    }

    /// The first words for a cause stand, so that a status does not follow each variation of them.
    fn set(&self, now: Result<String, Problem>) {
        let gist = |it: &Result<String, Problem>| it.clone().map_err(|problem| problem.reason);
        if self.id.borrow().as_ref().map(gist) != Some(gist(&now)) {
            self.id.send_replace(Some(now));
            lock(&self.interested)
                .iter()
                .filter_map(Weak::upgrade)
                .for_each(|wake| wake.notify_one());
        }
    }
}

/// Asks who it is at first, and whenever a request has had no answer: it may have been rebuilt.
async fn probe(cluster: Cluster, standing: Arc<Standing>) {
    let (client, mut backoff) =
        (cluster.client(), Backoff::new(Duration::from_millis(500), Duration::from_secs(4)));
    loop {
        let id = tokio::time::timeout(PROBE_TIMEOUT, cluster.id()).await;
        let id = id.unwrap_or_else(|_| Err(client.timed_out(PROBE_TIMEOUT))).map_err(|error| {
            let reason = match (&error, error.reason()) {
                (ApiError::Refused(_), _) => "AddressRefused",
                (_, "Forbidden") => "ClusterForbidden",
                _ => UNREACHABLE,
            };
            Problem::new(reason, format!("cannot use the cluster at {}: {error}", cluster.url()))
        });
        let (is_there, mut reachability) = (id.is_ok(), client.reachability());
        standing.set(id);
        if is_there {
            backoff.reset();
            cluster.forget_discovery();
            tokio::select! {
                _ = reachability.changed() => {}
                () = cluster.clone().follow_discovery() => {}
            }
        }
        backoff.wait().await;
    }
}
