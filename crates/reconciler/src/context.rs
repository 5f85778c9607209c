//! What all workers of a reconciler share: its clients, its watches and its limits.

use std::sync::Arc;
use std::time::Duration;

use freshet_apply::{ApiError, Cluster, RemoteMemory};
use freshet_proto::CacheClient;
use freshet_record::RecordIndex;
use freshet_service::address_guard::IpNet;
use freshet_service::{Backoff, KeyedPermit, KeyedSemaphore, ServiceHost};
use tokio::sync::Semaphore;

use crate::args::{Args, Outside};
use crate::budgets::{BudgetArgs, Budgets};
use crate::checked::CheckedStatuses;
use crate::core_providers::CoreProviders;
use crate::dependents::DependentIndex;
use crate::feed::Feed;
use crate::follow_ups::FollowUps;
use crate::metrics::ReconcilerMetrics;
use crate::notifier_inbox::NotifierInbox;
use crate::notifier_metrics::NotifierMetrics;
use crate::open_sources::OpenSources;
use crate::owners::LiveComponents;
use crate::prune_barrier::PruneBarrier;
use crate::references::References;
use crate::remote_clusters::RemoteClusters;
use crate::render_turns::RenderTurns;
use crate::storage_budget::TenantStorage;
use crate::unheld_records::UnheldRecords;

/// The search for a read set parses files, so few run at once.
const CONCURRENT_SEARCHES: usize = 4;
/// How many records a namespace unpacks at once. Each takes a thread.
const LOADS_PER_NAMESPACE: usize = 16;
/// When the API server is busy every pass is slow, and a status for each would make it busier.
const CONCURRENT_PROGRESS_REPORTS: usize = 8;

pub struct Context {
    pub args: Args,
    pub budgets: Budgets,
    pub cluster: Cluster,
    pub cluster_id: String,
    pub owners: Arc<LiveComponents>,
    pub remote_clusters: RemoteClusters,
    pub cache: CacheClient,
    pub feed: Feed,
    pub open_sources: OpenSources,
    pub records: RecordIndex,
    pub references: References,
    pub unheld_records: UnheldRecords,
    pub prune_barrier: PruneBarrier,
    pub core_providers: CoreProviders,
    pub dependents: DependentIndex,
    pub checked: CheckedStatuses,
    pub notifier_inbox: NotifierInbox,
    pub notifier_metrics: NotifierMetrics,
    /// What the reconciler itself may dial, as for a Notifier.
    pub allowed: Vec<IpNet>,
    /// Limits the first installs that run at once, by namespace.
    pub installs: KeyedSemaphore,
    /// Limits the passes that are about to start, by namespace.
    pub pass_starts: KeyedSemaphore,
    loads: KeyedSemaphore,
    pub renders: RenderTurns,
    /// Limits the searches for a read set that run at once, by namespace.
    pub searches: KeyedSemaphore,
    pub follow_ups: FollowUps,
    /// Limits the slow passes that show their progress in the status.
    pub progress_reports: Semaphore,
    pub metrics: ReconcilerMetrics,
    pub host: ServiceHost,
}

impl Context {
    /// Waits for the API server. The cache and the fetcher may come later.
    pub async fn start(
        args: Args,
        budgets: BudgetArgs,
        cluster: Cluster,
        outside: Outside,
        host: &ServiceHost,
    ) -> Self {
        let cluster = cluster.with_watch_timeout(args.watch_timeout);
        cluster.register_metrics(host.metrics());
        host.spawn(cluster.clone().follow_discovery());
        let cache = CacheClient::with_replicas(outside.caches);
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
        let unheld_records = UnheldRecords::new(args.namespace.clone());
        let remote_memory = RemoteMemory::new(budgets.max_remote_memory, host.metrics());
        let budgets = Budgets::new(budgets, host.metrics());
        let storage = TenantStorage { args: args.clone(), budgets: budgets.clone() };
        let records = RecordIndex::new(args.namespace.clone(), storage);
        let followers = (unheld_records.clone(), records.clone());
        Self {
            budgets,
            references: References::start(&cluster, host, followers).await,
            records,
            unheld_records,
            owners: Arc::new(LiveComponents(cluster.client().clone())),
            remote_clusters: RemoteClusters::new(
                cluster.clone(),
                &cluster_id,
                outside.allowed.clone(),
                remote_memory,
            ),
            open_sources: OpenSources::new(args.limits.unpack.max_unpacked_size),
            prune_barrier: PruneBarrier::default(),
            core_providers: CoreProviders::default(),
            dependents: DependentIndex::default(),
            checked: CheckedStatuses::default(),
            notifier_inbox: NotifierInbox::default(),
            notifier_metrics: NotifierMetrics::new(host.metrics()),
            allowed: outside.allowed,
            installs: KeyedSemaphore::new(Semaphore::MAX_PERMITS),
            pass_starts: KeyedSemaphore::new(Semaphore::MAX_PERMITS),
            loads: KeyedSemaphore::new(Semaphore::MAX_PERMITS),
            renders: RenderTurns::new(),
            searches: KeyedSemaphore::new(CONCURRENT_SEARCHES),
            follow_ups: FollowUps::new(),
            progress_reports: Semaphore::new(CONCURRENT_PROGRESS_REPORTS),
            metrics: ReconcilerMetrics::new(host.metrics()),
            host: host.clone(),
            args,
            cluster,
            cluster_id,
            cache,
            feed,
        }
    }

    /// Waits until `namespace` may unpack one more record or ConfigMap.
    pub async fn load_turn(&self, namespace: &str) -> KeyedPermit {
        self.loads.acquire(namespace, LOADS_PER_NAMESPACE).await
    }
}

/// Repeats `attempt` until it succeeds, and logs each failure.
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
