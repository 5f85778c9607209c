//! `freshet import`: prints Components for the objects of other delivery tools.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use freshet_manifest::Limits;
use freshet_migrate::{Clusterctl, ImportInput, Imported, Options, Tool};

use crate::{input, output};

/// The flags of `freshet import`.
#[derive(clap::Args)]
#[group(id = "import")]
pub struct Args {
    /// Import only the objects with these names, each as NAME or NAMESPACE/NAME
    names: Vec<String>,

    /// A file with the objects to import, and the sources, ConfigMaps and ProviderConfigs that they
    /// refer to. Use - for standard input
    #[arg(short, long, value_name = "FILE", required_unless_present = "live")]
    filename: Vec<PathBuf>,

    /// Read the objects to import from all namespaces of the cluster, instead of from a file
    #[arg(long, conflicts_with = "filename")]
    live: bool,

    /// Import only the objects of this tool. `operator` is Cluster API Operator
    #[arg(long, value_name = "TOOL", value_parser = ["operator", "crossplane", "flux"])]
    from: Option<String>,

    /// The clusterctl.yaml of Cluster API Operator, to take image overrides and provider URLs from
    #[arg(long, value_name = "FILE")]
    clusterctl_config: Option<PathBuf>,

    /// The namespace for the new Components. Use the namespace where Freshet is installed
    #[arg(short, long, default_value = "freshet-system")]
    namespace: String,

    #[command(flatten)]
    cluster: crate::session::ClusterArgs,
}

impl Args {
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        let options = Options { namespace: self.namespace.clone(), clusterctl: self.clusterctl()? };
        let (mut imported, others) = freshet_migrate::import(&self.read_input().await?, &options);
        imported.retain(|it| self.includes_tool(it.tool));
        for name in &self.names {
            ensure!(
                imported.iter().any(|it| matches_name(it, name)),
                "found no object named {name} to import"
            );
        }
        imported.retain(|it| {
            self.names.is_empty() || self.names.iter().any(|name| matches_name(it, name))
        });
        for other in others {
            eprintln!(
                "warning: {other}: not imported: this kind cannot be converted to a Component"
            );
        }
        if let Some(tool) = &self.from {
            ensure!(
                !imported.is_empty(),
                "found nothing to import from {tool}; omit --from to import from any tool"
            );
        }
        ensure!(
            !imported.is_empty(),
            "found nothing to import: no Cluster API Operator provider, \
             Crossplane Object or Flux Kustomization"
        );

        let mut documents = Vec::new();
        for Imported { from, component, notes, .. } in &imported {
            match component {
                Ok(component) => documents.push(freshet_manifest::to_yaml(component)),
                Err(why) => eprintln!("error: {from}: {why}"),
            }
            for note in notes {
                eprintln!("warning: {from}: {note}");
            }
        }
        output::print(&documents.join("---\n"))?;
        if !self.live && !documents.is_empty() {
            eprintln!(
                "note: use kubectl create for these Components. \
                 kubectl apply would overwrite an existing Component of the same name, \
                 and Freshet would then prune that Component's objects"
            );
        }
        let missing = imported.len() - documents.len();
        ensure!(missing == 0, "{missing} of {} objects could not be imported", imported.len());
        Ok(())
    }

    fn includes_tool(&self, tool: Tool) -> bool {
        self.from.as_ref().is_none_or(|from| from == tool.name())
    }

    async fn read_input(&self) -> Result<ImportInput> {
        if self.live {
            let cluster = self.cluster.open().await?;
            return Ok(
                freshet_migrate::read_cluster(&cluster, |tool| self.includes_tool(tool)).await?
            );
        }
        let files = self.filename.iter().map(|path| input::read_objects(path));
        Ok(ImportInput::from_files(files.collect::<Result<Vec<_>>>()?.concat())?)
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

/// `name` is `NAME` or `NAMESPACE/NAME`.
fn matches_name(imported: &Imported, name: &str) -> bool {
    let id = &imported.from;
    id.name == name
        || name.split_once('/') == id.namespace.as_deref().zip(Some(&*id.name))
            && id.namespace.is_some()
}
