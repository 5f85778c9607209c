//! Repositories on Git's own HTTP server and on OpenSSH.

use freshet_proto::v1;
use freshet_proto::v1::invalidate_request::Target;
use freshet_testbed::{Authority, Origin, Reply, Repository, SshServer};
use serde_json::{Value, json};

use crate::git_large::{Served, Tracker};
use crate::support::{World, app, assert_has, freshet, refusal, rendered};

/// The token `hunter2`.
pub const TOKEN: &str = "Basic eC1hY2Nlc3MtdG9rZW46aHVudGVyMg==";

pub async fn served() -> (Repository, Origin, Value) {
    let (authority, repository) = (Authority::new().unwrap(), Repository::new().await.unwrap());
    let origin = Origin::start_tls(&authority).await.unwrap();
    repository.serve(&origin, Some(TOKEN));
    (repository, origin, json!({"token": "hunter2", "ca.crt": authority.pem()}))
}

fn git(url: &str, mut more: Value) -> Value {
    more["url"] = url.into();
    json!({"source": {"git": more, "secretRef": {"name": "login"}, "interval": "1s"}, "path": "deploy"})
}

async fn commit(repository: &Repository, value: &str) -> String {
    repository.commit(&[("deploy/app.yaml", &app(value))]).await.unwrap()
}

fn fetches(origin: &Origin) -> Vec<String> {
    let bodies = origin
        .log("/app.git/git-upload-pack")
        .into_iter()
        .map(|exchange| String::from_utf8_lossy(&exchange.request.body).into_owned());
    bodies.filter(|body| body.contains("command=fetch")).collect()
}

#[tokio::test]
async fn a_branch_is_followed_through_a_force_push_and_fetched_only_when_it_moves() {
    let (world, (repository, origin, keys)) = (World::new().await, served().await);
    let first = commit(&repository, "one").await;
    world.secret("login", &json!({"token": "hunter2-wrong", "ca.crt": keys["ca.crt"]})).await;
    // By name, so that git is told which address to use.
    world
        .declare(
            "app",
            &git(&origin.url("/app.git").replace("127.0.0.1", "localhost"), json!({"ref": "main"})),
        )
        .await;
    world.condition("app", "Fetched", "Unauthorized").await;
    world.secret("login", &keys).await;
    let applied = world.delivers("app", "one").await["status"]["appliedRevision"].take();
    let digest =
        freshet(&["digest", repository.path().to_str().unwrap()], "").await.success().unwrap();
    assert_eq!(
        [&applied["digest"], &applied["version"], &applied["etag"]],
        [digest.trim(), "main", &first]
    );
    origin.next_requests("/app.git/info/refs", 3).await.unwrap();
    assert!(
        matches!(&fetches(&origin)[..], [only] if only.contains("deepen 1")),
        "{:?}",
        fetches(&origin)
    );

    let audit = world.audit.from_now();
    repository.commit(&[("README.md", "Read me")]).await.unwrap();
    world
        .until(&world.component_path("app"), |component| {
            component["status"]["appliedRevision"]["digest"] != applied["digest"]
        })
        .await;
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);

    repository.git(&format!("reset --quiet --hard {first}")).await.unwrap();
    commit(&repository, "two").await;
    world.delivers("app", "two").await;
    assert!(!world.logs().contains("hunter2"));
}

#[tokio::test]
async fn a_tag_that_is_moved_is_followed_over_ssh() {
    let (world, repository, server) =
        (World::new().await, Repository::new().await.unwrap(), SshServer::start().await.unwrap());
    let spec = git(
        &format!("ssh://git@{}{}", server.port, repository.path().display()),
        json!({"ref": "v1"}),
    );
    world.secret("login", &json!({"identity": server.identity.trim().replace('\n', "\r\n"), "known_hosts": server.known_hosts})).await;
    world.declare("app", &spec).await;
    for value in ["one", "two"] {
        commit(&repository, value).await;
        repository.git("tag --force --annotate --message=release v1").await.unwrap();
        world.delivers("app", value).await;
    }

    let other = SshServer::start().await.unwrap();
    let other_host = other
        .known_hosts
        .replace(&other.port.number().to_string(), &server.port.number().to_string());
    let cases = [
        (json!({"identity": server.identity}), "needs identity and known_hosts"),
        (
            json!({"identity": server.identity, "known_hosts": other_host}),
            "SSH host key is not in known_hosts",
        ),
        (
            json!({"identity": server.identity, "known_hosts": ""}),
            "SSH host key is not in known_hosts",
        ),
        (
            json!({"identity": other.identity, "known_hosts": server.known_hosts}),
            "rejected the credentials",
        ),
        (json!({"identity": "hunter2", "known_hosts": server.known_hosts}), "not a private key"),
    ];
    for (keys, cause) in cases {
        assert_has(refusal(&spec, &keys, &[]).await, cause);
    }
}

