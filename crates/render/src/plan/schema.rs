//! Makes one file of a `values.schema.json` and the remote schemas that it refers to. No I/O.
//!
//! Helm would download those schemas, but it has no network here. So each becomes an entry of the
//! file's `definitions`, with a new id and its own draft, and each reference to it is rewritten.
//! Helm then validates the values as usual. As in Helm, a reference counts only if it can be reached
//! from the root.

mod document;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use bytes::Bytes;
use freshet_manifest::{Limits, json_cost};
use freshet_reason::Reason;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};
use url::Url;

use self::document::{Document, Draft, Resource, is_remote};
use super::{Stop, Walked, branch, refuse};
use crate::include::Include;

/// The URL that Helm gives a chart's own schema.
const OWN_URL: &str = "file:///values.schema.json";
/// The chart's own schema is the first document.
const OWN: usize = 0;
const REFERENCES: [(&str, Draft); 3] =
    [("$ref", Draft::V4), ("$recursiveRef", Draft::V2019), ("$dynamicRef", Draft::V2020)];
const MAX_META_SCHEMAS: usize = 5;
const IN_FRAGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'~').remove(b'-');

/// A schema: the index of its document, and its JSON pointer.
type Location = (usize, String);

/// `schema` with the remote schemas in it. `None` if it needs none, or is not JSON, which Helm
/// reports. `name` is for messages.
pub fn bundle(
    schema: &[u8],
    name: &str,
    limits: &Limits,
    fetch: &mut dyn FnMut(&Include) -> Walked<Bytes>,
) -> Walked<Option<Bytes>> {
    let mut bundler = Bundler {
        name,
        fetch,
        remaining_bytes: limits.parsed_bytes,
        documents: Vec::new(),
        by_url: BTreeMap::new(),
        resource_count: 0,
        edits: Vec::new(),
    };
    let json = bundler.parse(schema)?.filter(|json| json.is_object() && mentions_remote(json));
    let Some((json, url)) = json.zip(Url::parse(OWN_URL).ok()) else { return Ok(None) };
    bundler.add(url, json)?;
    bundler.follow_references()?;
    Ok((!bundler.edits.is_empty()).then(|| bundler.finish().to_string().into()))
}

fn mentions_remote(json: &Value) -> bool {
    match json {
        Value::Object(fields) => fields.iter().any(|(key, value)| match value {
            Value::String(text) => (key.starts_with('$') || key == "id") && is_remote(text),
            _ => mentions_remote(value),
        }),
        Value::Array(items) => items.iter().any(mentions_remote),
        _ => false,
    }
}

/// Were such an id ever missing from the bundle, Helm would fail, and not skip a check.
fn new_id(resource: &Resource) -> String {
    format!("file:///freshet/schema-{}.json", resource.number)
}

fn include_of(url: &Url) -> Include {
    Include::File { url: url.to_string() }
}

struct Bundler<'a> {
    name: &'a str,
    fetch: &'a mut dyn FnMut(&Include) -> Walked<Bytes>,
    /// How much more memory the documents and their pointers may take.
    remaining_bytes: usize,
    documents: Vec<Document>,
    by_url: BTreeMap<Url, usize>,
    resource_count: usize,
    /// The keywords to set.
    edits: Vec<(Location, &'static str, String)>,
}

