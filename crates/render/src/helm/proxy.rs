//! The API server that Helm talks to: a read-only proxy on loopback, which lasts for one render.
//!
//! The proxy answers only discovery, and reads of objects. It reads with the Component's rights, and
//! each object once, so all runs of Helm in one render see the same cluster. Helm sends no token over
//! plain HTTP, so a random first path segment keeps other processes out.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use freshet_apply::{ApiError, Client, Cluster};
use freshet_reason::{Fault, Reason};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{Mutex, MutexGuard};
use tokio_util::task::AbortOnDropHandle;

use super::marks::ReleaseMarks;
use crate::cluster_reads::{Apis, ClusterReads, Query};

const MAX_LOOKUPS: usize = 2000;
const MAX_LOOKUP_BYTES: usize = 64 << 20;

const JSON: &str = "application/json";
const DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// A running proxy. Dropping it ends the server.
pub struct Proxy {
    pub port: u16,
    prefix: String,
    view: Arc<Mutex<ClusterView>>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

/// The cluster as one render sees it.
pub struct ClusterView {
    client: Client,
    version: Value,
    pub apis: Apis,
    /// The objects that each lookup has found.
    pub answers: BTreeMap<Query, Vec<Value>>,
    answered_bytes: usize,
    /// The groups in which a lookup has not found its kind, or may not have.
    pub groups: BTreeSet<String>,
    /// Why a lookup got no answer.
    pub fault: Option<Fault>,
    earlier: Option<ClusterReads>,
    marks: ReleaseMarks,
}

impl Proxy {
    /// With `earlier`, the Component's own objects and APIs are shown as that render saw them.
    pub async fn start(
        cluster: &Cluster,
        client: Client,
        earlier: Option<ClusterReads>,
        marks: ReleaseMarks,
    ) -> Result<Self, Fault> {
        let own = cluster.client();
        let discovered = tokio::try_join!(own.get::<Value>("/version"), Apis::read(own));
        let (version, mut apis) = discovered.map_err(|error| {
            Fault::new(Reason::ServerError, format!("cannot list the cluster's APIs: {error}"))
        })?;
        if let Some(earlier) = &earlier {
            earlier.restore_own_apis(&mut apis);
        }
        let view = Arc::new(Mutex::new(ClusterView {
            client,
            version: version.unwrap_or_default(),
            apis,
            answers: BTreeMap::new(),
            answered_bytes: 0,
            groups: BTreeSet::new(),
            fault: None,
            earlier,
            marks,
        }));
        let unbound = |error: std::io::Error| {
            let message = format!("cannot listen on loopback for Helm: {}", error.kind());
            Fault::new(Reason::ServerError, message)
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(unbound)?;
        let port = listener.local_addr().map_err(unbound)?.port();
        let prefix = format!("{:032x}", rand::random::<u128>());
        let routes = Router::new().route(&format!("/{prefix}/{{*path}}"), get(serve));
        let server = axum::serve(listener, routes.with_state(view.clone())).into_future();
        Ok(Self { port, prefix, view, _server: AbortOnDropHandle::new(tokio::spawn(server)) })
    }

    /// A kubeconfig that leads here.
    pub fn kubeconfig(&self) -> String {
        let server = format!("http://127.0.0.1:{}/{}", self.port, self.prefix);
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "proxy", "cluster": {"server": server}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
            "current-context": "proxy",
        });
        config.to_string()
    }

    pub async fn view(&self) -> MutexGuard<'_, ClusterView> {
        self.view.lock().await
    }
}

async fn serve(State(view): State<Arc<Mutex<ClusterView>>>, Path(path): Path<String>) -> Response {
    let mut view = view.lock().await;
    let segments: Vec<_> = path.split('/').collect();
    let answer = match segments[..] {
        ["version"] => Ok(Some(view.version.clone())),
        [root @ ("api" | "apis")] => {
            let document = view.apis.document(root == "api");
            return ([(CONTENT_TYPE, DISCOVERY)], document.to_string()).into_response();
        }
        ["api", version, ref rest @ ..] => view.answer("", version, rest).await,
        ["apis", group, version, ref rest @ ..] => view.answer(group, version, rest).await,
        _ => Ok(None),
    };
    match answer {
        Ok(Some(body)) => ([(CONTENT_TYPE, JSON)], body.to_string()).into_response(),
        Ok(None) => StatusCode::NOT_FOUND.into_response(),
        Err(fault) => {
            view.fault.get_or_insert(fault);
            StatusCode::FORBIDDEN.into_response()
        }
    }
}

