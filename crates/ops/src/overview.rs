//! Every Component and ComponentSet that the user may see, kept current by watches.
//!
//! An [`Overview`] lists once, and interprets each object when it changes. So reading it costs no
//! request, however many Components there are.

mod confirmations;
mod filter;
mod index;
mod offers;
mod scope;
mod stages;
mod state;
mod summary;

use std::sync::Arc;
use std::time::Duration;

use freshet_lifecycle::COMPONENTS;
use tokio::sync::watch;
use tokio::task::JoinSet;

pub use self::confirmations::{Confirmations, Confirmed};
pub use self::filter::{Filter, FilterError, IN_CLUSTER};
pub use self::index::Problem;
use self::index::{Collection, Index};
pub use self::offers::Offer;
pub use self::scope::Scope;
pub use self::stages::{Stage, StageKind, StageState};
pub use self::state::State;
pub(crate) use self::summary::fingerprint;
pub use self::summary::{ComponentDetail, Detail, Relation, Summary, Upstream};
use crate::component::ComponentName;
pub use crate::session::set_name;
use crate::session::{COMPONENT_SETS, SET_PREFIX, Session, SessionError};
use crate::trigger::Trigger;

/// A connection that hangs, as when a VPN drops, is noticed after about this time.
const WATCH_TIMEOUT: Duration = Duration::from_secs(30);
/// How long [`Overview::start`] waits for the first lists.
const START_TIMEOUT: Duration = Duration::from_secs(20);

/// The watches end when this value is dropped.
pub struct Overview {
    session: Arc<Session>,
    scope: Scope,
    index: watch::Receiver<Index>,
    _watches: JoinSet<()>,
}

/// The name of the ComponentSet that `name` stands for. `None` for the name of a Component.
pub fn own_set_name(name: &ComponentName) -> Option<&str> {
    name.name.strip_prefix(SET_PREFIX)
}

impl Overview {
    /// Finds out what the user may list, and watches that. Fails if the cluster does not answer.
    pub async fn start(session: Arc<Session>) -> Result<Self, SessionError> {
        let scope = Scope::find(&session).await?;
        let components = scope.components.iter().map(|namespace| (COMPONENTS, namespace));
        let sets = scope.sets.iter().map(|namespace| (COMPONENT_SETS, namespace));
        let collections: Vec<_> = components
            .chain(sets)
            .map(|(resource, namespace)| Collection { resource, namespace: namespace.clone() })
            .collect();
        let (sender, mut index) = watch::channel(Index::expecting(collections.len()));
        let cluster = session.cluster.clone().with_watch_timeout(WATCH_TIMEOUT);
        let mut watches = JoinSet::new();
        for collection in collections {
            watches.spawn(collection.follow(cluster.clone(), sender.clone()));
        }
        watches.spawn(index::follow_reachability(cluster, sender));
        // After the timeout, `problems` says that the lists are not complete.
        drop(tokio::time::timeout(START_TIMEOUT, index.wait_for(Index::is_loaded)).await);
        Ok(Self { session, scope, index, _watches: watches })
    }

    /// What the user may list.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// The address of the API server.
    pub fn server(&self) -> &str {
        self.session.cluster.url()
    }

    /// Everything, sorted by namespace and name.
    pub fn all(&self) -> Vec<Arc<Summary>> {
        self.index.borrow().summaries.values().cloned().collect()
    }

    /// One Component or set, if the watches have it.
    pub fn get(&self, name: &ComponentName) -> Option<Arc<Summary>> {
        self.index.borrow().summaries.get(name).cloned()
    }

    /// As [`Self::get`], but asks the API server for one that the watches lack. A user may have the
    /// right to get a Component and not to list it.
    pub async fn find(&self, name: &ComponentName) -> Result<Arc<Summary>, SessionError> {
        if let Some(summary) = self.get(name) {
            return Ok(summary);
        }
        let (resource, own) =
            own_set_name(name).map_or((COMPONENTS, &*name.name), |set| (COMPONENT_SETS, set));
        let path = resource.object(Some(&name.namespace), own);
        let object = self.session.client().get(&path).await.map_err(SessionError::of)?;
        match (object, own_set_name(name)) {
            (Some(component), None) => Ok(Summary::of_component(&component).into()),
            (Some(set), Some(_)) => Ok(Summary::of_set(&set).into()),
            (None, None) => Err(SessionError::NotFound(name.clone())),
            (None, Some(own)) => {
                Err(SessionError::NoSet(ComponentName { name: own.into(), ..name.clone() }))
            }
        }
    }

    /// Why what this value has may be out of date or incomplete.
    pub fn problems(&self) -> Vec<Problem> {
        self.index.borrow().problems()
    }

    /// Fires when any Component or set changes.
    pub fn on_any_change(&self) -> Trigger {
        Trigger::on_change("overview".into(), self.index.clone(), |index| index.changes)
    }

    /// Fires when this Component or set changes, and when the connection is lost or comes back.
    pub fn on_change_of(&self, name: &ComponentName) -> Trigger {
        let name = name.clone();
        Trigger::on_change(format!("overview {name}"), self.index.clone(), move |index| {
            (index.summaries.get(&name).map(|it| it.resource_version.clone()), index.is_unreachable)
        })
    }

    /// Fires when [`Self::problems`] changes.
    pub fn on_problems(&self) -> Trigger {
        Trigger::on_change("problems".into(), self.index.clone(), Index::problems)
    }
}
