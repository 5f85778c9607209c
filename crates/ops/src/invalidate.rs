//! Fetching a source again now, whatever its ETag says.
//!
//! A remote source is invalidated by a call to the cache, which answers with the digest that the
//! fetch gave. A source in the cluster does not pass through the cache, so the refresh annotation
//! has the reconciler read it again.

mod sets;

use std::time::Duration;

use freshet_api::{FETCHED, REFRESH_ANNOTATION};
use freshet_lifecycle::ObservedComponent;
use freshet_proto::v1::invalidate_request::Target;
use freshet_proto::v1::{InvalidateRequest, InvalidateResponse, InvalidateResult, SourceInfo};
use freshet_proto::{CacheClient, Digest, status_message};
use freshet_reason::Reason;
use freshet_service::Backoff;
use tokio::time::Instant;
use tonic::{Code, Status};

use crate::cache::{CacheError, CacheLink, CacheLocator, is_transport_error};
use crate::component::{ComponentName, has_local_source};
use crate::session::{Named, SET_PREFIX, Session, SessionError};
use crate::wait::{Awaited, Follower, FreshContent, Healthy, Progress, WaitError};

/// How long a cache that is starting may take to become available.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a fetcher or a reconciler may take to return after a restart. Only a request that waits
/// for a rollout allows for that.
const RESTART_TIMEOUT: Duration = Duration::from_mins(1);
/// A little more than the time for which the reconciler may write before the status shows it.
const STATUS_DELAY: Duration = Duration::from_secs(3);

/// Which sources to fetch again.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Sources {
    /// The source of the Component with this name, or the sources of the ComponentSet and its members.
    OfComponent(String),
    /// Every source with this URL.
    WithUrl(String),
    /// The source with this id.
    WithId(String),
    /// Every source.
    All,
}

/// A request to fetch sources again.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Invalidation {
    /// Which sources to fetch.
    pub sources: Sources,
    /// Where the cache is.
    pub cache: CacheLocator,
    /// When to give up, on fetching and on waiting.
    pub deadline: Instant,
    /// The source is fetched again and again until it has this digest.
    pub expected: Option<Digest>,
    /// The namespace that the user gave. Without it, the session's namespace is used.
    pub namespace: Option<String>,
}

