//! One Kubernetes object. Its identity is validated when it is created and after every edit.

use serde_json::{Map, Value};

use crate::{Concealed, Error, Location, ObjectId, Problem};

pub(crate) const ONLY_GENERATE_NAME: Problem = Problem::Missing(
    "metadata.name (generateName is not supported outside hooks, \
     because Freshet could not find the object again)",
);

/// One Kubernetes object, whose identity is checked and safe to put in a request path.
#[derive(Debug, Clone)]
pub struct Object {
    id: ObjectId,
    version: String,
    location: Location,
    /// The namespace in the manifest, before one was assigned or the object was relocated.
    declared_namespace: Option<String>,
    /// Always a mapping, with a mapping at `metadata`.
    body: Value,
}

impl Object {
    /// Validates the `apiVersion`, `kind` and `metadata` of `body`. Errors name `location`.
    pub fn new(body: Value, location: Location) -> Result<Self, Error> {
        match identify(&body) {
            Ok((id, version)) => {
                Ok(Self { declared_namespace: id.namespace.clone(), id, version, location, body })
            }
            Err(problem) => Err(problem.at(location)),
        }
    }

    /// The object's identity.
    pub fn id(&self) -> &ObjectId {
        &self.id
    }

    /// Whether this is a hook with `generateName` and no name. Its identity has that prefix as
    /// the name.
    pub fn has_generated_name(&self) -> bool {
        self.body["metadata"]["name"].as_str().is_none_or(str::is_empty)
    }

    /// The version without the group: `v1` for `apps/v1`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The whole `apiVersion`, such as `apps/v1`.
    pub fn api_version(&self) -> &str {
        self.body["apiVersion"].as_str().unwrap_or_default()
    }

    /// Where in the input the object was defined.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The whole object.
    pub fn body(&self) -> &Value {
        &self.body
    }

    /// The whole object, without a copy.
    pub fn into_body(self) -> Value {
        self.body
    }

    pub(crate) fn declared_namespace(&self) -> Option<&str> {
        self.declared_namespace.as_deref()
    }

    /// Marks the name and namespace as secret, so that they are never shown.
    pub fn conceal(&mut self) {
        self.id.concealed = Concealed(true);
    }

    /// Applies `change` to the body, and validates the identity again.
    pub fn edited(mut self, change: impl FnOnce(&mut Value)) -> Result<Self, Error> {
        change(&mut self.body);
        match identify(&self.body) {
            Ok((id, version)) => {
                Ok(Self { id: ObjectId { concealed: self.id.concealed, ..id }, version, ..self })
            }
            Err(problem) => Err(problem.at(self.location)),
        }
    }

    /// Sets or removes the namespace, in both the identity and the body.
    pub fn set_namespace(&mut self, namespace: Option<&str>) {
        self.id.namespace = namespace.map(str::to_owned);
        if let Value::Object(metadata) = &mut self.body["metadata"] {
            match namespace {
                Some(namespace) => metadata.insert("namespace".into(), namespace.into()),
                None => metadata.remove("namespace"),
            };
        }
    }
}

fn identify(body: &Value) -> Result<(ObjectId, String), Problem> {
    let Value::Object(top) = body else {
        return Err(Problem::NotAManifest(if body.is_array() {
            "this is a sequence; separate objects with ---, or put them in a kind: List"
        } else {
            "this is plain text, such as an error page"
        }));
    };
    if ["apiVersion", "kind", "metadata"].iter().all(|key| !top.contains_key(*key)) {
        return Err(Problem::NotAManifest(
            "the document has no apiVersion, kind or metadata; it may be an error page",
        ));
    }
    let kind = required(top, "kind")?;
    if !kind.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-') {
        return Err(Problem::Field { field: "kind", expected: "one word, such as ConfigMap" });
    }
    let (group, version) = split_api_version(required(top, "apiVersion")?)?;
    let metadata = mapping(top, "metadata")?.ok_or(Problem::Missing("metadata.name"))?;
    mapping(metadata, "metadata.labels")?;
    mapping(metadata, "metadata.annotations")?;
    let is_hook = ["helm.sh/hook", "freshet.dev/hook", "argocd.argoproj.io/hook"]
        .iter()
        .any(|key| body["metadata"]["annotations"][key].is_string());
    let name = match segment(metadata, "metadata.name")? {
        Some(name) => name,
        None if !metadata.contains_key("generateName") => {
            return Err(Problem::Missing("metadata.name"));
        }
        None if !is_hook => return Err(ONLY_GENERATE_NAME),
        None => {
            segment(metadata, "metadata.generateName")?.ok_or(Problem::Missing("metadata.name"))?
        }
    };
    let namespace = segment(metadata, "metadata.namespace")?;
    let concealed = Concealed::default();
    let id = ObjectId { group: group.into(), kind: kind.into(), namespace, name, concealed };
    Ok((id, version.into()))
}

fn split_api_version(text: &str) -> Result<(&str, &str), Problem> {
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.bytes().all(|b| b.is_ascii_alphanumeric() || b"-.".contains(&b))
    };
    match text.split_once('/') {
        Some((group, version)) if is_name(group) && is_name(version) => Ok((group, version)),
        None if is_name(text) => Ok(("", text)),
        _ => Err(Problem::Field {
            field: "apiVersion",
            expected: "a version or group/version, such as v1 or apps/v1",
        }),
    }
}

type Mapping = Map<String, Value>;

/// The value at the last part of the dotted `field`. Null counts as absent.
fn present<'a>(parent: &'a Mapping, field: &str) -> Option<&'a Value> {
    parent.get(field.rsplit('.').next()?).filter(|value| !value.is_null())
}

fn mapping<'a>(parent: &'a Mapping, field: &'static str) -> Result<Option<&'a Mapping>, Problem> {
    present(parent, field)
        .map(|value| value.as_object().ok_or(Problem::Field { field, expected: "a mapping" }))
        .transpose()
}

fn text<'a>(parent: &'a Mapping, field: &'static str) -> Result<Option<&'a str>, Problem> {
    match present(parent, field) {
        None => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.as_str()).filter(|text| !text.is_empty())),
        Some(_) => Err(Problem::Field { field, expected: "a string; put it in quotes" }),
    }
}

fn required<'a>(parent: &'a Mapping, field: &'static str) -> Result<&'a str, Problem> {
    text(parent, field)?.ok_or(Problem::Missing(field))
}

fn segment(parent: &Mapping, field: &'static str) -> Result<Option<String>, Problem> {
    match text(parent, field)? {
        Some(name) if name == "." || name == ".." || name.contains(['/', '%']) => {
            Err(Problem::Field { field, expected: "a name without / or %, and not . or .." })
        }
        name => Ok(name.map(str::to_owned)),
    }
}
