use anyhow::Result;

use crate::{digest, import, invalidate, output, ready, render, run, services, takeover};

/// Keeps a Kubernetes cluster equal to what a remote source says now
#[derive(clap::Parser)]
#[command(name = "freshet", version, max_term_width = 100)]
#[expect(clippy::large_enum_variant, reason = "there is one, for the life of the process")]
pub enum Command {
    /// Run all three services in one process, on the cluster of KUBECONFIG
    #[command(after_help = "Example:\n  freshet run -f component.yaml")]
    Run(run::Args),

    /// Fetch a source again now, whatever its ETag says
    #[command(after_help = "Examples:\n  freshet invalidate -n freshet-system podinfo\n  \
        freshet invalidate --url https://example.com/app.yaml --expect sha256:…")]
    Invalidate(invalidate::Args),

    /// Print the objects of the Components in a file; needs no cluster
    #[command(after_help = "Example:\n  freshet render -f component.yaml -o json")]
    Render(render::Args),

    /// Print Components for Cluster API Operator's providers, Crossplane's Objects and Flux's Kustomizations
    #[command(
        after_help = "Examples:\n  freshet import --live --from operator > components.yaml\n  \
        freshet import -f providers.yaml --clusterctl-config clusterctl.yaml\n\n\
        What is not carried over is listed on standard error. It exits with 1 if an object gave no Component."
    )]
    Import(import::Args),

    /// Delete what imported Components replace, and none of the objects that it installed
    #[command(
        after_help = "Examples:\n  freshet takeover --all --dry-run\n  freshet takeover infrastructure-aws"
    )]
    Takeover(takeover::Args),

    /// Print the digest that a source with these files will have
    #[command(
        after_help = "Example:\n  freshet invalidate app --expect \"$(freshet digest dist/*.yaml)\""
    )]
    Digest(digest::Args),

    /// Check that the three services and the store can take an invalidation; fetches nothing
    #[command(
        after_help = "Examples:\n  freshet ready --wait 1m\n  freshet ready --admin 127.0.0.1:9090"
    )]
    Ready(ready::Args),

    /// Print the CustomResourceDefinitions
    #[command(after_help = "Example:\n  freshet crds | kubectl apply --server-side -f -")]
    Crds,

    /// Serve the cache, on Redis
    Cache(services::CacheArgs),

    /// Serve the fetcher, which polls origins
    Fetcher(services::FetcherArgs),

    /// Run the reconciler, on the cluster of KUBECONFIG or of the pod
    Reconciler(services::ReconcilerArgs),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Run(args) => Box::pin(args.run()).await,
            Self::Invalidate(args) => args.run().await,
            Self::Render(args) => args.run().await,
            Self::Import(args) => args.run().await,
            Self::Takeover(args) => args.run().await,
            Self::Digest(args) => args.run(),
            Self::Ready(args) => args.run().await,
            Self::Crds => output::print(&freshet_manifest::to_yaml(&freshet_api::crd())),
            Self::Cache(args) => args.run().await,
            Self::Fetcher(args) => args.run().await,
            Self::Reconciler(args) => Box::pin(args.run()).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_flag_of_a_service_has_its_variable() {
        let command = Command::command();
        command.clone().debug_assert();
        for service in ["run", "cache", "fetcher", "reconciler"] {
            for flag in command.find_subcommand(service).unwrap().get_arguments() {
                let expected = format!(
                    "FRESHET_{}",
                    flag.get_long().unwrap().to_uppercase().replace('-', "_")
                );
                assert_eq!(flag.get_env(), Some(expected.as_ref()), "{service}");
            }
        }
    }
}
