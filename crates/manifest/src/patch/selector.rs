//! Selects the objects that a patch applies to.

use regex::{Regex, RegexBuilder};
use serde_json::Value;

use crate::{LabelSelector, Object, Problem};

const MAX_PATTERN_BYTES: usize = 1 << 20;

/// Selects the objects that match every field that is set.
///
/// As in kustomize, the first five fields are regular expressions that must match the whole value.
#[derive(Debug, Clone, Default)]
pub struct ObjectSelector {
    /// The API group.
    pub group: Option<String>,
    /// The version, without the group.
    pub version: Option<String>,
    /// The kind.
    pub kind: Option<String>,
    /// The object's name.
    pub name: Option<String>,
    /// The object's namespace, either now or as its manifest declared it.
    pub namespace: Option<String>,
    /// A selector in the syntax of `kubectl -l`.
    pub label_selector: Option<String>,
    /// A selector for annotations, in the same syntax.
    pub annotation_selector: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Matcher {
    /// Group, version, kind, name and namespace.
    patterns: [Option<Regex>; 5],
    labels: LabelSelector,
    annotations: LabelSelector,
}

impl ObjectSelector {
    /// The selector that a merge patch implies by its own fields. Only `kind` is required.
    pub(super) fn named_by(patch: &Value) -> Option<Self> {
        let exactly = |value: &Value| value.as_str().map(regex::escape);
        let api_version = patch["apiVersion"].as_str();
        let (group, version) = api_version.map(|it| it.split_once('/').unwrap_or(("", it))).unzip();
        Some(Self {
            group: group.map(|group| format!("({})", regex::escape(group))),
            version: version.map(regex::escape),
            kind: Some(exactly(&patch["kind"])?),
            name: exactly(&patch["metadata"]["name"]),
            namespace: exactly(&patch["metadata"]["namespace"]),
            ..Self::default()
        })
    }

    pub(super) fn compile(&self) -> Result<Matcher, Problem> {
        let pattern = |field: &str, text: &Option<String>| {
            let text = text.as_ref().filter(|text| !text.is_empty());
            text.map(|text| {
                RegexBuilder::new(&format!("^(?:{text})$")).size_limit(MAX_PATTERN_BYTES).build()
            })
            .transpose()
            .map_err(|_| {
                Problem::Patch(format!("target.{field} is not a valid regular expression"))
            })
        };
        let selector = |field: &str, text: &Option<String>| {
            let parsed = text.as_deref().unwrap_or_default().parse();
            parsed.map_err(|why| Problem::Patch(format!("target.{field} {why}")))
        };
        Ok(Matcher {
            patterns: [
                pattern("group", &self.group)?,
                pattern("version", &self.version)?,
                pattern("kind", &self.kind)?,
                pattern("name", &self.name)?,
                pattern("namespace", &self.namespace)?,
            ],
            labels: selector("labelSelector", &self.label_selector)?,
            annotations: selector("annotationSelector", &self.annotation_selector)?,
        })
    }
}

impl Matcher {
    /// A relocated object matches both its old and its new namespace.
    pub fn matches(&self, object: &Object) -> bool {
        let fits = |pattern: &Option<Regex>, word: Option<&str>| {
            pattern.as_ref().is_none_or(|pattern| word.is_some_and(|word| pattern.is_match(word)))
        };
        let [group, version, kind, name, namespace] = &self.patterns;
        let id = object.id();
        let metadata = &object.body()["metadata"];
        fits(kind, Some(&id.kind))
            && fits(name, Some(&id.name))
            && fits(group, Some(&id.group))
            && fits(version, Some(object.version()))
            && (fits(namespace, id.namespace.as_deref())
                || fits(namespace, object.declared_namespace()))
            && self.labels.matches(&metadata["labels"])
            && self.annotations.matches(&metadata["annotations"])
    }
}
