//! Checks `dependsOn`: the objects that must be healthy before a new revision begins.
//!
//! A dependency that is not healthy is watched until it is. So a Component that waits makes no
//! request.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use freshet_api::{Dependency, Reference};
use freshet_apply::{Client, HealthPolicy, Resource, Surroundings};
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
    /// By path. A watch only wakes the worker. The object is then read with the Component's rights.
    watches: HashMap<String, AbortOnDropHandle<()>>,
    /// The last result, and the generation that it is for.
    unmet: Option<(i64, Fault)>,
    retry_at: Option<Instant>,
    /// By UID: the end of the wait for a first status. It is kept, so that an API server whose clock
    /// is ahead does not make the wait longer.
    status_waits: HashMap<String, Instant>,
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
        let health = match &live {
            Some(live) => {
                let policy = component.health_policy().for_dependencies();
                Some(self.judge(&policy, &resource, kind, live).await)
            }
            None => None,
        };
        let why = match health {
            None if must_exist => "the object does not exist".into(),
            None | Some(Health::Current) => return Ok(()),
            Some(Health::InProgress(why) | Health::Failed(why)) => why,
        };
        self.watch(resource.collection(Some(namespace)), name);
        let cycle = match live.filter(|_| resource == COMPONENTS) {
            Some(live) => find_cycle(&component.owner().name, live, client).await,
            None => None,
        };
        Err(cycle.unwrap_or_else(|| waiting(&why)))
    }

    /// Also arranges for a new check when something other than the object changes the verdict.
    async fn judge(
        &mut self,
        policy: &HealthPolicy,
        resource: &Resource,
        kind: &str,
        live: &Value,
    ) -> Health {
        let text = |field: &str| live["metadata"][field].as_str().map(str::to_owned);
        let id = ObjectId {
            group: resource.group.to_string(),
            kind: kind.into(),
            namespace: text("namespace"),
            name: text("name").unwrap_or_default(),
            concealed: Concealed::default(),
        };
        let surroundings = Surroundings::Cluster(&self.context.cluster);
        let judgement = policy.judge(&id, &resource.version, live, surroundings).await;
        if let Some(wait) = judgement.healthy_in {
            let known = self.status_waits.entry(text("uid").unwrap_or_default());
            let until = *known.or_insert(Instant::now() + wait);
            if until <= Instant::now() {
                return Health::Current;
            }
            self.retry_at = Some(until);
        }
        if judgement.health != Health::Current
            && let Some(Inconclusive::UnusedClaim { class }) =
                Inconclusive::of(&id.group, kind, live)
        {
            self.watch(Resource::STORAGE_CLASSES.collection(None), &class);
        }
        judgement.health
    }

    fn watch(&mut self, collection: String, name: &str) {
        let has_changed = self.has_changed.clone();
        let wake = self.wake.clone();
        let on_change = move || {
            has_changed.store(true, Ordering::SeqCst);
            wake.notify_one();
        };
        let cluster = self.context.cluster.clone();
        self.watches.entry(format!("{collection}/{name}")).or_insert_with(|| {
            let watch = cluster.watch_for_changes(collection, Some(name.into()), on_change);
            AbortOnDropHandle::new(tokio::spawn(watch))
        });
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
