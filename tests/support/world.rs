use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_proto::v1::invalidate_request::Target;
use freshet_proto::{CacheClient, v1};
use freshet_testbed::{
    Audit, Authority, ControlPlane, Fleet, Kube, Origin, Output, Reply, Request, Service, Stack,
    StackOptions, Topology, User, wait_for,
};
use serde_json::{Value, json};

use super::{BINARY, condition, shared_plane};

/// Flags beyond those that every test needs.
#[derive(Default, Clone, Copy)]
pub struct Flags<'a> {
    pub cache: &'a [&'a str],
    pub fetcher: &'a [&'a str],
    pub reconciler: &'a [&'a str],
    pub variables: &'a [(String, String)],
    /// Leaves the address guard as it is by default.
    pub refuse_loopback: bool,
    /// Stands between the reconciler and the API server.
    pub proxy: Option<&'a freshet_testbed::Proxy>,
}

impl Flags<'_> {
    pub fn options(&self, namespace: &str) -> StackOptions {
        let owned = |flags: &[&str]| flags.iter().map(|&flag| flag.to_owned()).collect::<Vec<_>>();
        let mut options = StackOptions {
            cache: owned(self.cache),
            fetcher: owned(self.fetcher),
            reconciler: owned(self.reconciler),
            variables: [&[super::with_programs()], self.variables].concat(),
        };
        options
            .reconciler
            .extend([format!("--namespace={namespace}"), format!("--selector=world={namespace}")]);
        if !self.refuse_loopback {
            options.fetcher.push("--allow-cidr=127.0.0.1/32".into());
        }
        options
    }
}

pub trait Services {
    /// One that runs.
    fn cache(&self) -> &Service;
}

impl Services for Stack {
    fn cache(&self) -> &Service {
        &self.cache
    }
}

impl Services for Fleet {
    fn cache(&self) -> &Service {
        self.caches.iter().map(|it| &it.service).find(|it| it.process.id().is_some()).unwrap()
    }
}

/// One test's services, origin, user and namespace, on a control plane that others may use too.
///
/// The namespace is Freshet's own, and so trusted. A label keeps the reconciler to this world.
pub struct World<S = Stack> {
    pub stack: S,
    pub origin: Origin,
    pub kube: Kube,
    pub audit: Audit,
    pub namespace: String,
    binary: PathBuf,
}

impl World {
    pub async fn new() -> Self {
        Self::with(Flags::default()).await
    }

    pub async fn with(flags: Flags<'_>) -> Self {
        Self::on(&*shared_plane().await, flags).await
    }

    pub async fn on(plane: &ControlPlane, flags: Flags<'_>) -> Self {
        let user = plane
            .new_user_at(flags.proxy.map_or(plane.address(), |proxy| proxy.port.address()))
            .unwrap();
        let namespace = user.name.replace("freshet", "world");
        Self::start(BINARY.as_ref(), plane, &user, namespace, flags).await
    }

    /// With any build of Freshet, for both the services and the commands.
    pub async fn start(
        binary: &Path,
        plane: &ControlPlane,
        user: &User,
        namespace: String,
        flags: Flags<'_>,
    ) -> Self {
        let stack =
            Stack::start(binary, &user.kubeconfig, &flags.options(&namespace)).await.unwrap();
        let origin = Origin::start().await.unwrap();
        Self {
            stack,
            origin,
            kube: plane.admin().unwrap(),
            audit: user.audit.from_now(),
            namespace,
            binary: binary.into(),
        }
    }

    /// Another reconciler for this world's cache and fetcher, with `flags` and `more`.
    pub async fn start_reconciler(&self, flags: Flags<'_>, user: &User, more: &[&str]) -> Service {
        let mut own = vec![
            format!("--cache-url={}", self.stack.cache.grpc),
            format!("--fetcher-url={}", self.stack.fetcher.grpc),
        ];
        own.extend(more.iter().map(ToString::to_string));
        let mut command = flags.options(&self.namespace).command(&self.binary, "reconciler", &own);
        command.env("KUBECONFIG", &user.kubeconfig);
        let mut service = Service::start("reconciler", command).unwrap();
        service.wait_ready().await.unwrap();
        service
    }

    pub fn logs(&self) -> String {
        [&self.stack.cache, &self.stack.fetcher, &self.stack.reconciler]
            .map(|service| service.process.log())
            .concat()
    }
}

