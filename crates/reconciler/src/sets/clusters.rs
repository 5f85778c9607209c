//! The generator `clusters`. Watches only wake the set's worker, which then lists with the set's rights.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use freshet_api::{ClusterKind, ClustersGenerator, Reference};
use freshet_apply::watch::WatchEvent;
use freshet_apply::{Cluster, RequestQueue, Resource};
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use freshet_service::Backoff;
use freshet_sets::{Entry, NO_BOOKKEEPING};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::observed::ObservedSet;
use crate::context::Context;
use crate::trust::Trust;

const CLUSTER_API: &str = "cluster.x-k8s.io";
const CLUSTER_API_VERSIONS: [&str; 2] = ["v1beta2", "v1beta1"];

pub struct ClusterLister {
    generator: ClustersGenerator,
    account: Option<String>,
    namespace: String,
    refresh: Option<String>,
    has_changed: Arc<AtomicBool>,
    _watches: AbortOnDropHandle<()>,
    last: Result<Arc<[Entry]>, Fault>,
    /// No watch tells when a right is granted.
    retry_at: Option<Instant>,
    backoff: Backoff,
}

impl ClusterLister {
    pub fn start(
        context: &Context,
        generator: &ClustersGenerator,
        set: &ObservedSet,
        wake: &Arc<Notify>,
    ) -> Result<Self, Fault> {
        let reference =
            Reference { name: "clusters".into(), namespace: generator.namespace.clone() };
        let trust = Trust::of(&set.identity.namespace, &context.args);
        let refusal = "only a ComponentSet in a trusted namespace may list the clusters of another";
        let namespace =
            trust.namespace_of(&reference).map_err(|it| Fault::new(it.reason, refusal))?;
        let has_changed = Arc::new(AtomicBool::new(true));
        let (flag, wake) = (has_changed.clone(), wake.clone());
        let on_change = move || {
            flag.store(true, Ordering::SeqCst);
            wake.notify_one();
        };
        let watches =
            watch(context.cluster.clone(), generator.clone(), namespace.into(), on_change);
        Ok(Self {
            generator: generator.clone(),
            account: set.account().map(Into::into),
            namespace: namespace.into(),
            refresh: set.refresh.clone(),
            has_changed,
            _watches: AbortOnDropHandle::new(tokio::spawn(RequestQueue::current().run(watches))),
            last: Ok(Arc::default()),
            retry_at: None,
            backoff: Backoff::new(Duration::from_secs(1), Duration::from_secs(30)),
        })
    }

    pub fn is_for(&self, generator: &ClustersGenerator, set: &ObservedSet) -> bool {
        (&self.generator, self.account.as_deref(), &self.refresh)
            == (generator, set.account(), &set.refresh)
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.retry_at
    }

    pub async fn entries(
        &mut self,
        context: &Context,
        set: &ObservedSet,
    ) -> Result<Arc<[Entry]>, Fault> {
        let is_due = self.retry_at.is_some_and(|at| at <= Instant::now());
        if self.has_changed.swap(false, Ordering::SeqCst) || is_due {
            self.last = self.list(context, set).await;
            self.retry_at = self.last.is_err().then(|| Instant::now() + self.backoff.next_delay());
            if self.last.is_ok() {
                self.backoff.reset();
            }
        }
        self.last.clone()
    }

    async fn list(&self, context: &Context, set: &ObservedSet) -> Result<Arc<[Entry]>, Fault> {
        let home = &set.identity.namespace;
        let identity = Trust::of(home, &context.args).identity(set.account());
        let client = context.cluster.client_as(identity);
        let (namespace, kind) = (&self.namespace, self.generator.kind);
        let list = async |resource: &Resource, selector: &str| {
            let listed = client.list_objects(&resource.collection(Some(namespace)), selector).await;
            listed.map_err(|error| {
                let message =
                    format!("cannot list the {} in {namespace}: {error}", resource.plural);
                Fault::new(error.typed_reason(), message)
            })
        };
        let (mut clusters, mut secrets) = (Vec::new(), Vec::new());
        if kind != Some(ClusterKind::Secret) {
            match clusters_resource(&context.cluster).await {
                Ok(resource) => clusters = list(&resource, &selector(&self.generator, "")).await?,
                Err(fault) if fault.reason == Reason::UnknownKind && kind.is_none() => {}
                Err(fault) => return Err(fault),
            }
        }
        if kind != Some(ClusterKind::Cluster) {
            secrets = list(&Resource::SECRETS, &selector(&self.generator, NO_BOOKKEEPING)).await?;
        }
        Ok(Entry::of_clusters(&clusters, &secrets, home).into())
    }
}

