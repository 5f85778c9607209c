//! The committed files that are made from others: the gRPC code and the CRD.

use std::fs;

use anyhow::{Context, Result, ensure};
use prost::Message;

use crate::root;

pub fn write() -> Result<()> {
    for (path, content) in files()? {
        let path = root().join(path);
        // An untouched file rebuilds nothing.
        if fs::read(&path).ok().as_ref() != Some(&content) {
            fs::write(&path, content)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    Ok(())
}

pub fn check() -> Result<()> {
    for (path, content) in files()? {
        let current = fs::read(root().join(path)).ok() == Some(content);
        ensure!(current, "{path} is out of date: run cargo xtask generate");
    }
    Ok(())
}

fn files() -> Result<[(&'static str, Vec<u8>); 3]> {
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
        .skip_debug([".freshet.v1.Credentials"])
        .compile_fds(descriptors)?;
    Ok([
        ("crates/proto/src/generated/freshet.v1.rs", fs::read(out.path().join("freshet.v1.rs"))?),
        ("crates/proto/src/generated/descriptors.bin", encoded),
        (
            "deploy/helm/freshet/files/crd.yaml",
            freshet_manifest::to_yaml(&freshet_api::crd()).into_bytes(),
        ),
    ])
}
