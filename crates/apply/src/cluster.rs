//! One Kubernetes cluster: its client, and the discovery cache and watches that all owners share.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use freshet_manifest::Object;
use freshet_service::address_guard::AddressGuard;
use freshet_service::metrics::Metrics;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::time::Instant;

use crate::bundle::strip_server_fields;
use crate::client::{OidcUser, Pool, Route};
use crate::discovery::Discovery;
use crate::list_watch::ListWatch;
use crate::live::is_watched_by_metadata;
use crate::owner::MARK;
use crate::peers::{Peer, Peers};
use crate::watch_cache::{Watch, Watches};
use crate::{
    ApiError, Client, CutOff, Failure, Fence, Identity, RemoteMemory, Replay, Resource, kubeconfig,
    redact,
};

/// Why no client could be made for the process's own cluster.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// Neither a kubeconfig nor a pod's ServiceAccount could be loaded.
    #[error("no cluster is configured: set KUBECONFIG, or run in a pod")]
    NoConfig(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// The kubeconfig sets a user to impersonate.
    #[error(
        "the kubeconfig impersonates a user, which would override each Component's \
         ServiceAccount; remove the impersonation from the kubeconfig"
    )]
    Impersonates,
    /// The kubeconfig was loaded, but its settings cannot be used.
    #[error("cannot use the kubeconfig")]
    Client(#[source] Box<kube::Error>),
}

/// What Helm's `.Capabilities` says about the cluster.
pub struct Capabilities {
    /// The Kubernetes version, such as `v1.33.0`.
    pub version: String,
    /// Each API version, as `apps/v1`, and each kind, as `apps/v1/Deployment`.
    pub apis: Vec<String>,
}

/// A kind that the server serves, in one version.
pub struct ServedKind {
    /// Such as `Deployment`.
    pub kind: String,
    /// Where the kind is served.
    pub resource: Resource,
    /// The supported verbs, such as `list`.
    pub verbs: Vec<String>,
    /// The abbreviations that kubectl accepts, such as `deploy`.
    pub short_names: Vec<String>,
}

impl ServedKind {
    /// Such as `apps/v1`.
    pub fn api_version(&self) -> String {
        let Resource { group, version, .. } = &self.resource;
        if group.is_empty() { version.to_string() } else { format!("{group}/{version}") }
    }
}

/// A handle to one API server. Clones share their connections, discovery cache and watches.
#[derive(Clone)]
pub struct Cluster {
    client: Client,
    pub(crate) discovery: Arc<Discovery>,
    watches: Arc<Watches>,
    pub(crate) peers: Arc<Peers>,
    watch_timeout: Duration,
    url: String,
    default_namespace: String,
}

