use std::sync::Arc;
use std::time::Duration;

use freshet_apply::{ApiError, Cluster, Owners};
use freshet_proto::{CacheClient, Endpoint};
use freshet_service::{Backoff, Host};
use tokio::sync::Semaphore;

use crate::Args;
use crate::component::LiveComponents;
use crate::cores::Cores;
use crate::feed::Feed;
use crate::metrics::Meters;
use crate::neighbours::Neighbours;
use crate::references::References;

/// A render holds the whole tree of a source, so few run at once.
const CONCURRENT_RENDERS: usize = 4;

/// What all workers share.
pub struct Context {
    pub args: Args,
    pub cluster: Cluster,
    pub cluster_id: String,
    pub owners: Arc<dyn Owners>,
    pub cache: CacheClient,
    pub feed: Feed,
    pub references: References,
    pub neighbours: Neighbours,
    pub cores: Cores,
    pub renders: Semaphore,
    pub meters: Meters,
    pub host: Host,
}

impl Context {
    /// Waits for the API server. The cache and the fetcher may come later.
    pub async fn start(
        args: Args,
        cluster: Cluster,
        cache_url: Endpoint,
        fetchers: Vec<Endpoint>,
        host: &Host,
    ) -> Self {
        let cluster = cluster.with_watch_timeout(args.watch_timeout);
        cluster.show_requests(host.metrics());
        host.spawn(cluster.clone().follow_discovery());
        let cache = CacheClient::new(&cache_url);
        let feed = Feed::start(&cache, cache_url, fetchers, host);
        let cluster_id = until_it_works("use the cluster", || async {
            cluster.ensure_namespace(&args.namespace).await?;
            cluster.id().await
        })
        .await;
        Self {
            references: References::start(&cluster, host).await,
            owners: Arc::new(LiveComponents(cluster.client().clone())),
            neighbours: Neighbours::default(),
            cores: Cores::default(),
            renders: Semaphore::new(CONCURRENT_RENDERS),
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
    let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(15));
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) => tracing::warn!("cannot {what}: {error}"),
        }
        backoff.wait().await;
    }
}
