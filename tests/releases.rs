//! GitHub releases and GitLab packages, on servers that answer as their APIs are documented to.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use freshet_proto::Digest;
use freshet_testbed::{Origin, Reply, Request, Scratch};
use serde_json::{Value, json};

use crate::support::{
    Flags, World, app, assert_has, config_map, freshet, manifest, refusal, rendered,
};

const RELEASES: &str = "/api/v3/repos/team/app/releases";
const PACKAGES: &str = "/api/v4/projects/team%2Fapp/packages";

fn next_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(1);
    LAST.fetch_add(1, Ordering::Relaxed)
}

/// Both hide what is private behind a 404, and refuse a wrong token.
fn private(api: &Origin, path: &str, answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
    api.handle(path, move |request| match request.header("authorization") {
        Some("Bearer hunter2") => answer(request),
        Some(_) => Reply::status(401),
        None => Reply::status(404),
    });
}

fn tagged(request: &Request, body: &Value) -> Reply {
    Reply::tagged(
        request,
        &format!("W/\"{}\"", Digest::of(body.to_string()).hex()),
        body.to_string(),
    )
}

fn list(api: &Origin, path: &str, items: Vec<Value>) {
    private(api, path, move |request| {
        let number = |name| {
            request
                .target
                .split(['?', '&'])
                .find_map(|pair| pair.strip_prefix(name)?.parse::<usize>().ok())
        };
        let (size, page) =
            (number("per_page=").unwrap_or(30).min(100), number("page=").unwrap_or(1));
        let reply =
            tagged(request, &items.iter().skip((page - 1) * size).take(size).cloned().collect());
        if items.len() > page * size {
            reply.header(
                "Link",
                r#"<https://elsewhere.test/1>; rel="prev", <https://elsewhere.test/2>; rel="next""#,
            )
        } else {
            reply
        }
    });
}

/// Serves a release whose assets redirect to `storage`, and returns it as the API lists it.
pub fn release(api: &Origin, storage: &Origin, tag: &str, files: &[(&str, &str)]) -> Value {
    let asset = |(name, content): &(&str, &str)| {
        let id = next_id();
        let (digest, link) = (
            storage.put(&format!("/{id}"), *content),
            storage.url(&format!("/{id}?signature=hunter2")),
        );
        private(api, &format!("{RELEASES}/assets/{id}"), move |request| {
            match request.header("accept") {
                Some("application/octet-stream") => Reply::status(302).header("Location", &link),
                _ => Reply::ok("{}"),
            }
        });
        json!({"id": id, "name": name, "size": content.len(), "state": "uploaded", "digest": digest, "updated_at": "2026-01-01T00:00:00Z"})
    };
    let listed = json!({"tag_name": tag, "draft": false, "prerelease": false, "assets": files.iter().map(asset).collect::<Vec<_>>()});
    show(api, &listed);
    listed
}

fn show(api: &Origin, release: &Value) {
    let (tag, release) =
        (release["tag_name"].as_str().unwrap().replace('/', "%2F"), release.clone());
    private(api, &format!("{RELEASES}/tags/{tag}"), move |request| tagged(request, &release));
}

pub fn github(api: &Origin, field: &str, version: &str, assets: &[&str]) -> Value {
    let github = json!({"apiUrl": api.url("/api/v3"), "repository": "team/app", field: version, "assets": assets});
    json!({"source": {"github": github, "secretRef": {"name": "login"}, "interval": "1s"}})
}

fn token() -> Value {
    json!({"token": "hunter2"})
}

