//! Development tasks: `cargo xtask <task>`.

mod bench;
mod cargo;
mod chaos;
mod compare_helm;
mod demo;
mod e2e;
mod generate;
mod ha_stack;
mod lint;
mod memory;
mod recovery;
mod transcript;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

/// The benchmark's clients share two cores with what they measure.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CHART: &str = "deploy/helm/freshet";

#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Task {
    /// Measure speed, requests and memory beside the floor, kubectl and Helm
    Bench(bench::Args),
    /// Publish, edit and delete at random while things break, and check what Freshet did
    Chaos(chaos::Args),
    /// Take each chart of a folder through its life with Helm and with Freshet, and compare
    CompareHelm(compare_helm::Args),
    /// Show new bytes at one URL reach a throwaway cluster
    Demo {
        /// Stay up afterwards, and say what to try
        #[arg(long)]
        keep: bool,
        /// Stay up afterwards, and open the web page in a browser
        #[arg(long)]
        ui: bool,
        /// Check that the demo prints what README.md shows
        #[arg(long, conflicts_with_all = ["keep", "ui"])]
        check_readme: bool,
    },
    /// Build the image, then try the chart and the tutorial on a one-node cluster, and Compose
    E2e(e2e::Args),
    /// Write the gRPC code, the CRD and the generated pages of docs/reference
    Generate,
    /// Run every linter, and check that generated files are current
    Lint,
    /// Deliver many large sources at once, with each service under the chart's memory limit
    Memory(memory::Args),
    /// Measure how soon the cluster converges after each kind of failure
    Recovery(recovery::Args),
}

#[tokio::main]
async fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Bench(args) => args.run().await,
        Task::CompareHelm(args) => args.run().await,
        Task::Demo { check_readme: true, .. } => demo::check_readme().await,
        Task::Demo { keep, ui, .. } => demo::run(keep || ui, ui).await,
        Task::E2e(args) => args.run().await,
        Task::Generate => generate::write(),
        Task::Lint => lint::run(),
        Task::Chaos(args) => args.run().await,
        Task::Memory(args) => args.run().await,
        Task::Recovery(args) => args.run().await,
    };
    if let Err(error) = result {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn heading(text: &str) {
    println!("\n== {text}");
}

/// The words of `text`, with one space between them.
fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The top of the checkout. Asked at run time, since checkouts may share a target folder.
fn root() -> std::path::PathBuf {
    let own =
        std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into());
    Path::new(&own).join("../..")
}
