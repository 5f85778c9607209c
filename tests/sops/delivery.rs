//! Encrypted files on their way into a cluster, and all places where their values must not appear.

use freshet_testbed::Collector;
use serde_json::{Value, json};

use super::{CHART, Key, ONLY_DATA, assert_no_secret, decoded, secret, with_decryption};
use crate::support::{
    Flags, World, app, assert_has, deployment, digest_of, manifest, tgz, with_programs,
};

async fn world_with(variables: &[(String, String)]) -> World {
    let variables = [variables, &[with_programs()]].concat();
    World::with(Flags { variables: &variables, ..Flags::default() }).await
}

/// A chart that puts its encrypted values into a ConfigMap and a Deployment.
async fn chart(key: &Key, password: &str, replicas: &str) -> Vec<u8> {
    let values = format!(
        "password: {password}\nreplicas: {replicas}\nimage_unencrypted: web:{}",
        password.len()
    );
    let mut web = deployment("web");
    web["spec"]["replicas"] = "REPLICAS".into();
    let container = &mut web["spec"]["template"]["spec"]["containers"][0];
    container["image"] = "{{ .Values.image_unencrypted }}".into();
    container["env"] = json!([{"name": "URL", "value": "db://me:{{ .Values.password }}@db"}]);
    let templates = app("key={{ .Values.password }}") + "---\n" + &manifest(&[web]);
    tgz(&[
        CHART,
        ("values.yaml", &key.encrypt("yaml", &[], values).await),
        ("templates/all.yaml", &templates.replace("REPLICAS", "{{ .Values.replicas }}")),
    ])
}

#[tokio::test]
async fn a_refused_revision_leaves_the_last_one_and_a_corrected_key_is_used_at_once() {
    let (world, old, new) = (world_with(&[]).await, Key::new().await, Key::new().await);
    let release = async |key: &Key, password: &str| {
        let dotenv = key.encrypt("dotenv", &[], format!("PASSWORD={password}\n")).await;
        let generator =
            "secretGenerator: [{name: db, envs: [db.env], options: {disableNameSuffixHash: true}}]";
        let files = [("kustomization.yaml", generator), ("db.env", &dotenv)];
        world.origin.put("/app", tgz(&files));
        digest_of(&files).await
    };
    let path = world.path("secrets", "db");
    let password = async || decoded(&world.kube.get(&path).await.unwrap()["data"]["PASSWORD"]);
    let first = release(&old, "hunter2-old").await;
    let spec = world.http("/app", "1s");
    world.declare("app", &spec).await;
    let refusal = world.condition("app", "Fetched", "DecryptionFailed").await;
    assert_has(refusal, "db.env is encrypted with SOPS, and spec.decryption is not set");
    assert!(!world.kube.exists(&path).await.unwrap());

    world.secret("sops-age", &json!({"keys.txt": old.private})).await;
    world.declare("app", &with_decryption(spec)).await;
    assert_has(world.condition("app", "Fetched", "DecryptionFailed").await, "ends in .agekey");
    world.secret("sops-age", &old.entries()).await;
    world.applied("app", &first).await;
    assert_eq!(password().await, b"hunter2-old");

    let second = release(&new, "hunter2-new").await;
    assert_has(world.condition("app", "Fetched", "DecryptionFailed").await, &new.public);
    assert_eq!(password().await, b"hunter2-old");
    world.secret("sops-age", &new.entries()).await;
    world.applied("app", &second).await;
    assert_eq!(password().await, b"hunter2-new");

    // The record has the key that the first revision needs.
    world.says(0, "rollback app --wait").await;
    assert_eq!(password().await, b"hunter2-old");
}

