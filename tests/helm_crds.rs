//! A chart's `crds/` folder, and the output that Helm installs although it is no clean manifest.

use std::process::Command;

use freshet_testbed::{Audit, Scratch, tools};
use serde_json::{Value, json};

use crate::helm::{chart, showing};
use crate::support::{World, archive_source, assert_has, config_map, crd, manifest};

/// A world with a chart that has the CRD of Widgets.
struct Widgets {
    world: World,
    path: String,
}

impl Widgets {
    async fn new() -> Self {
        let world = World::new().await;
        let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets";
        Self { path: format!("{path}.{}", world.group()), world }
    }

    /// Each letter of `fields` is a field of the spec.
    fn crd(&self, fields: &str) -> Value {
        let mut crd = crd(&self.world.group(), "Widget", "widgets", "Namespaced");
        let fields: Value = fields.chars().map(|it| (it, json!({"type": "string"}))).collect();
        let spec = json!({"type": "object", "properties": fields});
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
            json!({"type": "object", "properties": {"spec": spec}});
        crd
    }

    /// Publishes the chart, which has a pre-hook, and waits for the Component to be Ready with it.
    async fn release(&self, name: &str, fields: &str, policy: Option<&str>) {
        let hook = "{apiVersion: v1, kind: Secret, metadata: {name: {{ .Release.Name }}, \
            annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}}";
        let files = [
            ("crds/widgets.yaml", &*manifest(&[self.crd(fields)])),
            ("templates/hook.yaml", hook),
            ("templates/map.yaml", &manifest(&[config_map(name, fields)])),
        ];
        let Self { world, .. } = self;
        let url = format!("/{name}-{fields}");
        world.origin.put(&url, chart("1.0.0", &files));
        let mut spec = world.http(&url, "1h");
        spec["deletionPolicy"] = "Delete".into();
        spec["helmRelease"] = policy.map_or(json!({}), |policy| json!({"crds": policy}));
        world.declare(name, &spec).await;
        world.until(&world.path("configmaps", name), |map| map["data"]["value"] == fields).await;
        world.condition(name, "Ready", "Ready").await;
        world.settle(name).await;
    }

    /// Waits for the live CRD to have these fields, and to belong to this Component.
    async fn assert_is(&self, fields: &str, owner: Option<&str>) {
        let versions = self.crd(fields)["spec"]["versions"].take();
        let owner = json!(owner.map(|name| format!("{}/{name}", self.world.namespace)));
        let is_expected = |crd: &Value| {
            crd["spec"]["versions"] == versions
                && crd["metadata"]["annotations"]["freshet.dev/owner"] == owner
        };
        self.world.until(&self.path, is_expected).await;
    }

    /// Stores a Widget that has `field`, and returns its path.
    async fn store(&self, field: &str) -> String {
        let group = self.world.group();
        let metadata = json!({"name": "stored", "namespace": self.world.namespace});
        let widget = json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": metadata, "spec": {field: "kept"}});
        let apply = async || self.world.kube.apply(&widget).await;
        freshet_testbed::wait_for("the schema", apply).await.unwrap();
        format!("/apis/{group}/v1/namespaces/{}/widgets/stored", self.world.namespace)
    }

    async fn assert_event(&self, name: &str, words: &str) {
        self.world.trace_of_event(name, words).await;
    }
}

#[track_caller]
fn assert_no_crd_written(audit: &Audit) {
    let writes = audit.managed_writes().unwrap();
    assert!(!writes.iter().any(|it| it.starts_with("customresourcedefinitions/")), "{writes:?}");
}

