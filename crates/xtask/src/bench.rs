//! `cargo xtask bench`: Freshet beside the floor, kubectl and Helm. docs/performance.md has the method.

mod cluster;
mod components;
mod figures;
mod objects;
mod page;
mod peers;
mod plot;
mod reading;
mod repository;
mod subscribers;
mod table;
mod tenants;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use self::figures::{Figures, Run};
use crate::{cargo, heading};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// The bundle.yaml of prometheus-operator [default: the one in `FRESHET_CORPUS`]
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    /// Draw the peers' scene into this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// A build of freshet to measure in place of this checkout's, in all scenes but `reading`
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Run only these scenes
    scenes: Vec<Scene>,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
enum Scene {
    /// kubectl and Helm with 1,000 objects
    Peers,
    /// 1,000 objects: the first apply, a change, repairs and memory
    Objects,
    /// 10,000 objects, and a restart
    ManyObjects,
    /// 100 and 1,000 Components
    Components,
    /// One tenant beside another with 1,000 Components
    Tenants,
    /// 100 Components for a minute
    Rest,
    /// A commit to a Git repository with 200 Components
    Repository,
    /// A Git repository of 1 GiB
    LargeRepository,
    /// 100 and 1,000 subscribers
    Subscribers,
    /// One large file
    Reading,
    /// The web page with 5,000 Components
    Page,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let scenes = if self.scenes.is_empty() { Scene::value_variants() } else { &self.scenes };
        let bundle = scenes.contains(&Scene::Reading).then(|| reading::find(self.bundle.clone()));
        let bundle = bundle.transpose()?.unwrap_or_default();
        // The floor and the subscribers run in this process, on the same cores as all else.
        let measures_only_binary =
            self.binary.is_some() && matches!(scenes, [Scene::Tenants | Scene::Page]);
        if cfg!(debug_assertions) && !measures_only_binary {
            return rerun_optimized();
        }
        let binary = match &self.binary {
            Some(path) => path.canonicalize()?,
            None => cargo::build_release()?,
        };
        let mut figures = Figures::default();
        for number in 1..=self.runs {
            let mut run = Run::default();
            for scene in scenes {
                eprintln!("run {number} of {}: {scene:?}", self.runs);
                scene.play(&binary, &bundle, &mut run).await?;
            }
            figures.add(run);
        }
        heading(&format!("Medians of {} runs (least to most)", self.runs));
        println!("\n{}\n{}", table::peers(&figures), table::targets(&figures));
        if let Some(path) = &self.plot {
            std::fs::write(path, plot::draw(&figures)?)?;
        }
        Ok(())
    }
}

impl Scene {
    async fn play(self, binary: &Path, bundle: &Path, run: &mut Run) -> Result<()> {
        match self {
            Self::Peers => peers::measure(run).await,
            Self::Objects => objects::thousand(binary, run).await,
            Self::ManyObjects => objects::ten_thousand(binary, run).await,
            Self::Components => components::install(binary, run).await,
            Self::Tenants => tenants::measure(binary, run).await,
            Self::Rest => components::rest(binary, run).await,
            Self::Repository => repository::shared(binary, run).await,
            Self::LargeRepository => repository::large(binary, run).await,
            Self::Subscribers => subscribers::measure(binary, run).await,
            Self::Page => page::measure(binary, run).await,
            Self::Reading => reading::measure(bundle, run).await,
        }
    }
}

fn rerun_optimized() -> Result<()> {
    let mut cargo: Command = cargo::command();
    cargo.args(["run", "--release", "--bin", "xtask", "--"]).args(std::env::args_os().skip(1));
    ensure!(cargo.current_dir(".").status()?.success(), "the benchmark failed");
    Ok(())
}
