//! Redis, as the commands that make its keys, and the embedded store's file. Beside each is what the
//! API gave for it.

use std::fmt::Write;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use bytes::Bytes;
use freshet_manifest::{Content, Limits};
use freshet_proto::v1::watch_response::Event;
use freshet_proto::{CacheClient, Digest, v1};
use freshet_testbed::{Redis, Scratch, Service, User, tools};
use redb::{Database, ReadableTable, TableDefinition};
use serde_json::{Value, json};

use super::{assert_has_fixtures, folders, load, new_folder, save};
use crate::support::{BINARY, LoneCache, app, shared_plane, tar};

/// The most that the flag takes.
const TEN_YEARS: &str = "--retention=3650d";
const STATE: &str = "freshet:{heads}:state";

#[tokio::test]
async fn redis_opens_whole() {
    if let Some(folder) = new_folder() {
        let cache = LoneCache::start(&[TEN_YEARS]).await;
        fill(&cache.client()).await;
        save(&folder.join("redis.txt"), dump(&cache.redis));
        save(&folder.join("redis.json"), format!("{:#}\n", contents(&cache.client()).await));
    }
    assert_has_fixtures(freshet_cache::store::FORMAT);
    for folder in folders() {
        let mut cache = LoneCache::start(&[TEN_YEARS]).await;
        cache.service.process.kill();
        // As when the cache is upgraded while Redis runs on. A new primary would drop the log.
        let primary = cache.redis.command(&["HGET", STATE, "primary"]).await.unwrap();
        cache.redis.command(&["FLUSHALL"]).await.unwrap();
        let mut cli = Command::new(tools::path("redis-cli").unwrap());
        cli.args(["-e", "-u", &cache.redis.url()]);
        let commands = fs::read(folder.join("redis.txt")).unwrap();
        freshet_testbed::run(cli, commands).await.unwrap().success().unwrap();
        cache.redis.command(&["HSET", STATE, "primary", &primary]).await.unwrap();
        cache.service.restart().await.unwrap();

        assert_eq!(contents(&cache.client()).await, load(&folder.join("redis.json")), "{folder:?}");
        assert_goes_on(&cache.client()).await;
    }
}

#[tokio::test]
async fn the_embedded_store_opens_whole() {
    if let Some(folder) = new_folder() {
        let scratch = Scratch::new().unwrap();
        let (mut service, client) =
            run_on(&scratch, &shared_plane().await.new_user().unwrap()).await;
        fill(&client).await;
        let contents = contents(&client).await;
        assert!(service.process.terminate().await.unwrap().success());
        let file = File::open(scratch.path().join("cache.redb")).unwrap();
        let mut packed = Vec::new();
        flate2::read::GzEncoder::new(file, flate2::Compression::best())
            .read_to_end(&mut packed)
            .unwrap();
        save(&folder.join("embedded.redb.gz"), packed);
        save(&folder.join("embedded.json"), format!("{contents:#}\n"));
    }
    assert_has_fixtures(freshet_cache::store::FORMAT);
    for folder in folders() {
        let (scratch, mut file) = (Scratch::new().unwrap(), Vec::new());
        let packed = File::open(folder.join("embedded.redb.gz")).unwrap();
        flate2::read::GzDecoder::new(packed).read_to_end(&mut file).unwrap();
        postpone_expiry(&scratch.write("cache.redb", file).unwrap());
        // A leader removes each source that no Component has used for the retention time, as none
        // has used these. So another process leads, and the fixture is opened by a standby.
        let (user, empty) = (shared_plane().await.new_user().unwrap(), Scratch::new().unwrap());
        let _leader = run_on(&empty, &user).await;
        let (_standby, client) = run_on(&scratch, &user).await;

        assert_eq!(contents(&client).await, load(&folder.join("embedded.json")), "{folder:?}");
        assert_goes_on(&client).await;
    }
}

/// The file holds the time at which each blob expires. This adds a thousand years to each.
fn postpone_expiry(file: &Path) {
    const EXPIRY: TableDefinition<&str, u128> = TableDefinition::new("expiry");
    let delay = Duration::from_hours(1000 * 365 * 24).as_millis();
    let database = Database::open(file).unwrap();
    let transaction = database.begin_write().unwrap();
    let mut table = transaction.open_table(EXPIRY).unwrap();
    let rows = table.iter().unwrap().map(Result::unwrap);
    let rows: Vec<_> = rows.map(|(blob, end)| (blob.value().to_owned(), end.value())).collect();
    assert!(!rows.is_empty(), "{} has no expiry times", file.display());
    for (blob, end) in rows {
        table.insert(&*blob, end + delay).unwrap();
    }
    drop(table);
    transaction.commit().unwrap();
}

