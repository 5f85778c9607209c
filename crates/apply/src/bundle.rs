use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_manifest::{Definition, Object, ObjectId, Stage};
use serde_json::Value;

use crate::hash::Hash;
use crate::{Failure, Owner, Resource, json};

/// What `kubectl get -o yaml` leaves in a manifest, and the server refuses or takes as a
/// precondition. The namespace travels in the path, since discovery may yet say that there is none.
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

/// The objects of one revision, marked and ready to send.
pub struct Bundle {
    pub(crate) objects: Vec<Arc<Wanted>>,
    definitions: Vec<Definition>,
}

pub(crate) struct Wanted {
    /// As far as it is known without discovery.
    pub id: ObjectId,
    pub version: String,
    pub stage: Stage,
    pub hash: Hash,
    /// A tree would take several times the memory.
    json: Box<str>,
}

impl Bundle {
    pub fn new(objects: Vec<Object>, owner: &Owner) -> Self {
        let definitions = objects.iter().filter_map(Definition::of).collect();
        Self {
            objects: objects.into_iter().map(|o| Wanted::new(o, owner).into()).collect(),
            definitions,
        }
    }

    pub fn len(&self) -> usize {
        self.objects.len()
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// Where a CRD of this bundle will serve `wanted`. Discovery cannot know that yet.
    pub(crate) fn defined_resource(&self, wanted: &Wanted) -> Option<Resource> {
        let defines = |d: &&Definition| {
            wanted.id.is(&d.group, &d.kind) && d.versions.contains(&wanted.version)
        };
        self.definitions.iter().find(defines).map(|definition| Resource {
            group: definition.group.clone().into(),
            version: wanted.version.clone().into(),
            plural: definition.plural.clone().into(),
            namespaced: definition.namespaced,
        })
    }
}

impl Wanted {
    fn new(object: Object, owner: &Owner) -> Self {
        let (id, version, stage) =
            (object.id().clone(), object.version().into(), Stage::of(&object));
        let mut body = object.into_body();
        strip_server_fields(&mut body);
        if id.is("", "Secret") {
            fold_string_data(&mut body);
        }
        owner.mark(&mut body["metadata"]);
        // Keys are sorted, so a manifest's layout and comments do not count.
        let json: Box<str> = body.to_string().into();
        Self { id, version, stage, hash: Hash::of(json.as_bytes()), json }
    }

    pub fn body(&self) -> Value {
        json::parse(self.json.as_bytes()).unwrap_or_default()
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

/// The server tracks who owns `stringData`, and not the `data` that it turns into, so a key that
/// was dropped from it would stay for ever. What is malformed is left to be refused.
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

pub(crate) fn strip_server_fields(body: &mut Value) {
    if let Value::Object(metadata) = &mut body["metadata"] {
        metadata.retain(|key, _| !NOT_SENT.contains(&key.as_str()));
    }
}
