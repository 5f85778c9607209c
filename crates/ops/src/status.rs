//! How Components stand: whether each is ready, how fresh it is, and what to do next.
//!
//! [`read`] gives Components as the API server has them, and [`StatusReport::of`] interprets one with no
//! further request. A status does not change when the origin only confirms its content, so the time
//! of the last confirmation comes from the cache: see [`last_confirmed`].

mod next_step;
mod report;
mod set;
mod source;

use std::time::Duration;

use freshet_lifecycle::COMPONENTS;
use freshet_proto::CacheClient;
use jiff::Timestamp;
use serde_json::Value;

pub use self::next_step::NextStep;
pub(crate) use self::report::wave_number;
pub use self::report::{Freshness, Readiness, StatusReport};
pub use self::set::{SetReport, WaveReport};
pub use self::source::SourceSummary;
use crate::cache::{CacheError, CacheLocator};
use crate::component::ComponentName;
use crate::session::{COMPONENT_SETS, Changes, Named, Session, SessionError};

/// Short, because the rest of a report is useful without the cache.
const CACHE_TIMEOUT: Duration = Duration::from_secs(5);

/// Which Components to read.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Scope<'a> {
    /// The one with this name.
    Component(&'a str),
    /// Those of the session's namespace.
    Namespace,
    /// Those of every namespace.
    AllNamespaces,
}

/// Why it is not known when the origin last confirmed a source.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LastConfirmedError {
    /// The cache could not be asked.
    #[error(transparent)]
    Cache(#[from] CacheError),
    /// The cache took too long.
    #[error("the cache did not respond in time")]
    Timeout,
    /// The cache has no answer from the origin.
    #[error("the source has not been fetched yet")]
    NeverConfirmed,
    /// The cache gave a time that is out of range.
    #[error(transparent)]
    InvalidTime(#[from] jiff::Error),
}

/// The Components in `scope`, as the API server has them.
pub async fn read(session: &Session, scope: Scope<'_>) -> Result<Vec<Value>, SessionError> {
    match scope {
        Scope::Component(name) => Ok(vec![session.get(name).await?]),
        Scope::Namespace => session.list(Some(session.namespace())).await,
        Scope::AllNamespaces => session.list(None).await,
    }
}

/// Components and ComponentSets, as the API server has them.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Snapshot {
    /// For the name of a set, these are its members.
    pub components: Vec<Value>,
    /// Empty if the cluster lacks the CRD, or the user may not read sets.
    pub sets: Vec<Value>,
}

impl Snapshot {
    /// How each set stands.
    pub fn set_reports(&self) -> Vec<SetReport> {
        self.sets.iter().map(|set| SetReport::of(set, &self.components)).collect()
    }
}

/// As [`read`], with the ComponentSets. A name may be that of a set.
pub async fn read_with_sets(session: &Session, scope: Scope<'_>) -> Result<Snapshot, SessionError> {
    let namespace = match scope {
        Scope::Component(name) => {
            let (components, sets) = match session.get_named(name).await? {
                Named::Component(component) => (vec![component], Vec::new()),
                Named::Set(set) => (session.members_of(&set).await?, vec![set]),
            };
            return Ok(Snapshot { components, sets });
        }
        Scope::Namespace => Some(session.namespace()),
        Scope::AllNamespaces => None,
    };
    let components = session.list(namespace).await?;
    let sets = session.list_if_allowed(&COMPONENT_SETS, namespace, "").await?;
    Ok(Snapshot { components, sets })
}

/// As [`read_with_sets`], for a table. It is faster with many Components, which may then be a moment behind.
#[doc(hidden)]
pub async fn read_for_table(session: &Session, scope: Scope<'_>) -> Result<Snapshot, SessionError> {
    let namespace = match scope {
        Scope::Component(_) => return read_with_sets(session, scope).await,
        Scope::Namespace => Some(session.namespace()),
        Scope::AllNamespaces => None,
    };
    let components = session.client().list_for_display(&COMPONENTS.collection(namespace)).await;
    let components = components.map_err(SessionError::of)?;
    let sets = session.list_if_allowed(&COMPONENT_SETS, namespace, "").await?;
    Ok(Snapshot { components, sets })
}

/// Tells when to [`read`] `scope` again.
pub fn watch(session: &Session, scope: Scope<'_>) -> Changes {
    match scope {
        Scope::Component(name) => {
            let ComponentName { namespace, name } = session.resolve(name);
            session.watch(Some(&namespace), Some(&name))
        }
        Scope::Namespace => session.watch(Some(session.namespace()), None),
        Scope::AllNamespaces => session.watch(None, None),
    }
}

/// When the origin last confirmed the remote source of a Component.
pub async fn last_confirmed(
    session: &Session,
    cache: &CacheLocator,
    component: &ComponentName,
) -> Result<Timestamp, LastConfirmedError> {
    let ask = async {
        let link = cache.connect(Some(session)).await?;
        let sources = CacheClient::new(&link.endpoint).list_sources().await;
        let sources = sources.map_err(|status| link.explain(&status))?;
        let name = component.to_string();
        let own = sources.into_iter().find(|source| source.components.contains(&name));
        let checked = own.and_then(|source| source.head?.checked_at);
        Ok(Timestamp::from_second(checked.ok_or(LastConfirmedError::NeverConfirmed)?.seconds)?)
    };
    tokio::time::timeout(CACHE_TIMEOUT, ask).await.map_err(|_| LastConfirmedError::Timeout)?
}
