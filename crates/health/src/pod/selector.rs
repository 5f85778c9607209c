//! Label selectors: as a query for the API server, and as a test of one pod.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::container::{items, text};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selector {
    pub labels: BTreeMap<String, String>,
    expressions: Vec<Value>,
}

impl Selector {
    /// From `matchLabels` and `matchExpressions`.
    pub fn of(selector: &Value) -> Self {
        let expressions = items(&selector["matchExpressions"]).cloned().collect();
        Self { expressions, ..Self::of_labels(&selector["matchLabels"]) }
    }

    pub fn of_labels(labels: &Value) -> Self {
        let labels = labels.as_object().into_iter().flatten();
        let labels = labels.map(|(key, value)| (key.clone(), text(value).to_owned()));
        Self { labels: labels.collect(), expressions: Vec::new() }
    }

    pub fn matches(&self, labels: &Value) -> bool {
        let holds = |expression: &Value| {
            let label = &labels[text(&expression["key"])];
            let is_listed = items(&expression["values"]).any(|value| value == label);
            match text(&expression["operator"]) {
                "In" => is_listed,
                "NotIn" => !is_listed,
                "DoesNotExist" => label.is_null(),
                _ => !label.is_null(),
            }
        };
        self.labels.iter().all(|(key, value)| labels[key] == **value)
            && self.expressions.iter().all(holds)
    }

    /// A query that selects at least what each of `selectors` does. A query has no "or", so it has only
    /// what they share.
    pub fn covering(selectors: &[&Self]) -> String {
        let Some(first) = selectors.first() else { return String::new() };
        let labels = first.labels.keys().filter_map(|key| {
            let values = selectors.iter().map(|it| it.labels.get(key).map(String::as_str));
            let values: Vec<_> = values.collect::<Option<BTreeSet<_>>>()?.into_iter().collect();
            Some(match &values[..] {
                [value] => format!("{key}={value}"),
                values => format!("{key} in ({})", values.join(",")),
            })
        });
        let is_shared = |it: &&Value| selectors.iter().all(|other| other.expressions.contains(it));
        let expressions = first.expressions.iter().filter(is_shared).map(|expression| {
            let key = text(&expression["key"]);
            let values = items(&expression["values"]).map(text).collect::<Vec<_>>().join(",");
            match text(&expression["operator"]) {
                "In" => format!("{key} in ({values})"),
                "NotIn" => format!("{key} notin ({values})"),
                "DoesNotExist" => format!("!{key}"),
                _ => key.into(),
            }
        });
        labels.chain(expressions).collect::<Vec<_>>().join(",")
    }
}
