//! What a chart generates at random stays, and hides no change.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::helm::{chart, showing};
use crate::support::{World, archive_source, tgz};

/// The value of `key` in a Secret.
pub fn text_in(secret: &Value, key: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap()).unwrap())
        .unwrap()
}

#[tokio::test]
async fn what_a_chart_draws_at_random_outlasts_upgrades_restarts_and_a_lost_record() {
    let mut world = World::new().await;
    let secret = r#"{{ $ca := genCAWithKey "a" 1 (genPrivateKey "ecdsa") }}
apiVersion: v1
kind: Secret
metadata: {name: drawn, annotations: {made: {{ now | unixEpoch | quote }}}}
data:
  password: {{ randAscii 20 | b64enc }}
  ca.crt: {{ b64enc $ca.Cert }}
stringData:
  config: |
    level: LEVEL
    token: {{ randAlphaNum 20 }}
"#;
    let release = |value: &str, level| {
        chart(
            "1.0.0",
            &[
                ("templates/app.yaml", &showing(&format!("{value:?}"))),
                ("templates/secret.yaml", &secret.replace("LEVEL", level)),
            ],
        )
    };
    world.declare("app", &archive_source(&world.origin, release("one", "1"))).await;
    let uid = world.delivers("app", "one").await["metadata"]["uid"].take();
    let path = world.path("secrets", "drawn");
    let (first, audit) =
        (world.kube.get(&path).await.unwrap()["data"].take(), world.audit.from_now());

    world.origin.put("/download", release("two", "1"));
    world.delivers("app", "two").await;
    world.settle("app").await;
    world.stack.reconciler.restart().await.unwrap();
    world.settle("app").await;
    assert_eq!(audit.managed_writes().unwrap(), ["configmaps/app"]);

    world.stack.reconciler.process.kill();
    world.kube.delete(&path).await.unwrap();
    world.stack.reconciler.restart().await.unwrap();
    world.until(&path, |secret| secret["data"] == first).await;

    world.stack.reconciler.process.kill();
    world
        .kube
        .delete(&world.path("secrets", &format!("freshet-{}", uid.as_str().unwrap())))
        .await
        .unwrap();
    world.origin.put("/download", release("three", "2"));
    world.stack.reconciler.restart().await.unwrap();
    world.delivers("app", "three").await;
    let last = world.kube.get(&path).await.unwrap()["data"].take();
    assert_eq!([&last["password"], &last["ca.crt"]], [&first["password"], &first["ca.crt"]]);
    let config = |data: &Value| {
        String::from_utf8(
            base64::Engine::decode(
                &base64::prelude::BASE64_STANDARD,
                data["config"].as_str().unwrap(),
            )
            .unwrap(),
        )
        .unwrap()
    };
    assert_eq!(config(&last), config(&first).replace("level: 1", "level: 2"));
}