#[tokio::test]
async fn no_decrypted_value_is_shown_or_cached() {
    let collector = Collector::start().unwrap();
    let (world, key) = (world_with(&collector.variables()).await, Key::new().await);
    world.secret("sops-age", &key.entries()).await;
    let mut spec = with_decryption(world.http("/app", "1s"));
    spec["revision"] = json!({"policy": "Approve"});
    publish(&world, &spec, chart(&key, "hunter2one", "1").await).await;
    let mut shown = world.says(1, "diff app").await;
    assert_has(&shown, "value: key=***");
    world.says(0, "approve app").await;
    world.delivers("app", "key=hunter2one").await;

    // The API server refuses the new Deployment, so the live one keeps the earlier password.
    publish(&world, &spec, chart(&key, "hunter2second", "-987654").await).await;
    shown += &world.says(2, "diff app").await;
    world.says(0, "approve app").await;
    assert_has(world.condition("app", "Applied", "ApplyFailed").await, "Invalid value: ***");
    shown += &world.get("app").await.to_string();
    shown += &world.freshet("status app", "").await.stdout;

    publish(&world, &spec, chart(&key, "hunter2thethird", "1").await).await;
    let diff = world.says(1, "diff app").await;
    assert_has(&diff, "    - web:10\n    + web:15\n");
    assert_has(&diff, r#"    - "db://me:***@db""#);
    let file = world.component("app", &spec).to_string();
    shown += &(diff + &format!("{:?}", world.freshet("diff -f -", &file).await));
    for words in ["diff app -o json", "diff app --from 1 --to 2"] {
        shown += &world.says(1, words).await;
    }
    shown += &(world.logs() + &format!("{:?}", (world.events("app", 3).await, collector.spans())));
    assert_no_secret(&shown);
    assert!(!shown.contains("987654"));

    let everything = "local all = {}
        for _, key in ipairs(redis.call('KEYS', '*')) do
          local is_hash = redis.call('TYPE', key).ok == 'hash'
          all[key] = is_hash and redis.call('HGETALL', key) or redis.call('DUMP', key)
        end
        return (cjson.encode(all):gsub('[^ -~]', ''))";
    let redis = &world.stack.redis;
    let mut stored = redis.command(&["EVAL", everything, "0"]).await.unwrap();
    // Redis has the blobs compressed.
    for key in redis.command(&["KEYS", "freshet:blob:*"]).await.unwrap().lines() {
        let digest = format!("sha256:{}", key.split(['{', '}']).nth(1).unwrap());
        let blob = world.cache().read_blob(digest.parse().unwrap()).await.unwrap();
        stored += &String::from_utf8_lossy(&blob);
    }
    assert_has(&stored, "password: ENC[AES256_GCM,");
    assert_no_secret(&stored);
}

/// Publishes `bytes`, and waits until they await approval.
async fn publish(world: &World, spec: &Value, bytes: Vec<u8>) {
    let waiting = |component: &Value| component["status"]["pendingRevision"]["digest"].clone();
    let before = waiting(&world.kube.get(&world.component_path("app")).await.unwrap_or_default());
    world.origin.put("/app", bytes);
    world.declare("app", spec).await;
    let is_new = |component: &Value| ![&before, &Value::Null].contains(&&waiting(component));
    world.until(&world.component_path("app"), is_new).await;
}

#[tokio::test]
async fn an_encrypted_name_is_concealed() {
    let (world, key) = (world_with(&[]).await, Key::new().await);
    world.secret("sops-age", &key.entries()).await;
    let encrypted = key.encrypt("yaml", &[], secret("hunter2-name", "hunter2") + "type: 5").await;
    world.declare("app", &with_decryption(json!({"source": {"inline": encrypted}}))).await;
    let component = world.status_has("app", "Secret ***").await;
    assert_no_secret(&format!("{component} {:?} {}", world.events("app", 1).await, world.logs()));
}

#[tokio::test]
async fn without_sops_a_diff_masks_every_live_value_that_an_earlier_revision_may_have_written() {
    let (world, key) = (world_with(&[]).await, Key::new().await);
    world.secret("sops-age", &key.entries()).await;
    world.origin.put("/app", key.encrypt("yaml", &[ONLY_DATA], app("hunter2")).await);
    world.declare("app", &with_decryption(world.http("/app", "1s"))).await;
    world.delivers("app", "hunter2").await;
    // The API server refuses the label, so the live ConfigMap keeps the first value.
    world
        .origin
        .put("/app", app("plain").replace("name: app", "name: app\n  labels: {a: 'not valid'}"));
    world.condition("app", "Applied", "ApplyFailed").await;

    let file = world.component("app", &json!({"source": {"inline": app("plain")}})).to_string();
    let mut without_sops = world.command("diff -f -");
    without_sops.env("PATH", "");
    for command in [world.command("diff -f -"), without_sops] {
        let output = freshet_testbed::run(command, &file).await.unwrap();
        assert_has(&output.stdout, "    + plain\n");
        assert_no_secret(&format!("{output:?}"));
    }
}
