//! One file of JSON Schema: which parts of it are schemas, and what their names are.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::Value;
use url::Url;

/// A version of JSON Schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Draft {
    V4,
    V6,
    V7,
    V2019,
    V2020,
}

/// Each draft with the path of its meta-schema at json-schema.org, which is built into Helm.
const DRAFTS: [(Draft, &str); 6] = [
    (Draft::V4, "draft-04/schema"),
    (Draft::V6, "draft-06/schema"),
    (Draft::V7, "draft-07/schema"),
    (Draft::V2019, "draft/2019-09/schema"),
    (Draft::V2020, "draft/2020-12/schema"),
    (Draft::V2020, "schema"),
];

/// How a keyword holds schemas.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    /// One schema, or a list of them.
    Directly,
    ByName,
    /// By name, and they count only where a reference leads to them.
    Definitions,
}

/// The keywords that hold schemas, each with the first draft in which Helm knows it.
const KEYWORDS: [(&str, Holds, Draft); 21] = [
    ("definitions", Holds::Definitions, Draft::V4),
    ("properties", Holds::ByName, Draft::V4),
    ("patternProperties", Holds::ByName, Draft::V4),
    ("dependencies", Holds::ByName, Draft::V4),
    ("additionalProperties", Holds::Directly, Draft::V4),
    ("items", Holds::Directly, Draft::V4),
    ("additionalItems", Holds::Directly, Draft::V4),
    ("allOf", Holds::Directly, Draft::V4),
    ("anyOf", Holds::Directly, Draft::V4),
    ("oneOf", Holds::Directly, Draft::V4),
    ("not", Holds::Directly, Draft::V4),
    ("contains", Holds::Directly, Draft::V6),
    ("propertyNames", Holds::Directly, Draft::V6),
    ("if", Holds::Directly, Draft::V7),
    ("then", Holds::Directly, Draft::V7),
    ("else", Holds::Directly, Draft::V7),
    ("$defs", Holds::Definitions, Draft::V2019),
    ("dependentSchemas", Holds::ByName, Draft::V2019),
    ("unevaluatedItems", Holds::Directly, Draft::V2019),
    ("unevaluatedProperties", Holds::Directly, Draft::V2019),
    ("prefixItems", Holds::Directly, Draft::V2020),
];

fn path_at_standard_host(url: &str) -> Option<&str> {
    let rest = url.strip_prefix("http://").or(url.strip_prefix("https://"))?;
    rest.strip_prefix("json-schema.org/")?.split('#').next()
}

/// Whether Helm would download `url`.
pub fn is_remote(url: &str) -> bool {
    let is_vocabulary = |path: &str| {
        ["draft/2019-09/meta/", "draft/2020-12/meta/"].iter().any(|it| path.starts_with(it))
    };
    (url.starts_with("http://") || url.starts_with("https://"))
        && Draft::named(url).is_none()
        && !path_at_standard_host(url).is_some_and(is_vocabulary)
}

impl Draft {
    /// The draft of a file with no `$schema`.
    pub const DEFAULT: Self = Self::V2020;

    /// The draft that a `$schema` names.
    pub fn named(url: &str) -> Option<Self> {
        let path = path_at_standard_host(url)?;
        DRAFTS.iter().find(|(_, own)| *own == path).map(|(draft, _)| *draft)
    }

    pub fn url(self) -> String {
        let path = DRAFTS.iter().find(|(draft, _)| *draft == self).map_or("schema", |it| it.1);
        format!("{}://json-schema.org/{path}", if self < Self::V2019 { "http" } else { "https" })
    }

    pub fn id_keyword(self) -> &'static str {
        if self == Self::V4 { "id" } else { "$id" }
    }

    /// In the older drafts, a `$ref` hides the keywords beside it.
    pub fn is_only_reference(self, schema: &Value) -> bool {
        self < Self::V2019 && schema.get("$ref").is_some()
    }

    /// The URL and the anchor in the id of `schema`. Either may be empty.
    pub fn id_of(self, schema: &Value) -> (&str, &str) {
        let id = schema[self.id_keyword()].as_str().filter(|_| !self.is_only_reference(schema));
        id.map_or(("", ""), |id| id.split_once('#').unwrap_or((id, "")))
    }

    /// The JSON pointers from `schema` to the schemas directly in it. Without `with_unused`, only
    /// to those that Helm compiles along with `schema`.
    pub fn subschemas(self, schema: &Value, with_unused: bool) -> Vec<String> {
        let mut pointers = Vec::new();
        for (keyword, holds, since) in KEYWORDS {
            let is_unused =
                holds == Holds::Definitions || since == Self::V4 && self.is_only_reference(schema);
            match (&schema[keyword], holds) {
                _ if since > self || is_unused && !with_unused => {}
                (Value::Array(list), Holds::Directly) => {
                    pointers.extend((0..list.len()).map(|index| format!("/{keyword}/{index}")));
                }
                (Value::Object(_), Holds::Directly) => pointers.push(format!("/{keyword}")),
                (Value::Object(named), _) => {
                    let names = named.keys().map(|it| it.replace('~', "~0").replace('/', "~1"));
                    pointers.extend(names.map(|name| format!("/{keyword}/{name}")));
                }
                _ => {}
            }
        }
        pointers
    }
}

/// The root of a file, or a schema with an id. The references in it start from its URL.
pub struct Resource {
    /// Unique among the resources of all documents.
    pub number: usize,
    pub pointer: String,
    pub url: Url,
    pub draft: Draft,
}

/// One file. Its schemas are known by their JSON pointers.
pub struct Document {
    pub json: Rc<Value>,
    /// The schemas whose ids and anchors have been noted.
    pub indexed: BTreeSet<String>,
    pub root: Rc<Resource>,
    pub resources: BTreeMap<String, Rc<Resource>>,
    pub resources_by_url: BTreeMap<Url, Rc<Resource>>,
    /// The pointer of each anchor, by the number of its resource and its name.
    pub anchors: BTreeMap<(usize, String), String>,
}

impl Document {
    /// `url` is where the file is from.
    pub fn new(url: Url, json: Rc<Value>, root: Resource) -> Self {
        let root = Rc::new(root);
        Self {
            json,
            indexed: BTreeSet::new(),
            resources: [(String::new(), root.clone())].into(),
            resources_by_url: [(url, root.clone()), (root.url.clone(), root.clone())].into(),
            anchors: BTreeMap::new(),
            root,
        }
    }

    /// The innermost resource at or around `pointer`.
    pub fn resource_at(&self, pointer: &str) -> Rc<Resource> {
        let outer = pointer.rmatch_indices('/').map(|(at, _)| &pointer[..at]);
        let found = [pointer].into_iter().chain(outer).find_map(|it| self.resources.get(it));
        found.unwrap_or(&self.root).clone()
    }

    /// The pointer to what the decoded `fragment` names in `resource`, if that exists.
    pub fn find(&self, resource: &Resource, fragment: &str) -> Option<String> {
        if fragment.is_empty() || fragment.starts_with('/') {
            let pointer = format!("{}{fragment}", resource.pointer);
            self.json.pointer(&pointer).map(|_| pointer)
        } else {
            self.anchors.get(&(resource.number, fragment.into())).cloned()
        }
    }

    /// Whether the root can have an id, which it needs once it is inside another file.
    pub fn root_takes_id(&self) -> bool {
        self.json.is_object() && !self.root.draft.is_only_reference(&self.json)
    }
}
