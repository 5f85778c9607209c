//! Connections to other clusters. Components with the same kubeconfig share a connection and its
//! watches.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use freshet_apply::{ApiError, Cluster, Peers, RemoteMemory};
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use freshet_service::Backoff;
use freshet_service::address_guard::{AddressGuard, IpNet};
use freshet_service::sync::lock;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// The first pause after a cluster was cut off, and the longest.
const CUT_OFF_PAUSES: (Duration, Duration) = (Duration::from_mins(1), Duration::from_mins(10));

/// A namespace that is not trusted. It shares nothing with other namespaces, because its kubeconfig
/// may lead to a server that lies.
type Tenant = Option<String>;
/// The owners of objects in each cluster, by the cluster's id.
type PeersByCluster = Arc<Mutex<HashMap<(String, Tenant), Weak<Peers>>>>;
/// A cluster with its id, or why it cannot be used.
type Connection = Result<(String, Cluster), Fault>;

pub struct RemoteClusters {
    home: Cluster,
    allowed: Arc<[IpNet]>,
    /// By the digest of the kubeconfig.
    known: Mutex<HashMap<(Digest, Tenant), Weak<RemoteCluster>>>,
    peers: PeersByCluster,
    memory: RemoteMemory,
}

/// One other cluster. It is probed until this is dropped.
pub struct RemoteCluster {
    status: Arc<ProbeStatus>,
    _probe: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct ProbeStatus {
    /// `None` until the first probe has ended.
    connection: watch::Sender<Option<Connection>>,
    subscribers: Mutex<Vec<Weak<Notify>>>,
}

impl RemoteClusters {
    pub fn new(home: Cluster, id: &str, allowed: Vec<IpNet>, memory: RemoteMemory) -> Self {
        let peers = Mutex::new([((id.into(), None), Arc::downgrade(home.peers()))].into()).into();
        Self { home, allowed: allowed.into(), known: Mutex::default(), peers, memory }
    }

    /// Tells the Components of every cluster, Freshet's own too, that objects may now be free to take.
    pub fn on_owner_gone(&self) {
        lock(&self.peers).values().filter_map(Weak::upgrade).for_each(|peers| peers.on_release());
    }

    pub async fn get(
        &self,
        kubeconfig: &[u8],
        tenant: Tenant,
    ) -> Result<Arc<RemoteCluster>, Fault> {
        let key = (Digest::of(kubeconfig), tenant.clone());
        if let Some(known) = lock(&self.known).get(&key).and_then(Weak::upgrade) {
            return Ok(known);
        }
        let guard = AddressGuard::new(self.allowed.clone(), tenant.is_none());
        let cluster = self.home.remote(kubeconfig, guard).await?;
        let mut known = lock(&self.known);
        known.retain(|_, remote| remote.strong_count() > 0);
        let remote = known.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let cluster = match &tenant {
                Some(namespace) => cluster.with_budget(&self.memory, namespace),
                None => cluster,
            };
            let status = Arc::<ProbeStatus>::default();
            let task = tokio::spawn(supervise(cluster, status.clone(), self.peers.clone(), tenant));
            RemoteCluster { status, _probe: AbortOnDropHandle::new(task) }.into()
        });
        known.insert(key, Arc::downgrade(&remote));
        Ok(remote)
    }
}

impl RemoteCluster {
    /// The result of the last probe. `wake` is notified when that changes.
    pub async fn connect(&self, wake: &Arc<Notify>) -> Connection {
        self.status.subscribe(wake);
        let mut receiver = self.status.connection.subscribe();
        let connection = receiver.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        connection.unwrap_or(Err(Fault::new(
            Reason::ClusterUnreachable,
            "the cluster of spec.kubeConfig has not responded",
        )))
    }
}

impl ProbeStatus {
    fn subscribe(&self, wake: &Arc<Notify>) {
        let mut subscribers = lock(&self.subscribers);
        subscribers.retain(|other| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(wake));
        subscribers.push(Arc::downgrade(wake));
    }

