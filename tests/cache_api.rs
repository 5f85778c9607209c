//! The rest of `CacheService`, and retention.

use freshet_proto::{Digest, v1};
use serde_json::Value;
use tonic::Code;

use crate::support::{Flags, LoneCache, World, app, assert_has, eventually, grpcurl, noise};

#[tokio::test]
async fn a_blob_larger_than_a_message_comes_back_whole_and_is_stored_compressed() {
    let cache = LoneCache::start(&[]).await;
    for content in [noise(5 << 20), String::new(), "x".repeat(5 << 20)] {
        let head = cache.publish("a", &content).await.unwrap().head.unwrap();
        assert_eq!(head.size, content.len() as u64);
        assert!(cache.client().read_blob(Digest::of(&content)).await.unwrap() == content);
    }
    let key = format!("freshet:blob:{{{}}}", Digest::of("x".repeat(5 << 20)).hex());
    assert!(
        cache.redis.command(&["MEMORY", "USAGE", &key]).await.unwrap().parse::<u32>().unwrap()
            < 10_000
    );
}

#[tokio::test]
async fn a_publish_that_lost_the_race_or_lies_moves_nothing() {
    let cache = LoneCache::start(&["--max-blob-size=10B"]).await;
    let stale = cache.header("a", "slow").await;
    cache.publish("a", "fast").await.unwrap();
    let cases = [
        (stale, Some("slow"), Code::Aborted),
        (cache.header("a", "one").await, Some("other"), Code::InvalidArgument),
        (cache.header("a", "unsent").await, None, Code::FailedPrecondition),
        (cache.header("a", "far too large").await, Some("far too large"), Code::OutOfRange),
        (
            v1::PublishHeader { source_id: "a}:b".into(), ..cache.header("a", "x").await },
            Some("x"),
            Code::InvalidArgument,
        ),
    ];
    for (header, blob, code) in cases {
        assert_eq!(
            cache.client().publish(header, blob.map(Into::into)).await.unwrap_err().code(),
            code
        );
    }
    let head = cache.client().get_head(&"a".parse().unwrap()).await.unwrap().head.unwrap();
    assert_eq!((head.digest, head.sequence), (Digest::of("fast").to_string(), 1));
    assert_eq!(
        cache.client().read_blob(Digest::of("one")).await.unwrap_err().code(),
        Code::NotFound
    );
}

#[tokio::test]
async fn the_same_digest_again_renews_the_validators_and_is_no_change() {
    let cache = LoneCache::start(&[]).await;
    let first = cache.publish("a", "same").await.unwrap().head.unwrap();
    let header = v1::PublishHeader { etag: "new".into(), ..cache.header("a", "same").await };
    let again = cache.client().publish(header, None).await.unwrap();

    let head = again.head.unwrap();
    assert!(!again.changed && head.etag == "new" && head.checked_at != first.checked_at);
    assert_eq!((head.sequence, head.changed_at, head.size), (1, first.changed_at, 4));
}

#[tokio::test]
async fn recent_revisions_are_listed_and_their_blobs_kept_while_older_ones_expire() {
    let cache = LoneCache::start(&["--keep-revisions=2", "--retention=4s"]).await;
    for content in ["one", "two", "three"] {
        cache.publish("a", content).await.unwrap();
    }
    let request = v1::ListRevisionsRequest { source_id: "a".into() };
    let revisions =
        cache.raw_client().list_revisions(request).await.unwrap().into_inner().revisions;
    let listed: Vec<_> =
        revisions.into_iter().map(|head| (head.sequence, head.digest.parse().unwrap())).collect();
    assert_eq!(listed, [(3, Digest::of("three")), (2, Digest::of("two"))]);

    // Published after those, so they would expire first if they were not renewed.
    for content in ["late", "later", "latest"] {
        cache.publish("b", content).await.unwrap();
    }
    let holds = async |content| cache.client().read_blob(Digest::of(content)).await.is_ok();
    eventually("expiry", async || !holds("one").await && !holds("late").await).await;
    assert!(holds("two").await && holds("three").await);
}

#[tokio::test]
async fn an_applied_blob_is_kept_and_an_untracked_source_expires() {
    let world =
        World::with(Flags { cache: &["--keep-revisions=1", "--retention=4s"], ..Flags::default() })
            .await;
    let applied = world.install("app", "1h", app("good")).await.parse().unwrap();
    for broken in ["broken: [", "broken too: ["] {
        world.origin.put("/app", broken);
        world.invalidate("app").await;
    }
    let holds = async |digest| world.cache().read_blob(digest).await.is_ok();
    eventually("expiry", async || !holds(Digest::of("broken: [")).await).await;
    assert!(holds(applied).await);

    let source = world.invalidate("app").await.source_id.parse().unwrap();
    world.kube.delete(&world.component_path("app")).await.unwrap();
    eventually("the head to go", async || {
        world.cache().get_head(&source).await.unwrap().head.is_none()
    })
    .await;
    eventually("its blobs to go", async || {
        !holds(applied).await && !holds(Digest::of("broken too: [")).await
    })
    .await;
}

#[tokio::test]
async fn sources_are_listed_in_pages_with_their_components() {
    let world = World::new().await;
    let digest = world.install("app", "1h", app("one")).await;
    world.declare("missing", &world.http("/missing", "1h")).await;
    world.condition("missing", "Fetched", "NotFound").await;

    let (mut listed, mut token) = (Vec::new(), Value::from(""));
    for _ in 0..2 {
        let request = format!(r#"{{"page_size": 1, "page_token": {token}}}"#);
        let page =
            grpcurl(&world.stack.cache, &["-d", &request], "freshet.v1.CacheService/ListSources")
                .await;
        let mut page: Value = serde_json::from_str(&page.success().unwrap()).unwrap();
        let source = &page["sources"][0];
        listed.push(format!(
            "{} {} {}",
            source["url"], source["components"], source["head"]["digest"]
        ));
        token = page["nextPageToken"].take();
    }
    listed.sort();
    let line = |name, digest| {
        format!(
            r#""{}" ["{}/{name}"] {digest}"#,
            world.origin.url(&format!("/{name}")),
            world.namespace
        )
    };
    assert_eq!(listed, [line("app", format!("\"{digest}\"")), line("missing", "null".into())]);
    assert_eq!(token, "");
}

#[tokio::test]
async fn health_follows_redis() {
    let mut cache = LoneCache::start(&[]).await;
    assert_has(
        grpcurl(&cache.service, &[], "list").await.success().unwrap(),
        "freshet.v1.CacheService\n",
    );
    let says = async |cache: &LoneCache, status: &str| {
        grpcurl(&cache.service, &[], "grpc.health.v1.Health/Check").await.stdout.contains(status)
    };
    eventually("health", async || says(&cache, "\"SERVING").await).await;

    cache.redis.process.kill();
    eventually("no health", async || says(&cache, "NOT_SERVING").await).await;
    assert_eq!(
        cache.client().get_head(&"a".parse().unwrap()).await.unwrap_err().code(),
        Code::Unavailable
    );

    cache.redis.restart().await.unwrap();
    eventually("health", async || says(&cache, "\"SERVING").await).await;
    cache.publish("a", "back").await.unwrap();
}
