//! Reads the Component that another follows.
//!
//! A watch only wakes the follower's worker. The Component is then read with the follower's rights.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use freshet_api::SET_LABEL;
use freshet_apply::{Identity, RequestQueue};
use freshet_lifecycle::{COMPONENTS, Leader, ObservedComponent, Stored};
use freshet_reason::{Fault, Reason};
use freshet_service::Backoff;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use crate::context::Context;
use crate::trust::Trust;

/// How many Components are read in search of a circle.
const MAX_VISITS: usize = 100;

pub struct FollowedReader {
    wake: Arc<Notify>,
    /// On the heap, because few Components follow another.
    followed: Option<Box<Followed>>,
}

struct Followed {
    /// The namespace and the name.
    name: (String, String),
    identity: Identity,
    has_changed: Arc<AtomicBool>,
    _watch: AbortOnDropHandle<()>,
    last: Result<Arc<ObservedComponent>, Fault>,
    /// Set while the last read has failed. No watch tells when a right is granted.
    retry_at: Option<Instant>,
    /// When the follower's timer fires. A watch may be behind, and a promotion must not rest on that.
    due_at: Option<Instant>,
    backoff: Backoff,
}

impl FollowedReader {
    pub fn new(wake: Arc<Notify>) -> Self {
        Self { wake, followed: None }
    }

    /// Returns when a failed read is tried again.
    pub fn end_pass(&mut self, wake_at: Option<Instant>) -> Option<Instant> {
        let followed = self.followed.as_mut()?;
        followed.due_at = wake_at;
        followed.retry_at
    }

    /// `None` if `component` follows nothing. Makes a request only if the answer may have changed.
    pub async fn read(
        &mut self,
        context: &Context,
        component: &ObservedComponent,
        stored: &Stored,
    ) -> Option<Result<Leader, Fault>> {
        let earlier = self.followed.take();
        let following = component.following(stored).filter(|_| component.deleted_at.is_none())?;
        let name = (following.namespace.to_owned(), following.name.to_owned());
        let account = component.spec.as_ref().ok()?.service_account_name.as_deref();
        // The account of a set's member needs no right to read the other members.
        let identity = if following.is_start {
            Identity::Own
        } else {
            Trust::of(&component.namespace, &context.args).identity(account)
        };
        let same = earlier.filter(|it| (&it.name, &it.identity) == (&name, &identity));
        let followed = self.followed.insert(
            same.unwrap_or_else(|| Followed::watch(context, name, identity, &self.wake).into()),
        );
        let is_due = [followed.retry_at, followed.due_at].into_iter().flatten().min();
        if followed.has_changed.swap(false, Ordering::SeqCst)
            || is_due.is_some_and(|at| at <= Instant::now())
        {
            Box::pin(followed.get(context, component)).await;
        }
        let is_allowed = |leader: &ObservedComponent| {
            let set = component.labels.get(SET_LABEL);
            !following.is_start || set.is_some() && set == leader.labels.get(SET_LABEL)
        };
        if followed.last.as_ref().is_ok_and(|leader| !is_allowed(leader)) {
            return Some(Err(Fault::new(Reason::NotFound, "it is no member of the same set")));
        }
        Some(followed.last.clone().map(|leader| {
            let is_checked =
                followed.retry_at.is_none() && context.checked.is_checked(&leader, &self.wake);
            Leader::new(leader, is_checked)
        }))
    }
}

impl Followed {
    fn watch(
        context: &Context,
        name: (String, String),
        identity: Identity,
        wake: &Arc<Notify>,
    ) -> Self {
        let has_changed = Arc::new(AtomicBool::new(true));
        let (flag, wake) = (has_changed.clone(), wake.clone());
        let on_change = move || {
            flag.store(true, Ordering::SeqCst);
            wake.notify_one();
        };
        let collection = COMPONENTS.collection(Some(&name.0));
        let watch =
            context.cluster.clone().watch_for_changes(collection, Some(name.1.clone()), on_change);
        Self {
            name,
            identity,
            has_changed,
            _watch: AbortOnDropHandle::new(tokio::spawn(RequestQueue::current().run(watch))),
            last: Err(Fault::new(Reason::Fetching, "it has not been read yet")),
            retry_at: None,
            due_at: None,
            backoff: Backoff::new(Duration::from_secs(1), Duration::from_secs(30)),
        }
    }

    async fn get(&mut self, context: &Context, follower: &ObservedComponent) {
        let (namespace, name) = &self.name;
        let client = context.cluster.client_as(self.identity.clone());
        let found = client.get::<Value>(&COMPONENTS.object(Some(namespace), name)).await;
        self.retry_at = found.is_err().then(|| Instant::now() + self.backoff.next_delay());
        self.last = match found {
            Ok(None) => Err(Fault::new(Reason::NotFound, "that Component does not exist")),
            Ok(Some(leader)) if leads_back(context, follower, &leader).await => {
                let message = format!(
                    "spec.revision.follow forms a circle: {namespace}/{name} leads back to this Component"
                );
                Err(Fault::new(Reason::PromotionCycle, message))
            }
            Ok(Some(leader)) => {
                self.backoff.reset();
                Ok(ObservedComponent::new(&leader).into())
            }
            Err(error) if error.typed_reason() == Reason::ServerError && self.last.is_ok() => {
                return;
            }
            Err(error) => {
                let message = format!("cannot read Component {namespace}/{name}: {error}");
                Err(Fault::new(error.typed_reason(), message))
            }
        };
    }
}

/// It uses the reconciler's rights, so that a circle through several tenants is found too. The status of
/// each Component in a circle changes when that begins or ends, which wakes the one before it.
async fn leads_back(context: &Context, follower: &ObservedComponent, leader: &Value) -> bool {
    let (mut next, mut visited) = (leader.clone(), Vec::new());
    while let Some(name) = next["spec"]["revision"]["follow"]["component"].as_str() {
        let namespace = next["spec"]["revision"]["follow"]["namespace"].as_str();
        let path = COMPONENTS.object(namespace.or(next["metadata"]["namespace"].as_str()), name);
        if path == follower.path() {
            return true;
        } else if visited.contains(&path) || visited.len() == MAX_VISITS {
            break;
        }
        next = context.cluster.client().get(&path).await.ok().flatten().unwrap_or_default();
        visited.push(path);
    }
    false
}