    /// The first message for a reason stays, so that a status is not written for each variation.
    fn set(&self, connection: Connection) {
        let is_same = match (&*self.connection.borrow(), &connection) {
            (Some(Ok(old)), Ok(new)) => old.0 == new.0 && old.1.shares_connections_with(&new.1),
            (Some(Err(old)), Err(new)) => old.reason == new.reason,
            _ => false,
        };
        if !is_same {
            self.replace(connection);
        }
    }

    fn replace(&self, connection: Connection) {
        self.connection.send_replace(Some(connection));
        let subscribers = lock(&self.subscribers);
        subscribers.iter().filter_map(Weak::upgrade).for_each(|wake| wake.notify_one());
    }
}

/// Follows the cluster, and leaves it alone for a while whenever it is cut off. Its Components then drop
/// their watches, which frees the memory.
async fn supervise(
    cluster: Cluster,
    status: Arc<ProbeStatus>,
    peers: PeersByCluster,
    tenant: Tenant,
) {
    let mut pauses = Backoff::new(CUT_OFF_PAUSES.0, CUT_OFF_PAUSES.1);
    loop {
        let began = Instant::now();
        let why = tokio::select! {
            biased;
            why = cluster.until_cut_off() => why,
            never = follow(&cluster, &status, &peers, &tenant) => match never {},
        };
        let message = format!("cannot use the cluster at {}: {why}", cluster.url());
        tracing::warn!(namespace = tenant, "{message}");
        status.replace(Err(Fault::new(Reason::ClusterUnreachable, message)));
        cluster.forget_discovery();
        if began.elapsed() > CUT_OFF_PAUSES.1 {
            pauses.reset();
        }
        pauses.wait().await;
        cluster.reopen();
    }
}

/// Probes the cluster. After a restore of its etcd, the Components get a handle with new watches, and
/// so compare each object with their records again.
async fn follow(
    cluster: &Cluster,
    status: &ProbeStatus,
    peers: &PeersByCluster,
    tenant: &Tenant,
) -> Infallible {
    let restored = Notify::new();
    let probes = async {
        loop {
            tokio::select! {
                () = probe(cluster.clone().with_new_watches(), status, peers, tenant) => {}
                () = restored.notified() => {}
            }
        }
    };
    tokio::select! {
        biased;
        never = cluster.follow_restores(|| async { restored.notify_one() }) => never,
        never = probes => never,
    }
}

/// Reads the cluster's id at first, and again whenever a request has had no answer: the cluster may
/// have been rebuilt.
async fn probe(cluster: Cluster, status: &ProbeStatus, peers: &PeersByCluster, tenant: &Tenant) {
    let client = cluster.client();
    let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(4));
    loop {
        let id = tokio::time::timeout(PROBE_TIMEOUT, cluster.id()).await;
        let id = id.unwrap_or_else(|_| Err(client.on_timeout(PROBE_TIMEOUT))).map_err(|error| {
            let reason = match (&error, error.typed_reason()) {
                (ApiError::Refused(_), _) => Reason::AddressRefused,
                (_, Reason::Forbidden) => Reason::ClusterForbidden,
                _ => Reason::ClusterUnreachable,
            };
            Fault::new(reason, format!("cannot use the cluster at {}: {error}", cluster.url()))
        });
        let connection = id.map(|id| {
            let key = (id.clone(), tenant.clone());
            let mut all = lock(peers);
            all.retain(|_, peers| peers.strong_count() > 0);
            let peers = all.get(&key).and_then(Weak::upgrade).unwrap_or_default();
            all.insert(key, Arc::downgrade(&peers));
            (id, cluster.clone().with_peers(peers))
        });
        let mut reachability = client.reachability();
        status.set(connection.clone());
        if let Ok((_, cluster)) = connection {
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
