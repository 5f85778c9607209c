//! Makes the set the field manager of a member that a restore or a person has created.
//!
//! The creator would otherwise keep every field that the template drops.

use serde_json::{Value, json};

/// What people set on a single member, and what must not end unasked.
const KEPT: [&[&str]; 2] = [&["f:spec", "f:suspend"], &["f:spec", "f:revision", "f:pin"]];

fn entries(member: &Value) -> impl Iterator<Item = &Value> {
    member["metadata"]["managedFields"].as_array().into_iter().flatten()
}

fn has_source(entry: &Value) -> bool {
    entry["fieldsV1"]["f:spec"]["f:source"].is_object()
}

/// Whether others have written the spec of `member`, and `manager` has never applied it.
pub fn needs_handover(member: &Value, manager: &str) -> bool {
    let is_own = |entry: &Value| entry["manager"] == manager && entry["operation"] == "Apply";
    entries(member).any(has_source) && !entries(member).any(is_own)
}

/// `managedFields` in which `manager` has the spec of those who have written the source.
pub fn handed_over(member: &Value, manager: &str) -> Vec<Value> {
    let (mut all, mut taken): (Vec<_>, _) = (entries(member).cloned().collect(), json!({}));
    for entry in all.iter_mut().filter(|it| has_source(it)) {
        let fields = &mut entry["fieldsV1"];
        let mut spec = json!({"f:spec": std::mem::replace(&mut fields["f:spec"], json!({}))});
        for path in KEPT {
            if spec.pointer(&format!("/{}", path.join("/"))).is_some() {
                let nested = |leaf| path.iter().rfold(leaf, |inner, key| json!({*key: inner}));
                json_patch::merge(&mut spec, &nested(Value::Null));
                json_patch::merge(fields, &nested(json!({})));
            }
        }
        json_patch::merge(&mut taken, &spec);
    }
    all.push(json!({
        "manager": manager,
        "operation": "Apply",
        "apiVersion": member["apiVersion"],
        "fieldsType": "FieldsV1",
        "fieldsV1": taken,
    }));
    all
}
