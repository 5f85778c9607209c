//! Checks `dependsOn`: the objects that must be healthy before a new revision begins.
//!
//! The first dependency that is not healthy is watched until it is. So a Component that waits makes no
//! request until the verdict changes. A dependency that has a user's rule is read after each change.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use freshet_api::{Dependency, Reference};
use freshet_apply::{Client, HealthPolicy, RequestQueue, Resource, Surroundings};
use freshet_health::{Health, Inconclusive};
use freshet_lifecycle::{COMPONENTS, ObservedComponent};
use freshet_manifest::{Concealed, ObjectId};
use freshet_reason::{Fault, Reason};
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use crate::context::Context;
use crate::trust::Trust;

/// For a dependency that cannot be read. No watch tells when a right is granted or a kind arrives.
const RETRY: Duration = Duration::from_secs(5);
/// How many Components are read in search of a cycle.
const MAX_VISITS: usize = 100;

pub struct Dependencies {
    context: Arc<Context>,
    wake: Arc<Notify>,
    has_changed: Arc<AtomicBool>,
    /// A watch only wakes the worker. The object is then read with the Component's rights.
    watches: HashMap<Watched, AbortOnDropHandle<()>>,
    /// The last result, and the generation that it is for.
    unmet: Option<(i64, Fault)>,
    retry_at: Option<Instant>,
    /// By UID: the end of the wait for a first status. It is kept, so that an API server whose clock
    /// is ahead does not make the wait longer.
    status_waits: HashMap<String, Instant>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Watched {
    /// Each change to the object of this collection and name.
    Changes(String, String),
    /// The changes to Freshet's own verdict on an object of this collection.
    Health(String, ObjectId),
}

impl Dependencies {
    pub fn new(context: Arc<Context>, wake: Arc<Notify>) -> Self {
        Self {
            context,
            wake,
            has_changed: Arc::default(),
            watches: HashMap::new(),
            unmet: None,
            retry_at: None,
            status_waits: HashMap::new(),
        }
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.retry_at
    }

    /// Stops all watches.
    pub fn release(&mut self) {
        self.unmet = None;
        self.retry_at = None;
        self.watches.clear();
        self.status_waits.clear();
    }

    /// Fails with the first dependency that is not healthy. A provider also depends on the core
    /// provider, if there is one.
    pub async fn check(&mut self, component: &ObservedComponent) -> Result<(), Fault> {
        let Ok(spec) = &component.spec else { return Ok(()) };
        let is_stale = self.has_changed.swap(false, Ordering::SeqCst)
            || self.retry_at.is_some_and(|at| at <= Instant::now());
        if let Some((generation, fault)) = &self.unmet
            && *generation == component.generation
            && !is_stale
        {
            return Err(fault.clone());
        }
        self.retry_at = None;
        let context = self.context.clone();
        let trust = Trust::of(&component.namespace, &context.args);
        let client =
            context.cluster.client_as(trust.identity(spec.service_account_name.as_deref()));
        let implied = context.core_providers.awaited_by(component, &context.args);
        for dependency in spec.depends_on.iter().chain(&implied) {
            let must_exist = spec.depends_on.contains(dependency);
            let result = self.check_one(dependency, must_exist, component, &trust, &client).await;
            result.inspect_err(|fault| self.unmet = Some((component.generation, fault.clone())))?;
        }
        self.release();
        Ok(())
    }

