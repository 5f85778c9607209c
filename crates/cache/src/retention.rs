//! Expires sources and blobs.
//!
//! Every blob has a lifetime. A periodic sweep renews the blobs that a stored revision names, and
//! removes the sources that nobody has tracked for the retention time.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use freshet_proto::Digest;
use freshet_proto::v1::{Change, Head, Position};

use crate::blobs::Blobs;
use crate::fetchers::Fetchers;
use crate::store::{Error, Store, Write};

const LONGEST_PAUSE: Duration = Duration::from_mins(10);

pub async fn run(store: Arc<dyn Store>, blobs: Blobs, fetchers: Fetchers, retention: Duration) {
    loop {
        if let Err(error) = sweep(&*store, &blobs, &fetchers, retention).await {
            tracing::debug!(%error, "cannot extend the retention of stored content");
        }
        tokio::time::sleep(LONGEST_PAUSE.min(retention / 4)).await;
    }
}

async fn sweep(
    store: &dyn Store,
    blobs: &Blobs,
    fetchers: &Fetchers,
    retention: Duration,
) -> Result<(), Error> {
    let (end, records) = store.snapshot().await?;
    // While tracking is incomplete, any source may still be wanted.
    let tracked = fetchers.tracked();
    let mut in_use = Vec::new();
    for record in &records {
        let head = &record.head;
        let Ok(source) = head.source_id.parse() else { continue };
        if tracked.complete
            && !tracked.rows.contains_key(&source)
            && time_since_check(head) > retention
        {
            let change = Change {
                source_id: head.source_id.clone(),
                previous_digest: head.digest.clone(),
                ..Change::default()
            };
            let expected = Position::new(&end.epoch, head.sequence);
            if store.commit(&source, &expected, Write::Remove(change)).await?.is_some() {
                tracing::info!(%source, "removed a source that no Component has used for the \
                    retention period");
            }
        } else {
            in_use.extend(record.revisions().filter_map(|head| head.digest.parse::<Digest>().ok()));
        }
    }
    blobs.renew(&in_use).await?;
    store.reclaim().await
}

fn time_since_check(head: &Head) -> Duration {
    let checked = head.checked_at.and_then(|time| SystemTime::try_from(time).ok());
    checked.and_then(|time| time.elapsed().ok()).unwrap_or_default()
}
