//! Which requests a bucket gets, and listings that must never become a revision.

use std::sync::{Arc, Mutex};

use freshet_testbed::{Origin, Reply, Request};
use serde_json::{Value, json};

use crate::support::cloud::storage::{self, Objects};
use crate::support::{
    Flags, World, app, assert_has, config_map, gzip, manifest, refusal, rendered,
};

const LISTING: &str = "/manifests";

/// Changes each page of a listing.
type Damage = fn(String) -> String;

fn objects(names: &str) -> Objects {
    let object = |name| (format!("app/{name}.yaml"), manifest(&[config_map(name, "one")]).into());
    names.split(' ').map(object).collect()
}

fn answer(scheme: &str, objects: &Objects, request: &Request) -> Reply {
    if scheme == "az" {
        storage::azure(objects, request)
    } else {
        storage::s3(objects, LISTING, request)
    }
}

fn source(scheme: &str, origin: &Origin) -> Value {
    json!({"source": {"bucket": {"url": format!("{scheme}://manifests/app"), "endpoint": origin.url("")}, "interval": "1s"}})
}

/// The objects that were asked for since the last call.
fn downloads(origin: &Origin) -> Vec<String> {
    let log = origin.take_log();
    log.iter()
        .filter_map(|it| Some(it.request.path().strip_prefix("/manifests/app/")?.into()))
        .collect()
}

#[tokio::test]
async fn a_poll_is_one_listing_and_a_change_downloads_only_what_changed() {
    let folder = freshet_testbed::Scratch::new().unwrap();
    let clones = format!("--clone-dir={}", folder.path().display());
    let variables = [("TMPDIR".into(), folder.path().display().to_string())];
    let mut world =
        World::with(Flags { fetcher: &[&clones], variables: &variables, ..Flags::default() }).await;
    let bucket = Arc::new(Mutex::new(objects("app b c")));
    let served = bucket.clone();
    world.origin.handle_others(move |request| answer("s3", &served.lock().unwrap(), request));
    let put = |value| bucket.lock().unwrap().insert("app/app.yaml".into(), app(value).into());
    world.declare("app", &source("s3", &world.origin)).await;
    world.delivers("app", "one").await;
    assert_eq!(downloads(&world.origin).len(), 3);
    world.origin.next_requests(LISTING, 2).await.unwrap();
    assert_eq!(downloads(&world.origin), [""; 0]);

    put("two");
    world.delivers("app", "two").await;
    assert_eq!(downloads(&world.origin), ["app.yaml"]);

    let mut hourly = source("s3", &world.origin);
    hourly["source"]["interval"] = "1h".into();
    world.declare("app", &hourly).await;
    world.settle("app").await;
    world.origin.take_log();
    world.stack.fetcher.process.kill();
    put("three");
    world.stack.fetcher.restart().await.unwrap();
    world.delivers("app", "three").await;
    assert_eq!(downloads(&world.origin), ["app.yaml"]);

    // With nothing new in the listing, a forced fetch does not believe the ETags.
    assert!(!world.invalidate("app").await.changed);
    assert_eq!(downloads(&world.origin).len(), 3);
}

