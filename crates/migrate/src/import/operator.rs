//! Converts the providers of Cluster API Operator.

mod known;
mod running_flags;
mod source;

use std::collections::BTreeMap;

use freshet_api::{AdditionalDeployment, DeploymentOverrides, Manager, PatchTarget, ProviderType};
use freshet_manifest::Object;
use serde_json::{Value, json};

use self::running_flags::RunningFlags;
use super::{ImportContext, escape_placeholders};
use crate::spec_reader::{Refusal, SpecReader};
use crate::tool::provider_name;
use crate::{Note, Tool};

/// The provider that is being converted.
struct Provider<'a> {
    object: &'a Object,
    kind: ProviderType,
    name: &'a str,
    namespace: &'a str,
    context: &'a ImportContext<'a>,
}

pub(super) fn convert(
    object: &Object,
    kind: ProviderType,
    reader: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<Value, Refusal> {
    let namespace = object.id().namespace.as_deref().unwrap_or_default();
    let provider = Provider { object, kind, name: provider_name(object), namespace, context };
    reader.discard("providerName");
    let secret = match provider.reference(reader, "configSecret.name", "configSecret.namespace")? {
        None => provider.reference(reader, "secretName", "secretNamespace")?,
        secret => secret,
    };
    let (source, version) = source::of(&provider, reader, secret.as_ref())?;
    let mut cluster_api = provider.overrides(reader)?;
    (cluster_api["type"], cluster_api["name"]) = (json!(kind), provider.name.into());
    cluster_api["version"] = json!(version);
    cluster_api["additionalManifests"] = json!(provider.reference(
        reader,
        "additionalManifests.name",
        "additionalManifests.namespace"
    )?);
    let (label, clusterctl) = (kind.label(provider.name), &context.options.clusterctl);
    if clusterctl.renames_all(&label) {
        let text = format!(
            "not carried over: one name cannot apply to every image; \
             put the name under {label}/IMAGE"
        );
        reader.notes.push(Note { field: "images of the clusterctl file".into(), text });
    }
    Ok(json!({
        "source": source,
        "clusterAPI": cluster_api,
        "variables": secret.map(|secret| json!({"from": [{"secretRef": secret}]})),
        "targetNamespace": namespace,
        "forceNamespace": true,
        // The operator keeps fields that others add.
        "drift": {"addedFields": "Keep"},
        "patches": provider.patches(reader)?,
        "images": clusterctl.images_of(&label),
    }))
}

/// The image of each container. In v1alpha1, an image is split into repository, name and tag.
fn images_of_v1alpha1(reader: &mut SpecReader) -> Result<Vec<Option<String>>, Refusal> {
    let count = reader.count("deployment.containers");
    let image_of = |index| {
        let at = format!("deployment.containers.{index}.image");
        let mut part = |name| reader.text(&format!("{at}.{name}"));
        let (repository, name, tag) = (part("repository")?, part("name")?, part("tag")?);
        let name = repository.into_iter().chain(name).collect::<Vec<_>>().join("/");
        Ok((!name.is_empty()).then(|| [name].into_iter().chain(tag).collect::<Vec<_>>().join(":")))
    };
    (0..count).map(image_of).collect()
}

impl Provider<'_> {
    fn reference(
        &self,
        reader: &mut SpecReader,
        name: &str,
        namespace: &str,
    ) -> Result<Option<Value>, Refusal> {
        let namespace = reader.text(namespace)?.unwrap_or_else(|| self.namespace.into());
        Ok(reader.text(name)?.map(|name| json!({"name": name, "namespace": namespace})))
    }

    fn overrides(&self, reader: &mut SpecReader) -> Result<Value, Refusal> {
        let images = images_of_v1alpha1(reader)?;
        let mut main = AdditionalDeployment {
            deployment: reader.take::<DeploymentOverrides>("deployment")?,
            manager: reader.take::<Manager>("manager")?,
        };
        for (container, image) in
            main.deployment.iter_mut().flat_map(|it| &mut it.containers).zip(images)
        {
            container.image_url = container.image_url.take().or(image);
        }
        let mut others: Option<BTreeMap<String, AdditionalDeployment>> =
            reader.take("additionalDeployments")?;
        let label = self.kind.label(self.name);
        let deployments = self.context.input.all("apps", "Deployment", Some(self.namespace));
        let mut running = RunningFlags::of(deployments.map(Object::body), &label);
        running.reproduce(None, &mut main, reader);
        for (name, overrides) in others.iter_mut().flatten() {
            running.reproduce(Some(name), overrides, reader);
        }
        Ok(json!({
            "deployment": main.deployment,
            "manager": main.manager,
            "additionalDeployments": others,
            "flagOrder": running.order(),
        }))
    }

    fn patches(&self, reader: &mut SpecReader) -> Result<Vec<Value>, Refusal> {
        let mut patches = Vec::new();
        if self.skips_namespace_object() {
            patches.push(json!({"target": {"kind": "Namespace"}, "patch": "$patch: delete"}));
        }
        for text in reader.take::<Vec<String>>("manifestPatches")?.unwrap_or_default() {
            patches.push(json!({"patch": escape_placeholders(&text), "type": "Merge"}));
        }
        for index in 0..reader.count("patches") {
            let text = reader.required(&format!("patches.{index}.patch"))?;
            let target = reader.take::<PatchTarget>(&format!("patches.{index}.target"))?;
            patches.push(json!({"target": target.unwrap_or_default(), "patch": escape_placeholders(&text), "type": "Merge"}));
        }
        Ok(patches)
    }

    /// Whether the Component must leave out the provider's Namespace object.
    ///
    /// The operator does not manage that Namespace, and providers may share it. So a Component
    /// includes the Namespace only if it may have to create it.
    fn skips_namespace_object(&self) -> bool {
        let input = self.context.input;
        let mut providers = input.objects.iter().map(Object::id).filter(|id| {
            matches!(Tool::of(&id.group, &id.kind), Some(Tool::Operator(_)))
                && id.namespace.as_deref() == Some(self.namespace)
        });
        // Other providers wait for the core provider, so the core provider must create the
        // Namespace.
        let creator = providers.clone().find(|id| id.kind == "CoreProvider").or(providers.next());
        input.is_live
            || input.find("", "Namespace", None, self.namespace).is_some()
            || self.namespace == self.context.options.namespace
            || creator != Some(self.object.id())
    }
}
