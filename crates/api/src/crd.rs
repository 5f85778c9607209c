//! Generates the CRDs from the Rust types.

use kube::CustomResourceExt;
use serde_json::Value;

use crate::{Component, ComponentSet, Notifier};

/// The name of the Component CRD.
pub const CRD_NAME: &str = "components.freshet.dev";

/// The CustomResourceDefinition of Components, as JSON.
pub fn crd() -> Value {
    crd_of::<Component>()
}

/// All CustomResourceDefinitions, as JSON. That of Components is the first.
pub fn crds() -> Vec<Value> {
    vec![crd(), crd_of::<ComponentSet>(), crd_of::<Notifier>()]
}

fn crd_of<K: CustomResourceExt>() -> Value {
    let mut crd = serde_json::json!(K::crd());
    drop_null_choices(&mut crd);
    crd
}

/// Removes null from every enum, because kubectl's validation refuses it there. `nullable` goes
/// too, so the server drops a null value.
fn drop_null_choices(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            if let Some(Value::Array(choices)) = fields.get_mut("enum") {
                choices.retain(|choice| !choice.is_null());
                fields.remove("nullable");
            }
            fields.values_mut().for_each(drop_null_choices);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_null_choices),
        _ => {}
    }
}