#[tokio::test]
async fn a_listing_that_is_cut_short_is_refused() {
    let origin = Origin::start().await.unwrap();
    let all = ["a=one", "b=one", "c=one", "d=one", "e=one"];
    let cases: [(_, Damage, _); 10] = [
        ("s3", |page| page.replace("NextContinuationToken", "NextMarker"), "cut short"),
        ("s3", |page| page.replace("<IsTruncated>true</IsTruncated>", ""), "cut short"),
        ("s3", |page| page.split("<Contents><Key>app/e").next().unwrap().into(), "cut short"),
        ("s3", |page| page.replace("</Name>", "</Name><KeyCount>3</KeyCount>"), "cut short"),
        ("s3", |page| page.replace("Token>app/d.yaml", "Token>app/a.yaml"), "never ends"),
        ("s3", |_| "<html><body>Sign in</body></html>".into(), "not the XML"),
        ("s3", |page| page.replace("app/b.yaml", "app/../b.yaml"), "has . or .."),
        ("s3", |page| page.replace("app/b.yaml", "app/gone.yaml"), r#""app/gone.yaml" is absent"#),
        ("az", |page| page.replace("<NextMarker>app/d.yaml</NextMarker>", ""), "cut short"),
        ("az", |page| page.replace("</EnumerationResults>", ""), "cut short"),
    ];
    for (scheme, damage, cause) in cases {
        origin.handle_others(move |request| answer(scheme, &objects("a b c d e"), request));
        origin.handle(LISTING, move |request| answer(scheme, &objects("a b c d e"), request));
        assert_eq!(rendered(&source(scheme, &origin), &json!({})).await, all);
        origin.handle(LISTING, move |request| {
            Reply::ok(damage(
                String::from_utf8(answer(scheme, &objects("a b c d e"), request).body).unwrap(),
            ))
        });
        assert_has(refusal(&source(scheme, &origin), &json!({}), &[]).await, cause);
    }
    origin.handle(LISTING, |request| match &*request.field("continuation-token") {
        "" => answer("s3", &objects("a b c d e"), request),
        _ => storage::error(503, "SlowDown"),
    });
    assert_has(refusal(&source("s3", &origin), &json!({}), &[]).await, "503");
}

#[tokio::test]
async fn a_bucket_that_changes_while_it_is_read_gives_no_mixture() {
    let origin = Origin::start().await.unwrap();
    // After each number of requests, an object moves from the last page to the first, and one changes.
    for changes_after in 1..=7 {
        let count = Mutex::new(0);
        origin.handle_others(move |request| {
            let mut count = count.lock().unwrap();
            *count += 1;
            let mut now =
                objects(if *count > changes_after { "a app c d e" } else { "app c d e z" });
            now.extend(
                (*count > changes_after).then(|| ("app/app.yaml".into(), app("two").into())),
            );
            answer("s3", &now, request)
        });
        let expected = ["a=one", "app=two", "c=one", "d=one", "e=one"];
        assert_eq!(rendered(&source("s3", &origin), &json!({})).await, expected, "{changes_after}");
    }
    origin.handle_others(|request| {
        let now = [("app/app.yaml".into(), app(&rand::random::<u64>().to_string()).into())];
        answer("s3", &now.into(), request)
    });
    assert_has(refusal(&source("s3", &origin), &json!({}), &[]).await, "changed each time");
}

#[tokio::test]
async fn markers_of_folders_are_no_files_and_a_compressed_object_is_decoded() {
    let origin = Origin::start().await.unwrap();
    let mut all = objects("folder/b");
    all.insert("app/folder/b.yaml".into(), gzip(app("one").as_bytes()));
    all.insert("app/kustomization.yaml".into(), "resources: [folder/b.yaml]".into());
    all.extend(["app/", "app/folder", "app/empty/"].map(|key| (key.into(), Vec::new())));
    origin.handle_others(move |request| answer("gs", &all, request));
    assert_eq!(rendered(&source("gs", &origin), &json!({})).await, ["app=one"]);
}

#[tokio::test]
async fn an_endpoint_meets_the_address_guard_and_a_redirect_is_not_followed() {
    let world = World::with(Flags { refuse_loopback: true, ..Flags::default() }).await;
    world.declare("app", &source("s3", &world.origin)).await;
    world.condition("app", "Fetched", "AddressRefused").await;
    assert_eq!(world.origin.take_log().len(), 0);

    let elsewhere = Origin::start().await.unwrap();
    world.origin.reply(LISTING, Reply::status(307).header("Location", elsewhere.url(LISTING)));
    assert_has(refusal(&source("s3", &world.origin), &json!({}), &[]).await, "307");
    assert_eq!(elsewhere.take_log().len(), 0);
}
