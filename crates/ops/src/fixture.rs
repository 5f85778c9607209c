//! Components for unit tests.

use freshet_lifecycle::ObservedComponent;
use freshet_reason::Reason;
use serde_json::{Value, json};

const TIME: &str = "2026-01-01T00:00:00Z";

/// A whole digest that repeats one hex digit.
pub fn digest(digit: char) -> String {
    format!("sha256:{}", digit.to_string().repeat(64))
}

/// `shop/app` at generation 2. The fields of `spec` and `status` replace those of a Component with
/// an HTTP source whose spec is answered.
pub fn object(spec: &Value, status: &Value) -> Value {
    let mut object = json!({
        "metadata": {"namespace": "shop", "name": "app", "uid": "1", "generation": 2},
        "spec": {"source": {"http": {"url": "https://a.test/app.yaml"}}},
        "status": {"observedGeneration": 2, "recordNamespace": "freshet-system"},
    });
    for (part, fields) in [("spec", spec), ("status", status)] {
        for (key, value) in fields.as_object().unwrap() {
            object[part][key] = value.clone();
        }
    }
    // A status that cannot be read would be taken as empty, and the test would prove nothing.
    serde_json::from_value::<freshet_api::ComponentStatus>(object["status"].clone()).unwrap();
    object
}

/// As [`object`], parsed.
pub fn component(spec: &Value, status: &Value) -> ObservedComponent {
    let component = ObservedComponent::new(&object(spec, status));
    assert!(component.spec.is_ok(), "{spec}");
    component
}

/// Its message is `why`.
pub fn condition(name: &str, status: &str, reason: Reason) -> Value {
    json!({
        "type": name, "status": status, "reason": reason.as_str(), "message": "why",
        "observedGeneration": 2, "lastTransitionTime": TIME,
    })
}

/// An entry whose digest repeats `digit`.
pub fn history_entry(number: i64, digit: char, outcome: &str) -> Value {
    json!({
        "revision": number, "digest": digest(digit), "time": TIME, "cause": "SourceChanged",
        "outcome": outcome, "created": 0, "configured": 0, "deleted": 0,
    })
}

/// For `appliedRevision`, `availableRevision`, `pendingRevision` or `rejectedRevision`.
pub fn revision(digit: char) -> Value {
    json!({"digest": digest(digit), "created": 0, "configured": 1, "deleted": 0})
}

/// About ConfigMap `shop/a`. Its message is `refused`.
pub fn failure(reason: Reason) -> Value {
    json!({
        "apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "a",
        "reason": reason.as_str(), "message": "refused",
    })
}

/// A revision or an entry of the history, with a content digest that repeats `digit`.
pub fn with_content(mut revision: Value, digit: char) -> Value {
    revision["contentDigest"] = digest(digit).into();
    revision
}
