//! The contract of a store. Each test in `contract!` runs on Redis, on Valkey with the limits of a
//! managed service, and on the embedded store.
#![cfg(test)]

use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use freshet_cache::store::{Embedded, Error, Record, Redis, RedisArgs, Store, Upload, Write};
use freshet_proto::v1::{Change, Head, Position};
use freshet_proto::{Digest, SourceId};
use freshet_testbed::wait_for;

const LOG_LENGTH: u64 = 4;
const LONG: Duration = Duration::from_hours(1);

macro_rules! contract {
    ($($name:ident),* $(,)?) => {
        mod redis {$(
            #[tokio::test]
            async fn $name() -> anyhow::Result<()> {
                let server = freshet_testbed::Redis::start().await?;
                super::$name(&super::Redis::new(&server.url(), &super::RedisArgs::default(), super::LOG_LENGTH)?).await
            }
        )*}
        mod managed_valkey {$(
            #[tokio::test]
            async fn $name() -> anyhow::Result<()> {
                let server = freshet_testbed::Redis::start_managed("valkey-server").await?;
                super::$name(&super::managed(&server)?).await
            }
        )*}
        mod embedded {$(
            #[tokio::test]
            async fn $name() -> anyhow::Result<()> {
                let folder = tempfile::tempdir()?;
                super::$name(&super::Embedded::open(folder.path(), super::LOG_LENGTH)?).await
            }
        )*}
    };
}

contract!(
    a_move_takes_the_next_sequence_and_is_logged,
    a_touch_keeps_the_sequence_and_logs_nothing,
    a_removal_is_logged,
    a_stale_position_or_another_epoch_writes_nothing,
    of_racing_commits_exactly_one_wins,
    the_log_admits_what_it_cannot_say,
    waiting_ends_with_a_commit_or_with_patience,
    blobs_come_back_whole_until_dropped,
    blobs_expire_unless_renewed,
    an_upload_replaces_its_blob_only_once_it_is_whole,
);

fn managed(server: &freshet_testbed::Redis) -> Result<Redis> {
    Ok(Redis::new(&server.managed_url(), &RedisArgs::default(), LOG_LENGTH)?)
}

fn id(name: &str) -> SourceId {
    name.parse().unwrap()
}

fn record(source: &str, digest: &str) -> Record {
    Record {
        head: Head { source_id: source.into(), digest: digest.into(), ..Head::default() },
        earlier: Vec::new(),
    }
}

fn moving(source: &str, digest: &str) -> Write {
    let record = record(source, digest);
    let change =
        Change { source_id: source.into(), head: Some(record.head.clone()), ..Change::default() };
    Write::Move(record, change)
}

async fn commit(store: &dyn Store, source: &str, write: Write) -> Result<Option<u64>> {
    Ok(store.commit(&id(source), &store.get(&id(source)).await?.0, write).await?)
}

async fn a_move_takes_the_next_sequence_and_is_logged(store: &dyn Store) -> Result<()> {
    let start = store.position().await?;
    for (sequence, source, digest) in [(1, "b", "x"), (2, "a", "y"), (3, "b", "z")] {
        assert_eq!(commit(store, source, moving(source, digest)).await?, Some(sequence));
    }
    let brief = |head: Head| (head.sequence, head.digest);
    let (end, records) = store.snapshot().await?;
    assert_eq!(end, Position::new(&start.epoch, 3));
    assert_eq!(
        records.into_iter().map(|r| brief(r.head)).collect::<Vec<_>>(),
        [(2, "y".into()), (3, "z".into())]
    );
    let changes = store.changes(&start, 2).await?.unwrap();
    assert_eq!(
        changes.into_iter().map(|c| brief(c.1.head.unwrap())).collect::<Vec<_>>(),
        [(1, "x".into()), (2, "y".into())]
    );
    assert_eq!(store.get(&id("a")).await?.0, Position::new(start.epoch, 2));
    Ok(())
}

async fn a_touch_keeps_the_sequence_and_logs_nothing(store: &dyn Store) -> Result<()> {
    commit(store, "a", moving("a", "x")).await?;
    let end = store.position().await?;
    let mut touched = record("a", "x");
    touched.head.etag = "new".into();
    assert_eq!(commit(store, "a", Write::Touch(touched)).await?, Some(1));
    assert_eq!(store.get(&id("a")).await?.1.unwrap().head.etag, "new");
    assert_eq!(store.changes(&end, 10).await?, Some(vec![]));
    Ok(())
}