impl Cluster {
    /// Loads `file`, or else `KUBECONFIG`, or else the pod's ServiceAccount. Makes no request.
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
        let mut config = config.await.map_err(ConnectError::NoConfig)?;
        if config.auth_info.impersonate.is_some() {
            return Err(ConnectError::Impersonates);
        }
        let oidc = config.auth_info.auth_provider.as_ref();
        let oidc = oidc.and_then(|_| OidcUser::find(file, options.context.as_deref()));
        config.auth_info.auth_provider.take_if(|_| oidc.is_some());
        Self::new(config, Route::Own(oidc.map(Arc::new))).map_err(ConnectError::Client)
    }

    /// Another cluster, from a kubeconfig that is not trusted. Makes no request.
    ///
    /// The new cluster shares this cluster's fence and request metrics.
    pub async fn remote(&self, kubeconfig: &[u8], guard: AddressGuard) -> Result<Self, Failure> {
        let unusable =
            || kubeconfig::invalid("has a certificate, a key or a token that cannot be used");
        let sanitized = kubeconfig::sanitize(kubeconfig, &guard)?;
        let config =
            kube::Config::from_custom_kubeconfig(sanitized, &KubeConfigOptions::default()).await;
        let mut remote = Self::new(config.map_err(|_| unusable())?, Route::Guarded(guard))
            .map_err(|_| unusable())?;
        remote.client.fence = self.client.fence.clone();
        remote.client.request_metrics = self.client.request_metrics.clone();
        remote.discovery = Discovery::new(remote.client.clone()).into();
        Ok(remote.with_watch_timeout(self.watch_timeout))
    }

    /// Charges what the server makes this process keep to the budget of `namespace`. Call it before
    /// the handle is used or cloned.
    #[must_use]
    pub fn with_budget(mut self, memory: &RemoteMemory, namespace: &str) -> Self {
        self.client.account = memory.open_account(namespace);
        self.discovery = Discovery::new(self.client.clone()).into();
        self
    }

    /// Waits until the server has sent more than its budget allows. From then on every request fails.
    pub async fn until_cut_off(&self) -> CutOff {
        self.client.account.until_cut_off().await
    }

    /// Allows requests again after a cut-off.
    pub fn reopen(&self) {
        self.client.account.reopen();
    }

    fn new(config: kube::Config, route: Route) -> Result<Self, Box<kube::Error>> {
        let url = config.cluster_url.to_string();
        let default_namespace = config.default_namespace.clone();
        let client = Client::new(Pool::new(config, route)?);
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

    /// Whether the two are clones of one handle.
    pub fn shares_connections_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.watches, &other.watches)
    }

    /// A handle that shares no watch of objects with this one. It does not count as a clone, so its
    /// users drop what they remember of the cluster.
    #[must_use]
    pub fn with_new_watches(self) -> Self {
        Self { watches: Arc::default(), ..self }
    }

    /// Uses `peers`. Several kubeconfigs can reach one cluster, and their owners must see each
    /// other's claims.
    #[must_use]
    pub fn with_peers(self, peers: Arc<Peers>) -> Self {
        Self { peers, ..self }
    }

    /// A handle for one piece of work, all of whose reads go through `replay`. It does not share the
    /// discovery cache, where the work could wait for another's request.
    #[must_use]
    pub fn with_replay(mut self, replay: Replay) -> Self {
        self.client.replay = Some(replay);
        self.discovery = Discovery::new(self.client.clone()).into();
        self
    }

    /// The owners that have objects in this cluster.
    pub fn peers(&self) -> &Arc<Peers> {
        &self.peers
    }

    /// The fence that stops this process's writes.
    pub fn fence(&self) -> &Fence {
        &self.client.fence
    }

    /// Sets how long one watch request lasts. A hung watch goes unnoticed for about this long.
    #[must_use]
    pub fn with_watch_timeout(self, watch_timeout: Duration) -> Self {
        Self { watch_timeout, ..self }
    }

    /// Adds the request metrics to `metrics`.
    pub fn register_metrics(&self, metrics: &Metrics) {
        self.client.request_metrics.register(metrics);
    }

    /// Clears the discovery cache, and has every owner retry its failures. Call it when changes to
    /// CRDs may have been missed.
    pub fn forget_discovery(&self) {
        self.discovery.forget(None);
        self.peers.on_discovery(None);
    }

    /// Finds the resource of a kind. A kind that is not in the cache is looked up again.
    pub async fn resource_of(&self, api_version: &str, kind: &str) -> Result<Resource, Failure> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        self.discovery
            .resolve(group, version, kind, Instant::now())
            .await?
            .ok_or_else(|| Failure::unknown_kind(kind, api_version))
    }

    /// Reads the cluster's version and APIs.
    pub async fn capabilities(&self) -> Result<Capabilities, ApiError> {
        let version = self.read_name("/version", "/gitVersion").await?;
        let served = self.served_kinds().await?;
        let with_kinds = served.iter().map(|it| format!("{}/{}", it.api_version(), it.kind));
        let apis: BTreeSet<_> =
            served.iter().map(ServedKind::api_version).chain(with_kinds).collect();
        Ok(Capabilities { version, apis: apis.into_iter().collect() })
    }

    /// Every kind in every version. A group's preferred version comes first.
    pub async fn served_kinds(&self) -> Result<Vec<ServedKind>, ApiError> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let texts = |list: &Value| list.as_array().into_iter().flatten().map(text).collect();
        let (mut all, limits) = (Vec::new(), self.client.limits());
        for root in ["/api", "/apis"] {
            let groups = self.client.discover(root).await?;
            for group in groups["items"].as_array().ok_or(ApiError::Malformed)? {
                for version in group["versions"].as_array().into_iter().flatten() {
                    let listed = version["resources"].as_array().into_iter().flatten();
                    // Each kind gets a copy of both names.
                    limits.check_name(&group["metadata"]["name"])?;
                    limits.check_name(&version["version"])?;
                    if all.len() + listed.clone().count() > limits.kinds {
                        return Err(ApiError::TooLarge);
                    }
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

    /// A list-and-watch loop with the process's own rights.
    pub(crate) fn list_watch(&self, path: String, metadata_only: bool) -> ListWatch {
        ListWatch {
            client: self.client().clone(),
            path,
            metadata_only,
            timeout: self.watch_timeout,
            is_heartbeat: false,
            skips_objects: false,
        }
    }

    /// The owners that have no applier yet, though a watch shows that their objects may have drifted.
    #[doc(hidden)]
    pub fn unattended_owners(&self) -> tokio::sync::broadcast::Receiver<crate::Owner> {
        self.watches.unattended.subscribe()
    }

    /// Subscribes `peer` to the shared watch of `resource`, and starts that watch if it is not running.
    pub(crate) fn join_watch(
        &self,
        resource: &Resource,
        kind: &str,
        peer: &Arc<Peer>,
    ) -> Arc<Watch> {
        self.watches.join(resource, peer, || {
            let path = format!("{}?labelSelector={MARK}", resource.collection(None));
            let stream = self.list_watch(path, is_watched_by_metadata(&resource.group, kind));
            Watch::start(
                stream,
                self.discovery.clone(),
                resource.clone(),
                kind.to_owned(),
                self.watches.unattended.clone(),
            )
        })
    }

    /// The API server's URL.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The namespace that kubectl would use.
    pub fn default_namespace(&self) -> &str {
        &self.default_namespace
    }

    /// A client with the process's own rights.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// A client for requests on an owner's behalf.
    pub fn client_as(&self, identity: Identity) -> Client {
        self.client.acting_as(identity)
    }

    /// The UID of `kube-system`. It differs between clusters, even if one was rebuilt at the same
    /// address.
    pub async fn id(&self) -> Result<String, ApiError> {
        self.read_name(&Resource::NAMESPACES.object(None, "kube-system"), "/metadata/uid").await
    }

    /// The short text at `pointer` in the answer for `path`.
    async fn read_name(&self, path: &str, pointer: &str) -> Result<String, ApiError> {
        let answer = self.client.get::<Value>(path).await?.unwrap_or_default();
        let name = answer.pointer(pointer).ok_or(ApiError::Malformed)?;
        self.client.limits().check_name(name)?;
        name.as_str().map(Into::into).ok_or(ApiError::Malformed)
    }

    /// Applies one object with no owner mark, so it is never repaired or pruned.
    ///
    /// Pass its resource as `known` if discovery may not have the kind yet.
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

    /// Creates the namespace if it does not exist. An existing namespace is not written to.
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
