//! Clusters with the kinds of Flux and Argo CD, and the real Helm.

use std::path::Path;
use std::process::Command;

use freshet_testbed::{ControlPlane, Kube, Origin, Output, Scratch, tools};
use serde_json::{Value, json};

use crate::helm::chart;
use crate::kubectl_parity::ours;
use crate::support::{World, crd, manifest, new_plane};

/// Each kind's group, version and plural.
const KINDS: [(&str, &str, &str, &str); 8] = [
    ("Kustomization", "kustomize.toolkit.fluxcd.io", "v1", "kustomizations"),
    ("HelmRelease", "helm.toolkit.fluxcd.io", "v2", "helmreleases"),
    ("GitRepository", "source.toolkit.fluxcd.io", "v1", "gitrepositories"),
    ("HelmRepository", "source.toolkit.fluxcd.io", "v1", "helmrepositories"),
    ("OCIRepository", "source.toolkit.fluxcd.io", "v1", "ocirepositories"),
    ("Application", "argoproj.io", "v1alpha1", "applications"),
    ("ApplicationSet", "argoproj.io", "v1alpha1", "applicationsets"),
    ("AppProject", "argoproj.io", "v1alpha1", "appprojects"),
];

/// A control plane for one test, because an import reads all namespaces.
///
/// A kind has its real CRD if the folder `FRESHET_CRDS` or the corpus has that, and else one that
/// takes any fields.
pub async fn plane() -> ControlPlane {
    let mut files = Vec::new();
    if let Some(folder) = std::env::var_os("FRESHET_CRDS") {
        files.extend(std::fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
    }
    let corpus = std::env::var_os("FRESHET_CORPUS").filter(|it| !it.is_empty());
    files.extend(corpus.map(|it| Path::new(&it).join("argocd-install.yaml")));
    let real: Vec<_> =
        files.iter().flat_map(|it| ours(&std::fs::read(it).unwrap()).unwrap()).collect();
    let definitions = KINDS.map(|(kind, group, version, plural)| {
        let mut open = crd(group, kind, plural, "Namespaced");
        open["spec"]["versions"][0]["name"] = version.into();
        real.iter()
            .find(|it| it["metadata"]["name"] == open["metadata"]["name"])
            .cloned()
            .unwrap_or(open)
    });
    let mut plane = new_plane().await;
    let kube = plane.admin().unwrap();
    kube.kubectl(&["create", "-f", "-"], &manifest(&definitions)).await.unwrap().success().unwrap();
    super::established(&kube).await;
    plane.start_controllers("garbagecollector").unwrap();
    plane
}

/// An object of one of those kinds, with the label that its Component is to have.
pub fn declared(world: &str, kind: &str, name: &str, spec: &Value) -> Value {
    let (_, group, version, _) = KINDS.iter().find(|it| it.0 == kind).unwrap();
    let (namespace, name) = name.split_once('/').unwrap_or((world, name));
    let metadata = json!({"name": name, "namespace": namespace, "labels": {"world": world}});
    json!({"apiVersion": format!("{group}/{version}"), "kind": kind, "metadata": metadata, "spec": spec})
}

/// Writes an object with its status, whether or not its kind has that subresource.
pub async fn create_with_status(world: &World, object: &Value) -> Value {
    let created = world.create(object.clone()).await;
    if created["status"] != object["status"] && object["status"].is_object() {
        let path = Kube::path_of(object).unwrap();
        let status = json!({"status": object["status"]});
        world.kube.patch(&format!("{path}/status"), "controller", &status).await.unwrap();
    }
    created
}

/// A chart whose pods show its version and its release's number, with a generated password and hooks.
pub fn shop_chart(version: &str, more: &[(&str, &str)]) -> Vec<u8> {
    let web = r#"apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}, chart: {{ .Chart.Version | replace "+" "_" | quote }}}
      annotations: {revision: {{ .Release.Revision | quote }}}
    spec:
      containers: [{name: web, image: "web:{{ .Values.image.tag }}", args: [{{ if .Values.debug }}--debug{{ end }}]}]
"#;
    let login = "{apiVersion: v1, kind: Secret, metadata: {name: {{ .Release.Name }}-login}, \
        stringData: {generated: {{ randAlphaNum 16 | quote }}, given: {{ .Values.dsn | quote }}}}";
    let hooks = r#"{{ range list "pre-install" "pre-upgrade" }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: hook-{{ . }}, annotations: {helm.sh/hook: {{ . }}}}}
{{ end }}"#;
    let own = [
        ("values.yaml", "{replicas: 1, image: {tag: v1}, dsn: none, debug: true}"),
        ("templates/web.yaml", web),
        ("templates/login.yaml", login),
        ("templates/hooks.yaml", hooks),
    ];
    chart(version, &[&own, more].concat())
}

/// Serves a repository with `package` as the chart `app` 1.0.0, and returns its URL.
pub fn serve_chart(origin: &Origin, folder: &str, package: Vec<u8>) -> String {
    let entry = json!({"name": "app", "version": "1.0.0", "urls": ["app-1.0.0.tgz"]});
    origin.put(
        &format!("{folder}/index.yaml"),
        json!({"apiVersion": "v1", "entries": {"app": [entry]}}).to_string(),
    );
    origin.put(&format!("{folder}/app-1.0.0.tgz"), package);
    origin.url(folder)
}

/// Runs Helm. In `words`, CHART is `package`.
pub async fn run_helm(kubeconfig: &Path, words: &str, package: &[u8]) -> Output {
    let scratch = Scratch::new().unwrap();
    let chart = scratch.write("app.tgz", package).unwrap();
    let mut helm = Command::new(tools::path("helm").unwrap());
    helm.args(words.replace("CHART", &chart.display().to_string()).split(' '));
    helm.env("KUBECONFIG", kubeconfig).env("HOME", scratch.path());
    freshet_testbed::run(helm, "").await.unwrap()
}

/// The names of the hooks that Freshet has written.
pub fn hooks_run(world: &World) -> Vec<String> {
    let writes =
        world.audit.entries().unwrap().into_iter().filter(freshet_testbed::AuditEntry::is_write);
    let mut hooks: Vec<_> = writes.map(|it| it.name).filter(|it| it.starts_with("hook-")).collect();
    hooks.dedup();
    hooks
}
