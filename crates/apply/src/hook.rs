//! Objects that are created once for a revision and then left alone, as Helm's hooks are.
//!
//! They are in no inventory. Each names its owner and its run in an annotation, so that a run that a
//! restart interrupts finds what it began.

use std::time::{Duration, SystemTime};

use freshet_manifest::Object;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::bundle::strip_server_fields;
use crate::spans::ObjectSpans;
use crate::{Client, Cluster, Failure, Owner, Policy, Resource, redact};

const MARK: &str = "freshet.dev/hook";

#[derive(Debug, PartialEq, Eq)]
pub enum HookState {
    Running,
    Succeeded,
    /// With why.
    Failed(String),
}

pub struct Hooks<'a> {
    pub cluster: &'a Cluster,
    /// With the owner's rights.
    pub client: &'a Client,
    pub owner: &'a Owner,
    pub policy: &'a Policy,
}

impl Hooks<'_> {
    /// Starts `hook` unless `run` has, and says how it stands. One of an earlier run is deleted first.
    pub async fn advance(
        &self,
        hook: &Object,
        run: &str,
        timeout: Duration,
    ) -> Result<HookState, Failure> {
        let (resource, mark) = (self.resource_of(hook).await?, format!("{} {run}", self.owner.uid));
        let path = resource.object(hook.id().namespace.as_deref(), &hook.id().name);
        let mut live = self.client.get::<Value>(&path).await?;
        if let Some(earlier) =
            live.as_ref().filter(|live| live["metadata"]["annotations"][MARK] != mark)
        {
            if !self.may_replace(earlier) {
                return Err(Failure::new(
                    "AlreadyExists",
                    "it exists, and is no hook of this Component",
                ));
            } else if self.policy.protects(hook.id()) {
                return self.write(hook, &mark, &path, None).await.map(|_| HookState::Succeeded);
            }
            self.client.delete_exactly(&path, &earlier["metadata"]).await?;
            live = self.client.get(&path).await?;
            if live.is_some() {
                return Ok(HookState::Running);
            }
        }
        let live = match live {
            Some(live) => live,
            None => self.write(hook, &mark, &path, Some("1")).await?,
        };
        Ok(state_of(hook, &live, timeout))
    }

    /// Deletes it, if it is this owner's and not of a protected kind.
    pub async fn remove(&self, hook: &Object) -> Result<(), Failure> {
        let path =
            self.resource_of(hook).await?.object(hook.id().namespace.as_deref(), &hook.id().name);
        match self
            .client
            .get::<Value>(&path)
            .await?
            .filter(|live| self.is_own(live) && !self.policy.protects(hook.id()))
        {
            Some(live) => Ok(self.client.delete_exactly(&path, &live["metadata"]).await?),
            None => Ok(()),
        }
    }

    /// Creates a CRD that hooks may need, unless it exists. The apply that follows takes it over.
    pub async fn provide(&self, crd: &Value, name: &str) -> Result<(), Failure> {
        let mut body = crd.clone();
        strip_server_fields(&mut body);
        body["metadata"]["resourceVersion"] = "1".into();
        match self.client.apply::<IgnoredAny>(&Resource::CRDS.object(None, name), &body).await {
            Err(error) if error.code() == Some(409) => Ok(()),
            Err(error) => Err(error.into()),
            Ok(_) => self.client.await_established(name).await.map(drop),
        }
    }

    async fn resource_of(&self, hook: &Object) -> Result<Resource, Failure> {
        self.cluster.resource_of(hook.api_version(), &hook.id().kind).await
    }

    fn is_own(&self, live: &Value) -> bool {
        let mark =
            live["metadata"]["annotations"][MARK].as_str().and_then(|mark| mark.split(' ').next());
        mark == Some(&self.owner.uid) && Owner::of(live).is_none()
    }

    /// With `adopt`, also the hook that Helm, or a Component that is gone, has left.
    fn may_replace(&self, live: &Value) -> bool {
        let is_hook = live["metadata"]["annotations"]["helm.sh/hook"].is_string()
            && Owner::of(live).is_none();
        self.is_own(live) || self.policy.adopt && is_hook
    }

    /// With the version "1", the server only creates.
    async fn write(
        &self,
        hook: &Object,
        mark: &str,
        path: &str,
        version: Option<&str>,
    ) -> Result<Value, Failure> {
        let (mut body, began) = (hook.body().clone(), SystemTime::now());
        strip_server_fields(&mut body);
        body["metadata"]["annotations"][MARK] = mark.into();
        if let Some(version) = version {
            body["metadata"]["resourceVersion"] = version.into();
        }
        let written =
            redact::guard(hook.id(), &body, async { Ok(self.client.apply(path, &body).await?.0) })
                .await;
        let written = written.map_err(|failure| self.policy.hidden.scrub_failure(&failure));
        ObjectSpans::default().record(
            "start hook",
            hook.id(),
            began,
            written.as_ref().map(|_| None),
        );
        written
    }
}

/// A Job or a Pod must end. Anything else need only exist.
fn state_of(hook: &Object, live: &Value, timeout: Duration) -> HookState {
    let status = &live["status"];
    let has = |name: &str| {
        status["conditions"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|c| c["type"] == name && c["status"] == "True")
    };
    let (succeeded, failed) = if hook.id().is("batch", "Job") {
        (has("Complete"), has("Failed"))
    } else if hook.id().is("", "Pod") {
        (status["phase"] == "Succeeded", status["phase"] == "Failed")
    } else {
        (true, false)
    };
    let created = live["metadata"]["creationTimestamp"]
        .as_str()
        .and_then(|time| time.parse::<jiff::Timestamp>().ok());
    let age = created.and_then(|created| {
        Duration::try_from(jiff::Timestamp::now().duration_since(created)).ok()
    });
    match (succeeded, failed) {
        (true, _) => HookState::Succeeded,
        (_, true) => HookState::Failed("it has failed".into()),
        _ if age.is_some_and(|age| age > timeout) => {
            HookState::Failed("it did not end within the Component's timeout".into())
        }
        _ => HookState::Running,
    }
}
