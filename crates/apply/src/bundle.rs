//! The desired objects of one revision, as they are sent to the API server.
//!
//! [`Bundle::new`] normalises each manifest once: it removes fields that the server or a controller
//! sets, and adds the owner mark. The hash of the resulting JSON tells whether an object has new
//! content.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_manifest::{
    ApplyMode, CrdSummary, Directives, ForeignAnnotations, Location, Object, ObjectId, Stage,
};
use freshet_reason::Reason;
use itertools::Itertools;
use serde_json::Value;

use crate::hash::Hash;
use crate::owner::{RECORD, can_own};
use crate::uses::{self, Uses};
use crate::{ChangeKind, FailedObject, Failure, Owner, Resource, json};

/// Metadata that `kubectl get -o yaml` leaves in a manifest, and that the server refuses or treats
/// as a precondition. The namespace goes in the request path, because discovery may show that the
/// kind is cluster-scoped.
const NOT_SENT: [&str; 9] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "namespace",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// The objects of one revision, with their owner mark, ready to send.
pub struct Bundle {
    pub(crate) objects: Arc<[Arc<DesiredObject>]>,
    /// The CRDs among the objects.
    definitions: Vec<Arc<DesiredObject>>,
}

/// One object of a bundle.
pub(crate) struct DesiredObject {
    /// Has a namespace even for a cluster-scoped kind, if only discovery knows the kind's scope.
    pub id: ObjectId,
    pub version: String,
    pub stage: Stage,
    pub directives: Directives,
    pub uses: Uses,
    pub hash: Hash,
    pub definition: Option<CrdSummary>,
    /// The object is a Job that the cluster deletes once it has finished.
    pub expires: bool,
    /// Kept as text, because a parsed value takes several times the memory.
    json: Box<str>,
}

impl Bundle {
    /// Normalises `objects`, and marks them as belonging to `owner`.
    pub fn new(objects: Vec<Object>, owner: &Owner) -> Self {
        Self::with_annotations(objects, owner, ForeignAnnotations::None)
    }

    /// As [`Self::new`], and these annotations of other tools count.
    pub fn with_annotations(
        objects: Vec<Object>,
        owner: &Owner,
        foreign: ForeignAnnotations,
    ) -> Self {
        let desired = objects.into_iter().map(|it| DesiredObject::new(it, owner, foreign));
        Self::of(desired.collect())
    }

    /// Rebuilds a bundle from what [`Self::as_sent`] gave, with the same order and the same hashes.
    ///
    /// Nothing is normalised again, so a newer Freshet sends the bytes that an older one stored.
    /// A body changes only if it has the mark of another owner: it then gets the mark of `owner`.
    pub fn from_sent(
        objects: impl IntoIterator<Item = (ObjectId, impl Into<Box<str>>)>,
        owner: &Owner,
        foreign: ForeignAnnotations,
    ) -> Result<Self, Failure> {
        let restore = |(id, json)| DesiredObject::from_sent(id, Into::into(json), owner, foreign);
        objects.into_iter().map(restore).collect::<Result<_, _>>().map(Self::of)
    }

    /// Each object's identity and the exact JSON that is sent, in the bundle's order.
    ///
    /// Store both: the JSON has no namespace. It can hold secret values.
    pub fn as_sent(&self) -> impl Iterator<Item = (&ObjectId, &str)> {
        self.objects.iter().map(|desired| (&desired.id, &*desired.json))
    }

    fn of(mut objects: Vec<DesiredObject>) -> Self {
        advance_definitions(&mut objects);
        let objects: Arc<[_]> = objects.into_iter().map(Arc::new).collect();
        Self {
            definitions: objects
                .iter()
                .filter(|desired| desired.definition.is_some())
                .cloned()
                .collect(),
            objects,
        }
    }

    /// The number of objects.
    pub fn len(&self) -> usize {
        self.objects.len()
    }

    /// The API groups that the objects use or define.
    pub(crate) fn groups(&self) -> std::collections::HashSet<String> {
        let own = self.definitions.iter().filter_map(|crd| Some(&crd.definition.as_ref()?.group));
        self.objects.iter().map(|desired| &desired.id.group).chain(own).dedup().cloned().collect()
    }