async fn a_removal_is_logged(store: &dyn Store) -> Result<()> {
    commit(store, "a", moving("a", "x")).await?;
    let end = store.position().await?;
    let change = Change { source_id: "a".into(), ..Change::default() };
    commit(store, "a", Write::Remove(change.clone())).await?;
    assert_eq!(store.get(&id("a")).await?, (Position::new(&end.epoch, 0), None));
    assert_eq!(store.changes(&end, 10).await?, Some(vec![(2, change)]));
    Ok(())
}

async fn a_stale_position_or_another_epoch_writes_nothing(store: &dyn Store) -> Result<()> {
    let stale = store.get(&id("a")).await?.0;
    commit(store, "a", moving("a", "x")).await?;
    let before = store.snapshot().await?;
    for expected in [stale, Position::new("other", 1)] {
        for write in [moving("a", "y"), Write::Touch(record("a", "y"))] {
            assert_eq!(store.commit(&id("a"), &expected, write).await?, None);
        }
    }
    assert_eq!(store.snapshot().await?, before);
    Ok(())
}

async fn of_racing_commits_exactly_one_wins(store: &dyn Store) -> Result<()> {
    let (source, expected) = (id("a"), store.get(&id("a")).await?.0);
    let racers = (0..20).map(|n| store.commit(&source, &expected, moving("a", &n.to_string())));
    assert_eq!(futures::future::try_join_all(racers).await?.iter().flatten().count(), 1);
    assert_eq!(store.position().await?.sequence, 1);
    Ok(())
}

async fn the_log_admits_what_it_cannot_say(store: &dyn Store) -> Result<()> {
    for n in 0..6 {
        commit(store, "a", moving("a", &n.to_string())).await?;
    }
    let epoch = store.position().await?.epoch;
    for (epoch, after, expected) in [
        (&*epoch, 1, None),
        (&epoch, 2, Some(4)),
        (&epoch, 6, Some(0)),
        (&epoch, 7, None),
        (&epoch, u64::MAX, None),
        ("other", 6, None),
    ] {
        let changes = store.changes(&Position::new(epoch, after), 10).await?;
        assert_eq!(changes.map(|changes| changes.len()), expected, "after {after}");
    }
    Ok(())
}

async fn waiting_ends_with_a_commit_or_with_patience(store: &dyn Store) -> Result<()> {
    store.wait(0, Duration::from_millis(10)).await?;
    let woken = tokio::time::timeout(Duration::from_mins(1), store.wait(0, LONG));
    let (woken, committed) = tokio::join!(woken, commit(store, "a", moving("a", "x")));
    woken??;
    assert_eq!(committed?, Some(1));
    Ok(())
}

async fn blobs_come_back_whole_until_dropped(store: &dyn Store) -> Result<()> {
    let digest = Digest::of("a");
    let chunks: Vec<Bytes> = (0..12).map(|n| vec![n; 1000].into()).collect();
    assert_eq!((store.has_blob(digest).await?, store.get_blob(digest).await?), (false, None));
    store.put_blob(digest, chunks.clone(), LONG).await?;
    assert_eq!(
        (store.has_blob(digest).await?, store.get_blob(digest).await?),
        (true, Some(chunks))
    );
    store.drop_blob(digest).await?;
    assert_eq!((store.has_blob(digest).await?, store.get_blob(digest).await?), (false, None));
    Ok(())
}

async fn an_upload_replaces_its_blob_only_once_it_is_whole(store: &dyn Store) -> Result<()> {
    let (digest, old) = (Digest::of("a"), vec![Bytes::from("old"); 4]);
    let chunks: Vec<Bytes> = ["a", "b", "c"].map(Bytes::from).into();
    store.put_blob(digest, old.clone(), LONG).await?;
    let [whole, dropped] = [Upload::new(digest), Upload::new(digest)];
    for (index, chunk) in (0..).zip(&chunks) {
        store.put_chunk(whole, index, chunk.clone(), LONG).await?;
        store.put_chunk(dropped, index, "other".into(), LONG).await?;
        if index == 1 {
            store.drop_upload(dropped, 2).await?;
        }
    }
    assert!(!store.finish_upload(dropped, 3, LONG).await?);
    assert_eq!(store.get_blob(digest).await?, Some(old));

    assert!(store.finish_upload(whole, 3, LONG).await? && store.has_blob(digest).await?);
    assert_eq!(store.get_blob(digest).await?, Some(chunks));
    assert_eq!(store.get_chunk(digest, 1).await?, Some(("b".into(), 3)));
    assert_eq!(store.get_chunk(digest, 3).await?, None);
    assert_eq!(store.get_chunk(Digest::of("b"), 0).await?, None);
    Ok(())
}