#[tokio::test]
async fn a_changed_input_arrives_and_an_unchanged_one_writes_nothing() {
    let world = World::new().await;
    let secret = r#"{{ $password := randAscii 16 }}
{{ $ca := genSelfSignedCertWithKey .Values.host nil (list .Values.host) 1 (genPrivateKey "ecdsa") }}
apiVersion: v1
kind: Secret
metadata: {name: drawn}
data:
  password: {{ b64enc $password }}
  url: {{ printf "postgres://app:%s@%s/db" $password .Values.host | b64enc }}
  users: {{ htpasswd "me" (printf "%s!" .Values.login) | b64enc }}
  crt: {{ b64enc $ca.Cert }}
  key: {{ b64enc $ca.Key }}
  other: {{ printf "%s %s %d %s" (tpl .Values.token .) .Values.host (randInt 1 999999999) uuidv4 | b64enc }}
  bytes: {{ randBytes 24 }}
  signing: {{ genPrivateKey "ecdsa" | b64enc }}
  long: {{ randAlphaNum (add 32 (len .Values.login) | int) | b64enc }}
{{ if ne (len $password) 16 }}{{ fail "the length is wrong" }}{{ end }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate-{{ randAlphaNum 8 | lower }}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: {{ .Values.host }}}]}}}
"#;
    let flags = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: flags}\ndata:\n  value: \
        '{{ range keys .Values.flags }}{{ . }}={{ get $.Values.flags . }} {{ end }}'";
    let subchart = tgz(&[
        ("sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}"),
        ("sub/templates/flags.yaml", flags),
    ]);
    let files = [
        ("templates/app.yaml", &*showing(".Values.step")),
        ("templates/secret.yaml", secret),
        ("values.yaml", "token: \"{{ printf \\\"%s\\\" (randAlpha 12) }}\""),
    ];
    let mut spec = archive_source(&world.origin, with_subchart(&chart("1.0.0", &files), &subchart));
    let mut change = async |step: &str, host: &str, login: &str, flag: &str| {
        let flags = json!({"a": flag, "b": "2", "c": "3", "d": "4", "e": "5"});
        spec["helmRelease"]["values"] =
            json!({"step": step, "host": host, "login": login, "sub": {"flags": flags}});
        let audit = world.audit.from_now();
        world.declare("app", &spec).await;
        world.delivers("app", step).await;
        world.settle("app").await;
        (
            world.kube.get(&world.path("secrets", "drawn")).await.unwrap(),
            audit.managed_writes().unwrap(),
        )
    };
    let (first, _) = change("one", "old.test", "a", "old").await;
    assert_eq!(change("two", "old.test", "a", "old").await.1, ["configmaps/app"]);

    let (last, _) = change("three", "new.test", "bb", "new").await;
    assert_eq!(world.value("flags").await, "a=new b=2 c=3 d=4 e=5 ");
    for key in ["password", "url", "other", "signing"] {
        assert_eq!(text_in(&last, key), text_in(&first, key).replace("old.test", "new.test"));
    }
    assert_eq!(last["data"]["bytes"], first["data"]["bytes"]);
    for key in ["users", "crt", "key", "long"] {
        assert_ne!(last["data"][key], first["data"][key], "{key}");
    }
}

/// `chart` with a packaged subchart.
fn with_subchart(chart: &[u8], subchart: &[u8]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(chart)).entries().unwrap() {
        let entry = entry.unwrap();
        archive.append(&entry.header().clone(), entry).unwrap();
    }
    let mut header = tar::Header::new_gnu();
    header.set_size(subchart.len() as u64);
    archive.append_data(&mut header, "app/charts/sub-1.0.0.tgz", subchart).unwrap();
    crate::support::gzip(&archive.into_inner().unwrap())
}

#[tokio::test]
async fn a_certificate_stays_while_the_ca_that_the_chart_looks_up_does() {
    let world = World::new().await;
    let secret = r#"{{ $ca := genCAWithKey "ca" 1 (genPrivateKey "ecdsa") }}
{{ with (lookup "v1" "Secret" .Release.Namespace .Values.ca).data }}{{ $ca = buildCustomCert .crt .key }}{{ end }}
{{ $leaf := genSignedCert "leaf" nil nil 1 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: own}
data: {crt: {{ b64enc $ca.Cert }}, key: {{ b64enc $ca.Key }}}
---
apiVersion: v1
kind: Secret
metadata: {name: leaf}
data: {crt: {{ b64enc $leaf.Cert }}, key: {{ b64enc $leaf.Key }}}
{{ $other := genCAWithKey "ca" 1 (genPrivateKey "ecdsa") }}
---
apiVersion: v1
kind: Secret
metadata: {name: given}
data: {crt: {{ b64enc $other.Cert }}, key: {{ b64enc $other.Key }}}
"#;
    let files = [("templates/app.yaml", &*showing(".Values.step")), ("templates/a.yaml", secret)];
    let mut spec = archive_source(&world.origin, chart("1.0.0", &files));
    let mut leaves = Vec::new();
    for (step, ca) in [("one", "own"), ("two", "own"), ("three", "given")] {
        spec["helmRelease"]["values"] = json!({"step": step, "ca": ca});
        world.declare("app", &spec).await;
        world.delivers("app", step).await;
        leaves.push(world.kube.get(&world.path("secrets", "leaf")).await.unwrap()["data"].take());
    }
    assert_eq!(leaves[0], leaves[1]);
    assert!(leaves[2]["crt"] != leaves[1]["crt"] && leaves[2]["key"] != leaves[1]["key"]);
}
