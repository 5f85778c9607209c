//! `freshet diff --base` on encrypted files.

use freshet_testbed::Scratch;
use serde_json::json;

use super::{CHART, Key, assert_no_secret, with_decryption};
use crate::checkouts::{component, folder, in_fleet};
use crate::pull_requests::diff;
use crate::support::{app, assert_has, freshet, manifest};

#[tokio::test]
async fn a_changed_secret_shows_with_or_without_the_key_and_no_value_does() {
    let key = Key::new().await;
    let side = async |password: &str| {
        let dotenv = key.encrypt("dotenv", &[], format!("TOKEN={password}\n")).await;
        let kustomization = "resources: [db.yaml]\nconfigMapGenerator: [{name: env, envs: [a.env]}]\n\
            generatorOptions: {disableNameSuffixHash: true}";
        folder(&[
            ("app/kustomization.yaml", kustomization),
            ("app/db.yaml", &key.secret("db", password).await),
            ("app/a.env", &dotenv),
        ])
    };
    let sides = [side("hunter2old").await, side("hunter2new").await];
    let [base, source] = sides.each_ref().map(|side| side.path().to_str().unwrap());
    let app = component("app", &with_decryption(in_fleet("app")));
    let keys = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "sops-age"}, "stringData": key.entries()});
    for (file, has_key) in [(format!("{app}---\n{}", manifest(&[keys])), true), (app, false)] {
        let output = freshet(&["diff", "-f", "-", "--source", source, "--base", base], file).await;
        assert_eq!(output.code, Some(1), "{output:?}");
        assert_has(&output.stdout, "data.password");
        assert_has(&output.stdout, "data.TOKEN");
        assert_eq!(output.stdout.contains("rendered without Secret sops-age"), !has_key);
        assert!(!output.stdout.contains("ENC["), "{output:?}");
        assert_no_secret(&(output.stdout + &output.stderr));
    }
}

/// A checkout whose Component decrypts the folder `app`, and that lacks the keys.
fn checkout(files: &[(&str, &str)]) -> Scratch {
    let app = component("app", &with_decryption(in_fleet("app")));
    folder(&[&[("clusters/app.yaml", &*app)], files].concat())
}

fn chart(values: &str, data: &str) -> Scratch {
    let template =
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app\ndata:\n{data}");
    let files = [("app/values.yaml", values), ("app/templates/a.yaml", &template)];
    checkout(&[("app/Chart.yaml", CHART.1), files[0], files[1]])
}

#[tokio::test]
async fn a_decrypted_value_is_masked_in_json_and_in_a_url() {
    let key = Key::new().await;
    let values = key.encrypt("yaml", &[], "pw: p@ss w0rd/+<x>").await;
    let data = "  url: u:{{ .Values.pw | urlquery }}@db\n  json: {{ .Values | toJson | quote }}\n";
    let sides = [chart(&values, "  a: b"), chart(&values, data)];
    let keys = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "sops-age"}, "stringData": key.entries()});
    for side in &sides {
        side.write("clusters/keys.yaml", manifest(std::slice::from_ref(&keys))).unwrap();
    }
    let text = diff(sides.each_ref(), &[], 1).await.stdout;
    assert_has(&text, "u:***@db");
    assert!(text.replace('\\', "").contains(r#"{"pw":"***"}"#), "{text}");
}

#[tokio::test]
async fn without_keys_numbers_and_booleans_keep_their_types() {
    let key = Key::new().await;
    let side = async |values: &str| {
        let data = "  mode: {{ if .Values.debug }}loud{{ else }}quiet{{ end }}\n";
        let side = chart(&key.encrypt("yaml", &[], values).await, data);
        let schema =
            json!({"properties": {"port": {"type": "integer"}, "ratio": {"type": "number"}}});
        side.write("app/values.schema.json", schema.to_string()).unwrap();
        side
    };
    let base = side("port: 80\nratio: 0.5\ndebug: true").await;
    let source = side("port: 80\nratio: 0.5\ndebug: false").await;
    let text = diff([&base, &source], &[], 1).await.stdout;
    assert_has(&text, "- loud\n    + quiet\n");
    assert_has(&text, "the ciphertext of app/values.yaml changes");
}

#[tokio::test]
async fn without_keys_a_file_is_read_and_refused_as_with_them() {
    let secret = Key::new().await.secret("db", "hunter2").await;
    let base = checkout(&[("app/db.yaml", &secret)]);
    let marked = format!("\u{feff}{secret}");
    let utf16: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [marked.into_bytes(), utf16] {
        let source = checkout(&[]);
        source.write("app/db.yaml", bytes).unwrap();
        diff([&base, &source], &[], 0).await;
    }
    let stripped = checkout(&[("app/db.yaml", secret.split_once("sops:").unwrap().0)]);
    assert_has(diff([&base, &stripped], &[], 2).await.stderr, "without the metadata");
}

#[tokio::test]
async fn an_encrypted_secret_that_a_component_names_is_not_passed_over_in_silence() {
    let key = Key::new().await;
    let mut spec = in_fleet("app");
    spec["variables"] = json!({"from": [{"secretRef": {"name": "vars"}}]});
    let side = async |password: &str| {
        folder(&[
            ("clusters/app.yaml", &component("app", &spec)),
            ("clusters/vars.yaml", &key.secret("vars", password).await),
            ("app/app.yaml", &app("${password}")),
        ])
    };
    let (base, source) = (side("hunter2old").await, side("hunter2new").await);
    let markdown = diff([&base, &source], &["-o", "markdown"], 0).await.stdout;
    assert_has(&markdown, "the ciphertext of Secret vars changes");
    assert_eq!(diff([&base, &base], &[], 0).await.stderr, "no difference: freshet-system/app\n");

    let root = source.path().to_str().unwrap();
    let output = freshet(&["render", "-f", root, "--source", root], "").await;
    assert_has(&output.stderr, "Secret freshet-system/vars is encrypted with SOPS");
}
