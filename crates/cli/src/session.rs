//! The flags that choose a cluster and a namespace, as kubectl's flags do.

use std::path::PathBuf;

use anyhow::Result;
use freshet_apply::Cluster;
use freshet_ops::Session;
use freshet_ops::action::current_context;

/// The flags that choose a cluster and a default namespace.
#[derive(Clone, clap::Args)]
#[group(id = "session")]
pub struct Args {
    /// The namespace to use [default: the namespace of the kubeconfig context]
    #[arg(short, long)]
    pub namespace: Option<String>,

    #[command(flatten)]
    pub cluster: ClusterArgs,
}

/// The flags that choose a cluster.
#[derive(Clone, clap::Args)]
pub struct ClusterArgs {
    /// The kubeconfig file to use [default: $KUBECONFIG, or else ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig context to use [default: the current context]
    #[arg(long)]
    context: Option<String>,
}

impl ClusterArgs {
    /// Whether the user has passed one of the flags.
    pub fn is_given(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    /// The flags as the words of another command. They name the context, even if it is the current one.
    pub fn words(&self) -> Vec<String> {
        let file = self.kubeconfig.as_ref().map(|it| it.display().to_string());
        let context = self.context.clone().or_else(|| current_context(self.kubeconfig.as_deref()));
        words_of([("--kubeconfig", file), ("--context", context)])
    }

    /// Loads the kubeconfig.
    pub async fn open(&self) -> Result<Cluster> {
        Ok(Cluster::from_environment(self.kubeconfig.as_deref(), self.context.clone()).await?)
    }
}

impl Args {
    /// Loads the kubeconfig, and chooses the default namespace.
    pub async fn open(&self) -> Result<Session> {
        Ok(Session::new(self.cluster.open().await?, self.namespace.clone()))
    }
}

/// Each flag that has a value, and then that value.
pub fn words_of(flags: impl IntoIterator<Item = (&'static str, Option<String>)>) -> Vec<String> {
    flags.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?])).flatten().collect()
}
