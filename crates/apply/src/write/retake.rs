//! Repairs a ConfigMap or a Secret from its metadata alone, with no read.
//!
//! Whoever changes or removes a key takes it from us, and `managedFields` shows that. If nothing else is
//! amiss, one apply is the whole repair. In every other case the object is read.

use serde_json::Value;

use super::{Outcome, WriteStep, Writer, is_unmet_precondition, refuse_if_terminating};
use crate::live::refuse_if_paused;
use crate::managed_fields::{self, FieldManager, managers};
use crate::{Drift, Failure};

impl Writer<'_> {
    /// `seen` has the object's metadata. `None` if the object must be read.
    pub(super) async fn retake(
        &self,
        step: &WriteStep,
        seen: &Value,
        manifest: &Value,
    ) -> Result<Option<Outcome>, Failure> {
        let is_plain = step.crd.is_none()
            && step.restored.is_none()
            && step.ignored.is_empty()
            && self.own_uid(seen).is_some()
            && refuse_if_terminating(seen).and(refuse_if_paused(seen)).is_ok();
        if !is_plain || !has_only_lost_keys(seen, manifest) {
            return Ok(None);
        }
        let mut body = manifest.clone();
        body["metadata"]["resourceVersion"] = seen["metadata"]["resourceVersion"].clone();
        match self.context.client.apply::<Value>(&step.path(), &body).await {
            // An object that was deleted meanwhile is created, whatever the precondition.
            Ok((live, true)) => {
                Ok(Some(Outcome::Written { live, created: true, repaired: Some(Drift::Deleted) }))
            }
            Ok((live, created)) => {
                let repaired = Drift::between(seen, managed_fields::regained(seen, &live));
                Ok(Some(Outcome::Written { live, created, repaired }))
            }
            Err(error) if error.is_refusal() || is_unmet_precondition(&error) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

/// Whether we have lost a key of `manifest`, and nobody has added a field by hand.
fn has_only_lost_keys(seen: &Value, manifest: &Value) -> bool {
    let Some(ours) = managers(seen).find(|it| it.is_ours()) else { return false };
    let has_lost_key = ["data", "binaryData"].into_iter().any(|map| {
        let mut keys = manifest[map].as_object().into_iter().flat_map(|it| it.keys());
        keys.any(|key| !ours.owns_key(map, key))
    });
    let mut manual = managers(seen).filter(|it| it.is_manual()).flat_map(FieldManager::fields);
    has_lost_key && manual.all(|field| field.find(manifest).1.is_some())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_lost_key_with_nothing_added_by_hand_needs_no_read() {
        let manifest = json!({"data": {"a": "1", "b": "2"}});
        let entry = |manager: &str, operation: &str, keys: &[&str]| {
            let keys: Value = keys.iter().map(|key| (format!("f:{key}"), json!({}))).collect();
            json!({"manager": manager, "operation": operation, "fieldsV1": {"f:data": keys}})
        };
        for (ours, manager, theirs, expected) in [
            (&["a"][..], "kubectl-edit", &["b"][..], true),
            (&["a"], "controller", &["c"], true),
            (&["a"], "kubectl-edit", &["b", "c"], false),
            (&["a", "b"], "kubectl", &["b"], false),
            (&["a", "b"], "controller", &["c"], false),
        ] {
            let entries = [entry("freshet", "Apply", ours), entry(manager, "Update", theirs)];
            let seen = json!({"metadata": {"managedFields": entries}});
            assert_eq!(has_only_lost_keys(&seen, &manifest), expected, "{seen}");
        }
    }
}