#[tokio::test]
async fn every_form_of_ref_is_found_and_a_wrong_one_is_named() {
    let (repository, origin, keys) = served().await;
    let (url, first) = (origin.url("/app.git"), commit(&repository, "first").await);
    for (value, words) in [
        ("nine", "tag v0.9.0"),
        ("eleven", "tag --annotate --message=a 0.11.0"),
        ("tag", "tag both"),
        ("branch", "branch both"),
        ("nested", "branch team/x"),
    ] {
        commit(&repository, value).await;
        repository.git(words).await.unwrap();
    }
    // These would have `git archive` leave the file out.
    repository
        .commit(&[("deploy/app.yaml", &app("head")), (".gitattributes", "*.yaml export-ignore")])
        .await
        .unwrap();
    let found = [
        (json!({}), "head"),
        (json!({"ref": first}), "first"),
        (json!({"ref": "v0.9.0"}), "nine"),
        (json!({"semver": "*"}), "eleven"),
        (json!({"ref": "refs/tags/both"}), "tag"),
        (json!({"ref": "team/x"}), "nested"),
    ];
    for (which, value) in found {
        assert_eq!(rendered(&git(&url, which), &keys).await, [format!("app={value}")]);
    }
    let wrong = [
        ("x", "no branch or tag x"),
        ("both", "both a branch and a tag"),
        ("--upload-pack=x", "is not a valid branch or tag name"),
        ("main:x", "is not a valid branch or tag name"),
        (&"a".repeat(40), "does not have that commit"),
    ];
    for (name, cause) in wrong {
        assert_has(refusal(&git(&url, json!({"ref": name})), &keys, &[]).await, cause);
    }
}

#[tokio::test]
async fn a_redirect_is_followed_without_taking_the_token_elsewhere() {
    let (authority, repository) = (Authority::new().unwrap(), Repository::new().await.unwrap());
    let (origin, elsewhere) = (
        Origin::start_tls(&authority).await.unwrap(),
        Origin::start_tls(&authority).await.unwrap(),
    );
    commit(&repository, "one").await;
    repository.serve(&origin, Some(TOKEN));
    repository.serve(&elsewhere, None);
    for server in [&origin, &elsewhere] {
        origin.reply(
            "/old/info/refs",
            Reply::status(301)
                .header("Location", server.url("/app.git/info/refs?service=git-upload-pack")),
        );
        assert_eq!(
            rendered(
                &git(&origin.url("/old"), json!({})),
                &json!({"token": "hunter2", "ca.crt": authority.pem()})
            )
            .await,
            ["app=one"]
        );
    }
}

#[tokio::test]
async fn what_cannot_be_used_is_refused() {
    let (repository, origin, keys) = served().await;
    commit(&repository, "one").await;
    let spec = git(&origin.url("/app.git"), json!({}));
    assert_has(
        refusal(&spec, &json!({"token": "hunter2"}), &[]).await,
        "put its CA in the key ca.crt",
    );
    assert_has(
        refusal(&git(&origin.url("/absent.git"), json!({})), &keys, &[]).await,
        "is not a Git repository",
    );
    assert_has(
        refusal(&git(repository.path().to_str().unwrap(), json!({})), &keys, &[]).await,
        "a Git URL must be",
    );
    assert_has(refusal(&spec, &keys, &["--max-download-size=10B"]).await, "more than 10 bytes");
    origin.reply("/slow/info/refs", Reply::never());
    assert_has(
        refusal(&git(&origin.url("/slow"), json!({})), &keys, &["--fetch-timeout=500ms"]).await,
        "git did not finish",
    );
}

#[tokio::test]
async fn a_user_name_in_the_url_is_sent_with_the_token_and_never_shown() {
    const PATH: &str = "/org/My%20Project/_git/repo";
    let (mut tracker, served) = (Tracker::start(&[], &[]).await, Served::new("a").await);
    commit(&served.repository, "one").await;
    // The user `s3cret`, with the token `hunter2`.
    served.repository.serve_at(&served.origin, PATH, Some("Basic czNjcmV0Omh1bnRlcjI="));
    let plain = served.origin.url(PATH);
    let url = plain.replace("//", "//s3cret@");
    tracker.poll(&served.variant("a", |git| git.url.clone_from(&url))).await.unwrap();
    assert_eq!(tracker.cache.client().list_sources().await.unwrap()[0].url, plain);
    for url in [&url, &plain] {
        assert_eq!(tracker.invalidate(Target::Url(url.clone()), "").await[0].source_id, "a");
    }

    let branch = Some(v1::Version { exact: "absent".into(), range: String::new() });
    for (url, version, cause) in [
        (url.clone(), branch, "has no branch or tag"),
        (format!("{url}-absent"), None, "is not a Git repository"),
        (url.replace('@', ":s3cret@"), None, "put the credentials in a Secret"),
    ] {
        let source = served.variant("b", |git| (git.url, git.version) = (url, version));
        assert_has(tracker.poll(&source).await.unwrap_err().message, cause);
    }
    let logs = tracker.fetcher.process.log() + &tracker.cache.service.process.log();
    assert!(logs.contains("has no branch or tag") && !logs.contains("s3cret"), "{logs}");
}

#[tokio::test]
async fn an_ssh_url_may_have_an_encoded_space() {
    let (repository, server) =
        (Repository::new().await.unwrap(), SshServer::start().await.unwrap());
    commit(&repository, "one").await;
    std::os::unix::fs::symlink(".", repository.path().join("My Project")).unwrap();
    let url = format!("ssh://git@{}{}/My%20Project", server.port, repository.path().display());
    let keys = json!({"identity": server.identity, "known_hosts": server.known_hosts});
    assert_eq!(rendered(&git(&url, json!({})), &keys).await, ["app=one"]);
}
