//! Selects objects by their labels, as the selectors of Kubernetes do.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Selects by labels. Everything that is set must match, so an empty selector selects all.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must have these values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Further requirements on the labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub match_expressions: Vec<LabelRequirement>,
}

/// A requirement on one label.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LabelRequirement {
    /// The name of the label.
    pub key: String,
    /// How the label is compared with `values`.
    pub operator: LabelOperator,
    /// The values for `In` and `NotIn`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

/// How a label is compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LabelOperator {
    /// The label has one of the values.
    In,
    /// The label is absent, or has none of the values.
    NotIn,
    /// The label is present.
    Exists,
    /// The label is absent.
    DoesNotExist,
}

impl LabelSelector {
    /// Whether `labels` satisfy the selector.
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        let holds = |LabelRequirement { key, operator, values }: &LabelRequirement| {
            let label = labels.get(key);
            match operator {
                LabelOperator::In => label.is_some_and(|it| values.contains(it)),
                LabelOperator::NotIn => label.is_none_or(|it| !values.contains(it)),
                LabelOperator::Exists => label.is_some(),
                LabelOperator::DoesNotExist => label.is_none(),
            }
        };
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(holds)
    }
}

/// In the syntax of `kubectl -l`.
impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let term = |LabelRequirement { key, operator, values }: &LabelRequirement| match operator {
            LabelOperator::In => format!("{key} in ({})", values.join(",")),
            LabelOperator::NotIn => format!("{key} notin ({})", values.join(",")),
            LabelOperator::Exists => key.clone(),
            LabelOperator::DoesNotExist => format!("!{key}"),
        };
        let terms: Vec<_> = labels.chain(self.match_expressions.iter().map(term)).collect();
        f.write_str(&terms.join(","))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_operator_means_what_it_means_in_kubernetes() {
        let labels = BTreeMap::from([("tier".to_owned(), "canary".to_owned())]);
        for (key, operator, text, matches) in [
            ("tier", "In", "tier=canary,tier in (canary,edge)", true),
            ("zone", "In", "tier=canary,zone in (canary,edge)", false),
            ("tier", "NotIn", "tier=canary,tier notin (canary,edge)", false),
            ("zone", "NotIn", "tier=canary,zone notin (canary,edge)", true),
            ("zone", "Exists", "tier=canary,zone", false),
            ("zone", "DoesNotExist", "tier=canary,!zone", true),
        ] {
            let term = json!({"key": key, "operator": operator, "values": ["canary", "edge"]});
            let selector = json!({"matchLabels": labels, "matchExpressions": [term]});
            let selector: LabelSelector = serde_json::from_value(selector).unwrap();
            assert_eq!((&*selector.to_string(), selector.matches(&labels)), (text, matches));
        }
    }
}
