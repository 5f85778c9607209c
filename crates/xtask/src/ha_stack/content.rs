//! The bytes that the origin serves for a release.

use std::collections::BTreeMap;

use anyhow::Result;
use freshet_manifest::{Content, Limits, to_yaml};
use freshet_proto::Digest;
use freshet_testbed::workload::manifest;
use serde_json::{Value, json};

/// One object is in every revision, and has its number.
pub const HEAD: &str = "head";
/// The key of a chart's random value, in the data of its head.
pub const PASSWORD: &str = "password";
/// The name of a chart's pre-install Job.
pub const HOOK: &str = "install";
/// Compressed, so many digests do not fit in the root of a record.
const PADDING_LINES: usize = 1500;

pub fn plain(name: &str, objects: &BTreeMap<String, usize>, is_padded: bool) -> Vec<u8> {
    let lines = 0..if is_padded { PADDING_LINES } else { 0 };
    let padding = lines.map(|line| format!("# {}\n", Digest::of(format!("{name} {line}")).hex()));
    let text = manifest(&config_maps(name, objects, None));
    std::iter::once(text).chain(padding).collect::<String>().into()
}

/// An archive in the form that the fetcher publishes, so that its digest is that of the source.
pub fn chart(name: &str, objects: &BTreeMap<String, usize>) -> Result<Vec<u8>> {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "none"}]});
    let hook = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": HOOK, "annotations": {"helm.sh/hook": "pre-install"}},
        "spec": {"template": {"spec": pod}},
    });
    let objects = config_maps(name, objects, Some("x{{ randAlphaNum 16 }}"));
    let files = [
        ("Chart.yaml", format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n")),
        ("templates/hook.yaml", to_yaml(&hook)),
        ("templates/objects.yaml", manifest(&objects)),
    ];
    let files = files.map(|(path, text)| (path.into(), text.into()));
    Ok(Content::of_folder(files.into(), &[], &Limits::default())?.into_blob().into())
}

fn config_maps(
    name: &str,
    objects: &BTreeMap<String, usize>,
    password: Option<&str>,
) -> Vec<Value> {
    let config_map = |(part, number): (&String, &usize)| {
        let mut data = json!({"revision": number.to_string()});
        if let Some(password) = password.filter(|_| part == HEAD) {
            data[PASSWORD] = password.into();
        }
        let metadata = json!({"name": format!("{name}.{part}")});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
    };
    objects.iter().map(config_map).collect()
}