#[tokio::test]
async fn a_github_release_is_followed_when_an_asset_is_replaced_under_its_tag() {
    let (world, storage, scratch) =
        (World::new().await, Origin::start().await.unwrap(), Scratch::new().unwrap());
    let (api, other, path) =
        (&world.origin, manifest(&[config_map("other", "x")]), format!("{RELEASES}/tags/app%2Fv1"));
    let mut listed = release(
        api,
        &storage,
        "app/v1",
        &[("app.yaml", &app("one")), ("manifests", &other), ("binary", "\0")],
    );
    world.secret("login", &json!({"token": "hunter2-wrong"})).await;
    world.declare("app", &github(api, "version", "app/v1", &["app.yaml", "manifests"])).await;
    world.condition("app", "Fetched", "Unauthorized").await;
    world.secret("login", &token()).await;
    let applied = world.delivers("app", "one").await["status"]["appliedRevision"].take();
    let files = [("manifests", other.clone()), ("app.yaml", app("one"))]
        .map(|(name, content)| scratch.write(name, content).unwrap().display().to_string());
    let digest = freshet(&["digest", &files[0], &files[1]], "").await.success().unwrap();
    assert_eq!([&applied["digest"], &applied["version"]], [digest.trim(), "app/v1"]);
    assert_eq!(world.value("other").await, "x");

    // Each download changes the release's document, and so its ETag.
    assert!(api.next_requests(&path, 2).await.unwrap().iter().all(|poll| poll.status == 304));
    listed["assets"][0]["download_count"] = 7.into();
    show(api, &listed);
    api.next_requests(&path, 3).await.unwrap();
    let downloads =
        [0, 1, 2].map(|index| storage.log(&format!("/{}", listed["assets"][index]["id"])));
    assert_eq!(downloads.each_ref().map(Vec::len), [1, 1, 0]);
    assert_eq!(downloads[0][0].request.header("authorization"), None);

    listed["assets"][0]["state"] = "open".into();
    show(api, &listed);
    assert_has(
        world.condition("app", "Fetched", "NotFound").await,
        "app/v1 of team/app has no file app.yaml",
    );
    assert_eq!(world.value("app").await, "one");
    release(api, &storage, "app/v1", &[("app.yaml", &app("two")), ("manifests", &other)]);
    world.delivers("app", "two").await;
    assert!(!world.logs().contains("hunter2"));
}

#[tokio::test]
async fn a_range_reads_every_page_and_passes_over_drafts_and_prereleases() {
    let api = Origin::start().await.unwrap();
    let mut all: Vec<_> =
        (0..150).map(|n| json!({"tag_name": format!("v0.1.{n}"), "assets": []})).collect();
    all.extend(
        ["0.11.0", "v0.9.0", "v0.12.0", "v0.13.0", "v0.12.1-rc.1", "nightly"]
            .map(|tag| release(&api, &api, tag, &[("app.yaml", &app(tag))])),
    );
    (all[152]["prerelease"], all[153]["draft"]) = (true.into(), true.into());
    list(&api, RELEASES, all);
    for (range, expected) in
        [("*", "app=0.11.0"), ("<0.10", "app=v0.9.0"), (">=0.1.0-0", "app=v0.12.1-rc.1")]
    {
        assert_eq!(
            rendered(&github(&api, "semver", range, &["app.yaml"]), &token()).await,
            [expected]
        );
    }
}

#[tokio::test]
async fn what_a_release_lacks_or_lies_about_is_named() {
    let api = Origin::start().await.unwrap();
    let listed = release(&api, &api, "v1", &[("app.yaml", &app("one")), ("cut.yaml", &app("cut"))]);
    api.put(&format!("/{}", listed["assets"][1]["id"]), app("CUT"));
    list(&api, RELEASES, vec![listed]);
    private(&api, &format!("{RELEASES}/tags/html"), |_| Reply::ok("<html>hunter2"));
    let cases: [(_, &[_], _); 7] = [
        (github(&api, "version", "v2", &["app.yaml"]), &[], "no published release v2"),
        (github(&api, "version", "..", &["app.yaml"]), &[], "only of dots"),
        (github(&api, "version", "html", &["app.yaml"]), &[], "is not the JSON"),
        (
            github(&api, "version", "v1", &["app.yaml", "cut.yaml"]),
            &[],
            "cut.yaml does not have the size or the digest that v1",
        ),
        (
            github(&api, "version", "v1", &["app.yaml"]),
            &["--max-download-size=20"],
            "--max-download-size",
        ),
        (github(&api, "semver", "2.x", &["app.yaml"]), &[], "no version in"),
        (github(&api, "semver", "newest", &["app.yaml"]), &[], "is not a valid range"),
    ];
    for (spec, flags, cause) in cases {
        assert_has(refusal(&spec, &token(), flags).await, cause);
    }
}

