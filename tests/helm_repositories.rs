//! Finding and downloading a chart: what the real Helm takes, with the real Helm's result.

use std::process::Command;

use freshet_proto::{ChartRange, ChartVersion, Digest};
use freshet_testbed::{Origin, Reply, Scratch, tools};
use serde_json::{Value, json};

use crate::helm::{chart, showing};
use crate::oci::open_registry;
use crate::support::{World, assert_has, gzip, refusal, rendered, tar, tgz};

/// "name=value" of each ConfigMap that `helm template` gives, in the order of the names.
pub async fn helm_renders(arguments: &[&str]) -> Result<Vec<String>, String> {
    let home = Scratch::new().unwrap();
    let mut helm = Command::new(tools::path("helm").unwrap());
    helm.args(["template", "app"]).args(arguments).env_clear().env("HOME", home.path());
    let output = freshet_testbed::run(helm, "").await.unwrap();
    if output.code != Some(0) {
        return Err(output.stderr);
    }
    let limits = freshet_manifest::Limits::default();
    let documents = freshet_manifest::parse_documents(output.stdout.as_bytes(), &limits).unwrap();
    let shown = |it: &Value| {
        Some(format!("{}={}", it["metadata"]["name"].as_str()?, it["data"]["value"].as_str()?))
    };
    let mut maps: Vec<_> = documents.iter().filter_map(shown).collect();
    maps.sort();
    Ok(maps)
}

/// A chart that shows `text`.
fn package(version: &str, text: &str) -> Vec<u8> {
    chart(version, &[("templates/app.yaml", &showing(&format!("{text:?}")))])
}

fn index(entries: &[Value]) -> String {
    json!({"apiVersion": "v1", "entries": {"app": entries}}).to_string()
}

fn entry(version: &str, url: &str) -> Value {
    json!({"name": "app", "version": version, "urls": [url]})
}

fn spec(repository: &str, field: &str, version: &str) -> Value {
    let helm = json!({"repository": repository, "chart": "app", field: version, "plainHttp": true});
    json!({"source": {"helm": helm, "interval": "1s"}})
}

async fn assert_both_show(repository: &str, version: &str, text: &str) {
    let expected = [format!("app={text}")];
    let (in_registry, in_index) = (format!("{repository}/app"), ["app", "--repo", repository]);
    let chart = if repository.starts_with("oci://") { &[&*in_registry][..] } else { &in_index };
    let arguments = [chart, &["--plain-http", "--version", version]].concat();
    let from_helm = helm_renders(&arguments);
    let specs = ["version", "semver"].map(|field| spec(repository, field, version));
    let (from_helm, exact, range) = tokio::join!(
        from_helm,
        rendered(&specs[0], &Value::Null),
        rendered(&specs[1], &Value::Null)
    );
    assert_eq!([from_helm.unwrap(), exact, range], [&expected; 3].map(Vec::from), "{version}");
}

#[tokio::test]
async fn a_range_has_the_versions_that_it_has_in_helm() {
    let versions: Vec<_> = "0.0.0 0.0.3 0.0.4 0.1.0 0.2.3 0.2.9 0.3.0-0 1 1.0.0-0 1.1.9 v1.2 1.2.0-rc.1 1.2.3-2 \
        1.2.3-10 1.2.3-rc 1.2.3-rc.1 1.2.3 1.2.3+b.01 01.02.04 1.2.9-rc.1 1.3.0-0 1.3.0 2.0.0-rc.1 2.0.0 3.1.4"
        .split_whitespace()
        .collect();
    let bounds = "* x-0 0 0.0 0.0.0 0.0.3 0.2 0.2.3 1 1-0 1.x 1.X.3 v1.2 1.2.* 1.2.x-rc.1 1.2-0 1.2.3 1.2.3-rc \
        1.2.3+c 01.02.03 2";
    let mut ranges = [
        ">=1.2, <2, !=1.2.3",
        ">= 1.2 , != 1.3.0",
        "1.1 - 1.2",
        "0.2.3 - 1.2.3-rc.1, !=1",
        "0 - 0.1 || 1.3 - 2 ||3.x",
        "<1 || >=2.0.0-0",
        " ~> 1.2.3\t<1.2.9 ",
    ]
    .map(String::from)
    .to_vec();
    for operator in ["", "=", "!=", ">", ">=", "=>", "<", "<=", "=<", "~", "~>", "^"] {
        for bound in bounds.split_whitespace() {
            ranges.extend([format!("{operator}{bound}"), format!(">=0-0, {operator} {bound}")]);
        }
    }
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata:\n  value: '\
        {{ range $range := .Values.ranges }}{{ range $.Values.versions }}\
        {{ if semverCompare $range . }} {{ . }}{{ end }}{{ end }};{{ end }}'";
    let values = json!({"ranges": ranges, "versions": versions}).to_string();
    let scratch = Scratch::new().unwrap();
    let oracle = chart("1.0.0", &[("templates/app.yaml", template), ("values.yaml", &values)]);
    let oracle = scratch.write("app.tgz", oracle).unwrap();
    let answer = helm_renders(&[oracle.to_str().unwrap()]).await.unwrap().remove(0);
    let answers: Vec<_> = answer["app=".len()..].split_terminator(';').collect();
    assert_eq!(answers.len(), ranges.len());
    for (text, expected) in ranges.iter().zip(answers) {
        let range = ChartRange::parse(text).expect(text);
        let own = versions.iter().filter(|it| range.contains(&ChartVersion::parse(it).expect(it)));
        assert_eq!(own.copied().collect::<Vec<_>>().join(" "), expected.trim(), "{text}");
    }
}