/// Why a source was not fetched again, or its revision did not become healthy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidateError {
    /// The Component could not be read or annotated.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// The cache could not be called.
    #[error(transparent)]
    Cache(#[from] CacheError),
    /// The wait for the revision failed.
    #[error(transparent)]
    Wait(#[from] WaitError),
    /// The cache knows no such Component, and the user gave no namespace. The text is the cache's.
    #[error("{0}. If the Component is in another namespace, pass -n")]
    NotInDefaultNamespace(String),
    /// No Component uses the sources.
    #[error("no Component uses a matching source")]
    NoComponent,
    /// The ComponentSet has no members to wait for.
    #[error("the set has no members; see freshet status {}", .0.arguments())]
    NoMembers(ComponentName),
    /// The cache tracks no source for the ComponentSet or its members.
    #[error("Freshet tracks no remote source for the set; see freshet status {}", .0.arguments())]
    NoRemoteSource(ComponentName),
    /// The call failed, and the Component's status gives a likely cause.
    #[error("{cause}")]
    WithLikelyCause {
        /// The message of the `Fetched` condition.
        cause: String,
        /// How the call failed.
        source: Box<Self>,
    },
    /// The cache's answer has no result.
    #[error("nothing was fetched")]
    NoResult,
    /// The fetch failed, with this message.
    #[error("the fetch failed: {0}")]
    FetchFailed(String),
    /// The fetch of an include failed, with this message.
    #[error("the fetch of an include failed: {0}")]
    IncludeFailed(String),
    /// A source in the cluster cannot be used. The text says why.
    #[error("{0}")]
    Unusable(String),
    /// A source in the cluster gave no revision.
    #[error("the source has no revision")]
    NoRevision,
    /// A source in the cluster has this digest, and not the expected one.
    #[error("the source has the digest {0}, not the expected digest")]
    UnexpectedDigest(String),
}

impl Invalidation {
    /// A request that takes any digest.
    pub fn new(sources: Sources, cache: CacheLocator, deadline: Instant) -> Self {
        Self { sources, cache, deadline, expected: None, namespace: None }
    }

    /// Fetches the sources again, and returns the result for each. A fetch that failed is a result
    /// with an error. No session is needed if the cache can be reached without the cluster.
    pub async fn fetch(
        &self,
        session: Option<&Session>,
    ) -> Result<InvalidateResponse, InvalidateError> {
        let link = self.cache.connect(session).await?;
        let named = match &self.sources {
            Sources::OfComponent(name) => session.zip(Some(name)),
            _ => None,
        };
        if let Some((session, name)) = named.filter(|(_, name)| name.contains(SET_PREFIX))
            && let Ok(Named::Set(set)) = session.get_named(name).await
        {
            return self.fetch_set(session, &link, &set).await;
        }
        let answer = self.call(&link, self.target(session), STARTUP_TIMEOUT).await;
        // A pipeline may have no right to read the cluster, so the cache is asked first.
        if let Some((session, name)) = named
            && answer.as_ref().is_err_and(|status| status.code() == Code::NotFound)
            && let Ok(Named::Set(set)) = session.get_named(name).await
        {
            return self.fetch_set(session, &link, &set).await;
        }
        answer.map_err(|status| self.explain(&link, &status))
    }

    /// The names of the Components to pass to [`Self::fetch_and_wait`]. Unless the request names a
    /// Component, the sources are fetched once to learn which they are. For a ComponentSet, they
    /// are its members, in the order of their waves.
    pub async fn components(&self, session: &Session) -> Result<Vec<String>, InvalidateError> {
        if let Sources::OfComponent(name) = &self.sources {
            return match session.get_named(name).await? {
                Named::Component(_) => Ok(vec![name.clone()]),
                Named::Set(set) => sets::member_names(session, &set).await,
            };
        }
        let link = self.cache.connect(Some(session)).await?;
        let answer = self.call(&link, self.target(Some(session)), RESTART_TIMEOUT).await;
        let results = answer.map_err(|status| self.explain(&link, &status))?.results;
        let sources = CacheClient::new(&link.endpoint).list_sources().await;
        let mut sources = sources.map_err(|status| link.explain(&status))?;
        let is_used = |source: &SourceInfo| {
            results.iter().any(|result| result.source_id == source.source_id && !result.include)
        };
        sources.retain(is_used);
        let mut names: Vec<_> = sources.into_iter().flat_map(|source| source.components).collect();
        // A set that lists the folders of a source applies nothing itself.
        names.retain(|name| !session.resolve(name).name.starts_with(SET_PREFIX));
        names.sort();
        names.dedup();
        if names.is_empty() { Err(InvalidateError::NoComponent) } else { Ok(names) }
    }

    /// Fetches the source of one Component again, and waits until those bytes are healthy. If the
    /// source or an include changes meanwhile, it starts over.
    pub async fn fetch_and_wait(
        &self,
        session: &Session,
        name: &str,
        mut on_progress: impl FnMut(Progress),
    ) -> Result<Healthy, InvalidateError> {
        let mut follower = Follower::new(session, session.component(name).await?, self.deadline);
        loop {
            // Until then, the Component's name still stands for the source of its earlier spec.
            follower.until_fetched().await?;
            let offered_before = follower.component.status.available_revision.clone();
            let (mut awaited, include_error) = if has_local_source(&follower.component) {
                (
                    Awaited::named(
                        self.read_local(session, &mut follower, &mut on_progress).await?,
                    ),
                    None,
                )
            } else {
                self.fetch_remote(session, &mut follower, &mut on_progress).await?
            };
            if let Some(healthy) =
                follower.until_healthy(&mut awaited, None, &mut on_progress).await?
            {
                return Ok(healthy);
            }
            // A revision that was offered during the wait may not have the include that failed.
            let is_same = follower.component.status.available_revision == offered_before;
            if let Some(error) = include_error.filter(|_| is_same) {
                return Err(InvalidateError::IncludeFailed(error));
            }
        }
    }

    /// Returns the digests from a fetch that begins now, and the error of an include that failed.
    async fn fetch_remote(
        &self,
        session: &Session,
        follower: &mut Follower<'_>,
        on_progress: &mut impl FnMut(Progress),
    ) -> Result<(Awaited, Option<String>), InvalidateError> {
        let link = self.cache.connect(Some(session)).await?;
        let target = Target::Component(follower.name().to_string());
        let answer = self.call(&link, target, RESTART_TIMEOUT).await.map_err(|status| {
            let error = self.explain(&link, &status);
            match fetch_failure(&follower.component) {
                // For example, the cache does not know a source whose Secret cannot be read.
                Some(cause) if status.code() == Code::NotFound => {
                    InvalidateError::WithLikelyCause { cause, source: error.into() }
                }
                _ => error,
            }
        })?;
        let mut includes = answer.results;
        let own = own_source_in(&includes, follower.offered_digest().as_deref());
        let result = includes.remove(own.ok_or(InvalidateError::NoResult)?);
        if !result.error.is_empty() {
            return Err(InvalidateError::FetchFailed(result.error));
        }
        let (fetched, failed): (Vec<_>, Vec<_>) =
            includes.into_iter().partition(|it| it.error.is_empty());
        let is_new = result.changed || fetched.iter().any(|include| include.changed);
        let fresh = FreshContent {
            includes: fetched.into_iter().map(|include| include.digest).collect(),
            outdated_commits: outdated_commits(&link, &follower.component, &result).await?,
        };
        let awaited = Awaited::Named { digest: result.digest.clone(), fresh: Some(fresh) };
        on_progress(Progress::Refetched {
            digest: result.digest.clone(),
            is_new,
            trace_id: answer.trace_id,
        });
        // The source went back to the applied digest. The revision in between may be half written,
        // and the status may not show that yet.
        let applied = follower.component.status.applied_revision.as_ref();
        if is_new && applied.is_some_and(|applied| awaited.is(applied)) {
            tokio::time::sleep(STATUS_DELAY).await;
        }
        follower.read_again().await?;
        // An include is no longer tracked once a new commit has dropped it.
        let is_needed = |error: &String| {
            error.split_once(':').and_then(|(reason, _)| Reason::parse(reason))
                != Some(Reason::NotTracked)
        };
        Ok((awaited, failed.into_iter().map(|include| include.error).find(is_needed)))
    }

    /// Returns the digest from a read that begins now.
    async fn read_local(
        &self,
        session: &Session,
        follower: &mut Follower<'_>,
        on_progress: &mut impl FnMut(Progress),
    ) -> Result<String, InvalidateError> {
        let token = format!("{:016x}", rand::random::<u64>());
        session.annotate(&follower.component, REFRESH_ANNOTATION, &token).await?;
        follower.until(|now| now.status.last_handled_refresh.as_ref() == Some(&token)).await?;
        if let Some(message) = fetch_failure(&follower.component) {
            return Err(InvalidateError::Unusable(message));
        }
        let digest = follower.offered_digest().ok_or(InvalidateError::NoRevision)?;
        if self.expected.is_some_and(|expected| expected.to_string() != digest) {
            return Err(InvalidateError::UnexpectedDigest(digest));
        }
        on_progress(Progress::Read(digest.clone()));
        Ok(digest)
    }

    fn target(&self, session: Option<&Session>) -> Target {
        let namespace = self.namespace.as_deref().or(session.map(Session::namespace));
        match self.sources.clone() {
            Sources::OfComponent(name) if name.contains('/') => Target::Component(name),
            Sources::OfComponent(name) => {
                Target::Component(format!("{}/{name}", namespace.unwrap_or("default")))
            }
            Sources::WithUrl(url) => Target::Url(url),
            Sources::WithId(id) => Target::SourceId(id),
            Sources::All => Target::All(true),
        }
    }

    /// Calls the cache, and calls again while it is unavailable. `patience` is how long the cache
    /// may answer that a service behind it is unavailable.
    async fn call(
        &self,
        link: &CacheLink,
        target: Target,
        patience: Duration,
    ) -> Result<InvalidateResponse, Status> {
        let expected_digest = self.expected.map(|digest| digest.to_string()).unwrap_or_default();
        let request = InvalidateRequest { target: Some(target), expected_digest };
        let client = CacheClient::new(&link.endpoint);
        let mut backoff = Backoff::reconnect();
        // When the cache, and when a service behind it, began to be unavailable.
        let (mut cache_since, mut service_since) = (None, None);
        loop {
            let began = Instant::now();
            let timeout = self.deadline.saturating_duration_since(began);
            let status = match client.invalidate(request.clone(), timeout).await {
                Err(status) if status.code() == Code::Unavailable => status,
                answer => return answer,
            };
            // A long call that breaks off means a restart, so the time for starting begins again.
            if began.elapsed() > STARTUP_TIMEOUT {
                (cache_since, service_since) = (None, None);
            }
            let retry_until = if is_transport_error(&status) {
                *cache_since.get_or_insert_with(Instant::now) + STARTUP_TIMEOUT
            } else {
                cache_since = None;
                *service_since.get_or_insert_with(Instant::now) + patience
            };
            let next_try = Instant::now() + backoff.next_delay();
            if next_try >= self.deadline.min(retry_until) {
                return Err(status);
            }
            tokio::time::sleep_until(next_try).await;
        }
    }

    fn explain(&self, link: &CacheLink, status: &Status) -> InvalidateError {
        let is_by_name = matches!(self.sources, Sources::OfComponent(_));
        if status.code() == Code::NotFound && is_by_name && self.namespace.is_none() {
            return InvalidateError::NotInDefaultNamespace(status_message(status));
        }
        link.explain(status).into()
    }
}

/// The index of the result for the Component's own source. If two Components include each other's
/// source, the cache marks neither as an include, and the digest in the status decides.
fn own_source_in(results: &[InvalidateResult], offered: Option<&str>) -> Option<usize> {
    let is_offered =
        |it: &InvalidateResult| [Some(&*it.digest), Some(&*it.previous_digest)].contains(&offered);
    let known = results.iter().position(|result| !result.include && is_offered(result));
    known.or_else(|| results.iter().position(|result| !result.include))
}

/// The recent commits that have the digest of `result`, but other submodules than the source has now.
async fn outdated_commits(
    link: &CacheLink,
    component: &ObservedComponent,
    result: &InvalidateResult,
) -> Result<Vec<String>, InvalidateError> {
    let is_git = component.spec.as_ref().is_ok_and(|spec| spec.source.git.is_some());
    let Some(source) = result.source_id.parse().ok().filter(|_| is_git) else {
        return Ok(Vec::new());
    };
    let heads = match CacheClient::new(&link.endpoint).list_revisions(&source).await {
        Err(status) if status.code() != Code::NotFound => return Err(link.explain(&status).into()),
        heads => heads.unwrap_or_default(),
    };
    let mut heads = heads.into_iter().filter(|head| head.digest == result.digest);
    let Some(newest) = heads.next() else { return Ok(Vec::new()) };
    let outdated = heads.filter(|head| head.submodules != newest.submodules);
    Ok(outdated.filter_map(|head| Some(head.commit?.id)).collect())
}

/// The message of the `Fetched` condition, if that is false.
fn fetch_failure(component: &ObservedComponent) -> Option<String> {
    let fetched = component.status.condition(FETCHED)?;
    (fetched.status == "False").then(|| fetched.message.clone())
}
