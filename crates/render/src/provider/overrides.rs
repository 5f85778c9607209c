//! Applies a provider's labels, and its `deployment` and `manager` overrides.
//!
//! Every object gets the labels by which clusterctl finds a provider. The overrides go to the main
//! Deployment: the only Deployment, or any that is named `ca…-controller-manager`.

use freshet_api::{ClusterApi, ContainerOverrides, DeploymentOverrides, Manager};
use freshet_manifest::{Error, Object};
use serde_json::{Map, Value, json};

use super::flags::Flags;

type Mapping = Map<String, Value>;

/// Returns the changed objects. `unmatched` gets each override with no Deployment or container.
pub fn customize(
    objects: Vec<Object>,
    spec: &ClusterApi,
    unmatched: &mut Vec<String>,
) -> Result<Vec<Object>, Error> {
    let is_deployment = |object: &&Object| object.id().is("apps", "Deployment");
    let names: Vec<_> =
        objects.iter().filter(is_deployment).map(|it| it.id().name.clone()).collect();
    let is_main = |name: &String| {
        names.len() == 1 || name.starts_with("ca") && name.ends_with("-controller-manager")
    };
    if !names.iter().any(is_main) {
        unmatched.extend(spec.deployment.as_ref().map(|_| "clusterAPI.deployment".into()));
        unmatched.extend(spec.manager.as_ref().map(|_| "clusterAPI.manager".into()));
    }
    let absent = spec.additional_deployments.keys().filter(|name| !names.contains(name));
    unmatched.extend(absent.map(|name| format!("clusterAPI.additionalDeployments.{name}")));

    let label = spec.r#type.label(&spec.name);
    let customized = objects.into_iter().map(|object| {
        let name = Some(&object).filter(is_deployment).map(|it| it.id().name.clone());
        object.edited(|body| {
            body["metadata"]["labels"]["clusterctl.cluster.x-k8s.io"] = "".into();
            body["metadata"]["labels"]["cluster.x-k8s.io/provider"] = label.as_str().into();
            let Some(name) = name else { return };
            let (deployment, manager) = match spec.additional_deployments.get(&name) {
                _ if is_main(&name) && (spec.deployment.is_some() || spec.manager.is_some()) => {
                    (spec.deployment.clone(), spec.manager.as_ref())
                }
                Some(own) => (own.deployment.clone(), own.manager.as_ref()),
                None => return,
            };
            override_deployment(
                body,
                &deployment.unwrap_or_default(),
                manager,
                &spec.flag_order,
                unmatched,
            );
        })
    });
    customized.collect()
}

/// Skips any part that does not have the shape of a Deployment. The API server will refuse that.
fn override_deployment(
    body: &mut Value,
    wanted: &DeploymentOverrides,
    manager: Option<&Manager>,
    flag_order: &[String],
    unmatched: &mut Vec<String>,
) {
    let deployment = body["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    if let Some(spec) = body.get_mut("spec").and_then(Value::as_object_mut) {
        replace(spec, [("replicas", json!(wanted.replicas))]);
    }
    let Some(Value::Object(pod)) = body.pointer_mut("/spec/template/spec") else { return };
    replace(
        pod,
        [
            ("affinity", json!(wanted.affinity)),
            ("nodeSelector", json!(wanted.node_selector)),
            ("tolerations", json!(wanted.tolerations)),
            ("serviceAccountName", json!(wanted.service_account_name)),
            ("imagePullSecrets", json!(wanted.image_pull_secrets)),
        ],
    );
    let Some(Value::Array(containers)) = pod.get_mut("containers") else { return };
    let absent =
        wanted.containers.iter().filter(|it| containers.iter().all(|own| own["name"] != it.name));
    unmatched.extend(absent.map(|it| format!("the container {} of clusterAPI", it.name)));
    let manager_index = containers.iter().position(|own| own["name"] == "manager").unwrap_or(0);
    for (index, container) in containers.iter_mut().enumerate() {
        let name = container["name"].clone();
        let mut flags = Flags::of(&container["args"]);
        let Value::Object(container) = container else { continue };
        for overrides in wanted.containers.iter().filter(|it| name == it.name) {
            overrides.args.iter().for_each(|(flag, value)| flags.set(flag, value));
            override_container(container, overrides);
        }
        if let Some(manager) = manager.filter(|_| index == manager_index) {
            flags.set_all(manager);
            set_probe_paths(container, manager);
        }
        let scope = format!("{deployment}/{}/", name.as_str().unwrap_or_default());
        replace(container, [("args", json!(flags.into_args(flag_order, &scope)))]);
    }
}

fn override_container(container: &mut Mapping, wanted: &ContainerOverrides) {
    replace(
        container,
        [
            ("image", json!(wanted.image_url)),
            ("resources", json!(wanted.resources)),
            ("command", json!(wanted.command)),
        ],
    );
    for variable in wanted.env.iter().map(|variable| json!(variable)) {
        let mut all = container.get("env").and_then(Value::as_array).cloned().unwrap_or_default();
        all.retain(|own| own["name"] != variable["name"]);
        all.push(variable);
        container.insert("env".into(), all.into());
    }
}

fn set_probe_paths(container: &mut Mapping, manager: &Manager) {
    let Some(health) = &manager.health else { return };
    for (probe, endpoint) in [
        ("livenessProbe", &health.liveness_endpoint_name),
        ("readinessProbe", &health.readiness_endpoint_name),
    ] {
        if let Some(Value::Object(get)) =
            container.get_mut(probe).and_then(|it| it.get_mut("httpGet"))
        {
            replace(get, [("path", json!(endpoint.as_ref().map(|name| format!("/{name}"))))]);
        }
    }
}

/// Sets each field whose new value is not null.
fn replace<const N: usize>(mapping: &mut Mapping, fields: [(&str, Value); N]) {
    mapping.extend(
        fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.into(), value)),
    );
}
