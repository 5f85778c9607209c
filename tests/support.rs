//! What the tests share.

mod cache;
pub mod cloud;
mod jwt;
mod planes;
mod sources;
mod world;

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use anyhow::ensure;
use freshet_testbed::{Output, Service, wait_for};
use serde_json::{Value, json};

pub use self::cache::{LoneCache, grpcurl};
pub use self::jwt::{RsaKey, claims_of, unsigned_jwt};
pub use self::planes::{CLUSTER_ID, far_plane, new_plane, shared_plane};
pub use self::sources::{
    archive_source, digest_of, refusal, render_with, rendered, tar, tgz, with_programs,
};
pub use self::world::{Flags, Services, World};

pub const BINARY: &str = env!("CARGO_BIN_EXE_freshet");

pub async fn freshet(args: &[&str], input: impl AsRef<[u8]>) -> Output {
    let mut command = Command::new(BINARY);
    command.args(args).envs([with_programs()]);
    freshet_testbed::run(command, input).await.unwrap()
}

/// The folder of public install files. A test that calls this must be `#[ignore]`d.
pub fn corpus() -> PathBuf {
    let folder = std::env::var_os("FRESHET_CORPUS").filter(|folder| !folder.is_empty());
    folder
        .expect("set FRESHET_CORPUS to the folder of install files: see docs/development.md")
        .into()
}

/// The value of one series, as `/metrics` writes its name and labels.
pub async fn metric(service: &Service, series: &str) -> Option<f64> {
    let (_, text) = service.admin("/metrics").await.unwrap();
    text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let check = async || {
        ensure!(holds().await, "it did not happen");
        Ok(())
    };
    wait_for(what, check).await.unwrap();
}

/// A ConfigMap with one key, `value`.
pub fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": value}})
}

/// A manifest of the ConfigMap `app` alone.
pub fn app(value: &str) -> String {
    manifest(&[config_map("app", value)])
}

pub fn manifest(objects: &[Value]) -> String {
    objects.iter().map(freshet_manifest::to_yaml).collect::<Vec<_>>().join("---\n")
}

/// A CRD that takes any fields.
pub fn crd(group: &str, kind: &str, plural: &str, scope: &str) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    })
}

/// Null if there is none.
pub fn condition<'a>(component: &'a Value, name: &str) -> &'a Value {
    let mut conditions = component["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Text that does not compress.
pub fn noise(bytes: usize) -> String {
    use base64::Engine;
    let mut random = vec![0; bytes * 3 / 4];
    rand::fill(&mut random[..]);
    base64::prelude::BASE64_STANDARD.encode(random)
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "no {part:?} in: {}", text.as_ref());
}

/// With the label that sends it through `World::webhook`.
pub fn hooked(mut object: Value) -> Value {
    object["metadata"]["labels"]["hooked"] = "yes".into();
    object
}

pub fn deployment(name: &str) -> Value {
    let pod = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": name, "image": "none"}]}});
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": pod});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
}
