//! `cargo xtask bench`: Freshet beside the floor, kubectl and Helm. docs/performance.md has the method.

mod charts;
mod cluster;
mod components;
mod delay;
mod figures;
mod fleet;
mod objects;
mod page;
mod peers;
mod plot;
mod repository;
mod subscribers;
mod table;
mod tenants;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use self::figures::{Figures, Run, Tool};
use crate::{cargo, heading};

const FLEET_RUNS: u16 = 3;

/// The builds of `freshet` to measure.
struct Builds {
    own: PathBuf,
    baseline: Option<PathBuf>,
}

impl Builds {
    fn each(&self) -> impl Iterator<Item = (Tool, &Path)> {
        let baseline = self.baseline.as_deref().map(|it| (Tool::Baseline, it));
        [(Tool::Freshet, &*self.own)].into_iter().chain(baseline)
    }
}

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// The folder of podinfo's chart, for the scene `charts`
    #[arg(long, value_name = "DIR")]
    chart: Option<PathBuf>,
    /// An earlier build of freshet, for the targets that compare with one
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Draw the peers' scene into this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// A build of freshet to measure in place of this checkout's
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
    /// 1,100 Components for a minute, and a restart
    Rest,
    /// The same with 10,000, and `freshet status`. It is played in at most three runs
    Fleet,
    /// 100 releases of a chart, and a restart
    Charts,
    /// With 20 ms of delay to the API server
    Delay,
    /// The time of a commit to a Git repository with 10 and with 1,000 Components
    Commit,
    /// A commit to a Git repository with 200 Components
    Repository,
    /// A Git repository of 1 GiB
    LargeRepository,
    /// 100 and 1,000 subscribers
    Subscribers,
    /// The web page with 5,000 Components
    Page,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let scenes = if self.scenes.is_empty() { Scene::value_variants() } else { &self.scenes };
        ensure!(
            self.chart.is_some() || !scenes.contains(&Scene::Charts),
            "the scene `charts` needs --chart; to leave it out, name the other scenes"
        );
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
        let baseline = self.baseline.as_deref().map(Path::canonicalize).transpose()?;
        let builds = Builds { own: binary, baseline };
        let chart = self.chart.as_deref().map(Path::canonicalize).transpose()?.unwrap_or_default();
        let mut figures = Figures::default();
        for number in 1..=self.runs {
            let mut run = Run::default();
            for scene in scenes.iter().filter(|it| **it != Scene::Fleet || number <= FLEET_RUNS) {
                eprintln!("run {number} of {}: {scene:?}", self.runs);
                scene.play(&builds, &chart, &mut run).await?;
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
    async fn play(self, builds: &Builds, chart: &Path, run: &mut Run) -> Result<()> {
        let binary = &*builds.own;
        match self {
            Self::Peers => peers::measure(run).await,
            Self::Objects => objects::thousand(builds, run).await,
            Self::ManyObjects => objects::ten_thousand(binary, run).await,
            Self::Components => components::install(binary, run).await,
            Self::Tenants => tenants::measure(binary, run).await,
            Self::Rest => fleet::thousand(binary, run).await,
            Self::Fleet => fleet::ten_thousand(builds, run).await,
            Self::Charts => charts::measure(builds, chart, run).await,
            Self::Delay => delay::measure(binary, run).await,
            Self::Commit => repository::commits(binary, run).await,
            Self::Repository => repository::shared(binary, run).await,
            Self::LargeRepository => repository::large(binary, run).await,
            Self::Subscribers => subscribers::measure(binary, run).await,
            Self::Page => page::measure(binary, run).await,
        }
    }
}

fn rerun_optimized() -> Result<()> {
    let mut cargo: Command = cargo::command();
    cargo.args(["run", "--release", "--bin", "xtask", "--"]).args(std::env::args_os().skip(1));
    ensure!(cargo.current_dir(".").status()?.success(), "the benchmark failed");
    Ok(())
}
