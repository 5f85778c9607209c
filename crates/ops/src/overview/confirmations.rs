//! When the origin last confirmed the source of each Component.
//!
//! Only the cache knows that, and its change stream says nothing of a source that stays the same. So
//! the cache is asked again every few seconds, but only while someone reads the answers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use freshet_proto::CacheClient;
use freshet_proto::v1::SourceInfo;
use freshet_service::with_causes;
use jiff::Timestamp;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::summary::Summary;
use crate::cache::{CacheError, CacheLink, CacheLocator};
use crate::session::Session;
use crate::status::{Freshness, LastConfirmedError};
use crate::trigger::Trigger;

const INTERVAL: Duration = Duration::from_secs(5);
/// Looking for the cache's pod costs requests to the cluster, so it is not done after every failure.
const RELOCATE_INTERVAL: Duration = Duration::from_mins(1);
const CACHE_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a reader waits for a new answer, if the last one is old.
const READ_TIMEOUT: Duration = Duration::from_millis(400);

/// One answer of the cache.
#[derive(Default)]
pub struct Confirmed {
    /// The digest and the time of each source that a Component uses, by `namespace/name`.
    sources: HashMap<String, Vec<(String, Timestamp)>>,
    /// Why the cache could not be asked.
    pub error: Option<String>,
    received: Option<Instant>,
}

impl Confirmed {
    fn new(answer: Result<Vec<SourceInfo>, LastConfirmedError>) -> Self {
        let error = answer.as_ref().err().map(|error| with_causes(error));
        let mut sources = HashMap::<_, Vec<_>>::new();
        for SourceInfo { components, head, .. } in answer.unwrap_or_default() {
            let Some(head) = head else { continue };
            let time = head.checked_at.and_then(|it| Timestamp::from_second(it.seconds).ok());
            for name in components {
                sources.entry(name).or_default().extend(time.map(|it| (head.digest.clone(), it)));
            }
        }
        Self { sources, error, received: Some(Instant::now()) }
    }

    /// Whether the cache has answered. If so, a source with no time was never confirmed.
    pub fn is_answer(&self) -> bool {
        self.received.is_some() && self.error.is_none()
    }

    /// When the origin last confirmed the Component's own source, and not one of its includes.
    pub fn of(&self, summary: &Summary) -> Option<Timestamp> {
        let report = &summary.component()?.report;
        let offered = match &report.freshness {
            Some(Freshness::Behind(available)) => Some(available),
            _ => report.applied.as_ref(),
        };
        let is_include = |digest: &String| {
            offered.is_some_and(|it| it.includes.iter().any(|include| include.digest == *digest))
        };
        let sources = self.sources.get(&summary.name.to_string())?.iter();
        sources.filter(|(digest, _)| !is_include(digest)).map(|(_, time)| *time).min()
    }
}

/// Asks the cache for as long as this value lives.
pub struct Confirmations {
    latest: watch::Receiver<Arc<Confirmed>>,
    wanted: Arc<Notify>,
    _task: AbortOnDropHandle<()>,
}

impl Confirmations {
    /// Asks for the first time at once.
    pub fn start(session: Arc<Session>, cache: CacheLocator) -> Self {
        let (sender, latest) = watch::channel(Arc::default());
        let wanted = Arc::new(Notify::new());
        let demand = wanted.clone();
        let task = tokio::spawn(async move {
            let mut lister = SourceLister { session, cache, link: None };
            loop {
                let answer = timeout(CACHE_TIMEOUT, lister.list()).await;
                let answer = answer.unwrap_or(Err(LastConfirmedError::Timeout));
                if answer.is_err() {
                    lister.link.take_if(|(located, _)| located.elapsed() > RELOCATE_INTERVAL);
                }
                sender.send_replace(Confirmed::new(answer).into());
                tokio::time::sleep(INTERVAL).await;
                demand.notified().await;
            }
        });
        Self { latest, wanted, _task: AbortOnDropHandle::new(task) }
    }

    /// The latest answer. A slow cache does not hold up the reader.
    pub async fn read(&self) -> Arc<Confirmed> {
        self.wanted.notify_one();
        let mut latest = self.latest.clone();
        let is_recent = |it: &Arc<Confirmed>| {
            it.error.is_some() || it.received.is_some_and(|at| at.elapsed() < 3 * INTERVAL)
        };
        drop(timeout(READ_TIMEOUT, latest.wait_for(is_recent)).await);
        self.latest.borrow().clone()
    }

    /// Fires with each answer.
    pub fn on_answer(&self) -> Trigger {
        Trigger::on_change("confirmations".into(), self.latest.clone(), |it| it.received)
    }
}

/// The client works for as long as the link lives.
type Connection = (CacheLink, CacheClient);

struct SourceLister {
    session: Arc<Session>,
    cache: CacheLocator,
    /// When the cache was looked for, and what came of it.
    link: Option<(Instant, Result<Connection, String>)>,
}

impl SourceLister {
    async fn list(&mut self) -> Result<Vec<SourceInfo>, LastConfirmedError> {
        let (_, link) = match &mut self.link {
            Some(known) => known,
            unknown => {
                let link = self.cache.connect(Some(&self.session)).await;
                let link = link.map_err(|error| with_causes(&error)).map(|link| {
                    let client = CacheClient::new(&link.endpoint);
                    (link, client)
                });
                unknown.insert((Instant::now(), link))
            }
        };
        let (link, client) = link.as_ref().map_err(|why| CacheError::CallFailed(why.clone()))?;
        Ok(client.list_sources().await.map_err(|status| link.explain(&status))?)
    }
}