#[tokio::test]
async fn a_crd_that_someone_else_made_is_left_alone_until_it_is_adopted() {
    let mut widgets = Widgets::new().await;
    widgets.world.kube.apply(&widgets.crd("ab")).await.unwrap();
    let stored = widgets.store("b").await;
    widgets.release("app", "a", None).await;
    widgets.assert_event("app", "someone else made it").await;
    widgets.release("app", "abc", None).await;
    widgets.world.stack.reconciler.restart().await.unwrap();
    let world = &widgets.world;
    let audit = world.settle("app").await;
    world.says(0, "diff app").await;
    assert_eq!(audit.requests().unwrap(), [""; 0]);

    widgets.release("app", "ac", None).await;
    widgets.release("app", "ac", Some("Adopt")).await;
    widgets.assert_event("app", "lacks .spec.b, which a stored object has").await;
    assert_no_crd_written(&world.audit);
    assert_eq!(world.kube.get(&stored).await.unwrap()["spec"]["b"], "kept");

    widgets.release("app", "ac", Some("Create")).await;
    widgets.release("app", "abc", Some("Create")).await;
    let mut spec = world.get("app").await["spec"].take();
    spec["helmRelease"]["crds"] = "Adopt".into();
    let file = manifest(&[world.component("app", &spec)]);
    assert_has(world.freshet("diff -f -", &file).await.stdout, "CustomResourceDefinition");
    world.declare("app", &spec).await;
    widgets.assert_is("abc", Some("app")).await;
}

#[tokio::test]
async fn our_own_crd_is_kept_current_and_repaired_but_never_made_older() {
    let widgets = Widgets::new().await;
    let world = &widgets.world;
    widgets.release("app", "ax", Some("Skip")).await;
    assert!(!world.kube.exists(&widgets.path).await.unwrap());
    let file = manifest(&[world.component("app", &world.get("app").await["spec"])]);
    let printed = world.freshet("render -f -", &file).await.success().unwrap();
    assert!(printed.contains("ConfigMap") && !printed.contains("Widget"), "{printed}");
    world.says(0, "diff app").await;

    widgets.release("app", "ax", None).await;
    widgets.assert_is("ax", Some("app")).await;
    widgets.release("app", "ab", None).await;
    widgets.assert_is("ab", Some("app")).await;
    world.kube.apply(&widgets.crd("a")).await.unwrap();
    widgets.assert_is("ab", Some("app")).await;

    // The same fields in another order are another revision with the same CRD.
    let audit = world.settle("app").await;
    widgets.release("app", "ba", None).await;
    widgets.release("app", "a", None).await;
    widgets.assert_event("app", "the chart's copy is older").await;
    assert_no_crd_written(&audit);

    widgets.release("app", "ab", None).await;
    let audit = world.settle("app").await;
    world.kube.apply(&widgets.crd("abc")).await.unwrap();
    widgets.assert_event("app", "someone else has upgraded it").await;
    world.condition("app", "Ready", "Ready").await;
    assert_no_crd_written(&audit);
    widgets.release("app", "abcd", None).await;
    widgets.assert_is("abcd", Some("app")).await;
}

#[tokio::test]
async fn two_components_of_one_chart_share_its_crd() {
    let widgets = Widgets::new().await;
    let world = &widgets.world;
    widgets.release("one", "ab", Some("Adopt")).await;
    let (stored, audit) = (widgets.store("b").await, world.settle("one").await);
    widgets.release("two", "a", None).await;
    widgets.release("two", "ab", Some("Adopt")).await;
    assert_no_crd_written(&audit);

    widgets.release("two", "abc", Some("Adopt")).await;
    widgets.assert_is("abc", Some("two")).await;
    widgets.assert_event("one", "it belongs to Component").await;
    widgets.release("one", "ab", None).await;

    // Even a CRD that may be pruned stays while another Component has it.
    let prunable = json!({"metadata": {"annotations": {"freshet.dev/prune": "true"}}});
    world.kube.patch(&widgets.path, "kubectl-annotate", &prunable).await.unwrap();
    world.kube.delete(&world.component_path("two")).await.unwrap();
    world.gone(&world.component_path("two")).await;
    world.settle("one").await;
    world.condition("one", "Ready", "Ready").await;
    widgets.assert_is("abc", Some("two")).await;
    assert_eq!(world.kube.get(&stored).await.unwrap()["spec"]["b"], "kept");

    world.kube.delete(&widgets.path).await.unwrap();
    widgets.assert_is("ab", Some("one")).await;
}