async fn blobs_expire_unless_renewed(store: &dyn Store) -> Result<()> {
    let [kept, lapsed, absent] = ["kept", "lapsed", "absent"].map(Digest::of);
    store.put_blob(kept, vec!["a".into()], Duration::from_secs(3)).await?;
    store.renew_blobs(&[kept, absent], LONG).await?;
    store.put_blob(lapsed, vec!["b".into()], Duration::from_secs(3)).await?;
    wait_for("expiry", async || {
        ensure!(!store.has_blob(lapsed).await?, "it is held");
        Ok(())
    })
    .await?;
    store.reclaim().await?;
    assert_eq!(store.get_blob(lapsed).await?, None);
    assert_eq!((store.has_blob(kept).await?, store.has_blob(absent).await?), (true, false));
    Ok(())
}

#[tokio::test]
async fn redis_has_a_new_epoch_when_emptied_restarted_or_promoted_and_not_otherwise() -> Result<()>
{
    let mut server = freshet_testbed::Redis::start().await?;
    let store = Redis::new(&server.url(), &RedisArgs::default(), LOG_LENGTH)?;
    let epoch = async || {
        Ok::<_, anyhow::Error>(wait_for("Redis", async || Ok(store.position().await?)).await?.epoch)
    };
    let first = epoch().await?;
    assert_eq!(
        Redis::new(&server.url(), &RedisArgs::default(), LOG_LENGTH)?.position().await?.epoch,
        first
    );

    server.command(&["FLUSHALL"]).await?;
    let emptied = epoch().await?;
    assert_ne!(emptied, first);

    commit(&store, "a", moving("a", "x")).await?;
    server.command(&["SAVE"]).await?;
    server.restart().await?;
    assert_ne!(epoch().await?, emptied);
    assert!(store.get(&id("a")).await?.1.is_some());

    let replica = freshet_testbed::Redis::start().await?;
    replica.command(&["REPLICAOF", "127.0.0.1", &server.port().to_string()]).await?;
    wait_for("the replica", async || {
        ensure!(replica.command(&["INFO", "replication"]).await?.contains("master_link_status:up"));
        Ok(())
    })
    .await?;
    let before = epoch().await?;
    replica.command(&["REPLICAOF", "NO", "ONE"]).await?;
    let (position, record) =
        Redis::new(&replica.url(), &RedisArgs::default(), LOG_LENGTH)?.get(&id("a")).await?;
    assert!(position.epoch != before && record.is_some());
    Ok(())
}

#[tokio::test]
async fn without_info_the_epoch_is_new_after_a_flush_a_restart_or_a_new_cache() -> Result<()> {
    for program in ["redis-server", "valkey-server"] {
        let mut server = freshet_testbed::Redis::start_managed(program).await?;
        let (first, second) = (managed(&server)?, managed(&server)?);
        let mut epochs = vec![first.position().await?.epoch];
        let mut assert_is_new = async |store: &Redis| {
            let epoch = wait_for("Redis", async || Ok(store.position().await?)).await?.epoch;
            assert!(!epochs.contains(&epoch), "{program}");
            commit(store, "a", moving("a", &epoch)).await?;
            for cache in [&first, &second, &first] {
                assert_eq!(
                    wait_for("Redis", async || Ok(cache.position().await?)).await?.epoch,
                    epoch
                );
            }
            epochs.push(epoch);
            anyhow::Ok(())
        };
        assert_is_new(&second).await?;
        server.command(&["FLUSHALL"]).await?;
        assert_is_new(&first).await?;
        let denials = server.command(&["ACL", "LOG"]).await?;
        assert!(denials.starts_with("count\n2\n"), "each cache tries INFO once: {denials}");
        server.command(&["SAVE"]).await?;
        server.restart().await?;
        assert_is_new(&second).await?;

        // A cache that has not yet seen the last epoch notices a restart too.
        let unseen = managed(&server)?.position().await?.epoch;
        server.command(&["SAVE"]).await?;
        server.restart().await?;
        assert_ne!(wait_for("Redis", async || Ok(first.position().await?)).await?.epoch, unseen);

        let elsewhere = freshet_testbed::Port::reserve()?;
        server.command(&["REPLICAOF", "127.0.0.1", &elsewhere.number().to_string()]).await?;
        let refusal = first.position().await.unwrap_err().to_string();
        assert!(refusal.contains("it is a replica"), "{refusal}");
    }
    Ok(())
}