    /// Whether there are no objects.
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// The objects that were added, changed or removed since `before`, sorted by identity.
    pub fn changes_from<'a>(&'a self, before: Option<&'a Self>) -> Vec<(&'a ObjectId, ChangeKind)> {
        let earlier = before.iter().flat_map(|before| before.objects.iter());
        let mut earlier: BTreeMap<_, _> =
            earlier.map(|desired| (&desired.id, desired.hash)).collect();
        let changed = self.objects.iter().filter_map(|desired| match earlier.remove(&desired.id) {
            None => Some((&desired.id, ChangeKind::Create)),
            Some(hash) => (hash != desired.hash).then_some((&desired.id, ChangeKind::Configure)),
        });
        let mut changes: Vec<_> = changed.collect();
        changes.extend(earlier.into_keys().map(|id| (id, ChangeKind::Delete)));
        changes.sort_by_key(|(id, _)| *id);
        changes
    }

    /// The objects that are created, and then left alone.
    pub fn only_created(&self) -> impl Iterator<Item = &ObjectId> {
        let found = self.objects.iter().filter(|it| it.directives.apply == ApplyMode::IfNotPresent);
        found.map(|desired| &desired.id)
    }

    /// Each object as it is sent, parsed.
    pub fn bodies(&self) -> impl Iterator<Item = (&ObjectId, Value)> {
        self.objects.iter().map(|desired| (&desired.id, desired.body()))
    }

    /// The resource of an object whose CRD is in this bundle. Discovery does not know it until the
    /// CRD is applied.
    pub(crate) fn defined_resource(&self, desired: &DesiredObject) -> Option<Resource> {
        let defines = |d: &&CrdSummary| {
            desired.id.is(&d.group, &d.kind) && d.versions.contains(&desired.version)
        };
        self.definitions.iter().filter_map(|crd| crd.definition.as_ref()).find(defines).map(
            |definition| Resource {
                group: definition.group.clone().into(),
                version: desired.version.clone().into(),
                plural: definition.plural.clone().into(),
                namespaced: definition.namespaced,
            },
        )
    }
}

impl DesiredObject {
    fn new(object: Object, owner: &Owner, foreign: ForeignAnnotations) -> Self {
        let id = object.id().clone();
        let version = object.version().into();
        let stage = Stage::of(&object);
        let definition = CrdSummary::of(&object);
        let mut body = object.into_body();
        drop_placeholders(&id, &mut body);
        drop_empty_metadata(&mut body);
        let expires = expires(&id, &body);
        let directives = Directives::of(&body["metadata"], foreign);
        let uses = uses::of(&id, &body);
        strip_server_fields(&mut body);
        if id.is("", "Secret") {
            fold_string_data(&mut body);
        }
        // A manifest that was exported from a cluster must not choose the record of a Component.
        let annotations = body.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
        if let Some(annotations) = annotations.filter(|_| can_own(&id)) {
            annotations.remove(RECORD);
        }
        owner.mark(&mut body["metadata"]);
        // Keys are sorted, so a manifest's layout and comments do not change the hash.
        let json: Box<str> = body.to_string().into();
        Self {
            id,
            version,
            stage,
            directives,
            uses,
            hash: Hash::of(json.as_bytes()),
            definition,
            expires,
            json,
        }
    }

    pub fn from_sent(
        id: ObjectId,
        mut json: Box<str>,
        owner: &Owner,
        foreign: ForeignAnnotations,
    ) -> Result<Self, Failure> {
        let object = restore_object(&id, &json)?;
        let version = object.version().into();
        let stage = Stage::of(&object);
        let definition = CrdSummary::of(&object);
        let mut body = object.into_body();
        let expires = expires(&id, &body);
        let directives = Directives::of(&body["metadata"], foreign);
        let uses = uses::of(&id, &body);
        if Owner::of(&body).as_ref() != Some(owner) {
            owner.mark(&mut body["metadata"]);
            json = body.to_string().into();
        }
        Ok(Self {
            id,
            version,
            stage,
            directives,
            uses,
            hash: Hash::of(json.as_bytes()),
            definition,
            expires,
            json,
        })
    }

    pub fn body(&self) -> Value {
        json::parse(self.json.as_bytes()).unwrap_or_default()
    }

    pub fn failed(&self, id: ObjectId, failure: Failure) -> FailedObject {
        FailedObject { id, api_version: self.api_version(), failure }
    }

    pub fn unknown_kind(&self) -> Failure {
        Failure::unknown_kind(&self.id.kind, &self.api_version())
    }