#[tokio::test]
async fn a_rate_limit_holds_every_source_of_its_token_and_no_other() {
    let reset = (SystemTime::now() + Duration::from_mins(30))
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap()
        .as_secs();
    let limits = [
        Reply::status(403)
            .header("x-ratelimit-remaining", "0")
            .header("x-ratelimit-reset", reset.to_string()),
        Reply::status(429).header("retry-after", "1800"),
        Reply {
            body: br#"{"message": "You have exceeded a secondary rate limit."}"#.into(),
            ..Reply::status(403)
        },
    ];
    let world = World::new().await;
    world.secret("login", &token()).await;
    world.secret("other", &json!({"token": "another"})).await;
    for limit in limits {
        let (api, path) = (Origin::start().await.unwrap(), format!("{RELEASES}/tags/v2"));
        api.reply(&format!("{RELEASES}/tags/v1"), limit);
        release(&api, &api, "v2", &[("app.yaml", &app("one"))]);
        world.declare("first", &github(&api, "version", "v1", &["app.yaml"])).await;
        world.condition("first", "Fetched", "RateLimited").await;
        let mut second = github(&api, "version", "v2", &["app.yaml"]);
        world.declare("second", &second).await;
        world.condition("second", "Fetched", "RateLimited").await;
        assert_has(world.invalidate("second").await.error, "RateLimited");
        assert!(api.log(&path).is_empty());

        second["source"]["secretRef"]["name"] = "other".into();
        world.declare("second", &second).await;
        world.condition("second", "Fetched", "Unauthorized").await;
    }
}

#[tokio::test]
async fn a_limit_that_is_lifted_lets_the_fetch_go_on() {
    let world = World::new().await;
    world.secret("login", &token()).await;
    world
        .origin
        .reply(&format!("{RELEASES}/tags/v1"), Reply::status(403).header("retry-after", "1"));
    world.declare("app", &github(&world.origin, "version", "v1", &["app.yaml"])).await;
    world.condition("app", "Fetched", "RateLimited").await;
    release(&world.origin, &world.origin, "v1", &[("app.yaml", &app("one"))]);
    world.delivers("app", "one").await;
}

/// Uploads `app.yaml` to a package that has `earlier`.
fn upload(api: &Origin, package: u64, version: &str, earlier: &mut Vec<Value>, content: String) {
    earlier.push(json!({"id": next_id(), "file_name": "app.yaml", "size": content.len(), "file_sha256": Digest::of(&content).hex()}));
    private(api, &format!("{PACKAGES}/generic/app/{version}/app.yaml"), move |_| {
        Reply::ok(content.clone())
    });
    list(api, &format!("{PACKAGES}/{package}/package_files"), earlier.clone());
}

fn gitlab(api: &Origin, field: &str, version: &str) -> Value {
    let gitlab = json!({"url": api.url("/"), "project": "team/app", "package": "app", field: version, "files": ["app.yaml"]});
    json!({"source": {"gitlab": gitlab, "secretRef": {"name": "login"}, "interval": "1s"}})
}

#[tokio::test]
async fn a_gitlab_package_is_followed_when_a_file_is_uploaded_again() {
    let (world, mut files) = (World::new().await, Vec::new());
    let api = &world.origin;
    let package = |id: u64, name: &str, version: &str| json!({"id": id, "name": name, "version": version, "package_type": "generic", "status": "default"});
    // A page that is full, so that a new version changes nothing on it.
    let mut packages: Vec<_> = (100..198).map(|id| package(id, "app-docs", "9.0.0")).collect();
    packages.extend([package(1, "app", "0.9.0"), package(2, "app", "0.8.0")]);
    list(api, PACKAGES, packages.clone());
    upload(api, 1, "0.9.0", &mut files, app("one"));
    world.secret("login", &token()).await;
    world.declare("app", &gitlab(api, "semver", "*")).await;
    world.delivers("app", "one").await;
    assert!(
        api.next_requests(&format!("{PACKAGES}/1/package_files"), 2)
            .await
            .unwrap()
            .iter()
            .all(|poll| poll.status == 304)
    );
    assert_eq!(api.log(&format!("{PACKAGES}/generic/app/0.9.0/app.yaml")).len(), 1);

    upload(api, 1, "0.9.0", &mut files, app("two"));
    world.delivers("app", "two").await;
    upload(api, 3, "0.11.0", &mut Vec::new(), app("three"));
    packages.push(package(3, "app", "0.11.0"));
    list(api, PACKAGES, packages);
    assert_eq!(
        world.delivers("app", "three").await["status"]["appliedRevision"]["version"],
        "0.11.0"
    );

    assert_eq!(rendered(&gitlab(api, "version", "0.9.0"), &token()).await, ["app=two"]);
    assert_has(
        refusal(&gitlab(api, "version", "9.0.0"), &token(), &[]).await,
        "has no version 9.0.0",
    );
    assert_has(
        refusal(&gitlab(api, "version", "0.9.0"), &json!({"token": "hunter2-wrong"}), &[]).await,
        "answered 401",
    );
}

