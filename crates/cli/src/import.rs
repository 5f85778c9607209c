//! `freshet import`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use freshet_manifest::Limits;
use freshet_migrate::{Clusterctl, Imported, Options, Stock, Tool};

use crate::{input, output};

#[derive(clap::Args)]
#[group(id = "import")]
pub struct Args {
    /// Only the old objects with these names, each NAME or NAMESPACE/NAME
    names: Vec<String>,

    /// Old objects, with the sources, ConfigMaps and ProviderConfigs that they name; - for standard input
    #[arg(short, long, value_name = "FILE", required_unless_present = "live")]
    filename: Vec<PathBuf>,

    /// Read them from every namespace of the cluster
    #[arg(long, conflicts_with = "filename")]
    live: bool,

    /// Only those of this tool
    #[arg(long, value_name = "TOOL", value_parser = ["operator", "crossplane", "flux"])]
    from: Option<String>,

    /// The operator's clusterctl.yaml, for its image overrides and its providers' URLs
    #[arg(long, value_name = "FILE")]
    clusterctl_config: Option<PathBuf>,

    /// Freshet's own namespace, where the Components go
    #[arg(short, long, default_value = "freshet-system")]
    namespace: String,

    #[command(flatten)]
    cluster: crate::session::ClusterArgs,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let options = Options { namespace: self.namespace.clone(), clusterctl: self.clusterctl()? };
        let (mut imported, others) = freshet_migrate::import(&self.stock().await?, &options);
        imported.retain(|it| self.wants(it.tool));
        for name in &self.names {
            ensure!(
                imported.iter().any(|it| is_called(it, name)),
                "there is nothing to import that is called {name}"
            );
        }
        imported.retain(|it| {
            self.names.is_empty() || self.names.iter().any(|name| is_called(it, name))
        });
        for other in others {
            eprintln!("warning: {other}: not imported: no Component is made of this kind");
        }
        if let Some(tool) = &self.from {
            ensure!(
                !imported.is_empty(),
                "found nothing of {tool}; without --from, any tool's is taken"
            );
        }
        ensure!(
            !imported.is_empty(),
            "found no provider of Cluster API Operator, no Object of Crossplane and no Kustomization of Flux"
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
                "note: use kubectl create for these; apply would replace a Component of the same name, and prune its objects"
            );
        }
        let missing = imported.len() - documents.len();
        ensure!(missing == 0, "{missing} of {} could not be imported", imported.len());
        Ok(())
    }

    fn wants(&self, tool: Tool) -> bool {
        self.from.as_ref().is_none_or(|from| from == tool.name())
    }

    async fn stock(&self) -> Result<Stock> {
        if self.live {
            let cluster = self.cluster.open().await?;
            return Ok(freshet_migrate::read_cluster(&cluster, |tool| self.wants(tool)).await?);
        }
        let files = self.filename.iter().map(|path| input::objects(path));
        Ok(Stock::of_files(files.collect::<Result<Vec<_>>>()?.concat())?)
    }

    fn clusterctl(&self) -> Result<Clusterctl> {
        let Some(path) = &self.clusterctl_config else { return Ok(Clusterctl::default()) };
        let name = path.display().to_string();
        let file = freshet_manifest::parse(&input::bytes(path)?, &Limits::default())
            .context(name.clone())?;
        let clusterctl =
            Clusterctl::parse(&file).map_err(anyhow::Error::msg).context(name.clone())?;
        for note in &clusterctl.notes {
            eprintln!("warning: {name}: {note}");
        }
        Ok(clusterctl)
    }
}

fn is_called(imported: &Imported, name: &str) -> bool {
    let id = &imported.from;
    id.name == name
        || name.split_once('/') == id.namespace.as_deref().zip(Some(&*id.name))
            && id.namespace.is_some()
}
