use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use freshet_manifest::Object;
use freshet_service::guard::Guard;
use freshet_service::metrics::Metrics;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::time::Instant;

use crate::bundle::strip_server_fields;
use crate::client::Pool;
use crate::discovery::Discovery;
use crate::peers::Peers;
use crate::watches::Watches;
use crate::{ApiError, Client, Failure, Fence, Identity, Resource, kubeconfig, redact};

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("no cluster to use: set KUBECONFIG, or run in a pod")]
    NoConfig(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("the kubeconfig impersonates a user, which would override each Component's account")]
    Impersonates,
    #[error("cannot use the kubeconfig")]
    Client(#[source] Box<kube::Error>),
}

/// What a chart may ask about the cluster.
pub struct Capabilities {
    pub version: String,
    /// As `apps/v1`, and as `apps/v1/Deployment`.
    pub apis: Vec<String>,
}

/// A kind, in one version.
pub struct ServedKind {
    pub kind: String,
    pub resource: Resource,
    pub verbs: Vec<String>,
    pub short_names: Vec<String>,
}

impl ServedKind {
    pub fn api_version(&self) -> String {
        let Resource { group, version, .. } = &self.resource;
        if group.is_empty() { version.to_string() } else { format!("{group}/{version}") }
    }
}

/// One API server.
#[derive(Clone)]
pub struct Cluster {
    client: Client,
    pub(crate) discovery: Arc<Discovery>,
    pub(crate) watches: Arc<Watches>,
    pub(crate) peers: Arc<Peers>,
    pub(crate) watch_timeout: Duration,
    url: String,
    default_namespace: String,
}