impl Bundler<'_> {
    fn invalid<T>(&self, url: &Url, why: &str) -> Walked<T> {
        refuse(
            Reason::InvalidInclude,
            format!("{} refers to {}, {why}", self.name, include_of(url)),
        )
    }

    fn count(&mut self, bytes: usize) -> Walked<()> {
        let Some(remaining) = self.remaining_bytes.checked_sub(bytes) else {
            let message = format!("{} and the schemas that it refers to are too large", self.name);
            return refuse(Reason::LimitExceeded, message);
        };
        self.remaining_bytes = remaining;
        Ok(())
    }

    /// `None` if the text is not a schema.
    fn parse(&mut self, text: &[u8]) -> Walked<Option<Value>> {
        self.count(json_cost(text))?;
        let json = serde_json::from_slice(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text));
        Ok(json.ok().filter(|json: &Value| json.is_object() || json.is_boolean()))
    }

    fn download(&mut self, url: &Url) -> Walked<Value> {
        let bytes = (self.fetch)(&include_of(url))?;
        self.parse(&bytes)?.map_or_else(|| self.invalid(url, "which is not a JSON schema"), Ok)
    }

    /// The draft that `$schema` names, directly or through remote meta-schemas.
    fn draft_of(&mut self, schema: &Value, default: Draft) -> Walked<Draft> {
        let mut named = schema["$schema"].as_str().unwrap_or_default().to_owned();
        for _ in 0..MAX_META_SCHEMAS {
            let Some(mut url) = Url::parse(&named).ok().filter(|_| is_remote(&named)) else {
                return Ok(Draft::named(&named).unwrap_or(default));
            };
            url.set_fragment(None);
            named = self.download(&url)?["$schema"].as_str().unwrap_or_default().into();
        }
        refuse(Reason::InvalidInclude, format!("a $schema of {} leads to no draft", self.name))
    }

    /// Notes a resource, and what must change in it.
    fn resource(
        &mut self,
        at: Location,
        schema: &Value,
        url: Url,
        draft: Draft,
    ) -> Walked<Resource> {
        self.count(url.as_str().len())?;
        self.resource_count += 1;
        let resource = Resource { number: self.resource_count, pointer: at.1.clone(), url, draft };
        if at.0 != OWN || schema["$schema"].as_str().is_some_and(is_remote) {
            self.edits.push((at.clone(), "$schema", draft.url()));
        }
        if at.0 != OWN && !draft.is_only_reference(schema) {
            self.edits.push((at, draft.id_keyword(), new_id(&resource)));
        }
        Ok(resource)
    }

    fn add(&mut self, url: Url, json: Value) -> Walked<usize> {
        let draft = self.draft_of(&json, Draft::DEFAULT)?;
        let base = url.join(draft.id_of(&json).0).unwrap_or_else(|_| url.clone());
        let at = (self.documents.len(), String::new());
        let root = self.resource(at.clone(), &json, base, draft)?;
        self.documents.push(Document::new(url.clone(), json.into(), root));
        self.by_url.insert(url, at.0);
        self.index(&at).map(|()| at.0)
    }

    /// Notes the ids and anchors at and below a schema.
    fn index(&mut self, (document, start): &Location) -> Walked<()> {
        let json = self.documents[*document].json.clone();
        let mut pointers = vec![start.clone()];
        while let Some(pointer) = pointers.pop() {
            let is_new = self.documents[*document].indexed.insert(pointer.clone());
            let Some(schema) = json.pointer(&pointer).filter(|_| is_new) else { continue };
            let mut resource = self.documents[*document].resource_at(&pointer);
            if !pointer.is_empty() && (schema["$id"].is_string() || schema["id"].is_string()) {
                let draft = self.draft_of(schema, resource.draft)?;
                let id = Some(draft.id_of(schema).0).filter(|id| !id.is_empty());
                if let Some(url) = id.and_then(|id| resource.url.join(id).ok()) {
                    resource =
                        self.resource((*document, pointer.clone()), schema, url, draft)?.into();
                    let document = &mut self.documents[*document];
                    document.resources.insert(pointer.clone(), resource.clone());
                    document.resources_by_url.insert(resource.url.clone(), resource.clone());
                }
            }
            let anchors = ["$anchor", "$dynamicAnchor"].map(|it| schema[it].as_str());
            for name in anchors.into_iter().flatten().chain([resource.draft.id_of(schema).1]) {
                if !name.is_empty() {
                    let key = (resource.number, name.into());
                    self.documents[*document].anchors.insert(key, pointer.clone());
                }
            }
            for step in resource.draft.subschemas(schema, true) {
                self.count(pointer.len() + step.len())?;
                pointers.push(format!("{pointer}{step}"));
            }
        }
        Ok(())
    }

    /// Visits each schema that Helm would compile. It goes on past a file that is still pending, so
    /// that one round asks for as many as possible.
    fn follow_references(&mut self) -> Walked<()> {
        let mut queue = vec![(OWN, String::new())];
        let mut seen = BTreeSet::new();
        let mut is_pending = false;
        while let Some(at) = queue.pop() {
            if !seen.insert(at.clone()) {
                continue;
            }
            self.index(&at)?;
            let document = &self.documents[at.0];
            let (json, resource) = (document.json.clone(), document.resource_at(&at.1));
            let Some(schema) = json.pointer(&at.1) else { continue };
            queue.push((at.0, resource.pointer.clone()));
            if at.1 == resource.pointer {
                let own = (resource.number, String::new())..(resource.number + 1, String::new());
                let is_dynamic = |it: &&String| {
                    json.pointer(it).is_some_and(|it| it["$dynamicAnchor"].is_string())
                };
                let anchors = document.anchors.range(own).map(|(_, pointer)| pointer);
                queue.extend(anchors.filter(is_dynamic).map(|pointer| (at.0, pointer.clone())));
            }
            let steps = resource.draft.subschemas(schema, false);
            queue.extend(steps.iter().map(|step| (at.0, format!("{}{step}", at.1))));
            for (keyword, _) in REFERENCES.iter().filter(|(_, since)| *since <= resource.draft) {
                let Some(reference) = schema[keyword].as_str() else { continue };
                let target = branch(self.follow(&at, &resource, keyword, reference))?;
                is_pending |= target.is_none();
                queue.extend(target.flatten());
            }
        }
        if is_pending { Err(Stop::Pending) } else { Ok(()) }
    }

    /// Where a reference leads. `None` if that is left to Helm, as for a `urn:`.
    fn follow(
        &mut self,
        at: &Location,
        base: &Rc<Resource>,
        keyword: &'static str,
        reference: &str,
    ) -> Walked<Option<Location>> {
        let (path, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let url = if path.is_empty() { Ok(base.url.clone()) } else { base.url.join(path) };
        let Ok(url) = url else { return Ok(None) };
        let (index, resource) = match self.documents[at.0].resources_by_url.get(&url) {
            Some(resource) => (at.0, resource.clone()),
            None if is_remote(url.as_str()) => {
                let index = if let Some(index) = self.by_url.get(&url) {
                    *index
                } else {
                    let json = self.download(&url)?;
                    self.add(url.clone(), json)?
                };
                (index, self.documents[index].root.clone())
            }
            None => {
                if at.0 != OWN {
                    self.edits.push((at.clone(), keyword, format!("{url}#{fragment}")));
                }
                return Ok(None);
            }
        };
        let document = &self.documents[index];
        let pointer = document.find(&resource, &percent_decode_str(fragment).decode_utf8_lossy());
        let pointer = match pointer {
            _ if index == OWN => return Ok(pointer.map(|pointer| (OWN, pointer))),
            None => return self.invalid(&url, &format!("which has no #{fragment}")),
            Some(pointer) => pointer,
        };
        let id = new_id(&resource);
        let inner = utf8_percent_encode(&pointer[resource.pointer.len()..], IN_FRAGMENT);
        let rewritten = if resource.pointer.is_empty() && !document.root_takes_id() {
            format!("{id}#/definitions/root{inner}")
        } else if keyword == "$ref" {
            format!("{id}#{inner}")
        } else {
            // A dynamic reference works by the name of its anchor.
            format!("{}#{fragment}", if path.is_empty() { "" } else { &id })
        };
        self.edits.push((at.clone(), keyword, rewritten));
        Ok(Some((index, pointer)))
    }

    fn finish(mut self) -> Value {
        for ((index, pointer), keyword, text) in self.edits {
            let json = Rc::make_mut(&mut self.documents[index].json);
            if let Some(Value::Object(schema)) = json.pointer_mut(&pointer) {
                schema.insert(keyword.into(), text.into());
            }
        }
        let mut documents = self.documents.into_iter();
        let mut own = documents.next().map(|it| Rc::unwrap_or_clone(it.json)).unwrap_or_default();
        if !own["definitions"].is_object() {
            own["definitions"] = json!({});
        }
        for document in documents {
            let key = format!("freshet-schema-{}", document.root.number);
            own["definitions"][key] = embedded(document);
        }
        own
    }
}

/// A remote schema as an entry of `definitions`.
fn embedded(document: Document) -> Value {
    let takes_id = document.root_takes_id();
    let Document { json, indexed, root, .. } = document;
    let mut json = Rc::unwrap_or_clone(json);
    // Helm loads no file over 5 MiB, and the schemas of Kubernetes are mostly descriptions.
    for pointer in &indexed {
        if let Some(Value::Object(schema)) = json.pointer_mut(pointer) {
            schema.retain(|key, value| key != "description" || !value.is_string());
        }
    }
    if takes_id {
        return json;
    }
    json!({
        "$schema": root.draft.url(),
        root.draft.id_keyword(): new_id(&root),
        "definitions": {"root": json},
    })
}