impl ClusterView {
    /// The answer to the path `rest` in an API version. `None` for what does not exist, and for
    /// what is not served here, such as a subresource.
    async fn answer(
        &mut self,
        group: &str,
        version: &str,
        rest: &[&str],
    ) -> Result<Option<Value>, Fault> {
        let api_version = format!("{group}/{version}").trim_start_matches('/').to_owned();
        if rest.is_empty() {
            return Ok(self.resource_list(group, version, &api_version));
        }
        let Some(query) = query_of(&self.apis, group, version, rest) else { return Ok(None) };
        self.read_once(&query).await?;
        let found = self.answers.get(&query).into_iter().flatten();
        let mut objects: Vec<_> = found.map(|it| self.marks.shown(&query.kind, it)).collect();
        if query.name.is_some() {
            return Ok(objects.pop());
        }
        let kind = format!("{}List", query.kind);
        Ok(Some(json!({"apiVersion": api_version, "kind": kind, "metadata": {}, "items": objects})))
    }

    /// Helm asks for this before each lookup.
    fn resource_list(&mut self, group: &str, version: &str, api_version: &str) -> Option<Value> {
        if !group.is_empty() && self.groups.len() < MAX_LOOKUPS {
            self.groups.insert(group.into());
        }
        let kinds = self.apis.kinds().filter(|it| it.group == group && it.version == version);
        let resources = kinds
            .map(|it| json!({"name": it.plural, "kind": it.name, "namespaced": it.namespaced}));
        let resources: Vec<_> = resources.collect();
        (!resources.is_empty()).then(|| {
            json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": api_version, "resources": resources})
        })
    }

    async fn read_once(&mut self, query: &Query) -> Result<(), Fault> {
        if !self.answers.contains_key(query) {
            let mut objects =
                query.read(&self.client).await.map_err(|it| unanswered(query, &it))?;
            if let Some(earlier) = &self.earlier {
                earlier.restore_own_objects(query, &mut objects);
            }
            self.answered_bytes += objects.iter().map(|it| it.to_string().len()).sum::<usize>();
            if self.answers.len() == MAX_LOOKUPS || self.answered_bytes > MAX_LOOKUP_BYTES {
                let message = format!(
                    "the chart makes more than {MAX_LOOKUPS} different lookups, or looks up more than {} MiB",
                    MAX_LOOKUP_BYTES >> 20
                );
                return Err(Fault::new(Reason::LimitExceeded, message));
            }
            self.answers.insert(query.clone(), objects);
        }
        Ok(())
    }
}

fn query_of(apis: &Apis, group: &str, version: &str, rest: &[&str]) -> Option<Query> {
    let (namespace, plural, name) = match *rest {
        [plural] => (None, plural, None),
        [plural, name] => (None, plural, Some(name)),
        ["namespaces", namespace, plural] => (Some(namespace), plural, None),
        ["namespaces", namespace, plural, name] => (Some(namespace), plural, Some(name)),
        _ => return None,
    };
    let kind =
        apis.kinds().find(|it| (it.group, it.version, it.plural) == (group, version, plural))?;
    let has_odd_segment = rest.iter().any(|segment| matches!(*segment, "" | "." | ".."));
    let fits_scope =
        if kind.namespaced { namespace.is_some() || name.is_none() } else { namespace.is_none() };
    (fits_scope && !has_odd_segment).then(|| Query {
        group: group.into(),
        version: version.into(),
        plural: plural.into(),
        kind: kind.name.into(),
        namespace: namespace.map(Into::into),
        name: name.map(Into::into),
    })
}

fn unanswered(query: &Query, error: &ApiError) -> Fault {
    let what = match &query.name {
        Some(name) => format!("{} {name}", query.kind),
        None => format!("all {}", query.plural),
    };
    let place = query.namespace.as_ref().map(|it| format!(" in {it}")).unwrap_or_default();
    let reason = match error.typed_reason() {
        Reason::Forbidden => Reason::Forbidden,
        _ => Reason::ServerError,
    };
    Fault::new(reason, format!("the chart cannot look up {what}{place}: {error}"))
}

#[cfg(test)]
mod tests {
    use freshet_manifest::CrdSummary;

    use super::*;

    #[test]
    fn only_objects_and_lists_of_served_kinds_are_read() {
        let mut apis = Apis::default();
        for (kind, plural, namespaced) in
            [("Pod", "pods", true), ("Namespace", "namespaces", false)]
        {
            let (group, versions) = ("g".into(), vec!["v1".into()]);
            let crd = CrdSummary {
                group,
                kind: kind.into(),
                plural: plural.into(),
                namespaced,
                versions,
            };
            assert!(apis.add(&crd) && !apis.add(&crd));
        }
        for (path, kind) in [
            ("pods", Some("Pod")),
            ("namespaces/a/pods", Some("Pod")),
            ("namespaces/a/pods/b", Some("Pod")),
            ("namespaces/a", Some("Namespace")),
            ("namespaces/a/status", None),
            ("namespaces/a/pods/b/log", None),
            ("namespaces/../pods/b", None),
            ("pods/b", None),
            ("nodes/a", None),
        ] {
            let query = query_of(&apis, "g", "v1", &path.split('/').collect::<Vec<_>>());
            assert_eq!(query.as_ref().map(|it| &*it.kind), kind, "{path}");
        }
    }
}