#[tokio::test]
async fn the_address_guard_covers_every_kind() {
    let world = World::with(Flags { refuse_loopback: true, ..Flags::default() }).await;
    let (url, port) =
        (world.origin.url(""), world.origin.url("").rsplit(':').next().unwrap().to_owned());
    world.secret("login", &json!({"token": "hunter2", "identity": "a", "known_hosts": "b"})).await;
    let sources = [
        github(&world.origin, "version", "v1", &["a"])["source"].take(),
        gitlab(&world.origin, "version", "v1")["source"].take(),
        json!({"oci": {"repository": format!("localhost:{port}/app"), "version": "v1", "plainHttp": true}}),
        json!({"helm": {"repository": url, "chart": "app", "version": "1"}}),
        json!({"git": {"url": format!("https://127.0.0.1:{port}/app")}}),
        json!({"git": {"url": format!("https://localhost:{port}/app")}}),
        json!({"git": {"url": format!("ssh://git@localhost:{port}/app")}, "secretRef": {"name": "login"}}),
    ];
    for source in sources {
        world.declare("app", &json!({"source": source})).await;
        assert_has(world.condition("app", "Fetched", "AddressRefused").await, "loopback");
    }
}

#[tokio::test]
async fn a_release_that_is_half_replaced_is_not_applied() {
    let world = World::new().await;
    let (api, sums) =
        (&world.origin, |value| format!("{}  app.yaml\n", Digest::of(app(value)).hex()));
    let mut spec = github(api, "version", "v1", &["app.yaml"]);
    spec["source"]["verify"] = json!({"checksums": "SHA256SUMS"});
    world.secret("login", &token()).await;
    release(api, api, "v1", &[("app.yaml", &app("one")), ("SHA256SUMS", &sums("one"))]);
    world.declare("app", &spec).await;
    // The checksums are no part of the content.
    world.applied("app", &Digest::of(app("one")).to_string()).await;

    release(api, api, "v1", &[("app.yaml", &app("two")), ("SHA256SUMS", &sums("one"))]);
    world.condition("app", "Fetched", "ChecksumMismatch").await;
    assert_eq!(world.value("app").await, "one");
    release(api, api, "v1", &[("app.yaml", &app("two")), ("SHA256SUMS", &sums("two"))]);
    world.delivers("app", "two").await;
}

#[tokio::test]
async fn a_range_finds_a_release_that_github_no_longer_lists_or_says_that_it_cannot() {
    let (api, storage) = (Origin::start().await.unwrap(), Origin::start().await.unwrap());
    let tagged_as = |tag| release(&api, &storage, tag, &[("app.yaml", &app(tag))]);
    let mut listed = vec![tagged_as("v1.4.9")];
    listed.extend((1..1000).map(|n| json!({"tag_name": format!("nightly-{n}"), "assets": []})));
    tagged_as("v1.5.0");
    private(&api, RELEASES, move |request| match request.field("page").parse::<usize>().unwrap() {
        page @ ..=10 => tagged(request, &listed[(page - 1) * 100..page * 100].into()),
        _ => Reply::status(422),
    });
    let spec = |range| github(&api, "semver", range, &["app.yaml"]);
    let missed = "GitHub lists only the latest 1000 releases of team/app, so the range";
    assert_has(refusal(&spec("1.5.x"), &token(), &[]).await, missed);

    let tags = ["v1.4.9", "v1.5.0", "v1.6.0"]
        .map(String::from)
        .into_iter()
        .chain((0..30).map(|n| format!("v2.0.{n}")));
    let tags: Value = tags.map(|tag| json!({"ref": format!("refs/tags/{tag}")})).collect();
    private(&api, "/api/v3/repos/team/app/git/matching-refs/tags", move |request| {
        tagged(request, &tags)
    });
    assert_eq!(rendered(&spec("1.x"), &token()).await, ["app=v1.5.0"]);
    assert_eq!(rendered(&spec("1.4.x"), &token()).await, ["app=v1.4.9"]);
    assert_has(refusal(&spec("3.x"), &token(), &[]).await, "has no version in the range");
    assert_has(refusal(&spec("*"), &token(), &[]).await, missed);
}
