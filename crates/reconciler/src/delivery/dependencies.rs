//! `dependsOn`: what must be healthy before a new revision is applied.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use freshet_api::{Dependency, Reference};
use freshet_apply::{Client, Cluster};
use freshet_manifest::Health;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use crate::component::Observed;
use crate::trust::Trust;
use crate::{COMPONENTS, Problem};

/// No event tells of a right that is granted, or of a kind that arrives.
const RETRY: Duration = Duration::from_secs(5);
/// How many Components are read in search of a cycle.
const MAX_VISITS: usize = 100;

pub struct Dependencies {
    cluster: Cluster,
    wake: Arc<Notify>,
    changed: Arc<AtomicBool>,
    /// By path. They run only while a revision waits, and only wake: reading is the Component's.
    watches: HashMap<String, AbortOnDropHandle<()>>,
    /// What was found, and for which generation.
    unmet: Option<(i64, Problem)>,
    pub retry_at: Option<Instant>,
}

impl Dependencies {
    pub fn new(cluster: Cluster, wake: Arc<Notify>) -> Self {
        Self {
            cluster,
            wake,
            changed: Arc::default(),
            watches: HashMap::new(),
            unmet: None,
            retry_at: None,
        }
    }

    pub fn rest(&mut self) {
        (self.unmet, self.retry_at) = (None, None);
        self.watches.clear();
    }

    /// `implied` are awaited too, for as long as they exist.
    pub async fn unmet(
        &mut self,
        component: &Observed,
        implied: &[Dependency],
        trust: &Trust<'_>,
    ) -> Option<Problem> {
        let spec = component.spec.as_ref().ok()?;
        let is_stale = self.changed.swap(false, Ordering::SeqCst)
            || self.retry_at.is_some_and(|at| at <= Instant::now());
        if let Some((_, problem)) =
            self.unmet.as_ref().filter(|(of, _)| *of == component.generation && !is_stale)
        {
            return Some(problem.clone());
        }
        self.retry_at = None;
        let client = self.cluster.client_as(trust.identity(spec.service_account_name.as_deref()));
        for dependency in spec.depends_on.iter().chain(implied) {
            let must_exist = spec.depends_on.contains(dependency);
            if let Err(problem) =
                self.check(dependency, must_exist, component, trust, &client).await
            {
                return Some(self.unmet.insert((component.generation, problem)).1.clone());
            }
        }
        self.rest();
        None
    }

    async fn check(
        &mut self,
        dependency: &Dependency,
        must_exist: bool,
        component: &Observed,
        trust: &Trust<'_>,
        client: &Client,
    ) -> Result<(), Problem> {
        let Dependency { api_version, kind, name, namespace } = dependency;
        let reference = Reference { name: name.clone(), namespace: namespace.clone() };
        let (namespace, kind) =
            (trust.namespace_of(&reference)?, kind.as_deref().unwrap_or("Component"));
        let waiting = |why: &dyn std::fmt::Display| {
            Problem::new("DependencyNotReady", format!("waiting for {kind} {name}: {why}"))
        };
        self.retry_at = Some(Instant::now() + RETRY);
        let resource = match api_version {
            Some(api_version) => self
                .cluster
                .resource_of(api_version, kind)
                .await
                .map_err(|error| waiting(&error))?,
            None => COMPONENTS,
        };
        let live: Option<Value> = client
            .get(&resource.object(Some(namespace), name))
            .await
            .map_err(|error| waiting(&error))?;
        self.retry_at = None;
        let why = match live.as_ref().map(|live| Health::of(&resource.group, kind, live)) {
            None if must_exist => "it does not exist",
            None | Some(Health::Current) => return Ok(()),
            Some(Health::InProgress(why) | Health::Failed(why)) => why,
        };
        self.watch(resource.collection(Some(namespace)), name);
        match live.filter(|_| resource == COMPONENTS) {
            Some(live) => Err(cycle(&component.owner().name, live, client)
                .await
                .unwrap_or_else(|| waiting(&why))),
            None => Err(waiting(&why)),
        }
    }

    fn watch(&mut self, collection: String, name: &str) {
        let (changed, wake, cluster) =
            (self.changed.clone(), self.wake.clone(), self.cluster.clone());
        self.watches.entry(format!("{collection}/{name}")).or_insert_with(|| {
            AbortOnDropHandle::new(tokio::spawn(cluster.watch_for_changes(
                collection,
                Some(name.into()),
                move || {
                    changed.store(true, Ordering::SeqCst);
                    wake.notify_one();
                },
            )))
        });
    }
}

async fn cycle(own: &str, first: Value, client: &Client) -> Option<Problem> {
    let (mut open, mut visited) = (vec![(own.to_owned(), first)], HashSet::new());
    while let Some((trail, live)) = open.pop() {
        let (home, name) =
            (live["metadata"]["namespace"].as_str()?, live["metadata"]["name"].as_str()?);
        let trail = format!("{trail} → {home}/{name}");
        if format!("{home}/{name}") == own {
            return Some(Problem::new(
                "DependencyCycle",
                format!("dependsOn forms a cycle: {trail}"),
            ));
        }
        let next = live["spec"]["dependsOn"].as_array().into_iter().flatten();
        for next in next.filter(|next| next["kind"].is_null() || next["kind"] == "Component") {
            let path = COMPONENTS
                .object(next["namespace"].as_str().or(Some(home)), next["name"].as_str()?);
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
