//! The committed files that are made from others: the gRPC code, the CRDs and the reference pages.

mod annotations;
mod chart_values;
mod crd;
mod flags;
mod help;
mod markdown;
mod metrics;
mod reasons;

use std::fs;

use anyhow::{Context, Result, ensure};
use prost::Message;

pub use self::markdown::slug;
use crate::{CHART, cargo, root};

/// The path and the content of each file.
type Files = Vec<(&'static str, Vec<u8>)>;

/// The code comes first, because the pages need a `freshet` that is built from that code.
const STAGES: [fn() -> Result<Files>; 2] = [code, pages];

pub fn write() -> Result<()> {
    for stage in STAGES {
        for (path, content) in outdated(stage()?) {
            fs::write(root().join(path), content)
                .with_context(|| format!("cannot write {path}"))?;
        }
    }
    Ok(())
}

pub fn check() -> Result<()> {
    for stage in STAGES {
        let paths: Vec<_> = outdated(stage()?).into_iter().map(|(path, _)| path).collect();
        ensure!(paths.is_empty(), "out of date: {}. Run cargo xtask generate", paths.join(", "));
    }
    Ok(())
}

/// Only these files are written, because an untouched file rebuilds nothing.
fn outdated(mut files: Files) -> Files {
    files.retain(|(path, content)| fs::read(root().join(path)).ok().as_ref() != Some(content));
    files
}

fn code() -> Result<Files> {
    let protos = ["freshet/v1/cache.proto", "freshet/v1/fetcher.proto"];
    let mut descriptors = protox::compile(protos, [root().join("proto")])?;
    for imported in descriptors.file.iter_mut().filter(|file| file.package() != "freshet.v1") {
        imported.source_code_info = None;
    }
    let encoded = descriptors.encode_to_vec();
    let out = tempfile::tempdir()?;
    tonic_prost_build::configure()
        .out_dir(out.path())
        .emit_rerun_if_changed(false)
        .bytes(".")
        .btree_map(".")
        .skip_debug([".freshet.v1.Credentials", ".freshet.v1.WorkloadIdentity"])
        .compile_fds(descriptors)?;
    Ok(vec![
        ("crates/proto/src/generated/freshet.v1.rs", fs::read(out.path().join("freshet.v1.rs"))?),
        ("crates/proto/src/generated/descriptors.bin", encoded),
        (
            "deploy/helm/freshet/files/crd.yaml",
            freshet_api::crds()
                .iter()
                .map(freshet_manifest::to_yaml)
                .collect::<Vec<_>>()
                .join("---\n")
                .into_bytes(),
        ),
    ])
}

fn pages() -> Result<Files> {
    let of_chart = |name: &str| {
        fs::read_to_string(root().join(CHART).join(name))
            .with_context(|| format!("cannot read {CHART}/{name}"))
    };
    let values = chart_values::page(&of_chart("values.yaml")?, &of_chart("values.schema.json")?)?;
    let [_, set, notifier] = &freshet_api::crds()[..] else { anyhow::bail!("a CRD has no page") };
    Ok(vec![
        ("docs/reference/crd-notifier.md", crd::short_page(notifier, "notifications.md")?.into()),
        ("docs/reference/crd-set.md", crd::short_page(set, "sets.md")?.into()),
        ("docs/reference/chart-values.md", values.into()),
        ("docs/reference/crd.md", crd::page(&freshet_api::crd())?.into()),
        ("docs/reference/flags.md", flags::page(&cargo::build_freshet()?)?.into()),
        ("docs/reference/metrics.md", metrics::page().into()),
        ("docs/reference/reasons.md", reasons::page()?.into()),
    ])
}
