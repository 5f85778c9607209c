//! Two of each service on Redis with Sentinel, and Components whose every write can be traced to
//! the publish that it came from.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use freshet_proto::v1::InvalidateRequest;
use freshet_proto::v1::invalidate_request::Target;
use freshet_proto::{CacheClient, Digest};
use freshet_testbed::{Audit, ControlPlane, Fleet, Kube, Origin, Reply, StackOptions, Topology};
use serde_json::{Value, json};

pub const NAMESPACE: &str = Audit::DETAILED;
const COMPONENTS: &str = "/apis/freshet.dev/v1alpha1/namespaces/detailed/components";
const CONFIG_MAPS: &str = "/api/v1/namespaces/detailed/configmaps";
const SECRETS: &str = "/api/v1/namespaces/detailed/secrets";
/// One object is in every revision, and has its number.
pub const HEAD: &str = "head";

#[derive(Clone, Default)]
pub struct Release {
    /// By the last part of its name, the number of the revision in which each object last changed.
    pub objects: BTreeMap<String, usize>,
    /// When the origin first served this release.
    pub served: Arc<Mutex<Option<SystemTime>>>,
}

impl Release {
    pub fn served(&self) -> Option<SystemTime> {
        *self.served.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Everything that was published for one Component. Its objects are called `<name>.<part>`.
#[derive(Default)]
pub struct Timeline {
    /// Indexed by revision number.
    pub releases: Vec<Release>,
    pub deleted: Option<SystemTime>,
    pub digest: String,
}

pub struct HaStack {
    pub fleet: Fleet,
    pub origin: Origin,
    pub kube: Kube,
    pub timelines: BTreeMap<String, Timeline>,
    _plane: ControlPlane,
}

impl HaStack {
    pub async fn start(binary: &Path, flags: &[&str]) -> Result<Self> {
        let plane = ControlPlane::start().await?;
        plane.install_crd().await?;
        let options = StackOptions {
            fetcher: vec!["--allow-cidr=127.0.0.1/32".into()],
            reconciler: flags
                .iter()
                .map(|&it| it.into())
                .chain([format!("--namespace={NAMESPACE}")])
                .collect(),
            ..StackOptions::default()
        };
        let fleet = Fleet::start(binary, &plane, Topology::Sentinel, &options).await?;
        Ok(Self {
            fleet,
            origin: Origin::start().await?,
            kube: plane.admin()?,
            timelines: BTreeMap::new(),
            _plane: plane,
        })
    }

    pub fn live_components(&self) -> Vec<String> {
        self.timelines
            .iter()
            .filter(|(_, timeline)| timeline.deleted.is_none())
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub async fn create(&mut self, name: &str, interval: &str, parts: usize) -> Result<()> {
        self.publish(name, |objects, number| {
            objects.extend((0..parts).map(|part| (part.to_string(), number)));
        });
        let source =
            json!({"http": {"url": self.origin.url(&format!("/{name}"))}, "interval": interval});
        let spec =
            json!({"source": source, "prune": {"maxPercent": 100}, "deletionPolicy": "Delete"});
        let metadata = json!({"name": name, "namespace": NAMESPACE});
        let component = json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": metadata, "spec": spec});
        self.kube.apply(&component).await.map(drop)
    }

    pub async fn delete(&mut self, name: &str) -> Result<()> {
        self.timelines.entry(name.into()).or_default().deleted = Some(SystemTime::now());
        self.kube.delete(&format!("{COMPONENTS}/{name}")).await
    }

    /// `change` has the objects of the last revision, and the number of this one.
    pub fn publish(
        &mut self,
        name: &str,
        change: impl FnOnce(&mut BTreeMap<String, usize>, usize),
    ) {
        let timeline = self.timelines.entry(name.into()).or_default();
        let (mut objects, number) = (
            timeline.releases.last().cloned().unwrap_or_default().objects,
            timeline.releases.len(),
        );
        change(&mut objects, number);
        objects.insert(HEAD.into(), number);
        let documents = objects.iter().map(|(part, number)| {
            let metadata = json!({"name": format!("{name}.{part}")});
            freshet_manifest::to_yaml(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"revision": number.to_string()}}))
        });
        let (text, release) = (
            documents.collect::<Vec<_>>().join("---\n"),
            Release { objects, served: Arc::default() },
        );
        let (served, etag) = (release.served.clone(), format!("\"{number}\""));
        timeline.digest = Digest::of(&text).to_string();
        timeline.releases.push(release);
        self.origin.handle(&format!("/{name}"), move |request| {
            served
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .get_or_insert_with(SystemTime::now);
            Reply::tagged(request, &etag, text.clone())
        });
    }

