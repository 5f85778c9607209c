//! Other clusters. Components that have the same kubeconfig share its connections and watches.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use freshet_apply::{ApiError, Cluster, Peers};
use freshet_proto::Digest;
use freshet_service::Backoff;
use freshet_service::guard::{Guard, IpNet};
use freshet_service::sync::lock;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::Problem;

const UNREACHABLE: &str = "ClusterUnreachable";
const FORBIDDEN: &str = "ClusterForbidden";
/// Reasons that pass for all users of a kubeconfig at once.
pub const AWAY: [&str; 2] = [UNREACHABLE, FORBIDDEN];
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Remotes {
    home: Cluster,
    allowed: Arc<[IpNet]>,
    known: Mutex<HashMap<(Digest, Tenant), Weak<Remote>>>,
    circles: Circles,
}

/// A namespace that is not trusted. It shares nothing with another, since its server may lie.
type Tenant = Option<String>;
/// The owners in each cluster, by its id.
type Circles = Arc<Mutex<HashMap<(String, Tenant), Weak<Peers>>>>;

pub struct Remote {
    standing: Arc<Standing>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Standing {
    /// `None` until it has been asked.
    id: watch::Sender<Option<Result<(String, Cluster), Problem>>>,
    interested: Mutex<Vec<Weak<Notify>>>,
}

impl Remotes {
    pub fn new(home: Cluster, id: &str, allowed: Vec<IpNet>) -> Self {
        let circles = Mutex::new([((id.into(), None), Arc::downgrade(home.peers()))].into()).into();
        Self { home, allowed: allowed.into(), known: Mutex::default(), circles }
    }

    /// In Freshet's own cluster too.
    pub fn on_owner_gone(&self) {
        lock(&self.circles).values().filter_map(Weak::upgrade).for_each(|peers| peers.on_release());
    }

    pub(super) async fn get(
        &self,
        kubeconfig: &[u8],
        tenant: Tenant,
    ) -> Result<Arc<Remote>, Problem> {
        let (trusted, key) = (tenant.is_none(), (Digest::of(kubeconfig), tenant.clone()));
        if let Some(known) = lock(&self.known).get(&key).and_then(Weak::upgrade) {
            return Ok(known);
        }
        let cluster = self.home.remote(kubeconfig, Guard::new(self.allowed.clone(), trusted)).await;
        let cluster = cluster.map_err(|failure| Problem::new(failure.reason, failure.message))?;
        let mut known = lock(&self.known);
        known.retain(|_, remote| remote.strong_count() > 0);
        let remote = known.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let standing = Arc::<Standing>::default();
            let task = tokio::spawn(probe(cluster, standing.clone(), self.circles.clone(), tenant));
            Remote { standing, _task: AbortOnDropHandle::new(task) }.into()
        });
        known.insert(key, Arc::downgrade(&remote));
        Ok(remote)
    }
}

impl Remote {
    /// With its id. `wake` is notified when the answer changes.
    pub async fn reach(&self, wake: &Arc<Notify>) -> Result<(String, Cluster), Problem> {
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
    fn set(&self, now: Result<(String, Cluster), Problem>) {
        let gist = |it: &Result<(String, _), Problem>| {
            it.clone().map(|it| it.0).map_err(|problem| problem.reason)
        };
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
async fn probe(cluster: Cluster, standing: Arc<Standing>, circles: Circles, tenant: Tenant) {
    let (client, mut backoff) =
        (cluster.client(), Backoff::new(Duration::from_millis(500), Duration::from_secs(4)));
    loop {
        let id = tokio::time::timeout(PROBE_TIMEOUT, cluster.id()).await;
        let id = id.unwrap_or_else(|_| Err(client.timed_out(PROBE_TIMEOUT))).map_err(|error| {
            let reason = match (&error, error.reason()) {
                (ApiError::Refused(_), _) => "AddressRefused",
                (_, "Forbidden") => FORBIDDEN,
                _ => UNREACHABLE,
            };
            Problem::new(reason, format!("cannot use the cluster at {}: {error}", cluster.url()))
        });
        let found = id.map(|id| {
            let (key, mut circles) = ((id.clone(), tenant.clone()), lock(&circles));
            circles.retain(|_, peers| peers.strong_count() > 0);
            let peers = circles.get(&key).and_then(Weak::upgrade).unwrap_or_default();
            circles.insert(key, Arc::downgrade(&peers));
            (id, cluster.clone().with_peers(peers))
        });
        let mut reachability = client.reachability();
        standing.set(found.clone());
        if let Ok((_, cluster)) = found {
            backoff.reset();
            cluster.forget_discovery();
            tokio::select! {
                _ = reachability.changed() => {}
                () = cluster.follow_discovery() => {}
            }
        }
        backoff.wait().await;
    }
}
