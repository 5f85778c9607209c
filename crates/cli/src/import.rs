//! `freshet import`: prints Components for the objects of other delivery tools.

mod report;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use freshet_api::DeliveryTool;
use freshet_manifest::Limits;
use freshet_migrate::{Clusterctl, ImportInput, Migration, Report};

use crate::interrupt::until_signal;
use crate::render::RendererArgs;
use crate::{input, output};

const TOOLS: [(&str, DeliveryTool); 5] = [
    ("helm", DeliveryTool::Helm),
    ("flux", DeliveryTool::Flux),
    ("argocd", DeliveryTool::ArgoCd),
    ("operator", DeliveryTool::Operator),
    ("crossplane", DeliveryTool::Crossplane),
];

/// The flags of `freshet import`.
#[derive(clap::Args)]
#[group(id = "import")]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Args {
    /// Import only the objects with these names, each as NAME or NAMESPACE/NAME
    names: Vec<String>,

    /// A file with the objects to import and those that they refer to, or a folder of a repository,
    /// which is followed from its roots. Use - for standard input
    #[arg(short, long, value_name = "FILE", required_unless_present = "live")]
    filename: Vec<PathBuf>,

    /// Read the objects to import from all namespaces of the cluster, instead of from a file
    #[arg(long, conflicts_with = "filename")]
    live: bool,

    /// Import only the objects of this tool. `operator` is Cluster API Operator. Helm's releases are
    /// imported only with `helm`
    #[arg(long, value_name = "TOOL", value_parser = TOOLS.map(|(name, _)| name))]
    from: Option<String>,

    /// For Helm, the chart repository of the releases. Write NAME=URL for one chart or release, and
    /// repeat the flag. For a folder, the URL of its Git repository [default: the repositories of
    /// `helm repo add`, or the folder's remote]
    #[arg(long, value_name = "URL")]
    repository: Vec<String>,

    /// Save the repository to DIR, with Components in place of the old objects. DIR is a new folder,
    /// or the folder of -f itself
    #[arg(long, value_name = "DIR", conflicts_with_all = ["live", "names"])]
    write: Option<PathBuf>,

    /// With -f, dry-run the Components against the cluster, as --live does. A Component that would
    /// delete an object or restart a pod is suspended
    #[arg(long)]
    check: bool,

    /// With --live, skip the dry run. Nothing is then fetched
    #[arg(long, conflicts_with_all = ["check", "filename"])]
    no_check: bool,

    /// With -f, fetch nothing. Old objects in other repositories and in remote bases are not found
    #[arg(long, conflicts_with_all = ["check", "live"])]
    offline: bool,

    /// Import the Applications of an ApplicationSet one by one, and make no ComponentSet
    #[arg(long)]
    no_sets: bool,

    /// The clusterctl.yaml of Cluster API Operator, to take image overrides and provider URLs from
    #[arg(long, value_name = "FILE")]
    clusterctl_config: Option<PathBuf>,

    /// The namespace for the new Components. Use the namespace where Freshet is installed
    #[arg(short, long, default_value = "freshet-system")]
    namespace: String,

    #[command(flatten)]
    cluster: crate::session::ClusterArgs,

    #[command(flatten)]
    renderer: RendererArgs,
}

impl Args {
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        let report = until_signal(Box::pin(self.import())).await??;
        let counts = report::print(&report);
        if counts.all == 0 {
            match &self.from {
                Some(tool) => bail!(
                    "found nothing to import from {tool}; omit --from to import from other tools"
                ),
                None => bail!(
                    "found nothing to import: no Cluster API Operator provider, Crossplane Object, \
                     Kustomization, HelmRelease or Application. For what only the cluster has, pass --live, and for Helm's releases also --from helm"
                ),
            }
        }
        if let Some(folder) = &self.write {
            eprintln!(
                "note: {} files were changed or removed in {}",
                report.written.len(),
                folder.display()
            );
        }
        if let [cluster] = &report.clusters[..] {
            output::print(&report::manifests(cluster))?;
            self.advise(counts.all > counts.refused);
        } else {
            let folders: Vec<_> =
                report.clusters.iter().map(|it| format!("./{}", it.folder)).collect();
            let text = format!(
                "no Components are printed, because the folder has several clusters ({}); \
                 pass the folder of one cluster to -f",
                folders.join(", ")
            );
            ensure!(self.write.is_some(), text);
            eprintln!("note: {text}");
        }
        ensure!(
            counts.refused == 0,
            "{} of {} objects could not be imported",
            counts.refused,
            counts.all
        );
        ensure!(report.errors.is_empty(), "the import is not complete");
        Ok(())
    }

    fn advise(&self, has_components: bool) {
        if self.live || !has_components {
            return;
        }
        if !self.check {
            eprintln!(
                "note: there was no dry run. Before you create these Components, import with --check"
            );
        }
        eprintln!(
            "note: use kubectl create for these Components. \
             kubectl apply would overwrite an existing Component of the same name, \
             and Freshet would then prune that Component's objects"
        );
    }

    async fn import(&self) -> Result<Report> {
        let mut migration = Migration::default();
        migration.options.namespace.clone_from(&self.namespace);
        migration.options.clusterctl = self.clusterctl()?;
        migration.from = TOOLS
            .into_iter()
            .find(|(name, _)| self.from.as_deref() == Some(name))
            .map(|(_, tool)| tool);
        migration.names.clone_from(&self.names);
        migration.repositories.clone_from(&self.repository);
        migration.checks = self.check || self.live && !self.no_check;
        migration.is_offline = self.offline;
        migration.makes_sets = !self.no_sets;
        let renderer = self.renderer.renderer();
        if self.live {
            return Ok(Box::pin(migration.of_cluster(&self.cluster.open().await?, renderer)).await?);
        }
        ensure!(
            migration.from != Some(DeliveryTool::Helm),
            "Helm keeps its releases in the cluster; pass --live"
        );
        let (folders, files): (Vec<_>, Vec<_>) = self.filename.iter().partition(|it| it.is_dir());
        let objects = files.into_iter().map(|path| input::read_objects(path));
        let input = ImportInput::from_files(objects.collect::<Result<Vec<_>>>()?.concat())?;
        let cluster = if self.check { Some(self.cluster.open().await?) } else { None };
        let (cluster, write) = (cluster.as_ref(), self.write.as_deref());
        Ok(match folders[..] {
            [] if write.is_none() => Box::pin(migration.of_files(input, cluster, renderer)).await?,
            [] => bail!("--write needs a folder in -f"),
            [folder] => {
                Box::pin(migration.of_folder(folder, input, write, cluster, renderer)).await?
            }
            _ => bail!("-f takes one folder; name the folder that has them all"),
        })
    }

    fn clusterctl(&self) -> Result<Clusterctl> {
        let Some(path) = &self.clusterctl_config else { return Ok(Clusterctl::default()) };
        let name = path.display().to_string();
        let file = freshet_manifest::parse(&input::read_bytes(path)?, &Limits::default())
            .context(name.clone())?;
        let clusterctl =
            Clusterctl::parse(&file).map_err(anyhow::Error::msg).context(name.clone())?;
        for note in &clusterctl.notes {
            eprintln!("warning: {name}: {note}");
        }
        Ok(clusterctl)
    }
}
