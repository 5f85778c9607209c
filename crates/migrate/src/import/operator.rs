//! The providers of Cluster API Operator.

mod known;
mod source;

use std::collections::BTreeMap;

use freshet_api::{AdditionalDeployment, DeploymentOverrides, Manager, PatchTarget, ProviderType};
use freshet_manifest::Object;
use serde_json::{Value, json};

use super::{Setting, literal};
use crate::draft::{Draft, Refusal};
use crate::{Note, Tool};

/// One of them, in its setting.
struct Provider<'a> {
    object: &'a Object,
    kind: ProviderType,
    name: &'a str,
    namespace: &'a str,
    setting: &'a Setting<'a>,
}

pub fn provider_name(object: &Object) -> &str {
    let given = object.body()["spec"]["providerName"].as_str().filter(|name| !name.is_empty());
    given.unwrap_or(&object.id().name)
}

pub(super) fn convert(
    object: &Object,
    kind: ProviderType,
    draft: &mut Draft,
    setting: &Setting<'_>,
) -> Result<Value, Refusal> {
    let namespace = object.id().namespace.as_deref().unwrap_or_default();
    let provider = Provider { object, kind, name: provider_name(object), namespace, setting };
    draft.discard("providerName");
    let secret = match provider.reference(draft, "configSecret.name", "configSecret.namespace")? {
        None => provider.reference(draft, "secretName", "secretNamespace")?,
        secret => secret,
    };
    let (source, version) = source::of(&provider, draft, secret.as_ref())?;
    let mut cluster_api = provider.overrides(draft)?;
    (cluster_api["type"], cluster_api["name"]) = (json!(kind), provider.name.into());
    cluster_api["version"] = json!(version);
    cluster_api["additionalManifests"] = json!(provider.reference(
        draft,
        "additionalManifests.name",
        "additionalManifests.namespace"
    )?);
    let (label, clusterctl) = (kind.label(provider.name), &setting.options.clusterctl);
    if clusterctl.renames_all(&label) {
        let text = format!("not carried over: a name for every image; put it under {label}/IMAGE");
        draft.notes.push(Note { field: "images of the clusterctl file".into(), text });
    }
    Ok(json!({
        "source": source,
        "clusterAPI": cluster_api,
        "variables": secret.map(|secret| json!({"from": [{"secretRef": secret}]})),
        "targetNamespace": namespace,
        "forceNamespace": true,
        // The operator leaves alone what others add.
        "drift": {"addedFields": "Keep"},
        "patches": provider.patches(draft)?,
        "images": clusterctl.images_of(&label),
    }))
}

/// For each container. That version has an image in parts.
fn images_of_v1alpha1(draft: &mut Draft) -> Result<Vec<Option<String>>, Refusal> {
    let count = draft.count("deployment.containers");
    let image_of = |index| {
        let at = format!("deployment.containers.{index}.image");
        let mut part = |name| draft.text(&format!("{at}.{name}"));
        let (repository, name, tag) = (part("repository")?, part("name")?, part("tag")?);
        let name = repository.into_iter().chain(name).collect::<Vec<_>>().join("/");
        Ok((!name.is_empty()).then(|| [name].into_iter().chain(tag).collect::<Vec<_>>().join(":")))
    };
    (0..count).map(image_of).collect()
}

