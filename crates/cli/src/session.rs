//! The cluster of the kubeconfig, and the Components in it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use freshet_api::KeyReference;
use freshet_apply::{ApiError, Cluster, Resource};
use freshet_reconciler::{Archive, COMPONENTS, Observed, kubeconfig_in};
use freshet_service::guard::{self, Guard};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

/// For a user who may read a Component, and not watch it.
const POLL: Duration = Duration::from_secs(2);

#[derive(Clone, clap::Args)]
#[group(id = "session")]
pub struct Args {
    /// [default: that of the kubeconfig's context]
    #[arg(short, long)]
    pub namespace: Option<String>,

    #[command(flatten)]
    pub cluster: ClusterArgs,
}

#[derive(Clone, clap::Args)]
pub struct ClusterArgs {
    /// [default: KUBECONFIG, else ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context [default: the current one]
    #[arg(long)]
    context: Option<String>,
}

impl ClusterArgs {
    pub fn is_given(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    pub async fn open(&self) -> Result<Cluster> {
        Ok(Cluster::from_environment(self.kubeconfig.as_deref(), self.context.clone()).await?)
    }
}

pub struct Session {
    pub cluster: Cluster,
    pub namespace: String,
}

impl Args {
    pub async fn open(&self) -> Result<Session> {
        let cluster = self.cluster.open().await?;
        let namespace =
            self.namespace.clone().unwrap_or_else(|| cluster.default_namespace().into());
        Ok(Session { cluster, namespace })
    }
}

/// What to do about a failed request for Components.
pub fn explain(error: ApiError) -> anyhow::Error {
    match error.code() {
        Some(404) => anyhow!("this cluster has no Components; install Freshet, or check --context"),
        None => anyhow!("{error}; check KUBECONFIG and --context"),
        _ => error.into(),
    }
}

impl Session {
    /// Of NAME or NAMESPACE/NAME.
    pub fn split<'a>(&'a self, name: &'a str) -> (&'a str, &'a str) {
        name.split_once('/').unwrap_or((&self.namespace, name))
    }

    pub async fn list(&self, namespace: Option<&str>) -> Result<Vec<Value>> {
        self.cluster
            .client()
            .list_objects(&COMPONENTS.collection(namespace), "")
            .await
            .map_err(explain)
    }

    pub async fn get(&self, name: &str) -> Result<Value> {
        let (namespace, name) = self.split(name);
        if name.is_empty() {
            bail!("a Component's name cannot be empty");
        }
        let found = self.cluster.client().get(&COMPONENTS.object(Some(namespace), name)).await;
        if let Some(component) = found.map_err(explain)? {
            return Ok(component);
        }
        let all = match self.cluster.client().list_metadata(&COMPONENTS.collection(None), "").await
        {
            Err(error) if error.code() == Some(404) => return Err(explain(error)),
            all => all.unwrap_or_default(),
        };
        let elsewhere =
            all.iter().find(|it| it["name"] == name).and_then(|it| it["namespace"].as_str());
        let advice = elsewhere.map_or("freshet status -A lists all".into(), |other| {
            format!("{other} has one: pass -n {other}")
        });
        bail!("{namespace} has no Component {name}; {advice}")
    }

    pub async fn component(&self, name: &str) -> Result<Observed> {
        Ok(Observed::new(&self.get(name).await?))
    }

    pub async fn patch(&self, component: &Observed, mut patch: Value) -> Result<Observed> {
        // A namesake that has taken its place is another matter.
        patch["metadata"]["uid"] = component.uid.as_str().into();
        let patched = self.cluster.client().merge_patch(&component.path(), &patch).await;
        Ok(Observed::new(&patched.map_err(explain)?))
    }

    pub async fn annotate(&self, component: &Observed, key: &str, value: &str) -> Result<()> {
        self.patch(component, json!({"metadata": {"annotations": {key: value}}})).await.map(drop)
    }

    pub async fn archive(&self, component: &Observed) -> Result<Archive> {
        let namespace = component.status.record_namespace.as_ref().with_context(|| {
            format!(
                "Freshet has not answered {} yet; freshet check tells whether it runs",
                component.name
            )
        })?;
        let archive = Archive::open(&self.cluster, namespace, component.owner()).await;
        archive
            .with_context(|| format!("this needs the Component's record, a Secret in {namespace}"))
    }

    /// The cluster of a kubeconfig, which is read with the user's rights, or else this one.
    pub async fn destination(
        &self,
        secret: Option<&KeyReference>,
        namespace: &str,
    ) -> Result<Cluster> {
        let Some(reference) = secret else { return Ok(self.cluster.clone()) };
        let (namespace, name) =
            (reference.namespace.as_deref().unwrap_or(namespace), &reference.name);
        let secret =
            self.cluster.client().get(&Resource::SECRETS.object(Some(namespace), name)).await?;
        let secret = secret.with_context(|| {
            format!("its kubeconfig, Secret {namespace}/{name}, does not exist")
        })?;
        Ok(self
            .cluster
            .remote(
                &kubeconfig_in(secret, reference)?,
                Guard::new(guard::loopback().collect(), true),
            )
            .await?)
    }

    /// Of the Components in a namespace or in all, or of the one called `name`.
    pub fn changes(&self, namespace: Option<&str>, name: Option<&str>) -> Changes {
        let changed = Arc::new(Notify::new());
        let (cluster, tell) = (self.cluster.clone(), changed.clone());
        let watch = cluster.watch_for_changes(
            COMPONENTS.collection(namespace),
            name.map(Into::into),
            move || tell.notify_one(),
        );
        Changes { changed, _watch: AbortOnDropHandle::new(tokio::spawn(watch)) }
    }
}

pub struct Changes {
    changed: Arc<Notify>,
    _watch: AbortOnDropHandle<()>,
}

impl Changes {
    /// Returns when it is worth looking again.
    pub async fn next(&self) {
        let _ = tokio::time::timeout(POLL, self.changed.notified()).await;
    }
}

/// How another command names it.
pub fn words_for(component: &Observed) -> String {
    format!("{} -n {}", component.name, component.namespace)
}

/// A command to a Component acts once for each value, so each has its time.
pub fn anew(value: &str) -> String {
    format!("{value} {}", jiff::Timestamp::now())
}

/// 0 if there is none.
pub fn latest_number(component: &Observed) -> i64 {
    component.status.history.first().map_or(0, |it| it.revision)
}

pub fn refuse_if_suspended(component: &Observed) -> Result<()> {
    if component.is_suspended() {
        bail!(
            "{} is suspended; first run: freshet resume {}",
            component.name,
            words_for(component)
        );
    }
    Ok(())
}