    /// As a pipeline would: through either cache, again and again until a fetch has succeeded.
    pub fn invalidate(&self, name: &str) -> Result<impl Future<Output = ()> + use<>> {
        let caches =
            self.fleet.caches.iter().map(|it| it.service.endpoint()).collect::<Result<Vec<_>>>()?;
        let request = InvalidateRequest {
            target: Some(Target::Component(format!("{NAMESPACE}/{name}"))),
            ..Default::default()
        };
        Ok(async move {
            for cache in caches.iter().cycle() {
                let answer = CacheClient::new(cache)
                    .invalidate(request.clone(), Duration::from_secs(3))
                    .await;
                if answer.is_ok_and(|answer| answer.results.iter().all(|it| it.error.is_empty())) {
                    return;
                }
                tokio::time::sleep(Duration::from_millis(300)).await;
            }
        })
    }

    pub fn path_of(object: &str) -> String {
        format!("{CONFIG_MAPS}/{object}")
    }

    /// Waits until the cluster equals the sources, and returns how long that took.
    /// The error says what is stale, missing or left over.
    pub async fn converge(&self, timeout: Duration) -> Result<Duration> {
        let began = Instant::now();
        loop {
            match self.compare().await {
                Ok(()) => return Ok(began.elapsed()),
                Err(error) if began.elapsed() > timeout => {
                    return Err(error.context(format!("not converged after {timeout:?}")));
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    async fn compare(&self) -> Result<()> {
        let live_components =
            || self.timelines.iter().filter(|(_, timeline)| timeline.deleted.is_none());
        let mut wanted = BTreeMap::new();
        for (name, timeline) in live_components() {
            let objects = timeline.releases.last().into_iter().flat_map(|it| &it.objects);
            wanted.extend(objects.map(|(part, number)| {
                (format!("{name}.{part}"), json!({"revision": number.to_string()}))
            }));
        }
        for (name, map) in self.list(CONFIG_MAPS).await? {
            let Some(data) = wanted.remove(&name) else { anyhow::bail!("{name} is orphaned") };
            ensure!(
                map["data"] == data,
                "{name} is stale: it has {}, and the source {data}",
                map["data"]
            );
        }
        ensure!(wanted.is_empty(), "missing: {:?}", wanted.keys());

        let components = self.list(COMPONENTS).await?;
        ensure!(
            components.keys().eq(live_components().map(|it| it.0)),
            "the Components are {:?}",
            components.keys()
        );
        for ((name, timeline), component) in live_components().zip(components.values()) {
            let status = &component["status"];
            let mut conditions = status["conditions"].as_array().into_iter().flatten();
            let is_well =
                conditions.all(|it| (it["status"] == "True") != (it["type"] == "Drifted"));
            ensure!(
                is_well && status["appliedRevision"]["digest"] == *timeline.digest,
                "the status of {name} says: {}",
                status["summary"]
            );
        }
        let records = self.list(SECRETS).await?.len();
        ensure!(
            records == components.len(),
            "{records} records are there for {} Components",
            components.len()
        );
        Ok(())
    }

    async fn list(&self, path: &str) -> Result<BTreeMap<String, Value>> {
        let Value::Array(items) = self.kube.get(path).await?["items"].take() else {
            anyhow::bail!("{path} is no list")
        };
        Ok(items
            .into_iter()
            .map(|it| (it["metadata"]["name"].as_str().unwrap_or_default().into(), it))
            .collect())
    }
}
