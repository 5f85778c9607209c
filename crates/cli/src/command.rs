//! The list of commands. The doc comments here and on each command's flags are the `--help` text.

use anyhow::Result;
use clap::CommandFactory;

use crate::{
    approve, check, create, diff, digest, history, import, invalidate, output, pause, ready,
    render, rollback, run, services, status, suspend, takeover, tree,
};

const EXIT_CODES: &str = "Exit codes: 0 success, 1 failure, 2 wrong usage, 3 a revision awaits approval. \
    diff has those of kubectl diff.";

/// Keeps a Kubernetes cluster equal to what a remote source says now
#[derive(clap::Parser)]
#[command(name = "freshet", version, max_term_width = 100, after_help = EXIT_CODES)]
#[expect(clippy::large_enum_variant, reason = "a process has only one value of this type")]
pub enum Command {
    /// Show Components, or why one is not ready and how fresh it is
    #[command(after_help = "Examples:\n  freshet status -A\n  \
        freshet status podinfo --watch")]
    Status(status::Args),

    /// Show a Component's objects and their health
    #[command(after_help = "Example:\n  freshet tree podinfo")]
    Tree(tree::Args),

    /// Show what a revision or a file would change, field by field
    #[command(after_help = "Examples:\n  freshet diff podinfo\n  \
        freshet diff podinfo --from 3 --to 4\n  \
        freshet diff -f component.yaml\n\n\
        As kubectl diff, it exits with 0 for no difference, 1 for a difference, and 2 for an error.")]
    Diff(diff::Args),

    /// List a Component's last ten revisions
    #[command(after_help = "Example:\n  freshet history podinfo")]
    History(history::Args),

    /// Create a Component from a URL
    #[command(
        after_help = "Examples:\n  freshet create -n freshet-system https://example.com/v1.0.0/app.yaml --wait\n  \
        freshet create podinfo oci://ghcr.io/stefanprodan/manifests/podinfo:latest --dry-run"
    )]
    Create(create::Args),

    /// Fetch a source again now, whatever its ETag says
    #[command(after_help = "Examples:\n  freshet invalidate podinfo\n  \
        freshet invalidate podinfo --wait --expect \"$(freshet digest dist/*.yaml)\"\n  \
        freshet invalidate --url https://example.com/app.yaml\n\n\
        With --wait it exits with 0 once the bytes that it fetched are healthy, with 3 if they await approval, and else with 1.")]
    Invalidate(invalidate::Args),

    /// Let a waiting revision, or held deletions, go ahead
    #[command(after_help = "Examples:\n  freshet approve podinfo sha256:05c6d877c708 --wait\n  \
        freshet approve podinfo --prune")]
    Approve(approve::Args),

    /// Go back to an earlier revision, until the source or the spec changes
    #[command(after_help = "Examples:\n  freshet rollback podinfo\n  \
        freshet rollback podinfo --to sha256:05c6d877c708 --wait")]
    Rollback(rollback::Args),

    /// Leave one object alone for a while, so that a change by hand stays
    #[command(after_help = "Examples:\n  freshet pause deployment/web -n shop --for 2h\n  \
        freshet pause deployment/web -n shop --end")]
    Pause(pause::Args),

    /// Stop every write to a Component's objects
    #[command(after_help = "Example:\n  freshet suspend podinfo")]
    Suspend(suspend::Args),

    /// Let a suspended Component go on
    #[command(after_help = "Example:\n  freshet resume podinfo")]
    Resume(suspend::Args),

    /// Tell what is wrong with an installation, or release what an uninstall left
    #[command(after_help = "Examples:\n  freshet check\n  \
        freshet check --release\n\n\
        It exits with 1 if it finds a problem, and with 0 for warnings alone.")]
    Check(check::Args),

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

    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(freshet completions bash)")]
    #[command(alias = "completion")]
    Completions { shell: clap_complete::Shell },

    /// Run all three services in one process, on the cluster of KUBECONFIG
    #[command(after_help = "Example:\n  freshet run -f component.yaml")]
    Run(run::Args),

    /// Serve the cache, on Redis
    Cache(services::CacheArgs),

    /// Serve the fetcher, which polls origins
    Fetcher(services::FetcherArgs),

    /// Run the reconciler, on the cluster of KUBECONFIG or of the pod
    Reconciler(services::ReconcilerArgs),
}

impl Command {
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Run(args) => Box::pin(args.run()).await,
            Self::Status(args) => args.run().await,
            Self::Tree(args) => args.run().await,
            Self::Diff(args) => args.run().await,
            Self::History(args) => args.run().await,
            Self::Create(args) => args.run().await,
            Self::Approve(args) => args.run().await,
            Self::Rollback(args) => args.run().await,
            Self::Pause(args) => args.run().await,
            Self::Check(args) => args.run().await,
            Self::Invalidate(args) => Box::pin(args.run()).await,
            Self::Suspend(args) => args.run(true).await,
            Self::Resume(args) => args.run(false).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "freshet", &mut script);
                output::print(&String::from_utf8_lossy(&script))
            }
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
