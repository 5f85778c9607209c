//! `cargo xtask compare-helm`: takes charts through their life with Helm and with Freshet, and
//! compares the results.
//!
//! Each tool has a control plane of its own, so that both can use the same names. A pair of
//! control planes runs one chart at a time, and is emptied for the next chart.

mod charts;
mod cluster;
mod compare;
mod freshet;
mod generated;
mod helm;
mod kept;
mod life;
mod object;
mod report;
mod shape;

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;

use self::charts::Chart;
use self::life::Pair;
use self::report::{Report, Verdict};
use crate::cargo;

/// A second pair of control planes takes as long to start as it saves on this many charts.
const CHARTS_FOR_A_PAIR: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// Charts, as folders or .tgz files. Beside a chart NAME may lie NAME.optional.yaml with values
    /// that turn parts on, NAME.required.yaml with values that it always needs, and
    /// NAME.cluster.yaml with objects that exist before it is installed
    folder: PathBuf,
    /// Compare only these charts. A `*` stands for any text
    names: Vec<String>,
    /// The binary to compare. By default it is built from this checkout
    #[arg(long, value_name = "PATH")]
    freshet: Option<PathBuf>,
    /// The most charts to compare at once. Each takes two control planes
    #[arg(long, default_value = "2")]
    jobs: NonZeroUsize,
    /// Also fail if both tools refuse a step, which leaves the later steps without a comparison
    #[arg(long)]
    strict: bool,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let charts = charts::find(&self.folder, &self.names)?;
        let binary = match &self.freshet {
            Some(path) => path
                .canonicalize()
                .with_context(|| format!("cannot find the binary {}", path.display()))?,
            None => cargo::build_freshet()?,
        };
        // Installed now, since the comparison of certificates cannot report that it is missing.
        freshet_testbed::tools::path("openssl")?;
        let began = Instant::now();
        let jobs = self.jobs.get().min(charts.len().div_ceil(CHARTS_FOR_A_PAIR));
        let width = charts.iter().map(|chart| chart.name.len()).max().unwrap_or_default();
        let queue = RefCell::new(charts.iter());
        let next = || queue.borrow_mut().next();
        let workers = (0..jobs).map(|_| work(&binary, &next, width));
        let reports: Vec<_> = try_join_all(workers).await?.into_iter().flatten().collect();

        let with = |verdict| -> Vec<_> {
            let matching = reports.iter().filter(|report| report.verdict() == verdict);
            matching.map(|report| report.chart.as_str()).collect()
        };
        let [same, refused, different, broken] =
            [Verdict::Same, Verdict::Refused, Verdict::Different, Verdict::Error].map(with);
        println!(
            "\n{} charts in {} s: {} same, {} refused by both, {} different, {} not compared",
            reports.len(),
            began.elapsed().as_secs(),
            same.len(),
            refused.len(),
            different.len(),
            broken.len()
        );
        ensure!(different.is_empty(), "Freshet differs from Helm on {}", different.join(", "));
        ensure!(broken.is_empty(), "cannot compare {}", broken.join(", "));
        ensure!(!self.strict || refused.is_empty(), "both tools refuse {}", refused.join(", "));
        ensure!(!same.is_empty(), "no chart went through its whole life");
        Ok(())
    }
}

/// Compares charts until `next` has no more.
async fn work<'a>(
    binary: &Path,
    next: &impl Fn() -> Option<&'a Chart>,
    width: usize,
) -> Result<Vec<Report>> {
    let mut pair = Pair::start(binary).await?;
    let mut reports = Vec::new();
    while let Some(chart) = next() {
        let began = Instant::now();
        let mut report = Report::new(&chart.name);
        if let Err(error) = pair.compare(chart, &mut report).await {
            report.error = Some(format!("{error:#}"));
        }
        print!("{}", report.describe(width, began.elapsed()));
        reports.push(report);
        if pair.reset().await.is_err() {
            pair = Pair::start(binary).await?;
        }
    }
    Ok(reports)
}