fn selector(generator: &ClustersGenerator, more: &str) -> String {
    let own = generator.selector.as_ref().map(ToString::to_string).unwrap_or_default();
    format!("{own},{more}").trim_matches(',').into()
}

async fn clusters_resource(cluster: &Cluster) -> Result<Resource, Fault> {
    for version in CLUSTER_API_VERSIONS {
        match cluster.resource_of(&format!("{CLUSTER_API}/{version}"), "Cluster").await {
            Err(failure) if failure.typed_reason() == Reason::UnknownKind => {}
            found => return found.map_err(|it| Fault::new(it.typed_reason(), it.to_string())),
        }
    }
    Err(Fault::new(Reason::UnknownKind, "the cluster does not serve the Clusters of Cluster API"))
}

async fn watch(
    cluster: Cluster,
    generator: ClustersGenerator,
    namespace: String,
    on_change: impl Fn() + Send + Sync,
) {
    let secrets = async {
        if generator.kind != Some(ClusterKind::Cluster) {
            let on_event = |event: WatchEvent<'_>| match event {
                WatchEvent::Changed(_) | WatchEvent::Deleted(_) | WatchEvent::ListDone(_) => {
                    on_change();
                }
                WatchEvent::Listing | WatchEvent::Listed(_) | WatchEvent::Failed(_) => {}
            };
            let selector = selector(&generator, NO_BOOKKEEPING);
            cluster.watch_in(Some(&namespace), &Resource::SECRETS, &selector, true, on_event).await;
        }
    };
    let clusters = async {
        if generator.kind != Some(ClusterKind::Secret) {
            watch_clusters(&cluster, &namespace, &selector(&generator, ""), &on_change).await;
        }
    };
    tokio::join!(secrets, clusters);
}

/// Cluster API may be installed, upgraded or removed at any time. A change of a status is no news.
async fn watch_clusters(
    cluster: &Cluster,
    namespace: &str,
    selector: &str,
    on_change: &(impl Fn() + Sync),
) {
    let served = Notify::new();
    let groups = BTreeSet::from([CLUSTER_API.to_owned()]);
    let watch_served_version = async {
        let mut known = HashMap::new();
        let mut on_event = |event: WatchEvent<'_>| match event {
            WatchEvent::Listed(object) => _ = note(&mut known, object),
            WatchEvent::Changed(object) if note(&mut known, object) => on_change(),
            WatchEvent::Deleted(object) => {
                known.remove(&object["metadata"]["uid"]);
                on_change();
            }
            WatchEvent::ListDone(_) => on_change(),
            WatchEvent::Listing => known.clear(),
            WatchEvent::Changed(_) | WatchEvent::Failed(_) => {}
        };
        loop {
            let watch = async {
                match clusters_resource(cluster).await {
                    Ok(it) => {
                        cluster.watch_in(Some(namespace), &it, selector, true, &mut on_event).await;
                    }
                    Err(fault) if fault.reason == Reason::UnknownKind => {
                        std::future::pending::<()>().await;
                    }
                    Err(_) => tokio::time::sleep(Duration::from_secs(5)).await,
                }
            };
            tokio::select! {
                () = watch => {}
                () = served.notified() => {}
            }
        }
    };
    tokio::join!(
        cluster.clone().watch_api_groups(groups, || served.notify_one()),
        watch_served_version
    );
}

/// Returns whether what an entry has of `object` is new.
fn note(known: &mut HashMap<Value, Digest>, object: &Value) -> bool {
    let metadata = &object["metadata"];
    let fields =
        json!([metadata["labels"], metadata["annotations"], metadata["deletionTimestamp"]]);
    let digest = Digest::of(fields.to_string());
    known.insert(metadata["uid"].clone(), digest) != Some(digest)
}
