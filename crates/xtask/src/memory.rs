//! `cargo xtask memory`: many large sources at once, with each service under the chart's limit.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use freshet_testbed::{Burst, ControlPlane, SourceKind, Sources, StackOptions};
use serde_json::Value;

use crate::{CHART, cargo, heading, root};

const MIB: usize = 1 << 20;

/// The name, the kind, the number of sources, and the MiB of each.
const CASES: [(&str, SourceKind, usize, usize); 11] = [
    ("archives", SourceKind::Archive, 10, 50),
    ("chunked", SourceKind::Chunked, 10, 50),
    ("manifests", SourceKind::Manifest, 10, 50),
    ("compressed", SourceKind::Compressed, 4, 250),
    ("oci", SourceKind::Oci, 10, 50),
    ("git", SourceKind::Git, 10, 50),
    ("many-archives", SourceKind::Archive, 200, 5),
    ("many-git", SourceKind::Git, 50, 10),
    ("charts", SourceKind::Chart, 100, 0),
    ("indexes", SourceKind::Chart, 100, 10),
    ("hungry-charts", SourceKind::HungryChart, 6, 150),
];

#[derive(clap::Args)]
pub struct Args {
    /// Measure this binary, in place of a debug build
    #[arg(long, value_name = "PATH")]
    freshet: Option<PathBuf>,

    /// Multiply the chart's limits by this, to see how far a case goes over them
    #[arg(long, default_value_t = 1)]
    factor: usize,

    /// Run only these cases
    #[arg(value_parser = CASES.map(|case| case.0))]
    cases: Vec<String>,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let binary = std::path::absolute(self.freshet.map_or_else(cargo::build_freshet, Ok)?)?;
        let values = std::fs::read(root().join(CHART).join("values.yaml"))?;
        let values = freshet_manifest::parse(&values, &freshet_manifest::Limits::default())?;
        let caps = limits_in(&values)?.map(|bytes| bytes * self.factor);
        let max_memory = values["redis"]["maxMemory"].as_str().context("no redis.maxMemory")?;
        let plane = ControlPlane::start().await?;
        plane.install_crd().await?;
        heading("Peak MiB of the fetcher, the cache and the reconciler, with their programs");
        let mut has_failed = false;
        for (name, kind, count, size) in CASES {
            if !self.cases.is_empty() && !self.cases.iter().any(|it| it == name) {
                continue;
            }
            let mut sources = Sources::new().await?;
            sources.add(kind, count, size * MIB).await?;
            let mut burst = Burst::start(&binary, &plane, caps, StackOptions::default()).await?;
            let settings =
                ["CONFIG", "SET", "maxmemory", max_memory, "maxmemory-policy", "volatile-lru"];
            burst.stack.redis.command(&settings).await?;
            let began = Instant::now();
            let outcome = burst.deliver(&sources).await;
            has_failed |= outcome.is_err();
            let [fetcher, cache, reconciler] = burst.peaks.map(|bytes| bytes / MIB);
            let end =
                outcome.map_or_else(|it| it.to_string(), |()| format!("{:.0?}", began.elapsed()));
            println!("{name:14}{count:4} x{size:4} MiB {fetcher:6}{cache:6}{reconciler:6}  {end}");
        }
        ensure!(!has_failed, "a case has failed");
        Ok(())
    }
}

/// The default limits of the fetcher, the cache and the reconciler.
fn limits_in(values: &Value) -> Result<[usize; 3]> {
    let of = |service: &str| {
        let limit = values[service]["resources"]["limits"]["memory"].as_str();
        freshet_service::flag::size(limit.context("no limit")?).map_err(anyhow::Error::msg)
    };
    Ok([of("fetcher")?, of("cache")?, of("reconciler")?])
}