    async fn check_one(
        &mut self,
        dependency: &Dependency,
        must_exist: bool,
        component: &ObservedComponent,
        trust: &Trust<'_>,
        client: &Client,
    ) -> Result<(), Fault> {
        let Dependency { api_version, kind, name, namespace } = dependency;
        let reference = Reference { name: name.clone(), namespace: namespace.clone() };
        let namespace = trust.namespace_of(&reference)?;
        let kind = kind.as_deref().unwrap_or("Component");
        let waiting = |why: &dyn Display| {
            Fault::new(Reason::DependencyNotReady, format!("waiting for {kind} {name}: {why}"))
        };
        self.retry_at = Some(Instant::now() + RETRY);
        let resource = match api_version {
            Some(api_version) => self.context.cluster.resource_of(api_version, kind).await,
            None => Ok(COMPONENTS),
        };
        let resource = resource.map_err(|error| waiting(&error))?;
        let path = resource.object(Some(namespace), name);
        let live: Option<Value> = client.get(&path).await.map_err(|error| waiting(&error))?;
        self.retry_at = None;
        let id = ObjectId {
            group: resource.group.to_string(),
            kind: kind.into(),
            namespace: resource.namespaced.then(|| namespace.to_owned()),
            name: name.clone(),
            concealed: Concealed::default(),
        };
        let policy = component.health_policy().for_dependencies();
        let health = match &live {
            Some(live) => Some(self.judge(&policy, &id, &resource, live).await),
            None => None,
        };
        let why = match health {
            None if must_exist => "the object does not exist".into(),
            None | Some(Health::Current) => return Ok(()),
            Some(Health::InProgress(why) | Health::Failed(why)) => why,
        };
        let class = match live.as_ref().and_then(|live| Inconclusive::of(&id.group, kind, live)) {
            Some(Inconclusive::UnusedClaim { class }) => {
                Some(Watched::Changes(Resource::STORAGE_CLASSES.collection(None), class))
            }
            _ => None,
        };
        let collection = resource.collection(Some(namespace));
        // The status of a Component also changes when a cycle begins or ends further on.
        let object = if resource == COMPONENTS || policy.has_rule_for(&id) {
            Watched::Changes(collection, id.name)
        } else {
            Watched::Health(collection, id)
        };
        self.watch([object].into_iter().chain(class).collect());
        let cycle = match live.filter(|_| resource == COMPONENTS) {
            Some(live) => find_cycle(&component.owner().name, live, client).await,
            None => None,
        };
        Err(cycle.unwrap_or_else(|| waiting(&why)))
    }

    /// Also arranges for a new check when time changes the verdict.
    async fn judge(
        &mut self,
        policy: &HealthPolicy,
        id: &ObjectId,
        resource: &Resource,
        live: &Value,
    ) -> Health {
        let surroundings = Surroundings::Cluster(&self.context.cluster);
        let judgement = policy.judge(id, &resource.version, live, surroundings).await;
        if let Some(wait) = judgement.healthy_in {
            let known = self.status_waits.entry(live["metadata"]["uid"].to_string());
            let until = *known.or_insert(Instant::now() + wait);
            if until <= Instant::now() {
                return Health::Current;
            }
            self.retry_at = Some(until);
        }
        judgement.health
    }

    /// Runs these watches, and no others.
    fn watch(&mut self, wanted: Vec<Watched>) {
        self.watches.retain(|watched, _| wanted.contains(watched));
        for watched in wanted {
            let has_changed = self.has_changed.clone();
            let wake = self.wake.clone();
            let on_change = move || {
                has_changed.store(true, Ordering::SeqCst);
                wake.notify_one();
            };
            let cluster = self.context.cluster.clone();
            self.watches.entry(watched.clone()).or_insert_with(|| {
                let queue = RequestQueue::current();
                AbortOnDropHandle::new(match watched {
                    Watched::Changes(collection, name) => tokio::spawn(
                        queue.run(cluster.watch_for_changes(collection, Some(name), on_change)),
                    ),
                    Watched::Health(collection, id) => {
                        tokio::spawn(queue.run(cluster.watch_health(collection, id, on_change)))
                    }
                })
            });
        }
    }
}

/// Follows `dependsOn` from the Component `first`, and reports a path that leads back to `own`.
async fn find_cycle(own: &str, first: Value, client: &Client) -> Option<Fault> {
    let mut open = vec![(own.to_owned(), first)];
    let mut visited = HashSet::new();
    while let Some((trail, live)) = open.pop() {
        let namespace = live["metadata"]["namespace"].as_str()?;
        let name = format!("{namespace}/{}", live["metadata"]["name"].as_str()?);
        let trail = format!("{trail} → {name}");
        if name == own {
            let message = format!("dependsOn forms a cycle: {trail}");
            return Some(Fault::new(Reason::DependencyCycle, message));
        }
        let all = live["spec"]["dependsOn"].as_array().into_iter().flatten();
        for next in all.filter(|next| next["kind"].is_null() || next["kind"] == "Component") {
            let namespace = next["namespace"].as_str().unwrap_or(namespace);
            let path = COMPONENTS.object(Some(namespace), next["name"].as_str()?);
            if visited.len() < MAX_VISITS
                && visited.insert(path.clone())
                && let Ok(Some(live)) = client.get(&path).await
            {
                open.push((trail.clone(), live));
            }
        }
    }
    None
}
