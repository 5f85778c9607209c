//! Chooses the rules for an object.

use serde_json::Value;

use crate::builtin::{self, is_builtin, job_has_finished};
use crate::object::{NOT_OBSERVED, Object, current_if};
use crate::{Health, custom};

impl Health {
    /// Judges `object`. The group and kind are passed in, because the items of a list do not have
    /// them.
    pub fn of(group: &str, kind: &str, object: &Value) -> Self {
        // The TTL controller deletes a finished Job in the foreground, which must not hide its result.
        let has_expired = || {
            (group, kind) == ("batch", "Job")
                && !object["spec"]["ttlSecondsAfterFinished"].is_null()
                && job_has_finished(object)
        };
        if !object["metadata"]["deletionTimestamp"].is_null() && !has_expired() {
            Self::InProgress("the object is being deleted".into())
        } else if (group, kind) == ("freshet.dev", "Component") {
            component(Object(object))
        } else if is_builtin(group) {
            builtin::judge(group, kind, Object(object))
        } else {
            custom::judge(group, kind, Object(object))
        }
    }
}

/// Whether the object is a custom resource with no status, and no rule says what to make of that.
/// [`Health::of`] calls such an object healthy.
pub fn is_unreported(group: &str, kind: &str, object: &Value) -> bool {
    !is_builtin(group)
        && (group, kind) != ("freshet.dev", "Component")
        && !Object(object).has_status()
        && custom::is_without_rule(group, kind, Object(object))
}

/// Whether the object is a custom resource whose status does not say which spec it describes. Just after
/// a change, such a status is still that of the earlier spec.
pub fn has_undated_status(group: &str, kind: &str, object: &Value) -> bool {
    !is_builtin(group)
        && Object(object).has_status()
        && !custom::names_generation(group, kind, Object(object))
}

fn component(component: Object) -> Health {
    let ready = component.condition("Ready");
    if component.is_status_stale() {
        return Health::InProgress(NOT_OBSERVED.into());
    }
    let is_observed = ready.0["observedGeneration"].as_i64() == component.generation();
    current_if(ready.is_true() && is_observed, "not ready")
}
