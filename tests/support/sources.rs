//! For tests of the kinds of source.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_testbed::{Origin, Output, Scratch, tools};
use serde_json::{Value, json};

use super::{freshet, gzip, manifest};

/// The variable that has Freshet find Helm, kustomize and sops.
pub fn with_programs() -> (String, String) {
    ("PATH".into(), tools::search_path(&["helm", "kustomize", "sops"]).unwrap())
}

/// Content that begins with `->` is a link.
pub fn tar(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in files {
        // The library would refuse a bad path.
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        let target = content.strip_prefix("->");
        if let Some(target) = target {
            header.set_entry_type(tar::EntryType::Symlink);
            header.set_link_name(target).unwrap();
        }
        let content = if target.is_some() { "" } else { content };
        header.set_size(content.len() as u64);
        header.set_mtime(rand::random::<u32>().into());
        header.set_cksum();
        archive.append(&header, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

pub fn tgz(files: &[(&str, &str)]) -> Vec<u8> {
    gzip(&tar(files))
}

/// A spec with a source at `origin` that has `bytes`.
pub fn archive_source(origin: &Origin, bytes: Vec<u8>) -> Value {
    origin.put("/download", bytes);
    json!({"source": {"http": {"url": origin.url("/download")}, "interval": "1s"}})
}

/// What `freshet digest` prints for a folder of these files.
pub async fn digest_of(files: &[(&str, &str)]) -> String {
    let scratch = Scratch::new().unwrap();
    for (path, content) in files {
        scratch.write(path, content).unwrap();
    }
    freshet(&["digest", scratch.path().to_str().unwrap()], "")
        .await
        .success()
        .unwrap()
        .trim()
        .into()
}

async fn render(spec: &Value, keys: &Value, flags: &[&str]) -> Output {
    render_with(spec, keys, flags, &[]).await
}

/// Runs `freshet render`. `keys` are those of the Secret `login`.
pub async fn render_with(
    spec: &Value,
    keys: &Value,
    flags: &[&str],
    variables: &[(String, String)],
) -> Output {
    let encoded =
        keys.as_object().into_iter().flatten().map(|(key, text)| {
            (key.clone(), BASE64_STANDARD.encode(text.as_str().unwrap()).into())
        });
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "data": Value::Object(encoded.collect())});
    let component = json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": {"name": "app"}, "spec": spec});
    let mut command = std::process::Command::new(super::BINARY);
    command
        .args(["render", "-f", "-", "-o", "json"])
        .args(flags)
        .envs([with_programs()])
        .envs(variables.to_vec());
    freshet_testbed::run(command, manifest(&[component, secret])).await.unwrap()
}

/// "name=value" of each ConfigMap that `freshet render` gives.
pub async fn rendered(spec: &Value, keys: &Value) -> Vec<String> {
    let list: Value =
        serde_json::from_str(&render(spec, keys, &[]).await.success().unwrap()).unwrap();
    let maps =
        list["items"].as_array().unwrap().iter().filter(|object| object["kind"] == "ConfigMap");
    maps.map(|map| {
        format!(
            "{}={}",
            map["metadata"]["name"].as_str().unwrap(),
            map["data"]["value"].as_str().unwrap()
        )
    })
    .collect()
}

/// Why `freshet render` fails, which shows no credential.
pub async fn refusal(spec: &Value, keys: &Value, flags: &[&str]) -> String {
    let output = render(spec, keys, flags).await;
    assert!(output.code == Some(1) && !output.stderr.contains("hunter2"), "{spec}: {output:?}");
    output.stderr
}
