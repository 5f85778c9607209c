//! Which admission rule has refused a write, and whether a new manifest would let that write pass. No I/O.

use std::collections::BTreeSet;

use freshet_manifest::ObjectId;
use serde_json::Value;

const GROUP: &str = "admissionregistration.k8s.io";

/// A write that admission has refused.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum AdmissionRefusal {
    /// The API server got no answer from this webhook.
    WebhookDown(String),
    /// This webhook has denied the write.
    WebhookDenial(String),
    /// A `ValidatingAdmissionPolicy` has denied the write: its name, and the name of its binding.
    PolicyDenial(String, String),
}

/// What a new manifest does to the rule that has refused a write.
#[derive(Debug, PartialEq)]
pub(crate) enum Change {
    /// The write would be refused as before.
    None,
    /// The write may pass once this body is applied.
    Relaxes(Value),
}

impl AdmissionRefusal {
    /// Finds the refusal in a message that quotes the API server. The server names the rule nowhere else.
    pub fn in_message(message: &str) -> Option<Self> {
        let between = |start: &str, end: &str| {
            Some(message.split_once(start)?.1.split_once(end)?.0.to_owned())
        };
        let policy = || {
            let binding = between("' with binding '", "' denied request")?;
            Some(Self::PolicyDenial(between("ValidatingAdmissionPolicy '", "'")?, binding))
        };
        (between("failed calling webhook \"", "\"").map(Self::WebhookDown))
            .or_else(|| between("admission webhook \"", "\" denied").map(Self::WebhookDenial))
            .or_else(policy)
    }

    /// Whether the object with this identity can be the one that has the rule.
    pub(crate) fn may_be_in(&self, id: &ObjectId) -> bool {
        match self {
            Self::WebhookDown(_) | Self::WebhookDenial(_) => {
                id.group == GROUP && id.kind.ends_with("WebhookConfiguration")
            }
            Self::PolicyDenial(policy, binding) => {
                id.is(GROUP, "ValidatingAdmissionPolicy") && id.name == *policy
                    || id.is(GROUP, "ValidatingAdmissionPolicyBinding") && id.name == *binding
            }
        }
    }

    /// Whether `live`, for which [`Self::may_be_in`] is true, has the rule.
    pub(crate) fn is_in(&self, live: &Value) -> bool {
        matches!(self, Self::PolicyDenial(..)) || self.webhook_in(live).is_some()
    }

    /// The webhook that has refused, in a configuration.
    pub(crate) fn webhook_in<'a>(&self, configuration: &'a Value) -> Option<&'a Value> {
        let (Self::WebhookDown(name) | Self::WebhookDenial(name)) = self else { return None };
        items(&configuration["webhooks"]).find(|webhook| webhook["name"] == **name)
    }

    /// What replacing `live`, which has the rule, with `new` does.
    pub(crate) fn change(&self, live: &Value, mut new: Value) -> Change {
        let relaxes = match (self.webhook_in(live), self.webhook_in(&new)) {
            (Some(old), Some(new)) => self.relaxes(old, new),
            (Some(_), None) => true,
            // Only the server can tell what other expressions would say.
            (None, _) => !is_within(&new["spec"], &live["spec"]),
        };
        // A webhook that the revision adds may have no server yet, so it waits for its turn.
        if let Some(webhooks) = new.get_mut("webhooks").and_then(Value::as_array_mut) {
            webhooks.retain(|it| items(&live["webhooks"]).any(|old| old["name"] == it["name"]));
        }
        if relaxes { Change::Relaxes(new) } else { Change::None }
    }

    fn relaxes(&self, old: &Value, new: &Value) -> bool {
        let differs = |field: &str| !is_within(&new[field], &old[field]);
        let matches_less = ["namespaceSelector", "objectSelector", "matchConditions"].map(differs);
        let is_mended = new["failurePolicy"] == "Ignore" || differs("clientConfig");
        let kept = operations(new);
        let is_kept = |old: &[&str; 3]| {
            kept.iter().any(|new| new.iter().zip(old).all(|(new, old)| new == old || *new == "*"))
        };
        matches_less.contains(&true)
            || !operations(old).iter().all(is_kept)
            || matches!(self, Self::WebhookDown(_)) && is_mended
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

/// Each operation, group and resource that a webhook is called for.
fn operations(webhook: &Value) -> BTreeSet<[&str; 3]> {
    let of_rule = |rule| {
        let rule: &Value = rule;
        let words = |field: &str| items(&rule[field]).filter_map(Value::as_str);
        itertools::iproduct!(words("operations"), words("apiGroups"), words("resources"))
    };
    items(&webhook["rules"]).flat_map(of_rule).map(Into::into).collect()
}

/// Whether `live` has all that `manifest` says. The server adds defaults, so the two are seldom equal.
fn is_within(manifest: &Value, live: &Value) -> bool {
    match manifest {
        Value::Null => true,
        Value::Object(map) => map.iter().all(|(key, value)| is_within(value, &live[key])),
        Value::Array(list) => {
            list.len() == items(live).count()
                && list.iter().zip(items(live)).all(|(a, b)| is_within(a, b))
        }
        _ => manifest == live,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::AdmissionRefusal::{PolicyDenial, WebhookDenial, WebhookDown};
    use super::*;

    #[test]
    fn the_rule_is_read_from_the_words_of_the_api_server() {
        for (message, refusal) in [
            (
                r#"x: Internal error occurred: failed calling webhook "a.test": EOF"#,
                Some(WebhookDown("a.test".into())),
            ),
            (
                r#"admission webhook "a.test" denied the request: "no""#,
                Some(WebhookDenial("a.test".into())),
            ),
            (
                "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no",
                Some(PolicyDenial("p".into(), "b".into())),
            ),
            ("exceeded quota: secrets", None),
        ] {
            assert_eq!(AdmissionRefusal::in_message(message), refusal, "{message}");
        }
    }

    fn configuration(change: &Value) -> Value {
        let rule = json!({"operations": ["CREATE"], "apiGroups": [""], "resources": ["secrets"]});
        let mut webhook =
            json!({"name": "a", "clientConfig": {"url": "https://a"}, "rules": [rule]});
        json_patch::merge(&mut webhook, change);
        json!({"webhooks": [webhook]})
    }

    #[test]
    fn only_a_change_that_may_let_the_write_pass_relaxes_a_webhook() {
        let live = configuration(&json!({"failurePolicy": "Fail", "objectSelector": {}}));
        let rules = |resource| json!({"rules": [{"operations": ["*"], "apiGroups": [""], "resources": [resource]}]});
        for (change, when_down, when_denied) in [
            (json!({}), false, false),
            (json!({"timeoutSeconds": 3}), false, false),
            (rules("*"), false, false),
            (rules("pods"), true, true),
            (json!({"name": "b"}), true, true),
            (json!({"objectSelector": {"matchLabels": {"a": "b"}}}), true, true),
            (json!({"failurePolicy": "Ignore"}), true, false),
            (json!({"clientConfig": {"url": "https://b"}}), true, false),
        ] {
            let relaxes =
                |it: AdmissionRefusal| it.change(&live, configuration(&change)) != Change::None;
            let found = [WebhookDown("a".into()), WebhookDenial("a".into())].map(relaxes);
            assert_eq!(found, [when_down, when_denied], "{change}");
        }
    }

    #[test]
    fn a_webhook_that_the_revision_adds_is_not_applied_first() {
        let (live, new) = (configuration(&json!({})), configuration(&json!({"name": "b"})));
        assert_eq!(
            WebhookDown("a".into()).change(&live, new),
            Change::Relaxes(json!({"webhooks": []}))
        );
    }
}
