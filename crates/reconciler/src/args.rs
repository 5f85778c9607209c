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
    /// Freshet's own namespace, where the reconciler stores the record of each Component
    #[arg(long, env = "FRESHET_NAMESPACE", default_value = "freshet-system")]
    pub namespace: String,

    /// Namespaces whose Components are applied with the reconciler's own permissions, unless they
    /// name a ServiceAccount [default: Freshet's own namespace]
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

    /// Kinds that Freshet deletes only if the object has the annotation freshet.dev/prune=true.
    /// Write each as `Kind`, `Kind.group` or `*.group`
    #[arg(long, env = "FRESHET_PROTECTED_KINDS", default_value = DEFAULT_PROTECTED_KINDS, value_name = "KINDS", value_delimiter = ',')]
    pub protected_kinds: Vec<String>,

    /// How long a watch on the API server runs before it is restarted. A watch that hangs can go
    /// unnoticed for this long
    #[arg(long, env = "FRESHET_WATCH_TIMEOUT", default_value = "2m", value_name = "DURATION", value_parser = flag::duration)]
    pub watch_timeout: std::time::Duration,

    /// The maximum compressed size of a source, and separately of its rendered objects, that is
    /// kept in the Component's record. A larger source is still applied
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