impl Provider<'_> {
    fn reference(
        &self,
        draft: &mut Draft,
        name: &str,
        namespace: &str,
    ) -> Result<Option<Value>, Refusal> {
        let namespace = draft.text(namespace)?.unwrap_or_else(|| self.namespace.into());
        Ok(draft.text(name)?.map(|name| json!({"name": name, "namespace": namespace})))
    }

    fn overrides(&self, draft: &mut Draft) -> Result<Value, Refusal> {
        let images = images_of_v1alpha1(draft)?;
        let mut main = AdditionalDeployment {
            deployment: draft.take::<DeploymentOverrides>("deployment")?,
            manager: draft.take::<Manager>("manager")?,
        };
        for (container, image) in
            main.deployment.iter_mut().flat_map(|it| &mut it.containers).zip(images)
        {
            container.image_url = container.image_url.take().or(image);
        }
        let mut others: Option<BTreeMap<String, AdditionalDeployment>> =
            draft.take("additionalDeployments")?;
        let mut most_unordered = 0;
        for overrides in others.iter_mut().flat_map(BTreeMap::values_mut).chain([&mut main]) {
            for container in overrides.deployment.iter_mut().flat_map(|it| &mut it.containers) {
                if container.args.remove("namespace").is_some() {
                    draft.note(
                        "deployment.containers.args.namespace",
                        "not carried over: the operator ignores it too",
                    );
                }
                most_unordered = most_unordered.max(container.args.len());
            }
            if let Some(manager) = &overrides.manager {
                let kinds =
                    manager.controller.as_ref().map_or(0, |it| it.group_kind_concurrency.len());
                most_unordered = most_unordered.max(kinds).max(manager.additional_args.len());
            }
        }
        let flag_order = (most_unordered > 1).then(|| self.running_flags());
        if flag_order.as_ref().is_some_and(Vec::is_empty) {
            let text = "the operator adds these flags in any order, so the pods may restart once; import with --live, or with the Deployment in a file, to keep its order";
            draft.note(if main.deployment.is_some() { "deployment" } else { "manager" }, text);
        }
        Ok(
            json!({"deployment": main.deployment, "manager": main.manager, "additionalDeployments": others, "flagOrder": flag_order}),
        )
    }

    fn running_flags(&self) -> Vec<String> {
        let (label, mut flags) = (self.kind.label(self.name), Vec::new());
        let deployments =
            self.setting.stock.all("apps", "Deployment", Some(self.namespace)).map(Object::body);
        let own = deployments
            .filter(|it| it["metadata"]["labels"]["cluster.x-k8s.io/provider"] == *label);
        let containers =
            own.filter_map(|it| it["spec"]["template"]["spec"]["containers"].as_array());
        for arg in containers.flatten().filter_map(|it| it["args"].as_array()).flatten() {
            let flag = arg.as_str().and_then(|arg| Some(arg.split_once('=')?.0.to_owned()));
            flags.extend(flag.filter(|flag| !flags.contains(flag)));
        }
        flags
    }

    fn patches(&self, draft: &mut Draft) -> Result<Vec<Value>, Refusal> {
        let mut patches = Vec::new();
        if self.namespace_is_anothers() {
            patches.push(json!({"target": {"kind": "Namespace"}, "patch": "$patch: delete"}));
        }
        for text in draft.take::<Vec<String>>("manifestPatches")?.unwrap_or_default() {
            patches.push(json!({"patch": literal(&text), "type": "Merge"}));
        }
        for index in 0..draft.count("patches") {
            let text = draft.required(&format!("patches.{index}.patch"))?;
            let target = draft.take::<PatchTarget>(&format!("patches.{index}.target"))?;
            patches.push(json!({"target": target.unwrap_or_default(), "patch": literal(&text), "type": "Merge"}));
        }
        Ok(patches)
    }

    /// The operator leaves a provider's Namespace to whoever made it, and providers may share one.
    /// A Component keeps it only where it may have to create it.
    fn namespace_is_anothers(&self) -> bool {
        let stock = self.setting.stock;
        let mut neighbours = stock.objects.iter().map(Object::id).filter(|id| {
            matches!(Tool::of(&id.group, &id.kind), Some(Tool::Operator(_)))
                && id.namespace.as_deref() == Some(self.namespace)
        });
        // The others wait for the core provider, so that one must bring it.
        let keeper = neighbours.clone().find(|id| id.kind == "CoreProvider").or(neighbours.next());
        stock.is_live
            || stock.find("", "Namespace", None, self.namespace).is_some()
            || self.namespace == self.setting.options.namespace
            || keeper != Some(self.object.id())
    }
}