impl Cluster {
    /// From `file`, or `KUBECONFIG`, or else the pod's account. It makes no request.
    pub async fn from_environment(
        file: Option<&Path>,
        context: Option<String>,
    ) -> Result<Self, ConnectError> {
        let options = KubeConfigOptions { context, ..Default::default() };
        let config = async {
            Ok(match (file, &options.context) {
                (Some(file), _) => {
                    kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options)
                        .await?
                }
                (None, Some(_)) => kube::Config::from_kubeconfig(&options).await?,
                (None, None) => kube::Config::infer().await?,
            })
        };
        let config = config.await.map_err(ConnectError::NoConfig)?;
        if config.auth_info.impersonate.is_some() {
            return Err(ConnectError::Impersonates);
        }
        Self::new(config, None).map_err(ConnectError::Client)
    }

    /// Another cluster, by a kubeconfig that is not trusted. Its writes are behind this one's fence,
    /// and count in its metrics. It makes no request.
    pub async fn remote(&self, kubeconfig: &[u8], guard: Guard) -> Result<Self, Failure> {
        let unusable =
            || kubeconfig::invalid("has a certificate, a key or a token that cannot be used");
        let sifted = kubeconfig::sift(kubeconfig, &guard)?;
        let config =
            kube::Config::from_custom_kubeconfig(sifted, &KubeConfigOptions::default()).await;
        let mut remote =
            Self::new(config.map_err(|_| unusable())?, Some(guard)).map_err(|_| unusable())?;
        (remote.client.fence, remote.client.meter) =
            (self.client.fence.clone(), self.client.meter.clone());
        remote.discovery = Discovery::new(remote.client.clone()).into();
        Ok(remote.with_watch_timeout(self.watch_timeout))
    }

    fn new(config: kube::Config, guard: Option<Guard>) -> Result<Self, Box<kube::Error>> {
        let (url, default_namespace) =
            (config.cluster_url.to_string(), config.default_namespace.clone());
        let client = Client::new(Pool::new(config, guard)?);
        Ok(Self {
            discovery: Arc::new(Discovery::new(client.clone())),
            client,
            watches: Arc::default(),
            peers: Arc::default(),
            watch_timeout: Duration::from_mins(2),
            url,
            default_namespace,
        })
    }

    /// Whether the two share their connections and their watches.
    pub fn shares_connections_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.watches, &other.watches)
    }

    /// For one that is reached by several kubeconfigs, whose owners must know of each other's claims.
    #[must_use]
    pub fn with_peers(self, peers: Arc<Peers>) -> Self {
        Self { peers, ..self }
    }

    pub fn peers(&self) -> &Arc<Peers> {
        &self.peers
    }

    pub fn fence(&self) -> &Fence {
        &self.client.fence
    }

    /// How long one watch lasts, and so how long one can hang unnoticed.
    #[must_use]
    pub fn with_watch_timeout(self, watch_timeout: Duration) -> Self {
        Self { watch_timeout, ..self }
    }

    pub fn register_metrics(&self, metrics: &Metrics) {
        self.client.meter.register(metrics);
    }

    /// For when changes to it may have been missed. It also has all that failed tried again.
    pub fn forget_discovery(&self) {
        self.discovery.forget(None);
        self.peers.on_discovery(None);
    }

    /// Where a kind is served, by what the server says now.
    pub async fn resource_of(&self, api_version: &str, kind: &str) -> Result<Resource, Failure> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        self.discovery
            .resolve(group, version, kind, Instant::now())
            .await?
            .ok_or_else(|| Failure::unknown_kind(kind, api_version))
    }

    pub async fn capabilities(&self) -> Result<Capabilities, ApiError> {
        let version = self.client.get::<Value>("/version").await?.unwrap_or_default();
        let version = version["gitVersion"].as_str().ok_or(ApiError::Malformed)?.into();
        let served = self.served_kinds().await?;
        let with_kinds = served.iter().map(|it| format!("{}/{}", it.api_version(), it.kind));
        let apis: BTreeSet<_> =
            served.iter().map(ServedKind::api_version).chain(with_kinds).collect();
        Ok(Capabilities { version, apis: apis.into_iter().collect() })
    }

    /// Every kind in every version, the preferred version of a group first.
    pub async fn served_kinds(&self) -> Result<Vec<ServedKind>, ApiError> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let texts = |list: &Value| list.as_array().into_iter().flatten().map(text).collect();
        let mut all = Vec::new();
        for root in ["/api", "/apis"] {
            let groups = self.client.discover(root).await?;
            for group in groups["items"].as_array().ok_or(ApiError::Malformed)? {
                for version in group["versions"].as_array().into_iter().flatten() {
                    let listed = version["resources"].as_array().into_iter().flatten();
                    all.extend(listed.filter(|it| it["responseKind"]["kind"].is_string()).map(
                        |it| ServedKind {
                            kind: text(&it["responseKind"]["kind"]),
                            resource: Resource {
                                group: text(&group["metadata"]["name"]).into(),
                                version: text(&version["version"]).into(),
                                plural: text(&it["resource"]).into(),
                                namespaced: it["scope"] == "Namespaced",
                            },
                            verbs: texts(&it["verbs"]),
                            short_names: texts(&it["shortNames"]),
                        },
                    ));
                }
            }
        }
        Ok(all)
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The namespace that kubectl would use.
    pub fn default_namespace(&self) -> &str {
        &self.default_namespace
    }

    /// With the process's own rights.
    pub fn client(&self) -> &Client {
        &self.client
    }

    pub fn client_as(&self, identity: Identity) -> Client {
        self.client.acting_as(identity)
    }

    /// Tells this cluster from any other, and from one rebuilt at the same address.
    pub async fn id(&self) -> Result<String, ApiError> {
        let namespace: Option<Value> =
            self.client.get(&Resource::NAMESPACES.object(None, "kube-system")).await?;
        namespace
            .and_then(|n| Some(n["metadata"]["uid"].as_str()?.into()))
            .ok_or(ApiError::Malformed)
    }

    /// Applies one object for good, with no owner. `known` is its resource, if discovery may lag.
    pub async fn apply_unowned(
        &self,
        object: Object,
        known: Option<Resource>,
    ) -> Result<(), Failure> {
        let id = object.id().clone();
        let resource = match known {
            Some(resource) => resource,
            None => self.resource_of(object.api_version(), &id.kind).await?,
        };
        let mut body = object.into_body();
        strip_server_fields(&mut body);
        let path = resource.object(id.namespace.as_deref(), &id.name);
        let apply = async { Ok(self.client.apply::<IgnoredAny>(&path, &body).await.map(drop)?) };
        redact::guard(&id, &body, apply).await
    }

    /// Creates the namespace unless it exists, and then writes nothing.
    pub async fn ensure_namespace(&self, name: &str) -> Result<(), ApiError> {
        if self.client.get::<Value>(&Resource::NAMESPACES.object(None, name)).await?.is_some() {
            return Ok(());
        }
        let namespace = serde_json::json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        match self.client.create::<Value>(&Resource::NAMESPACES.collection(None), &namespace).await
        {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => Ok(()),
        }
    }
}
