//! The Secrets and ConfigMaps that following an old object reads, from the files or the cluster.

use freshet_apply::Resource;
use freshet_manifest::{Object, ObjectId};
use serde_json::Value;

use super::Walk;
use crate::fields::{given, items, object, object_id, text, without_hash};
use crate::kind::OldKind;

/// The lists in which an old object of Flux names Secrets.
const NAMING_LISTS: [&str; 2] = ["/spec/valuesFrom", "/spec/postBuild/substituteFrom"];

impl Walk<'_> {
    /// The Secrets and ConfigMaps that a Component reads, and those that are absent.
    pub(super) async fn references(
        &self,
        component: &Object,
        known: &[Object],
    ) -> (Vec<Object>, Vec<ObjectId>) {
        let (mut found, mut lacking) = (Vec::new(), Vec::new());
        let values = references_in(&component.body()["spec"]["helmRelease"]["valuesFrom"]);
        for id in values.into_iter().chain(variable_sources(component.body())) {
            let resource =
                if id.kind == "Secret" { Resource::SECRETS } else { Resource::CONFIG_MAPS };
            let live = self.live(&resource.object(id.namespace.as_deref(), &id.name)).await;
            match live.and_then(object).or_else(|| self.estate.input.get(&id).cloned()) {
                Some(object) => found.push(object),
                None => lacking.extend((!known.iter().any(|it| *it.id() == id)).then_some(id)),
            }
        }
        (found, lacking)
    }

    async fn live(&self, path: &str) -> Option<Value> {
        self.follower.cluster?.client().get(path).await.ok()?
    }

    /// kustomize names a generated Secret after its content, and `rendered` has stand-ins for what is
    /// encrypted. So only the live old object has the real name.
    pub(super) async fn correct_generated_names(&mut self, rendered: &mut [Object]) {
        let secrets = rendered.iter().map(Object::id).filter(|id| id.is("", "Secret"));
        let generated: Vec<_> =
            secrets.filter_map(|id| without_hash(&id.name).map(|_| id.name.clone())).collect();
        for old in rendered.iter_mut().filter(|it| OldKind::of(it.id()).is_some()) {
            let names_one = |entry: &Value| generated.iter().any(|it| entry["name"] == **it);
            let Some(list) = NAMING_LISTS.into_iter().find(|it| {
                items(old.body().pointer(it).unwrap_or(&Value::Null)).iter().any(names_one)
            }) else {
                continue;
            };
            let id = old.id().clone();
            let (namespace, plural) =
                (id.namespace.as_deref().unwrap_or_default(), id.kind.to_lowercase());
            let live = self
                .live(&format!(
                    "/apis/{}/namespaces/{namespace}/{plural}s/{}",
                    old.api_version(),
                    id.name
                ))
                .await;
            let Some(live) = live.as_ref().and_then(|it| it.pointer(list)) else {
                let text = "the printed Component lacks the real name of a generated Secret; --check reads that name";
                self.estate.note(&id, text.into());
                continue;
            };
            let mut body = old.body().clone();
            for entry in body
                .pointer_mut(list)
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
                .filter(|it| names_one(it))
            {
                let is_same = |it: &&Value| {
                    without_hash(text(&it["name"])) == without_hash(text(&entry["name"]))
                };
                if let Some(real) = items(live).iter().find(is_same) {
                    entry["name"] = real["name"].clone();
                }
            }
            if let Some(corrected) = object(body) {
                *old = corrected;
            }
        }
    }
}

pub fn variable_sources(component: &Value) -> Vec<ObjectId> {
    references_in(&component["spec"]["variables"]["from"])
}

fn references_in(list: &Value) -> Vec<ObjectId> {
    let of_entry = |entry: &Value| {
        let (kind, field) = [("Secret", "secretRef"), ("ConfigMap", "configMapRef")]
            .into_iter()
            .find(|(_, field)| entry[field].is_object())?;
        Some(object_id("", kind, given(&entry[field]["namespace"]), text(&entry[field]["name"])))
    };
    items(list).iter().filter_map(of_entry).collect()
}
