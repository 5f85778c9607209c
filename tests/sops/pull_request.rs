//! `freshet diff --base` on encrypted files.

use serde_json::json;

use super::{Key, assert_no_secret, with_decryption};
use crate::checkouts::{component, folder, in_fleet};
use crate::support::{assert_has, freshet, manifest};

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