impl World<Fleet> {
    /// `audit` is that of the first reconciler, which leads.
    pub async fn replicated(topology: Topology, flags: Flags<'_>) -> Self {
        let plane = shared_plane().await;
        let namespace = plane.new_user().unwrap().name.replace("freshet", "world");
        let stack = Fleet::start(BINARY.as_ref(), &plane, topology, &flags.options(&namespace))
            .await
            .unwrap();
        let origin = Origin::start().await.unwrap();
        Self {
            audit: stack.audits[0].from_now(),
            stack,
            origin,
            kube: plane.admin().unwrap(),
            namespace,
            binary: BINARY.into(),
        }
    }
}

impl<S: Services> World<S> {
    /// A name that no other world uses, for what is cluster-scoped.
    pub fn unique(&self, name: &str) -> String {
        format!("{name}-{}", self.namespace)
    }

    /// An API group that no other world uses.
    pub fn group(&self) -> String {
        format!("{}.example.com", self.namespace)
    }

    pub async fn new_namespace(&self, name: &str) -> String {
        let name = self.unique(name);
        self.kube
            .apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}))
            .await
            .unwrap();
        name
    }

    /// "namespace/name", or a name in the world's own namespace.
    fn split<'a>(&'a self, name: &'a str) -> (&'a str, &'a str) {
        name.split_once('/').unwrap_or((&self.namespace, name))
    }

    /// The path of a core object.
    pub fn path(&self, plural: &str, name: &str) -> String {
        let (namespace, name) = self.split(name);
        format!("/api/v1/namespaces/{namespace}/{plural}/{name}")
    }

    pub fn component_path(&self, name: &str) -> String {
        self.path("components", name).replace("/api/v1", "/apis/freshet.dev/v1alpha1")
    }

    /// The spec of a Component on the origin's `path`.
    pub fn http(&self, path: &str, interval: &str) -> Value {
        json!({"source": {"http": {"url": self.origin.url(path)}, "interval": interval}})
    }

    pub fn component(&self, name: &str, spec: &Value) -> Value {
        let (namespace, name) = self.split(name);
        json!({
            "apiVersion": "freshet.dev/v1alpha1",
            "kind": "Component",
            "metadata": {"name": name, "namespace": namespace, "labels": {"world": self.namespace}},
            "spec": spec,
        })
    }

    /// Creates or replaces a Component.
    pub async fn declare(&self, name: &str, spec: &Value) {
        self.kube.apply(&self.component(name, spec)).await.unwrap();
    }

    /// Applies a namespaced object, by default in the world's namespace.
    pub async fn create(&self, mut object: Value) -> Value {
        if object["metadata"]["namespace"].is_null() {
            object["metadata"]["namespace"] = self.namespace.clone().into();
        }
        self.kube.apply(&object).await.unwrap()
    }

    pub async fn secret(&self, name: &str, keys: &Value) {
        let (namespace, name) = self.split(name);
        let metadata = json!({"name": name, "namespace": namespace});
        self.create(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": keys}),
        )
        .await;
    }

    /// Serves `manifest` at `/<name>`, and waits for a new Component `name` to apply it.
    pub async fn install(
        &self,
        name: &str,
        interval: &str,
        manifest: impl Into<Vec<u8>>,
    ) -> String {
        let digest = self.origin.put(&format!("/{name}"), manifest);
        self.declare(name, &self.http(&format!("/{name}"), interval)).await;
        self.applied(name, &digest).await;
        digest
    }

    pub async fn annotate(&self, name: &str, key: &str, value: &str) {
        let patch = json!({"metadata": {"annotations": {key: value}}});
        self.kube.patch(&self.component_path(name), "kubectl-annotate", &patch).await.unwrap();
    }

    pub async fn get(&self, name: &str) -> Value {
        self.kube.get(&self.component_path(name)).await.unwrap()
    }

    /// The object at `path`, once it is as `holds` wants it.
    pub async fn until(&self, path: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let check = async || {
            let mut object = self.kube.get(path).await?;
            if holds(&object) {
                return Ok(object);
            }
            object["metadata"]["managedFields"].take();
            anyhow::bail!("it is {object:#}")
        };
        wait_for(path, check).await.unwrap()
    }

    /// The Component, once `words` stand anywhere in its status.
    pub async fn status_has(&self, name: &str, words: &str) -> Value {
        self.until(&self.component_path(name), |it| it["status"].to_string().contains(words)).await
    }

    /// The Component, once `digest` is applied for its present spec.
    pub async fn applied(&self, name: &str, digest: &str) -> Value {
        self.until(&self.component_path(name), |component| {
            component["status"]["appliedRevision"]["digest"] == digest
                && says(component, "Applied", "Applied")
                && says(component, "Fetched", "Fetched")
        })
        .await
    }

    /// The Component, once it is applied and the ConfigMap `app` has `value`.
    pub async fn delivers(&self, name: &str, value: &str) -> Value {
        let map =
            self.until(&self.path("configmaps", "app"), |map| map["data"]["value"] == value).await;
        // One etcd numbers both, so this tells the status of that write from the one before it.
        let written = |object: &Value| {
            object["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap()
        };
        self.until(&self.component_path(name), |component| {
            written(component) > written(&map)
                && says(component, "Applied", "Applied")
                && says(component, "Fetched", "Fetched")
        })
        .await
    }

    /// The condition's message, once it has `reason` for the present spec.
    pub async fn condition(&self, name: &str, kind: &str, reason: &str) -> String {
        let component =
            self.until(&self.component_path(name), |component| says(component, kind, reason)).await;
        condition(&component, kind)["message"].as_str().unwrap().into()
    }

    /// What a ConfigMap made by `config_map` holds.
    pub async fn value(&self, name: &str) -> String {
        self.kube.get(&self.path("configmaps", name)).await.unwrap()["data"]["value"]
            .as_str()
            .unwrap()
            .into()
    }

    /// "Type Reason: message" of a Component's Events, once there are at least `count`.
    pub async fn events(&self, name: &str, count: usize) -> Vec<String> {
        self.traced_events(name, count).await.into_iter().map(|(text, _)| text).collect()
    }

    /// The trace of the last Event that has `words`, once there is one.
    pub async fn trace_of_event(&self, name: &str, words: &str) -> String {
        let find = async || {
            let events = self.traced_events(name, 1).await;
            let found = events.iter().rfind(|(text, _)| text.contains(words));
            Ok(found.with_context(|| format!("there are {events:?}"))?.1.clone())
        };
        wait_for(words, find).await.unwrap()
    }

    async fn traced_events(&self, name: &str, count: usize) -> Vec<(String, String)> {
        let path = format!(
            "{}?fieldSelector=involvedObject.name={}",
            self.path("events", name).rsplit_once('/').unwrap().0,
            self.split(name).1
        );
        let mut list = self
            .until(&path, |list| list["items"].as_array().is_some_and(|items| items.len() >= count))
            .await;
        let items = list["items"].as_array_mut().unwrap();
        items.sort_by_key(|event| {
            event["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap()
        });
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        items
            .iter()
            .map(|e| {
                let (message, trace) = (
                    text(&e["message"]),
                    text(&e["metadata"]["annotations"]["freshet.dev/trace-id"]),
                );
                let message = message.strip_suffix(&format!(" (trace {trace})")).unwrap();
                assert_eq!(trace.len(), 32, "{e}");
                (format!("{} {}: {message}", text(&e["type"]), text(&e["reason"])), trace)
            })
            .collect()
    }

    /// Waits until the reconciler has done all that it was doing for a Component, and returns a
    /// view of the audit log from then on.
    ///
    /// It has a refresh handled. A worker does one thing at a time, so all else came before.
    pub async fn settle(&self, name: &str) -> Audit {
        self.refresh(name).await;
        let marker = self.audit.from_now();
        self.refresh(name).await;
        wait_for("the audit log", async || {
            let entries = marker.entries()?;
            ensure!(
                entries.iter().any(|entry| entry.resource == "components/status"),
                "it has {entries:?}"
            );
            Ok(())
        })
        .await
        .unwrap();
        self.audit.from_now()
    }

    /// Sets the refresh annotation, and waits for it to be handled.
    pub async fn refresh(&self, name: &str) -> Value {
        let token = rand::random::<u64>().to_string();
        self.annotate(name, "freshet.dev/refresh", &token).await;
        self.until(&self.component_path(name), |component| {
            component["status"]["lastHandledRefresh"] == *token
        })
        .await
    }

    /// A "Validating" or "Mutating" webhook for this namespace's `hooked` ConfigMaps, once it is in use.
    pub async fn webhook(
        &self,
        kind: &str,
        timeout: u32,
        answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Origin {
        self.webhook_for(kind, timeout, ["", "v1", "configmaps"], answer).await
    }

    /// As [`Self::webhook`], for the `hooked` objects of one more resource.
    pub async fn webhook_for(
        &self,
        kind: &str,
        timeout: u32,
        [group, version, resource]: [&str; 3],
        answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Origin {
        let rule = |group, version, resource| json!({"apiGroups": [group], "apiVersions": [version], "operations": ["CREATE", "UPDATE"], "resources": [resource]});
        let authority = Authority::new().unwrap();
        let server = Origin::start_tls(&authority).await.unwrap();
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": format!("{kind}WebhookConfiguration"),
            "metadata": {"name": self.namespace},
            "webhooks": [{
                "name": self.group(),
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "timeoutSeconds": timeout,
                "clientConfig": {"url": server.url("/hook"), "caBundle": BASE64_STANDARD.encode(authority.pem())},
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}},
                "objectSelector": {"matchLabels": {"hooked": "yes"}},
                "rules": [rule("", "v1", "configmaps"), rule(group, version, resource)],
            }],
        });
        self.kube.apply(&configuration).await.unwrap();
        // It answers 404 so far, which refuses the probe.
        super::eventually("the webhook", async || {
            let mut probe =
                super::hooked(super::config_map("probe", &rand::random::<u64>().to_string()));
            probe["metadata"]["namespace"] = self.namespace.clone().into();
            self.kube.apply(&probe).await.is_err()
        })
        .await;
        server.handle("/hook", answer);
        server
    }

    pub async fn gone(&self, path: &str) {
        super::eventually(path, async || self.kube.exists(path).await.is_ok_and(|exists| !exists))
            .await;
    }

    /// In the world's namespace. `words` are split at spaces.
    pub async fn kubectl(&self, words: &str) -> String {
        let args: Vec<_> = ["-n", &self.namespace].into_iter().chain(words.split(' ')).collect();
        self.kube.kubectl(&args, "").await.unwrap().success().unwrap()
    }

    pub async fn freshet(&self, words: &str, input: &str) -> Output {
        freshet_testbed::run(self.command(words), input).await.unwrap()
    }

    /// What it prints, if it ends with `code`: standard output, and then standard error.
    pub async fn says(&self, code: i32, words: &str) -> String {
        let output = self.freshet(words, "").await;
        assert_eq!(output.code, Some(code), "{words}: {output:?}");
        output.stdout + &output.stderr
    }

    /// `freshet`, as the administrator and in the world's namespace. `words` are split at spaces.
    pub fn command(&self, words: &str) -> std::process::Command {
        let mut command = std::process::Command::new(&self.binary);
        command.args(words.split(' ')).args(["-n", &self.namespace]);
        command.env("KUBECONFIG", self.kube.kubeconfig()).envs([super::with_programs()]);
        command.env("FRESHET_CACHE_URL", self.stack.cache().url()).env_remove("NO_COLOR");
        command
    }

    /// kubectl's `words`, with `-f -` and `text` for that.
    pub async fn feed(&self, words: &str, text: &str) {
        let args: Vec<_> = words.split(' ').chain(["-f", "-"]).collect();
        self.kube.kubectl(&args, text).await.unwrap().success().unwrap();
    }

    pub async fn approve_prune(&self, name: &str) {
        let id = self.get(name).await["status"]["heldPrune"]["id"].take();
        self.annotate(name, "freshet.dev/approve-prune", id.as_str().unwrap()).await;
    }

    pub fn cache(&self) -> CacheClient {
        CacheClient::new(&self.stack.cache().endpoint().unwrap())
    }

    pub async fn invalidate(&self, name: &str) -> v1::InvalidateResult {
        let (namespace, name) = self.split(name);
        let request = v1::InvalidateRequest {
            target: Some(Target::Component(format!("{namespace}/{name}"))),
            ..Default::default()
        };
        let call = async || {
            Ok(self.cache().invalidate(request.clone(), std::time::Duration::from_mins(1)).await?)
        };
        wait_for("Invalidate", call).await.unwrap().results.remove(0)
    }
}

fn says(component: &Value, kind: &str, reason: &str) -> bool {
    let condition = condition(component, kind);
    condition["reason"] == reason
        && condition["observedGeneration"] == component["metadata"]["generation"]
}
