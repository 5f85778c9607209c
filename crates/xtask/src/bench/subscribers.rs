//! From the call of `Publish` to each subscriber's receipt of the change.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use freshet_proto::v1::PublishHeader;
use freshet_proto::v1::watch_response::Event;
use freshet_proto::{CacheClient, Digest, Endpoint, SourceId};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::cluster::{Cluster, Installation};
use super::figures::{Metric, Run, Tool, percentile};
use super::objects::raw_write;

const PUBLISHES: usize = 50;
const PAUSE: Duration = Duration::from_millis(50);
const TIMEOUT: Duration = Duration::from_secs(30);

pub async fn measure(binary: &Path, run: &mut Run) -> Result<()> {
    if !run.has(Tool::Floor, Metric::Change) {
        raw_write(&Cluster::new().await?, run).await?;
    }
    let freshet = Installation::new(binary).await?;
    for count in [100, 1000] {
        let mut times = deliveries(&freshet.stack.cache.endpoint()?, count).await?;
        run.time(Tool::Freshet, Metric::SlowDelivery(count), percentile(&mut times, 99));
    }
    Ok(())
}

/// Each subscriber has a connection of its own.
async fn deliveries(cache: &Endpoint, count: usize) -> Result<Vec<Duration>> {
    let ((received, mut receipts), mut subscribers) = (mpsc::channel(count), JoinSet::new());
    for _ in 0..count {
        let (mut stream, received) =
            (CacheClient::new(cache).watch(String::new()).await?, received.clone());
        while !matches!(
            stream.message().await?.context("no bookmark")?.event,
            Some(Event::Bookmark(_))
        ) {}
        subscribers.spawn(async move {
            while let Ok(Some(message)) = stream.message().await {
                if matches!(message.event, Some(Event::Change(_))) {
                    let _ = received.send(Instant::now()).await;
                }
            }
        });
    }
    let (publisher, source) = (CacheClient::new(cache), SourceId::derive("http", &["bench"]));
    let mut times = Vec::new();
    for revision in 0..PUBLISHES {
        let blob = format!("{count} {revision}");
        let header = PublishHeader {
            source_id: source.to_string(),
            expected: publisher.get_head(&source).await?.position,
            digest: Digest::of(&blob).to_string(),
            ..PublishHeader::default()
        };
        tokio::time::sleep(PAUSE).await;
        let began = Instant::now();
        publisher.publish(header, Some(blob.into())).await?;
        for _ in 0..count {
            let at = tokio::time::timeout(TIMEOUT, receipts.recv()).await?;
            times.push(at.context("no subscriber is left")? - began);
        }
    }
    Ok(times)
}
