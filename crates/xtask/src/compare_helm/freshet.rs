//! Freshet's services, a chart repository for them, and one Component at a time.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use freshet_api::REFRESH_ANNOTATION;
use freshet_testbed::{Audit, AuditEntry, Kube, Origin, Stack, StackOptions, tools, wait_for};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::cluster::{Cluster, FRESHET_NAMESPACE, NAMESPACE};
use super::helm::{Outcome, Package};
use super::object::text_of;

/// For one step.
const DEADLINE: Duration = Duration::from_mins(3);
/// Without a request for this long, a reconciler that was restarted counts as idle.
const QUIET: Duration = Duration::from_millis(300);

pub struct Freshet {
    stack: Stack,
    origin: Origin,
    kube: Kube,
    audit: Audit,
    /// Each life has a Component and a repository of its own.
    life: usize,
    /// The version that the spec asks for.
    version: String,
    /// The number of the newest revision before the spec was last changed.
    last_revision: u64,
}

impl Freshet {
    pub async fn start(binary: &Path, cluster: &Cluster) -> Result<Self> {
        let user = cluster.plane.new_user()?;
        let options = StackOptions {
            fetcher: vec!["--allow-cidr=127.0.0.1/32".into()],
            variables: vec![("PATH".into(), tools::search_path(&["helm"])?)],
            ..StackOptions::default()
        };
        Ok(Self {
            stack: Stack::start(binary, &user.kubeconfig, &options).await?,
            origin: Origin::start().await?,
            kube: cluster.kube.clone(),
            audit: user.audit,
            life: 0,
            version: String::new(),
            last_revision: 0,
        })
    }

    /// Serves the packages for a new Component.
    pub fn begin_life(&mut self, packages: &[Package; 2]) -> Result<()> {
        self.life += 1;
        let mut entries = Vec::new();
        for (number, Package { name, version, archive }) in packages.iter().enumerate() {
            let path = format!("/{}/{number}.tgz", self.life);
            let digest = self.origin.put(&path, fs::read(archive)?);
            entries.push(json!({
                "name": name,
                "version": version,
                "digest": digest.trim_start_matches("sha256:"),
                "urls": [self.origin.url(&path)],
            }));
        }
        let index = json!({"apiVersion": "v1", "entries": {&packages[0].name: entries}});
        self.origin.put(&format!("/{}/index.yaml", self.life), index.to_string());
        Ok(())
    }

    /// Creates or changes the Component. The values files are passed as they are, in ConfigMaps.
    pub async fn declare(&mut self, package: &Package, values: &[PathBuf]) -> Result<()> {
        let mut values_from = Vec::new();
        for file in values {
            let text = fs::read_to_string(file)?;
            let name = freshet_proto::Digest::of(&text).hex();
            let metadata = json!({"name": name, "namespace": FRESHET_NAMESPACE});
            let data = json!({"values.yaml": text});
            let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
            self.kube.apply(&map).await?;
            values_from.push(json!({"configMapRef": {"name": name}}));
        }
        self.version.clone_from(&package.version);
        self.last_revision = if self.exists().await? { self.revision().await? } else { 0 };
        let chart = json!({
            "repository": self.origin.url(&format!("/{}", self.life)),
            "chart": package.name,
            "version": package.version,
        });
        let component = json!({
            "apiVersion": "freshet.dev/v1alpha1",
            "kind": "Component",
            "metadata": {"name": self.name(), "namespace": FRESHET_NAMESPACE},
            "spec": {
                "source": {"helm": chart, "interval": "1h"},
                "targetNamespace": NAMESPACE,
                "helmRelease": {"name": package.release_name(), "valuesFrom": values_from},
                "prune": {"maxPercent": 100},
                "deletionPolicy": "Delete",
                "timeout": "10m",
            },
        });
        self.kube.apply(&component).await.map(drop)
    }

    /// Waits until the spec is applied, or until a failure has lasted for `patience`.
    pub async fn settle(&self, patience: Duration) -> Result<Outcome> {
        let began = Instant::now();
        let mut last_fine = began;
        loop {
            let component = self.kube.get(&self.path()).await?;
            match self.outcome_of(&component) {
                Some(Ok(())) => return Ok(Ok(())),
                Some(failure) if last_fine.elapsed() >= patience => return Ok(failure),
                Some(_) => {}
                None => last_fine = Instant::now(),
            }
            if began.elapsed() > DEADLINE {
                let summary = &component["status"]["summary"];
                return Ok(Err(format!("no result within {DEADLINE:?}: {summary}")));
            }
            pause(began).await;
        }
    }