#[tokio::test]
async fn a_version_selects_the_entry_that_helm_selects() {
    let origin = Origin::start().await.unwrap();
    let versions =
        ["1.2.3+b", "1.2.3+c", "1.2", "v1.3.0", "1.3.0", "1.4", "2.0.0-rc.1", "2024.01.05"];
    let mut entries = Vec::from(versions.map(|version| {
        origin.put(&format!("/{version}.tgz"), package(version, version));
        entry(version, &format!("{version}.tgz"))
    }));
    entries.extend([
        Value::Null,
        entry("latest", "absent.tgz"),
        json!({"version": "1.8.0", "urls": ["absent.tgz"]}),
        json!({"name": "app", "version": "1.9.0", "type": "other", "urls": ["absent.tgz"]}),
    ]);
    origin.put("/index.yaml", index(&entries));
    for (version, expected) in [
        ("1.2", "1.2"),
        ("v1.2", "1.2.3+b"),
        ("1.2.3+c", "1.2.3+c"),
        ("1.3.0", "1.3.0"),
        ("1.x", "1.4"),
        (">=1, <2, !=1.4", "v1.3.0"),
        (">=1-0 <2", "2.0.0-rc.1"),
        ("*", "2024.01.05"),
    ] {
        assert_both_show(&origin.url(""), version, expected).await;
    }
    for (field, version, words) in
        [("version", "1.5.0", "has no version 1.5.0"), ("semver", "latest", "not a valid range")]
    {
        assert_has(refusal(&spec(&origin.url(""), field, version), &Value::Null, &[]).await, words);
    }
}

#[tokio::test]
async fn a_chart_keeps_its_digest_under_any_content_encoding() {
    let (origin, packaged) = (Origin::start().await.unwrap(), package("1.0.0", "one"));
    let labelled = |body: &[u8]| Reply::ok(body).header("Content-Encoding", "gzip");
    let spec = spec(&origin.url(""), "version", "1.0.0");
    for digest in [String::new(), Digest::of(&packaged).hex()] {
        let mut listed = entry("1.0.0", "app.tgz");
        listed["digest"] = digest.into();
        let index = index(&[listed]).into_bytes();
        origin.reply("/index.yaml", labelled(&index));
        origin.reply("/app.tgz", labelled(&packaged));
        assert_both_show(&origin.url(""), "1.0.0", "one").await;
        origin.reply("/index.yaml", labelled(&gzip(&index)));
        origin.reply("/app.tgz", labelled(&gzip(&packaged)));
        assert_eq!(rendered(&spec, &Value::Null).await, ["app=one"]);
    }
    let accepted: Vec<_> =
        origin.log("/app.tgz").iter().map(|it| it.request.headers["accept"].clone()).collect();
    assert!(accepted.iter().all(|it| *it == accepted[0]), "Helm and Freshet differ: {accepted:?}");

    let other = package("1.0.0", "two");
    let large = gzip(&[&packaged[..], &vec![0; 2 << 20]].concat());
    for (body, words) in [
        (gzip(&other), "does not have the digest"),
        (other, "does not have the digest"),
        (large, "--max-download-size"),
    ] {
        origin.reply("/app.tgz", labelled(&body));
        assert_has(refusal(&spec, &Value::Null, &["--max-download-size=1MiB"]).await, words);
    }
}

#[tokio::test]
async fn an_odd_package_gives_the_files_that_it_gives_helm() {
    let origin = Origin::start().await.unwrap();
    origin.put("/index.yaml", index(&[entry("1.0.0", "app.tgz")]));
    let about = "\u{feff}name: app\nversion: 1.0.0\n";
    let (old, new) = (showing("`old`"), showing("`new`"));
    let plain = [("app/Chart.yaml", about), ("app/templates/a.yaml", &new)];
    let unclosed = tar(&plain)[..4 * 512].to_vec();
    let mut without_magic = tar(&plain);
    let mut header = tar::Header::from_byte_slice(&without_magic[..512]).clone();
    header.as_mut_bytes()[257..265].fill(0);
    header.set_cksum();
    without_magic[..512].copy_from_slice(header.as_bytes());
    for packaged in [
        tgz(&[("app\\Chart.yaml", about), ("app\\templates\\a.yaml", &new)]),
        tgz(&[("one/Chart.yaml", about), ("two/x/../templates/a.yaml", &new)]),
        tgz(&[plain[0], (plain[1].0, &old), plain[1]]),
        tgz(&[plain[0], plain[1], ("app/README.md", "->../../README.md")]),
        tgz(&[plain[0], plain[1], ("app/.helmignore", "a.yaml\n**/b")]),
        [tgz(&plain), vec![0; 100]].concat(),
        gzip(&unclosed),
        gzip(&without_magic),
    ] {
        origin.put("/app.tgz", packaged);
        assert_both_show(&origin.url(""), "1.0.0", "new").await;
    }
    let whole = tgz(&plain);
    origin.put("/app.tgz", &whole[..whole.len() - 4]);
    let spec = spec(&origin.url(""), "version", "1.0.0");
    assert_has(refusal(&spec, &Value::Null, &[]).await, "damaged or incomplete");
}

