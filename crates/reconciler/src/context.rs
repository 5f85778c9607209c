use std::sync::Arc;
use std::time::Duration;

use freshet_apply::{ApiError, Cluster};
use freshet_proto::CacheClient;
use freshet_service::{Backoff, Host, Lanes};
use tokio::sync::Semaphore;

use crate::component::LiveComponents;
use crate::cores::Cores;
use crate::feed::Feed;
use crate::metrics::Meters;
use crate::neighbours::Neighbours;
use crate::place::Remotes;
use crate::references::References;
use crate::{Args, Outside};

/// A render holds the whole tree of a source, so few run at once.
const CONCURRENT_RENDERS: usize = 4;
/// When the server is busy every pass is slow, and saying so of each would make it busier.
const PROGRESS_TURNS: usize = 8;

/// What all workers share.
pub struct Context {
    pub args: Args,
    pub cluster: Cluster,
    pub cluster_id: String,
    pub owners: Arc<LiveComponents>,
    pub remotes: Remotes,
    pub cache: CacheClient,
    pub feed: Feed,
    pub references: References,
    pub neighbours: Neighbours,
    pub cores: Cores,
    /// By namespace.
    pub newcomers: Lanes,
    pub renders: Lanes,
    /// Turns to write how far a slow pass has come.
    pub progress: Semaphore,
    pub meters: Meters,
    pub host: Host,
}

impl Context {
    /// Waits for the API server. The cache and the fetcher may come later.
    pub async fn start(args: Args, cluster: Cluster, outside: Outside, host: &Host) -> Self {
        let cluster = cluster.with_watch_timeout(args.watch_timeout);
        cluster.show_requests(host.metrics());
        host.spawn(cluster.clone().follow_discovery());
        let cache = CacheClient::among(outside.caches);
        let shard = if args.election.leader_elect {
            format!("{}/{}", args.namespace, args.election.lease_name())
        } else {
            String::new()
        };
        let feed = Feed::start(&cache, outside.fetchers, shard, (&cluster, &args.namespace), host);
        let cluster_id = until_it_works("use the cluster", || async {
            cluster.ensure_namespace(&args.namespace).await?;
            cluster.id().await
        })
        .await;
        Self {
            references: References::start(&cluster, host).await,
            owners: Arc::new(LiveComponents(cluster.client().clone())),
            remotes: Remotes::new(cluster.clone(), &cluster_id, outside.allowed),
            neighbours: Neighbours::default(),
            cores: Cores::default(),
            newcomers: Lanes::new(Semaphore::MAX_PERMITS),
            renders: Lanes::new(CONCURRENT_RENDERS),
            progress: Semaphore::new(PROGRESS_TURNS),
            meters: Meters::new(host.metrics()),
            host: host.clone(),
            args,
            cluster,
            cluster_id,
            cache,
            feed,
        }
    }
}

pub async fn until_it_works<T, F>(what: &str, attempt: impl Fn() -> F) -> T
where
    F: Future<Output = Result<T, ApiError>>,
{
    let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(4));
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) => tracing::warn!("cannot {what}: {error}"),
        }
        backoff.wait().await;
    }
}