    fn outcome_of(&self, component: &Value) -> Option<Outcome> {
        let status = &component["status"];
        let generation = &component["metadata"]["generation"];
        let condition = |name: &str| {
            let mut all = status["conditions"].as_array()?.iter();
            all.find(|it| it["type"] == name && it["observedGeneration"] == *generation)
        };
        let failure =
            ["Fetched", "Applied", "Pruned"].into_iter().filter_map(condition).find(|it| {
                it["status"] == "False"
                    && !matches!(
                        it["reason"].as_str(),
                        Some("Applying" | "HookRunning" | "NoRevision")
                    )
            });
        if let Some(failure) = failure {
            let [reason, message] = ["reason", "message"].map(|field| text_of(&failure[field]));
            return Some(Err(format!("{reason}: {}", crate::one_line(&message))));
        }
        let newest = &status["history"][0];
        let is_done = condition("Applied")?["status"] == "True"
            && newest["revision"].as_u64()? > self.last_revision
            && newest["version"] == *self.version
            && newest["outcome"] == "Applied";
        is_done.then_some(Ok(()))
    }

    /// How many revisions have begun since the spec was last changed.
    pub async fn new_revisions(&self) -> Result<u64> {
        Ok(self.revision().await?.saturating_sub(self.last_revision))
    }

    /// Kills the reconciler, and returns once the new process has looked at the Component. Returns
    /// all that it wrote by itself, and what it wrote to the chart's objects in a refresh.
    pub async fn restart(&mut self) -> Result<Vec<AuditEntry>> {
        self.stack.reconciler.process.kill();
        let audit = self.audit();
        self.stack.reconciler.restart().await?;
        let (began, mut requests) = (Instant::now(), None);
        while began.elapsed() < DEADLINE {
            let now = Some(audit.entries()?.len());
            if std::mem::replace(&mut requests, now) == now {
                break;
            }
            sleep(QUIET).await;
        }
        let mut found = writes(&audit)?;
        // A worker does one thing at a time, so all else comes before the end of a refresh.
        let audit = self.audit();
        let patch = json!({"metadata": {"annotations": {REFRESH_ANNOTATION: "restarted"}}});
        self.kube.patch(&self.path(), "test", &patch).await?;
        wait_for("a refresh after the restart", async || {
            let status = self.kube.get(&self.path()).await?["status"].take();
            ensure!(status["lastHandledRefresh"] == "restarted", "{}", status["summary"]);
            Ok(())
        })
        .await?;
        found.extend(writes(&audit)?.into_iter().filter(|write| !is_bookkeeping(write)));
        Ok(found)
    }

    pub async fn delete(&self) -> Result<Outcome> {
        self.kube.delete(&self.path()).await?;
        let began = Instant::now();
        while self.exists().await? {
            if began.elapsed() > DEADLINE {
                let summary = &self.kube.get(&self.path()).await?["status"]["summary"];
                return Ok(Err(format!("the Component is there after {DEADLINE:?}: {summary}")));
            }
            pause(began).await;
        }
        Ok(Ok(()))
    }

    /// Empties the cluster. A Component that is still there would repair its objects.
    pub async fn reset(&mut self, cluster: &Cluster) -> Result<()> {
        if !self.exists().await? {
            return cluster.reset().await;
        }
        self.stack.reconciler.process.kill();
        cluster.reset().await?;
        self.stack.reconciler.restart().await
    }

    /// The reconciler's requests from now on.
    pub fn audit(&self) -> Audit {
        self.audit.from_now()
    }

    async fn exists(&self) -> Result<bool> {
        self.kube.exists(&self.path()).await
    }

    async fn revision(&self) -> Result<u64> {
        let component = self.kube.get(&self.path()).await?;
        Ok(component["status"]["history"][0]["revision"].as_u64().unwrap_or_default())
    }

    fn name(&self) -> String {
        format!("life-{}", self.life)
    }

    fn path(&self) -> String {
        let collection = "/apis/freshet.dev/v1alpha1/namespaces";
        format!("{collection}/{FRESHET_NAMESPACE}/components/{}", self.name())
    }
}

/// Between two polls. A slow step is polled less often, to leave it the processor.
async fn pause(began: Instant) {
    let (least, most) = (Duration::from_millis(30), Duration::from_millis(250));
    sleep((began.elapsed() / 10).clamp(least, most)).await;
}

/// The requests that can change something. A dry run or a review of rights cannot.
pub fn writes(audit: &Audit) -> Result<Vec<AuditEntry>> {
    let mut entries = audit.entries()?;
    entries.retain(|entry| {
        entry.is_write() && !entry.uri.contains("dryRun=") && !entry.resource.ends_with("reviews")
    });
    Ok(entries)
}

/// Whether a request is about the Component, its record or an Event.
pub fn is_bookkeeping(entry: &AuditEntry) -> bool {
    entry.uri.contains(&format!("/namespaces/{FRESHET_NAMESPACE}/"))
}
