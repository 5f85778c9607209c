//! Many sources at once under real memory limits, and what must not wait for them.
//!
//! The sizes and the limits are small. `cargo xtask memory` has the chart's.

use bytes::Bytes;
use freshet_proto::v1::put_blob_request::Part;
use freshet_proto::{CHUNK_BYTES, Digest, v1};
use freshet_testbed::{Burst, SourceKind, Sources, StackOptions};
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tonic::Code;

use crate::support::{BINARY, Flags, LoneCache, World, app, eventually, shared_plane};

const MIB: usize = 1 << 20;
const SMALL_BUDGET: &str = "--max-unpacked-size=16MiB";

#[tokio::test]
async fn sources_of_every_kind_that_together_exceed_the_memory_limits_are_all_applied() {
    let mut sources = Sources::new().await.unwrap();
    for (kind, count) in [
        (SourceKind::Archive, 3),
        (SourceKind::Chunked, 3),
        (SourceKind::Oci, 3),
        (SourceKind::Compressed, 2),
        (SourceKind::Chart, 2),
        (SourceKind::Git, 1),
    ] {
        sources.add(kind, count, 12 * MIB).await.unwrap();
    }
    let flags = vec![SMALL_BUDGET.to_owned()];
    let options = StackOptions {
        fetcher: flags.clone(),
        reconciler: flags,
        // Each thread has memory of its own, and there would be one for each core.
        variables: vec![("TOKIO_WORKER_THREADS".into(), "2".into())],
        ..StackOptions::default()
    };
    let caps = [96 * MIB, 64 * MIB, 192 * MIB];
    let mut burst =
        Burst::start(BINARY.as_ref(), &*shared_plane().await, caps, options).await.unwrap();
    burst.deliver(&sources).await.unwrap();
    assert!(!burst.stack.fetcher.process.log().contains("WARN"));
}

#[tokio::test]
async fn downloads_that_hang_halfway_keep_no_other_source_waiting() {
    let flags = Flags { fetcher: &[SMALL_BUDGET], ..Flags::default() };
    let (world, server) =
        (World::with(flags).await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let mut hanging = Vec::new();
    for name in ["a", "b", "c"] {
        let url = format!("http://{}/{name}", server.local_addr().unwrap());
        world.declare(name, &json!({"source": {"http": {"url": url}}})).await;
        let (mut connection, _) = server.accept().await.unwrap();
        assert!(connection.read(&mut [0; 4096]).await.unwrap() > 0);
        let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", 60 * MIB);
        connection.write_all(head.as_bytes()).await.unwrap();
        connection.write_all(&vec![b'#'; 8 * MIB]).await.unwrap();
        hanging.push(connection);
    }
    // More bytes keep the downloads from timing out, which would free whatever they held.
    let trickle = async {
        loop {
            for connection in &mut hanging {
                connection.write_all(b"#").await.unwrap();
            }
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        }
    };
    let others = async {
        world.install("small", "1h", app("small")).await;
        let large = crate::support::config_map("large", "x").to_string();
        let files = [("a.json", &*large), ("data", &"x".repeat(5 * MIB))];
        world.origin.put("/large", crate::support::tar(&files));
        world.declare("large", &world.http("/large", "1h")).await;
        world.condition("large", "Applied", "Applied").await;
    };
    tokio::select! {
        () = trickle => {}
        () = others => {}
    }
}

fn upload(digest: Digest, chunks: Vec<Bytes>) -> impl futures::Stream<Item = v1::PutBlobRequest> {
    let parts =
        [Part::Digest(digest.to_string())].into_iter().chain(chunks.into_iter().map(Part::Chunk));
    stream::iter(parts.map(|part| v1::PutBlobRequest { part: Some(part) }).collect::<Vec<_>>())
}

#[tokio::test]
async fn uploads_that_hang_or_lie_delay_no_other_blob_and_leave_nothing_behind() {
    let (cache, content) = (LoneCache::start(&[]).await, Bytes::from(vec![1; 5 * CHUNK_BYTES / 2]));
    let (digest, other) = (Digest::of(&content), Bytes::from(vec![2; CHUNK_BYTES]));
    let uploads =
        async || cache.redis.command(&["KEYS", "freshet:upload:*"]).await.unwrap().lines().count();
    let mut hanging = tokio::task::JoinSet::new();
    for _ in 0..12 {
        let messages = upload(digest, vec![other.clone()]).chain(stream::pending());
        let mut client = cache.raw_client();
        hanging.spawn(async move { client.put_blob(messages).await });
    }
    eventually("the uploads", async || uploads().await == 12).await;

    // A publisher may split a blob as it likes.
    let uneven = content.chunks(700_001).map(Bytes::copy_from_slice).collect();
    cache.raw_client().put_blob(upload(digest, uneven)).await.unwrap();
    let lie = cache.raw_client().put_blob(upload(digest, vec![other; 2])).await;
    assert_eq!(lie.unwrap_err().code(), Code::InvalidArgument);
    assert!(cache.client().read_blob(digest).await.unwrap() == content);

    assert!(hanging.try_join_next().is_none());
    drop(hanging);
    eventually("the cleanup", async || uploads().await == 0).await;
    assert!(cache.client().read_blob(digest).await.unwrap() == content);
}

#[tokio::test]
async fn no_chunk_of_a_blob_is_sent_if_a_later_chunk_is_damaged() {
    let (cache, content) = (LoneCache::start(&[]).await, "x".repeat(5 * CHUNK_BYTES / 2));
    cache.publish("a", &content).await.unwrap();
    let digest = Digest::of(&content);
    let swap = "redis.call('HSET', KEYS[1], 2, redis.call('HGET', KEYS[1], 0))";
    let key = format!("freshet:blob:{{{}}}", digest.hex());
    cache.redis.command(&["EVAL", swap, "1", &key]).await.unwrap();

    let request = v1::ReadBlobRequest { digest: digest.to_string() };
    let first = async { cache.raw_client().read_blob(request).await?.into_inner().message().await };
    assert_eq!(first.await.map(drop).unwrap_err().code(), Code::DataLoss);
    assert_eq!(cache.client().read_blob(digest).await.unwrap_err().code(), Code::NotFound);
}
