//! Two of each service on Redis with Sentinel, and Components whose every write can be traced to
//! the publish that it came from.

mod compare;
mod content;
mod timeline;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use freshet_proto::v1::InvalidateRequest;
use freshet_proto::v1::invalidate_request::Target;
use freshet_proto::{CacheClient, Digest};
use freshet_testbed::{
    Audit, ControlPlane, Fleet, Kube, Origin, Port, Reply, StackOptions, Standby, tools,
};
use serde_json::{Value, json};

use self::compare::Objects;
pub use self::compare::record_owner;
pub use self::content::{HEAD, HOOK, PASSWORD};
#[cfg(test)]
pub use self::timeline::Change;
pub use self::timeline::{Hold, Intent, Release, Timeline};

pub const NAMESPACE: &str = Audit::DETAILED;
pub const COMPONENTS: &str = "/apis/freshet.dev/v1alpha1/namespaces/detailed/components";
pub const CONFIG_MAPS: &str = "/api/v1/namespaces/detailed/configmaps";
pub const SECRETS: &str = "/api/v1/namespaces/detailed/secrets";
pub const JOBS: &str = "/apis/batch/v1/namespaces/detailed/jobs";

pub struct HaStack {
    pub fleet: Fleet,
    pub origin: Origin,
    pub kube: Kube,
    pub timelines: BTreeMap<String, Timeline>,
    /// While it is set, each new plain release is so large that its record needs one more Secret.
    pub pads_releases: bool,
    /// Nothing listens here.
    pub dead_port: Port,
    pub plane: ControlPlane,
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
            variables: vec![("PATH".into(), tools::search_path(&["helm"])?)],
            ..StackOptions::default()
        };
        Ok(Self {
            fleet: Fleet::start_with_redis_proxies(binary, &plane, &options).await?,
            origin: Origin::start().await?,
            kube: plane.admin()?,
            timelines: BTreeMap::new(),
            pads_releases: false,
            dead_port: Port::reserve()?,
            plane,
        })
    }

    /// Replaces the control plane, as behind a load balancer.
    pub fn switch_to(&mut self, standby: Standby) -> Result<()> {
        self.plane.switch_to(standby)?;
        self.fleet.reconcilers.iter().for_each(|it| it.link.redirect(self.plane.address()));
        self.kube = self.plane.admin()?;
        Ok(())
    }

    pub fn live_components(&self) -> Vec<String> {
        self.timelines
            .iter()
            .filter(|(_, timeline)| timeline.intent() != Intent::Absent)
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub fn timeline(&mut self, name: &str) -> &mut Timeline {
        self.timelines.entry(name.into()).or_default()
    }

    pub async fn create(&mut self, name: &str, interval: &str, parts: usize) -> Result<()> {
        self.publish(name, |objects, number| {
            objects.extend((0..parts).map(|part| (part.to_string(), number)));
        })?;
        let source =
            json!({"http": {"url": self.origin.url(&format!("/{name}"))}, "interval": interval});
        let spec =
            json!({"source": source, "prune": {"maxPercent": 100}, "deletionPolicy": "Delete"});
        let metadata = json!({"name": name, "namespace": NAMESPACE});
        let component = json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": metadata, "spec": spec});
        self.timeline(name).ask(Intent::Follow);
        self.kube.apply(&component).await.map(drop)
    }

    /// A merge patch of a Component.
    pub async fn edit(&self, name: &str, patch: &Value) -> Result<()> {
        self.kube.patch(&format!("{COMPONENTS}/{name}"), "operator", patch).await.map(drop)
    }

    pub async fn delete(&mut self, name: &str) -> Result<()> {
        self.timeline(name).ask(Intent::Absent);
        self.kube.delete(&format!("{COMPONENTS}/{name}")).await
    }

    /// `change` has the objects of the last revision, and the number of this one.
    pub fn publish(
        &mut self,
        name: &str,
        change: impl FnOnce(&mut BTreeMap<String, usize>, usize),
    ) -> Result<()> {
        let timeline = self.timelines.entry(name.into()).or_default();
        let number = timeline.releases.len();
        let mut objects = timeline.releases.last().cloned().unwrap_or_default().objects;
        change(&mut objects, number);
        objects.insert(HEAD.into(), number);
        let bytes = if timeline.is_chart {
            content::chart(name, &objects)?
        } else {
            content::plain(name, &objects, self.pads_releases)
        };
        let release =
            Release { objects, digest: Digest::of(&bytes).to_string(), served: Arc::default() };
        let (served, etag) = (release.served.clone(), format!("\"{number}\""));
        timeline.releases.push(release);
        self.origin.handle(&format!("/{name}"), move |request| {
            served
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .get_or_insert_with(SystemTime::now);
            Reply::tagged(request, &etag, bytes.clone())
        });
        Ok(())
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

    /// Waits until the cluster equals the model, and returns how long that took.
    pub async fn converge(&self, timeout: Duration) -> Result<Duration> {
        converge(timeout, async || {
            compare::config_maps(&self.timelines, self.list(CONFIG_MAPS).await?)?;
            let components = self.list(COMPONENTS).await?;
            compare::components(&self.timelines, &components)?;
            compare::records(&components, &self.list(SECRETS).await?)
        })
        .await
    }

    pub async fn list(&self, path: &str) -> Result<Objects> {
        let Value::Array(items) = self.kube.get(path).await?["items"].take() else {
            anyhow::bail!("{path} is no list")
        };
        Ok(items
            .into_iter()
            .map(|it| (it["metadata"]["name"].as_str().unwrap_or_default().into(), it))
            .collect())
    }
}

/// Waits until `check` passes, and returns how long that took.
pub async fn converge(timeout: Duration, check: impl AsyncFn() -> Result<()>) -> Result<Duration> {
    let began = Instant::now();
    loop {
        match check().await {
            Ok(()) => return Ok(began.elapsed()),
            Err(error) if began.elapsed() > timeout => {
                return Err(error.context(format!("not converged after {timeout:?}")));
            }
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}