    pub fn api_version(&self) -> String {
        match self.id.group.as_str() {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }
}

/// Restores an object, such as a hook, that was stored as its `id()` and `body().to_string()`.
///
/// The body is not normalised, and a concealed name stays concealed.
pub fn restore_object(id: &ObjectId, json: &str) -> Result<Object, Failure> {
    let is_same =
        |object: &Object| object.id().is(&id.group, &id.kind) && object.id().name == id.name;
    let mut object = json::parse(json.as_bytes())
        .and_then(|body| Object::new(body, Location::default()).ok())
        .filter(is_same)
        .ok_or_else(|| {
            Failure::with_reason(
                Reason::InvalidObject,
                format!("the stored manifest of {id} is damaged"),
            )
        })?;
    if id.concealed.0 {
        object.conceal();
    }
    Ok(object)
}

/// Moves each Namespace and CRD into the first wave that has one of its objects.
fn advance_definitions(objects: &mut [DesiredObject]) {
    if objects.iter().all(|it| it.directives.wave == 0) {
        return;
    }
    let mut namespaces = BTreeMap::<String, i32>::new();
    let mut kinds = BTreeMap::<(String, String), i32>::new();
    for DesiredObject { id, directives: Directives { wave, .. }, .. } in &*objects {
        let of_namespace = id.namespace.clone().map(|it| namespaces.entry(it).or_insert(*wave));
        let of_kind = kinds.entry((id.group.clone(), id.kind.clone())).or_insert(*wave);
        for first in of_namespace.into_iter().chain([of_kind]) {
            *first = (*first).min(*wave);
        }
    }
    for object in objects.iter_mut().filter(|it| it.stage == Stage::Definitions) {
        let first = match &object.definition {
            Some(crd) => kinds.get(&(crd.group.clone(), crd.kind.clone())),
            None => namespaces.get(&object.id.name),
        };
        object.directives.wave = object.directives.wave.min(first.copied().unwrap_or(i32::MAX));
    }
}

fn expires(id: &ObjectId, body: &Value) -> bool {
    id.is("batch", "Job") && body["spec"]["ttlSecondsAfterFinished"].is_number()
}

/// Moves a Secret's `stringData` into `data`.
///
/// The server tracks ownership of `stringData`, but stores the values in `data`. A key that was
/// removed from `stringData` would therefore never be deleted. A malformed Secret is left as it is,
/// and is refused when it is written.
fn fold_string_data(secret: &mut Value) {
    let Some(texts) = secret["stringData"].as_object() else { return };
    let encoded: Option<Vec<_>> = texts
        .iter()
        .map(|(key, text)| {
            let text = if text.is_null() { "" } else { text.as_str()? };
            Some((key.clone(), BASE64_STANDARD.encode(text)))
        })
        .collect();
    if let Some(encoded) =
        encoded.filter(|_| secret["data"].is_null() || secret["data"].is_object())
    {
        for (key, text) in encoded {
            secret["data"][key] = text.into();
        }
        secret.as_object_mut().and_then(|fields| fields.remove("stringData"));
    }
}

/// Removes placeholder values that a controller fills in, so that we never own those fields.
fn drop_placeholders(id: &ObjectId, body: &mut Value) {
    fn drop_dummy_ca_bundle(holder: Option<&mut Value>) {
        if let Some(fields) = holder.and_then(Value::as_object_mut) {
            fields.retain(|key, value| {
                key != "caBundle" || !matches!(value.as_str(), None | Some("" | "Cg==" | "XG4="))
            });
        }
    }
    match (id.group.as_str(), id.kind.as_str()) {
        ("rbac.authorization.k8s.io", "ClusterRole") if body["aggregationRule"].is_object() => {
            body.as_object_mut().and_then(|fields| fields.remove("rules"));
        }
        ("apiextensions.k8s.io", _) => {
            drop_dummy_ca_bundle(body.pointer_mut("/spec/conversion/webhook/clientConfig"));
        }
        ("apiregistration.k8s.io", _) => drop_dummy_ca_bundle(body.get_mut("spec")),
        ("admissionregistration.k8s.io", _) => {
            for hook in body.get_mut("webhooks").and_then(Value::as_array_mut).into_iter().flatten()
            {
                drop_dummy_ca_bundle(hook.get_mut("clientConfig"));
            }
        }
        _ => {}
    }
}

/// Removes empty metadata fields. If we owned `annotations: {}` in a pod template, the first
/// annotation that someone added would be a conflict.
fn drop_empty_metadata(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_empty_metadata),
        Value::Object(fields) => {
            if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
                let is_empty = |value: &Value| {
                    value.is_null() || value.as_object().is_some_and(serde_json::Map::is_empty)
                };
                metadata.retain(|key, value| {
                    !(matches!(&**key, "annotations" | "labels" | "creationTimestamp")
                        && is_empty(value))
                });
            }
            fields.values_mut().for_each(drop_empty_metadata);
        }
        _ => {}
    }
}

pub(crate) fn strip_server_fields(body: &mut Value) {
    if let Value::Object(metadata) = &mut body["metadata"] {
        metadata.retain(|key, _| !NOT_SENT.contains(&key.as_str()));
    }
}
