//! The reconciler: joins Components, the cache and the Kubernetes engine.
//!
//! Each Component has a worker. Everything else here is shared by the workers, and only ever wakes
//! them to look again, so a missed or repeated signal costs time and never correctness.

mod component;
mod context;
mod controller;
mod cores;
mod delivery;
mod election;
mod feed;
mod finalizer;
mod inputs;
mod metrics;
mod neighbours;
mod place;
mod problem;
mod record;
mod references;
mod render;
mod revision;
mod source;
mod status;
mod thread;
mod trust;
mod worker;

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use freshet_apply::Cluster;
use freshet_manifest::Limits;
use freshet_proto::Replicas;
use freshet_service::guard::IpNet;
use freshet_service::metrics::Sample;
use freshet_service::{Host, flag};
use futures::FutureExt;

pub use crate::component::{COMPONENTS, Observed};
use crate::context::Context;
pub use crate::delivery::policy::of as policy_of;
use crate::election::Candidate;
pub use crate::finalizer::{is_set as has_finalizer, set as set_finalizer};
pub use crate::inputs::{Inputs, Referents};
pub use crate::place::kubeconfig_in;
pub use crate::problem::Problem;
pub use crate::record::Archive;
pub use crate::record::vault::{
    discard as discard_record, namespaces as record_namespaces, survey as survey_records,
};
pub use crate::render::{Rendered, Site, render};
pub use crate::revision::Revision;
pub use crate::source::named::Local;
pub use crate::source::remote::{credentials_of, remote_source};

const PROTECTED_KINDS: &str = "CustomResourceDefinition.apiextensions.k8s.io,Namespace,PersistentVolume,\
    PersistentVolumeClaim,Cluster.cluster.x-k8s.io,*.controlplane.cluster.x-k8s.io";

/// The default of `--protected-kinds`.
pub fn usually_protected() -> Vec<String> {
    PROTECTED_KINDS.split(',').map(Into::into).collect()
}

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Reconciler")]
#[group(id = "reconciler")]
pub struct Args {
    /// Freshet's own namespace, where it keeps inventories and applied content
    #[arg(long, env = "FRESHET_NAMESPACE", default_value = "freshet-system")]
    pub namespace: String,

    /// Namespaces whose Components act with the reconciler's own rights [default: Freshet's own]
    #[arg(
        long,
        env = "FRESHET_TRUSTED_NAMESPACES",
        value_name = "NAMESPACES",
        value_delimiter = ','
    )]
    pub trusted_namespaces: Option<Vec<String>>,

    #[command(flatten)]
    pub election: election::Args,

    /// Kinds that are deleted only if annotated, as Kind, Kind.group or *.group
    #[arg(long, env = "FRESHET_PROTECTED_KINDS", default_value = PROTECTED_KINDS, value_name = "KINDS", value_delimiter = ',')]
    pub protected_kinds: Vec<String>,

    /// How long one watch lasts, and so how long one can hang unnoticed
    #[arg(long, env = "FRESHET_WATCH_TIMEOUT", default_value = "2m", value_name = "DURATION", value_parser = flag::duration)]
    pub watch_timeout: std::time::Duration,

    /// The largest source, once compressed, of which a copy is kept in the cluster
    #[arg(long, env = "FRESHET_MAX_KEPT_SIZE", default_value = "8MiB", value_name = "SIZE", value_parser = flag::size)]
    pub max_kept_size: usize,

    #[command(flatten)]
    pub limits: LimitArgs,
}

/// The limits of a render.
#[derive(Debug, Clone, clap::Args)]
#[group(id = "limits")]
pub struct LimitArgs {
    /// The most objects in one Component
    #[arg(long, env = "FRESHET_MAX_OBJECTS", default_value_t = Limits::default().objects, value_name = "COUNT")]
    pub max_objects: usize,

    /// The deepest nesting in a manifest, up to 500
    #[arg(long, env = "FRESHET_MAX_DEPTH", default_value_t = 200, value_name = "LEVELS", value_parser = clap::value_parser!(u16).range(2..=500))]
    pub max_depth: u16,

    /// How much YAML anchors and aliases may copy in one source
    #[arg(long, env = "FRESHET_MAX_ALIAS_SIZE", default_value = "16MiB", value_name = "SIZE", value_parser = flag::size)]
    pub max_alias_size: usize,

    /// How much memory one source may take once it is parsed, by an estimate
    #[arg(long, env = "FRESHET_MAX_PARSED_SIZE", default_value = "384MiB", value_name = "SIZE", value_parser = flag::size)]
    pub max_parsed_size: usize,

    /// How long one run of Helm or kustomize may take
    #[arg(long, env = "FRESHET_RENDER_TIMEOUT", default_value = "1m", value_name = "DURATION", value_parser = flag::duration)]
    pub render_timeout: std::time::Duration,

    /// How much memory it may take, on Linux
    #[arg(long, env = "FRESHET_MAX_RENDER_MEMORY", default_value = "512MiB", value_name = "SIZE", value_parser = flag::size)]
    pub max_render_memory: usize,

    #[command(flatten)]
    pub unpack: flag::UnpackArgs,
}

impl LimitArgs {
    pub fn limits(&self) -> Limits {
        Limits {
            objects: self.max_objects,
            depth: self.max_depth.into(),
            alias_bytes: self.max_alias_size,
            parsed_bytes: self.max_parsed_size,
            unpacked_bytes: self.unpack.max_unpacked_size,
            files: self.unpack.max_files,
        }
    }
}

/// How a reconciler reaches what is outside its own cluster.
pub struct Outside {
    pub caches: Replicas,
    pub fetchers: Replicas,
    /// Addresses that other clusters may have though they are loopback, link-local or private.
    pub allowed: Vec<IpNet>,
}

/// Reconciles until the host shuts down.
pub async fn run(args: Args, cluster: Cluster, outside: Outside, host: Host) {
    let (watching, is_leading) = (host.gate("Components"), Arc::new(AtomicBool::new(false)));
    let (shown, shard) = (is_leading.clone(), args.election.shard.clone().unwrap_or_default());
    host.metrics().gauges(
        "freshet_leader",
        "1 while this reconciler is the one of its shard that writes",
        move || vec![Sample::flag([("shard", &shard)], shown.load(Ordering::Relaxed))],
    );
    let Some(context) =
        host.shutdown().run_until_cancelled(Context::start(args, cluster, outside, &host)).await
    else {
        return;
    };
    let (context, shutdown) = (Arc::new(context), host.shutdown());
    let lead = async |end: Pin<&mut (dyn Future<Output = _> + Send)>| {
        is_leading.store(true, Ordering::Relaxed);
        controller::run(context.clone(), watching.clone(), end).await;
        is_leading.store(false, Ordering::Relaxed);
    };
    if !context.args.election.leader_elect {
        return lead(pin!(shutdown.cancelled())).await;
    }
    let mut candidate =
        Candidate::new(&context.args.election, &context.cluster, &context.args.namespace);
    while let Some(until) = host.draining().run_until_cancelled(candidate.campaign(&watching)).await
    {
        lead(pin!(shutdown.run_until_cancelled(candidate.hold(until)).map(drop))).await;
    }
    candidate.resign().await;
}