/// `freshet run`, with no Component to see. The first process of a user is the leader.
async fn run_on(store: &Scratch, user: &User) -> (Service, CacheClient) {
    let mut command = Command::new(BINARY);
    command.args(["run", TEN_YEARS, "--leader-elect", "--namespace", &user.name]);
    command.arg("--data-dir").arg(store.path());
    command.arg(format!("--selector=world={}", user.name)).env("KUBECONFIG", &user.kubeconfig);
    let mut service = Service::start("run", command).unwrap();
    service.wait_ready().await.unwrap();
    let client = CacheClient::new(&service.endpoint().unwrap());
    (service, client)
}

/// An earlier revision, a blob of two chunks, and a blob of several files.
async fn fill(client: &CacheClient) {
    let files = tar(&[("a/app.yaml", &app("three")), ("README.md", "Read me")]);
    let files = Content::from_blob(files.into(), &Limits::default()).unwrap().into_blob();
    publish(client, "plain", "v1", app("one").into()).await;
    publish(client, "files", "v2", files).await;
    publish(client, "plain", "v3", app(&"two ".repeat(300_000)).into()).await;
}

async fn publish(client: &CacheClient, source: &str, version: &str, blob: Bytes) -> v1::Head {
    let header = v1::PublishHeader {
        source_id: source.into(),
        expected: client.get_head(&source.parse().unwrap()).await.unwrap().position,
        digest: Digest::of(&blob).to_string(),
        version: version.into(),
        etag: format!("\"{version}\""),
        last_modified: "Mon, 01 Apr 2024 00:00:00 GMT".into(),
        ..v1::PublishHeader::default()
    };
    client.publish(header, Some(blob)).await.unwrap().head.unwrap()
}

/// A new head follows the last entry of the log.
async fn assert_goes_on(client: &CacheClient) {
    let entries = log(client).await.len() as u64;
    assert_eq!(publish(client, "plain", "next", app("next").into()).await.sequence, entries + 1);
}

/// Every revision with the files of its blob, and the log.
async fn contents(client: &CacheClient) -> Value {
    let mut revisions = Vec::new();
    for source in client.list_sources().await.unwrap() {
        for head in client.list_revisions(&source.source_id.parse().unwrap()).await.unwrap() {
            // The client checks it against the digest.
            let blob = client.read_blob(head.digest.parse().unwrap()).await.unwrap();
            let files: Value = match Content::from_blob(blob, &Limits::default()).unwrap() {
                Content::File(_) => Value::Null,
                Content::Tree(tree) => tree
                    .files_under("")
                    .map(|(path, it)| (path, str::from_utf8(it).unwrap()))
                    .collect(),
            };
            revisions.push(json!({"head": describe(&head), "files": files}));
        }
    }
    json!({"revisions": revisions, "log": log(client).await})
}

async fn log(client: &CacheClient) -> Vec<Value> {
    let position = client.get_head(&"plain".parse().unwrap()).await.unwrap().position.unwrap();
    let start = v1::Position { sequence: 0, ..position };
    let (mut stream, mut entries) = (client.watch(start.to_cursor()).await.unwrap(), Vec::new());
    loop {
        match stream.message().await.unwrap().unwrap().event.unwrap() {
            Event::Change(change) => entries.push(json!({
                "source": change.source_id,
                "head": change.head.as_ref().map(describe),
                "previous": change.previous_digest,
                "traceparent": change.traceparent,
            })),
            Event::Bookmark(_) => return entries,
            Event::Snapshot(_) => panic!("the log was lost"),
        }
    }
}

fn describe(head: &v1::Head) -> Value {
    let times = [head.changed_at, head.checked_at, head.downloaded_at];
    json!({
        "source": head.source_id,
        "digest": head.digest,
        "size": head.size,
        "version": head.version,
        "validators": [head.etag, head.last_modified],
        "sequence": head.sequence,
        "times": times.map(|time| time.unwrap().to_string()),
        "trace": head.trace_id,
    })
}

/// Lines for `redis-cli`, which unlike a dump any version of Redis takes.
fn dump(redis: &Redis) -> String {
    type Fields = Vec<(String, Vec<u8>)>;
    let redis = &mut redis::Client::open(redis.url()).unwrap().get_connection().unwrap();
    let mut keys: Vec<String> = redis::cmd("KEYS").arg("*").query(redis).unwrap();
    keys.sort();
    let mut text = String::new();
    let mut add = |command: String, fields: Fields| {
        for (field, value) in fields {
            writeln!(text, "{command} {field} \"{}\"", value.escape_ascii()).unwrap();
        }
    };
    for key in keys {
        if redis::cmd("TYPE").arg(&key).query::<String>(redis).unwrap() == "stream" {
            let entries: Vec<redis::Value> =
                redis::cmd("XRANGE").arg((&key, "-", "+")).query(redis).unwrap();
            for entry in entries {
                let (id, fields): (String, Fields) = redis::from_redis_value(entry).unwrap();
                add(format!("XADD {key} {id}"), fields);
            }
        } else {
            add(format!("HSET {key}"), redis::cmd("HGETALL").arg(&key).query(redis).unwrap());
        }
    }
    text
}
