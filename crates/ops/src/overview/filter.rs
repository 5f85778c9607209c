//! Choosing among summaries by words, namespace, labels, cluster and state. No I/O.

use freshet_api::{LabelOperator, LabelRequirement, LabelSelector};
use serde::{Deserialize, Serialize};

use super::state::State;
use super::summary::Summary;

/// The value of [`Filter::cluster`] for the cluster that the Components are in.
pub const IN_CLUSTER: &str = "in-cluster";

/// What a person has typed or chosen. An empty field matches everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// Words that must all occur in the name, the cause, the source or the revision, in any case.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub q: String,
    /// A namespace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Requirements with commas between them: `key=value`, `key!=value`, `key` or `!key`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub label: String,
    /// A [`Summary::cluster`], or [`IN_CLUSTER`].
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cluster: String,
    /// A [`State::word`], in any case.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub state: String,
}

/// Why a filter cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FilterError {
    /// This part of the label selector has none of the known forms.
    #[error("{0:?} is not a label requirement; write key=value, key!=value, key or !key")]
    Label(String),
    /// No state has this name.
    #[error("{0:?} is not a state; the states are {all}", all = State::ALL.map(State::word).join(", "))]
    State(String),
}

impl Filter {
    /// The test for one summary.
    pub fn matcher(&self) -> Result<impl Fn(&Summary) -> bool, FilterError> {
        let state = State::ALL.into_iter().find(|it| it.word().eq_ignore_ascii_case(&self.state));
        if state.is_none() && !self.state.is_empty() {
            return Err(FilterError::State(self.state.clone()));
        }
        let parts = self.label.split(',').map(str::trim).filter(|part| !part.is_empty());
        let match_expressions = parts.map(requirement).collect::<Result<_, _>>()?;
        let labels = LabelSelector { match_expressions, ..LabelSelector::default() };
        let words: Vec<_> = self.q.split_whitespace().map(str::to_lowercase).collect();
        Ok(move |summary: &Summary| {
            let allows = |wanted: &str, own: &str| wanted.is_empty() || wanted == own;
            state.is_none_or(|state| state == summary.state)
                && allows(&self.namespace, &summary.name.namespace)
                && allows(&self.cluster, summary.cluster.as_deref().unwrap_or(IN_CLUSTER))
                && labels.matches(&summary.labels)
                && (words.is_empty() || {
                    let text = searchable_text(summary);
                    words.iter().all(|word| text.contains(word))
                })
        })
    }
}

fn requirement(text: &str) -> Result<LabelRequirement, FilterError> {
    let (key, operator, value) = if let Some((key, value)) = text.split_once("!=") {
        (key, LabelOperator::NotIn, Some(value))
    } else if let Some((key, value)) = text.split_once("==").or(text.split_once('=')) {
        (key, LabelOperator::In, Some(value))
    } else if let Some(key) = text.strip_prefix('!') {
        (key, LabelOperator::DoesNotExist, None)
    } else {
        (text, LabelOperator::Exists, None)
    };
    let (key, value) = (key.trim(), value.map(str::trim));
    let is_word = |it: &str| it.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    if key.is_empty() || !is_word(key) || !value.is_none_or(is_word) {
        return Err(FilterError::Label(text.into()));
    }
    let values = value.into_iter().map(Into::into).collect();
    Ok(LabelRequirement { key: key.into(), operator, values })
}

fn searchable_text(summary: &Summary) -> String {
    let name = format!("{}/{}", summary.name.namespace, summary.own_name());
    let mut parts = vec![&name, &summary.cause];
    parts.extend(summary.reason.iter().chain(&summary.cluster));
    if let Some(report) = summary.component().map(|it| &it.report) {
        parts.extend(report.source.iter().flat_map(|source| &source.location));
        if let Some(applied) = &report.applied {
            parts.extend([&applied.digest].into_iter().chain(&applied.version));
            parts.extend(applied.commit.iter().flat_map(|it| [&it.id, &it.subject]));
        }
    }
    parts.iter().map(|part| part.to_lowercase() + " ").collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixture::{digest, object};

    fn matches(filter: Value) -> Result<bool, FilterError> {
        let spec = json!({"kubeConfig": {"secretRef": {"name": "paris-kubeconfig"}}});
        let applied = json!({"digest": digest('a'), "version": "v1.2", "commit": {"id": "c0ffee"}});
        let mut object = object(&spec, &json!({"appliedRevision": applied}));
        object["metadata"]["labels"] = json!({"team": "pay", "a.test/tier": "web"});
        let filter: Filter = serde_json::from_value(filter).unwrap();
        Ok(filter.matcher()?(&Summary::of_component(&object)))
    }

    #[test]
    fn each_field_narrows_the_choice() {
        for (field, matching, others) in [
            ("q", &["", "SHOP/a", " v1.2  c0ffee ", "a.test"][..], &["app other"][..]),
            ("namespace", &["shop"], &["sho"]),
            ("cluster", &["paris"], &[IN_CLUSTER, "rome"]),
            ("state", &["unknown", "Unknown"], &["ready"]),
            (
                "label",
                &["team=pay", "team == pay, a.test/tier,", "!env,team!=shop"],
                &["team=", "team=pay,env", "!team", "team!=pay"],
            ),
        ] {
            for value in matching.iter().chain(others) {
                assert_eq!(matches(json!({field: value})), Ok(matching.contains(value)), "{value}");
            }
        }
    }

    #[test]
    fn a_filter_that_is_not_understood_is_an_error() {
        for label in ["team in (pay)", "=pay", "team=a=b"] {
            assert_eq!(matches(json!({"label": label})), Err(FilterError::Label(label.into())));
        }
        assert_eq!(matches(json!({"state": "red"})), Err(FilterError::State("red".into())));
    }
}