/// As behind the proxy of a managed service: the data goes back, and no connection or script is lost.
#[tokio::test]
async fn without_info_a_lost_write_is_noticed_even_if_others_have_written_since() -> Result<()> {
    let server = freshet_testbed::Redis::start_managed("redis-server").await?;
    let copy = async |from: &str, to: &str| {
        for key in ["state", "log"] {
            let [from, to] = [from, to].map(|prefix| format!("{prefix}:{{heads}}:{key}"));
            server.command(&["COPY", &from, &to, "REPLACE"]).await?;
        }
        anyhow::Ok(())
    };
    let (witness, other) = (managed(&server)?, managed(&server)?);
    witness.position().await?;
    for later_writes in 0..3 {
        commit(&other, "a", moving("a", "kept")).await?;
        copy("freshet", "replica").await?;
        commit(&witness, "a", moving("a", "lost")).await?;
        let before = witness.position().await?;
        copy("replica", "freshet").await?;
        for _ in 0..later_writes {
            commit(&other, "b", moving("b", "later")).await?;
        }
        assert!(witness.changes(&before, 10).await?.is_none(), "{later_writes}");
        assert_ne!(other.position().await?.epoch, before.epoch);
    }

    // The write that began an epoch can be lost too. The epoch before it must not come back.
    let old = witness.position().await?.epoch;
    copy("freshet", "replica").await?;
    managed(&server)?.position().await?;
    let lost = witness.position().await?.epoch;
    copy("replica", "freshet").await?;
    assert!(![old, lost].contains(&witness.position().await?.epoch));
    Ok(())
}

#[tokio::test]
async fn redis_in_another_format_is_refused_and_left_alone() -> Result<()> {
    let server = freshet_testbed::Redis::start().await?;
    server.command(&["HSET", "freshet:{heads}:state", "format", "2"]).await?;
    let refusal =
        Redis::new(&server.url(), &RedisArgs::default(), LOG_LENGTH)?.position().await.unwrap_err();
    assert!(matches!(&refusal, Error::Format(found) if found == "2"), "{refusal}");
    assert_eq!(server.command(&["HGETALL", "freshet:{heads}:state"]).await?, "format\n2");
    Ok(())
}

#[tokio::test]
async fn the_embedded_store_keeps_its_data_under_a_new_epoch() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let store = Embedded::open(folder.path(), LOG_LENGTH)?;
    commit(&store, "a", moving("a", "x")).await?;
    store.put_blob(Digest::of("x"), vec!["x".into()], LONG).await?;
    let (before, records) = store.snapshot().await?;
    assert!(Embedded::open(folder.path(), LOG_LENGTH).is_err());
    drop(store);

    let store = Embedded::open(folder.path(), LOG_LENGTH)?;
    let (after, reopened) = store.snapshot().await?;
    assert!(
        after.epoch != before.epoch
            && reopened == records
            && store.has_blob(Digest::of("x")).await?
    );
    Ok(())
}

#[test]
fn an_embedded_store_in_another_format_is_refused_and_left_alone() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let database = redb::Database::create(folder.path().join("cache.redb"))?;
    let write = database.begin_write()?;
    write.open_table(redb::TableDefinition::<&str, u64>::new("meta"))?.insert("format", 2)?;
    write.commit()?;
    drop(database);
    for _ in 0..2 {
        assert!(
            matches!(Embedded::open(folder.path(), LOG_LENGTH), Err(Error::Format(found)) if found == "2")
        );
    }
    Ok(())
}
