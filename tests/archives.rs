//! tar, tar.gz and zip, and how a folder is read.

use std::io::{Cursor, Write};

use base64::Engine;
use freshet_testbed::{Origin, Scratch};
use serde_json::{Value, json};

use crate::support::{
    World, app, archive_source, assert_has, config_map, digest_of, freshet, gzip, manifest,
    refusal, rendered, tar, tgz,
};

fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let (mut archive, options) =
        (zip::ZipWriter::new(Cursor::new(Vec::new())), zip::write::SimpleFileOptions::default());
    for (path, content) in files {
        if let Some(target) = content.strip_prefix("->") {
            archive.add_symlink(*path, target, options).unwrap();
        } else {
            archive.start_file(*path, options).unwrap();
            archive.write_all(content.as_bytes()).unwrap();
        }
    }
    archive.finish().unwrap().into_inner()
}

fn map(name: &str) -> String {
    manifest(&[config_map(name, "x")])
}

#[tokio::test]
async fn the_same_files_are_one_revision_however_they_are_packed() {
    let world = World::new().await;
    let (one, two) = (app("one"), app("two"));
    let files = [("v1/deploy/app.yaml", &*one), ("v1/README.md", "Read me")];
    let mut spec = archive_source(&world.origin, tgz(&files));
    spec["path"] = "./v1/deploy/".into();
    world.declare("app", &spec).await;
    let digest = digest_of(&files).await;
    world.applied("app", &digest).await;

    let (audit, scratch) = (world.settle("app").await, Scratch::new().unwrap());
    for packed in [
        tar(&[files[1], ("./v1/deploy/app.yaml", &one)]),
        zip(&files),
        zip(&[files[1], (r"v1\deploy\app.yaml", &one)]),
    ] {
        let file = scratch.write("any", &packed).unwrap();
        assert_eq!(
            freshet(&["digest", file.to_str().unwrap()], "").await.success().unwrap().trim(),
            digest
        );
        world.origin.put("/download", packed);
        assert!(!world.invalidate("app").await.changed);
    }
    assert_eq!(audit.requests().unwrap(), [""; 0]);

    world.origin.put("/download", tar(&[("../app.yaml", &two)]));
    world.condition("app", "Fetched", "InvalidArchive").await;
    world.origin.put("/download", tar(&[("v2/deploy/app.yaml", &two)]));
    assert_has(world.condition("app", "Fetched", "NotFound").await, "no path v1/deploy");
    assert_eq!(world.value("app").await, "one");
    world.origin.put("/download", zip(&[("v1/deploy/app.yaml", &two)]));
    world.delivers("app", "two").await;
}

#[tokio::test]
async fn a_config_map_can_hold_one() {
    let world = World::new().await;
    let files = [("app.yaml", &*app("one")), ("README", "Read me")];
    let data = json!({"bundle": base64::prelude::BASE64_STANDARD.encode(tgz(&files))});
    world.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "held"}, "binaryData": data})).await;
    world.declare("app", &json!({"source": {"configMap": {"name": "held"}}})).await;
    world.applied("app", &digest_of(&files).await).await;
}

#[tokio::test]
async fn a_folder_is_its_manifests_in_order_with_its_links_followed() {
    let origin = Origin::start().await.unwrap();
    let files = [
        ("a/z.yml", &*map("third")),
        ("a/b/c.JSON", &config_map("first", "x").to_string()),
        ("a/linked", "->../hop"),
        ("hop", "->shared"),
        ("shared/d.yaml", &map("second")),
        ("a/notes.txt", "no manifest"),
        ("a/.github/ci.yaml", "on: push"),
        ("a/._z.yml", "\0"),
        ("a/stale", "->gone"),
        ("a/empty.yaml", ""),
        ("ab/other.yaml", &map("other")),
    ];
    for pack in [tgz, zip] {
        let mut spec = archive_source(&origin, pack(&files));
        spec["path"] = "a".into();
        assert_eq!(rendered(&spec, &Value::Null).await, ["first=x", "second=x", "third=x"]);
        spec["path"] = "a/z.yml".into();
        assert_eq!(rendered(&spec, &Value::Null).await, ["third=x"]);
    }
}

#[tokio::test]
async fn a_bad_archive_is_refused_whole() {
    let (origin, good, zeros) = (Origin::start().await.unwrap(), map("good"), "0".repeat(2 << 20));
    let with = |more: &[(&str, &str)]| tgz(&[&[("good.yaml", &*good)], more].concat());
    let cut = |mut bytes: Vec<u8>, length: usize| {
        bytes.truncate(length);
        bytes
    };
    let (both, large) =
        (tar(&[("a.yaml", &good), ("b.yaml", &map("b"))]), crate::support::noise(20_000));
    let names: Vec<_> = (0..30).map(|n| n.to_string()).collect();
    let cases = [
        (with(&[("a/../../b", "")]), "a/../../b: this path points outside"),
        (with(&[("/etc/b", "")]), "points outside"),
        (zip(&[("../b", "")]), "points outside"),
        (with(&[("a/b", "->../../c")]), "a/b: this link points out"),
        (zip(&[("b.yaml", "->/etc/passwd")]), "points out"),
        (with(&[("a/b", "->..")]), "loop of links"),
        (with(&[("a", "->b"), ("b", "->a")]), "loop of links"),
        (with(&[("b.yaml", "->gone")]), "target of this link does not exist"),
        (with(&[("good.yaml", "other")]), "two files have this path"),
        (with(&[("good.yaml/a", "")]), "both a file and a folder"),
        (cut(both.clone(), 1024), "damaged or incomplete"),
        (gzip(&cut(both, 600)), "damaged or incomplete"),
        (cut(with(&[("large", &large)]), 10_000), "damaged or incomplete"),
        (cut(zip(&[("a.yaml", &good)]), 100), "damaged or incomplete"),
        (with(&[("zeros", &zeros)]), "--max-unpacked-size"),
        (zip(&[("zeros", &zeros)]), "--max-unpacked-size"),
        (
            with(&[("zeros", &zeros[..400_000]), ("a", "->zeros"), ("b", "->zeros")]),
            "--max-unpacked-size",
        ),
        (with(&names.iter().map(|name| (name.as_str(), "")).collect::<Vec<_>>()), "--max-files"),
        (with(&[("b.yaml", "a: [")]), "b.yaml, document 1"),
        (tgz(&[("README", "Read me")]), "holds no objects"),
        (
            b"\0freshet-files-1\na.yaml\0\xff\xff\xff\xff\xff\xff\xff\xff".into(),
            "damaged or incomplete",
        ),
    ];
    for (bytes, cause) in cases {
        assert_has(
            refusal(
                &archive_source(&origin, bytes),
                &Value::Null,
                &["--max-unpacked-size=1MiB", "--max-files=20"],
            )
            .await,
            cause,
        );
    }
    for (bytes, path, cause) in
        [(with(&[]), "../a", "points outside"), (good.clone().into(), "a", "not an archive")]
    {
        let mut spec = archive_source(&origin, bytes);
        spec["path"] = path.into();
        assert_has(refusal(&spec, &Value::Null, &[]).await, cause);
    }
}
