//! The list of commands. The doc comments here and on each command's flags are the `--help` text.

use anyhow::Result;
use clap::CommandFactory;

use crate::{
    approve, check, create, diff, digest, health, history, import, invalidate, output, pause,
    ready, render, rollback, run, services, status, suspend, takeover, tree, ui,
};

const EXIT_CODES: &str = "Run `freshet COMMAND --help` for the flags and examples of a command.\n\n\
    Exit codes: 0 for success, 1 for a failure, 2 for wrong usage, \
    3 if a revision awaits approval. `freshet diff` and `freshet health` have their own exit codes.";

/// Delivers manifests and Helm charts to Kubernetes, and keeps the cluster in sync with their source
#[derive(clap::Parser)]
#[command(name = "freshet", version, max_term_width = 100, after_help = EXIT_CODES)]
#[expect(clippy::large_enum_variant, reason = "a process has only one value of this type")]
pub enum Command {
    /// List Components and ComponentSets, or show whether one is ready and up to date
    #[command(after_help = "Examples:\n  freshet status -A\n  \
        freshet status podinfo --watch\n  \
        freshet status componentset:shop")]
    Status(status::Args),

    /// Open a web page that shows what is broken, why, and what is about to change
    #[command(after_help = "Examples:\n  freshet ui\n  \
        freshet ui --context production --listen 127.0.0.1:8080 --no-open\n\n\
        The first line of the output is the page's URL, with its token.")]
    Ui(ui::Args),

    /// Show a Component's objects and their health
    #[command(after_help = "Example:\n  freshet tree podinfo")]
    Tree(tree::Args),