/// The name, data and labels of each ConfigMap, without the labels of Helm and Freshet.
async fn config_maps(world: &World, namespace: &str) -> Vec<Value> {
    let list = world.kube.get(&format!("/api/v1/namespaces/{namespace}/configmaps")).await.unwrap();
    let summary = |map: &Value| {
        let mut labels = map["metadata"]["labels"].as_object().cloned().unwrap_or_default();
        labels.retain(|key, _| !key.contains('/'));
        json!([map["metadata"]["name"], map["data"], labels])
    };
    list["items"].as_array().unwrap().iter().map(summary).collect()
}

#[tokio::test]
async fn untidy_output_gives_the_objects_that_helm_gives() {
    let world = World::new().await;
    let map = |name: &str, rest: &str| {
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n{rest}\n")
    };
    let list = |annotations: &str, name: &str, own: &str| {
        format!(
            "apiVersion: v1\nkind: List\nmetadata: {{annotations: {{{annotations}}}}}\nitems:\n\
             - {{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, annotations: {{{own}}}}}}}\n"
        )
    };
    let templates = [
        map("twice", "data: {a: first, b: first}"),
        map("nulls", "  labels: {a: b}\n  labels:\n    c:\ndata:\n  a:\n  b: one\n  b: two"),
        "null\n---\n# nothing\n".into(),
        map("loose", "data: {\n\"a\": \"b\nc\"\n}"),
        map("lines", "data:\n  a: |+\n    text\n\n"),
        list("", "item", "helm.sh/hook: post-delete"),
        list("helm.sh/hook: post-delete", "hook", ""),
    ];
    let files = [
        (
            "crds/a.yaml",
            "\u{feff}".to_owned() + &map("marked", "  annotations: {helm.sh/hook: crd-install}"),
        ),
        ("crds/b.json", format!("{}\n{}", config_map("json1", "a"), config_map("json2", "b"))),
        ("crds/README.md", "Not a manifest".into()),
        ("templates/a.yaml", templates.join("---")),
        ("templates/app.yaml", showing("1")),
        (
            "templates/b.yaml",
            map("twice", "  namespace: {{ .Release.Namespace }}\ndata: {a: last}"),
        ),
        ("templates/z.yaml", map("z", "")),
    ];
    let files: Vec<_> = files.iter().map(|(path, text)| (*path, text.as_str())).collect();
    let archive = chart("1.0.0", &files);

    let (scratch, namespace) = (Scratch::new().unwrap(), world.new_namespace("helm").await);
    let path = scratch.write("app.tgz", &archive).unwrap();
    // In an install, Helm writes two copies of an object at the same time, and either may win.
    for _ in ["install", "upgrade"] {
        let mut helm = Command::new(tools::path("helm").unwrap());
        helm.args(["upgrade", "--install", "app"]).arg(&path).args(["--namespace", &namespace]);
        helm.env("KUBECONFIG", world.kube.kubeconfig()).env("HOME", scratch.path());
        freshet_testbed::run(helm, "").await.unwrap().success().unwrap();
    }
    world.declare("app", &archive_source(&world.origin, archive)).await;
    world.delivers("app", "1").await;
    let expected = config_maps(&world, &namespace).await;
    assert_eq!(expected.len(), 10);
    assert_eq!(config_maps(&world, &world.namespace).await, expected);

    // A chart may render nothing. What Helm would keep then stays.
    world.kubectl("annotate configmap z helm.sh/resource-policy=keep").await;
    world.origin.put("/download", chart("1.0.0", &[("templates/a.yaml", "")]));
    world.condition("app", "Pruned", "Held").await;
    world.approve_prune("app").await;
    world.condition("app", "Pruned", "Kept").await;
    let left = config_maps(&world, &world.namespace).await;
    assert_eq!(left.iter().map(|it| &it[0]).collect::<Vec<_>>(), ["json1", "json2", "marked", "z"]);
}
