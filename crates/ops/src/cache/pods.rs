//! Finding the pods of Freshet's chart.
//!
//! A tenant can put the chart's label on a pod of its own. So the default namespace is searched
//! first, and if several other namespaces have such pods, the user must choose.

use std::collections::BTreeSet;

use freshet_apply::Resource;
use serde_json::Value;

use super::{CacheError, DEFAULT_NAMESPACE};
use crate::session::Session;

const CHART_LABEL: &str = "app.kubernetes.io/name=freshet";

/// A pod with the chart's label, as the API server gave it.
pub struct ChartPod(pub Value);

impl ChartPod {
    /// Empty if the field is absent.
    fn text(&self, pointer: &str) -> &str {
        self.0.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    /// The pod's namespace.
    pub fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    /// The pod's name.
    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    /// `cache`, `fetcher`, `reconciler`, or another part of the chart such as `test`.
    pub fn service(&self) -> &str {
        self.text("/metadata/labels/app.kubernetes.io~1component")
    }

    /// The value of the annotation `freshet.dev/{key}`.
    pub fn annotation(&self, key: &str) -> &str {
        self.text(&format!("/metadata/annotations/freshet.dev~1{key}"))
    }

    /// Such as `Running`.
    pub fn phase(&self) -> &str {
        self.text("/status/phase")
    }

    /// Why the first container waits, such as `ImagePullBackOff`.
    pub fn waiting_reason(&self) -> &str {
        self.text("/status/containerStatuses/0/state/waiting/reason")
    }

    /// Whether the pod is being deleted.
    pub fn is_terminating(&self) -> bool {
        !self.0["metadata"]["deletionTimestamp"].is_null()
    }

    /// Whether the pod's `Ready` condition is true.
    pub fn is_ready(&self) -> bool {
        let mut conditions = self.0["status"]["conditions"].as_array().into_iter().flatten();
        conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
    }
}

/// The chart's pods in `namespace`, or without it, wherever the user can find them.
pub async fn find_pods(
    session: &Session,
    namespace: Option<&str>,
) -> Result<Vec<ChartPod>, CacheError> {
    if namespace.is_some() {
        return list(session, namespace).await;
    }
    let usual = list_if_allowed(session, Some(DEFAULT_NAMESPACE)).await?.unwrap_or_default();
    if !usual.is_empty() {
        return Ok(usual);
    }
    let all = match list_if_allowed(session, None).await? {
        Some(all) => all,
        None => list_if_allowed(session, Some(session.namespace())).await?.unwrap_or_default(),
    };
    let namespaces: BTreeSet<_> = all.iter().map(|pod| pod.namespace().to_owned()).collect();
    if namespaces.len() > 1 {
        return Err(CacheError::SeveralInstallations(namespaces.into_iter().collect()));
    }
    Ok(all)
}

async fn list(session: &Session, namespace: Option<&str>) -> Result<Vec<ChartPod>, CacheError> {
    let pods =
        session.client().list_objects(&Resource::PODS.collection(namespace), CHART_LABEL).await;
    Ok(pods.map_err(CacheError::ListPods)?.into_iter().map(ChartPod).collect())
}

/// `None` if the user may not list pods there.
async fn list_if_allowed(
    session: &Session,
    namespace: Option<&str>,
) -> Result<Option<Vec<ChartPod>>, CacheError> {
    match list(session, namespace).await {
        Err(CacheError::ListPods(error)) if error.code() == Some(403) => Ok(None),
        pods => pods.map(Some),
    }
}