    /// Show the health of the objects in files. Needs no cluster
    #[command(
        after_help = "Examples:\n  kubectl get certificates -o yaml | freshet health -f -\n  \
        freshet health -f widget.yaml --component shop.yaml\n\n\
        The exit code is 0 if every object is healthy, 1 if an object is not, and 2 for an error."
    )]
    Health(health::Args),

    /// Show what a revision, a Component file or a pull request would change, field by field
    #[command(after_help = "Examples:\n  freshet diff podinfo\n  \
        freshet diff podinfo --from 3 --to 4\n  \
        freshet diff -f component.yaml\n  \
        freshet diff -f clusters/ --source . --base ../base -o markdown\n\n\
        The exit codes are those of kubectl diff: 0 for no difference, 1 for a difference, \
        2 for an error.")]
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

    /// Download a source again now, even if its version and its ETag have not changed
    #[command(after_help = "Examples:\n  freshet invalidate podinfo\n  \
        freshet invalidate podinfo --wait --expect \"$(freshet digest dist/*.yaml)\"\n  \
        freshet invalidate --url https://example.com/app.yaml\n\n\
        With --wait, the exit code is 0 when the fetched revision is applied and healthy, \
        3 if the revision awaits approval or a window that opens after --timeout, and 1 otherwise.")]
    Invalidate(invalidate::Args),

    /// Approve a revision or deletions, or let a revision through a closed window
    #[command(after_help = "Examples:\n  freshet approve podinfo sha256:05c6d877c708 --wait\n  \
        freshet approve podinfo --in-window\n  \
        freshet approve podinfo --prune")]
    Approve(approve::Args),

    /// Roll back to an earlier revision, until the source or the spec changes
    #[command(after_help = "Examples:\n  freshet rollback podinfo\n  \
        freshet rollback podinfo --to sha256:05c6d877c708 --wait")]
    Rollback(rollback::Args),

    /// Stop writing one object for a set time, so that a manual change is not reverted
    #[command(after_help = "Examples:\n  freshet pause deployment/web -n shop --for 2h\n  \
        freshet pause deployment/web -n shop --end")]
    Pause(pause::Args),

    /// Stop applying, repairing and pruning a Component's objects, or stop a ComponentSet's rollout
    #[command(after_help = "Example:\n  freshet suspend podinfo")]
    Suspend(suspend::Args),

    /// Resume a suspended Component or ComponentSet
    #[command(after_help = "Example:\n  freshet resume podinfo")]
    Resume(suspend::Args),

    /// Check an installation of Freshet for problems, or clean up after an uninstall
    #[command(after_help = "Examples:\n  freshet check\n  \
        freshet check --release\n\n\
        The exit code is 1 if there is a problem, and 0 if there are only warnings.")]
    Check(check::Args),

    /// Print the objects that the Components in a file would apply, and the Components that its
    /// ComponentSets would make
    #[command(after_help = "Examples:\n  freshet render -f component.yaml -o json\n  \
        freshet render -f clusters/production/shop.yaml --source .")]
    Render(render::Args),

    /// Convert what Helm, Flux, Argo CD, Cluster API Operator or Crossplane delivers to Components,
    /// and print the Components
    #[command(after_help = "Examples:\n  freshet import --live --from flux > components.yaml\n  \
        freshet import --live --from helm --repository https://charts.example.com > components.yaml\n  \
        freshet import -f clusters/production --check --write ../converted > components.yaml\n\n\
        The report is on standard error. The exit code is 1 if an object could not be converted.")]
    Import(import::Args),

    /// Finish a migration: delete the old tool's objects that imported Components replace, and keep
    /// everything that the old tool installed
    #[command(
        after_help = "Examples:\n  freshet takeover --all --dry-run\n  freshet takeover infrastructure-aws"
    )]
    Takeover(takeover::Args),

    /// Print the digest that Freshet will compute for a source with these files
    #[command(
        after_help = "Example:\n  freshet invalidate app --expect \"$(freshet digest dist/*.yaml)\""
    )]
    Digest(digest::Args),

    /// Check that the cache, its store, a fetcher and a reconciler all respond. Fetches no source
    #[command(
        after_help = "Examples:\n  freshet ready --wait 1m\n  freshet ready --admin 127.0.0.1:9090"
    )]
    Ready(ready::Args),

    /// Print the CustomResourceDefinitions
    #[command(after_help = "Example:\n  freshet crds | kubectl apply --server-side -f -")]
    Crds,

    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(freshet completions bash)")]
    #[command(alias = "completion")]
    Completions {
        /// The shell to print the script for
        shell: clap_complete::Shell,
    },

    /// Run the cache, the fetcher and the reconciler in one process, for the cluster in KUBECONFIG
    #[command(after_help = "Example:\n  freshet run -f component.yaml")]
    Run(run::Args),

    /// Run the cache service, which stores the content of sources in Redis
    #[command(after_help = "Example:\n  freshet cache --redis-url redis://127.0.0.1:6379")]
    Cache(services::CacheArgs),

    /// Run the fetcher service, which polls sources and sends new content to the cache
    #[command(after_help = "Example:\n  freshet fetcher --cache-url 127.0.0.1:7420")]
    Fetcher(services::FetcherArgs),

    /// Run the reconciler service, which applies Components to the cluster in KUBECONFIG, or to the
    /// cluster of its pod
    #[command(after_help = "Example:\n  \
        freshet reconciler --cache-url 127.0.0.1:7420 --fetcher-url 127.0.0.1:7421")]
    Reconciler(services::ReconcilerArgs),
}

impl Command {
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Run(args) => Box::pin(args.run()).await,
            Self::Status(args) => args.run().await,
            Self::Ui(args) => Box::pin(args.run()).await,
            Self::Tree(args) => args.run().await,
            Self::Health(args) => args.run().await,
            Self::Diff(args) => args.run().await,
            Self::History(args) => args.run().await,
            Self::Create(args) => args.run().await,
            Self::Approve(args) => args.run().await,
            Self::Rollback(args) => Box::pin(args.run()).await,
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
            Self::Digest(args) => args.run().await,
            Self::Ready(args) => args.run().await,
            Self::Crds => output::print(
                &freshet_api::crds()
                    .iter()
                    .map(freshet_manifest::to_yaml)
                    .collect::<Vec<_>>()
                    .join("---\n"),
            ),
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
    fn every_command_has_an_example_and_every_flag_a_description() {
        for command in Command::command().get_subcommands() {
            let name = command.get_name();
            let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(examples.contains(&format!("freshet {name}")), "{name} has no example");
            for flag in command.get_arguments() {
                let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
                assert!(help.starts_with(char::is_uppercase), "{name} {}: {help}", flag.get_id());
            }
        }
    }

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
