//! How a reconciler is configured.

use freshet_lifecycle::DEFAULT_PROTECTED_KINDS;
use freshet_proto::Replicas;
use freshet_render::LimitArgs;
use freshet_service::address_guard::IpNet;
use freshet_service::flag;

use crate::election;

/// The reconciler's flags.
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

    /// Which Components to reconcile, and whether to elect a leader.
    #[command(flatten)]
    pub election: election::Args,

    /// Kinds that are deleted only if annotated, as Kind, Kind.group or *.group
    #[arg(long, env = "FRESHET_PROTECTED_KINDS", default_value = DEFAULT_PROTECTED_KINDS, value_name = "KINDS", value_delimiter = ',')]
    pub protected_kinds: Vec<String>,

    /// How long one watch lasts, and so how long one can hang unnoticed
    #[arg(long, env = "FRESHET_WATCH_TIMEOUT", default_value = "2m", value_name = "DURATION", value_parser = flag::duration)]
    pub watch_timeout: std::time::Duration,

    /// The largest source, and the largest set of rendered objects, that is kept in the cluster, once compressed
    #[arg(long, env = "FRESHET_MAX_KEPT_SIZE", default_value = "8MiB", value_name = "SIZE", value_parser = flag::size)]
    pub max_kept_size: usize,

    /// The limits of a render.
    #[command(flatten)]
    pub limits: LimitArgs,
}

/// How a reconciler reaches what is outside its own cluster.
pub struct Outside {
    /// The caches.
    pub caches: Replicas,
    /// The fetchers.
    pub fetchers: Replicas,
    /// Addresses that other clusters may have though they are loopback, link-local or private.
    pub allowed: Vec<IpNet>,
}