#[tokio::test]
async fn a_repository_with_a_query_and_an_entry_in_a_registry_stay_fresh_and_show_no_token() {
    let (world, registry) = tokio::join!(World::new(), open_registry());
    let serve = |path: &str, body: Vec<u8>| {
        world.origin.handle(path, move |request| match request.target.split_once('?') {
            Some((_, "token=hunter2/")) => Reply::ok(body.clone()),
            _ => Reply::status(403),
        });
    };
    let push = async |text: &str| {
        registry.scratch.write("app.tgz", package("2.0.0+a", text)).unwrap();
        registry.client("helm", "push --plain-http app.tgz oci://HOST/charts").await.unwrap();
    };
    let repository = world.origin.url("/charts?token=hunter2/");
    serve("/charts/files/app.tgz", package("1.0.0", "one"));
    serve("/charts/index.yaml", index(&[entry("1.0.0", "files/app.tgz")]).into());
    assert_both_show(&repository, "1.0.0", "one").await;
    world.declare("app", &spec(&repository, "semver", "*")).await;
    world.delivers("app", "one").await;

    push("two").await;
    let url = format!("oci://{}/charts/app", registry.port);
    serve("/charts/index.yaml", index(&[entry("2.0.0+a", &url)]).into());
    assert_both_show(&repository, "2.0.0+a", "two").await;
    assert_both_show(&format!("oci://{}/charts", registry.port), "=>1, !=3", "two").await;
    serve("/charts/index.yaml", index(&[entry("2.0.0+a", &format!("{url}:2.0.0+a"))]).into());
    let status = world.delivers("app", "two").await["status"].take();
    assert_eq!(status["appliedRevision"]["version"], "2.0.0+a");
    push("three").await;
    world.delivers("app", "three").await;

    serve("/charts/index.yaml", index(&[]).into());
    assert_has(world.condition("app", "Fetched", "NotFound").await, "/charts has no chart app");
    let said = [world.get("app").await["status"].to_string(), world.logs()].concat();
    assert!(!said.contains("hunter2"), "{said}");
}

#[tokio::test]
async fn a_registry_of_an_index_gets_only_its_own_login_and_gives_only_the_chart() {
    let (origin, registry) = (Origin::start().await.unwrap(), Origin::start().await.unwrap());
    let blob = |media_type: &str, bytes: &[u8]| {
        let digest = registry.put(&format!("/v2/app/blobs/{}", Digest::of(bytes)), bytes);
        json!({"mediaType": media_type, "digest": digest, "size": bytes.len()})
    };
    let layers =
        [blob("application/tar+gzip", &package("1.0.0", "one")), blob("text/plain", b"notes")];
    let manifest = json!({"layers": layers}).to_string();
    let digest = registry.put(&format!("/v2/app/manifests/{}", Digest::of(&manifest)), &*manifest);
    let listing = json!({"manifests": [{"digest": digest, "size": manifest.len()}]}).to_string();
    let digest = Digest::of(&listing);
    registry.handle(&format!("/v2/app/manifests/{digest}"), move |request| {
        match request.header("authorization") {
            Some(_) => Reply::ok(&*listing),
            None => Reply::status(401).header("WWW-Authenticate", "Basic"),
        }
    });
    let url = format!("oci://{}/app:1.0.0@{digest}", registry.address());
    origin.put("/index.yaml", index(&[entry("1.0.0", &url)]));

    let mut spec = spec(&origin.url(""), "version", "1.0.0");
    spec["source"]["secretRef"] = json!({"name": "login"});
    let keys = |host: String| {
        let config = json!({"auths": {host: {"username": "me", "password": "other"}}});
        json!({"token": "hunter2", ".dockerconfigjson": config.to_string()})
    };
    assert_has(refusal(&spec, &keys("elsewhere.test".into()), &[]).await, "401");
    assert_eq!(rendered(&spec, &keys(registry.address().to_string())).await, ["app=one"]);
    let log = registry.log(&format!("/v2/app/manifests/{digest}"));
    let sent: Vec<_> = log.iter().filter_map(|it| it.request.header("authorization")).collect();
    assert_eq!(sent, ["Basic bWU6b3RoZXI="]);
}
