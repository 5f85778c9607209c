//! Converts the `provider` of a Flux source to `source.identity`.

use serde_json::{Value, json};

use crate::import::ImportContext;
use crate::spec_reader::{Refusal, SpecReader};

/// Null if `source`, from Flux's `namespace`, needs no identity or can have none.
pub(super) fn identity(
    reader: &mut SpecReader,
    source: &Value,
    namespace: &str,
    context: &ImportContext<'_>,
) -> Result<Value, Refusal> {
    let provider = reader.peek("provider").as_str().unwrap_or("generic").to_owned();
    let has_secret = !source["secretRef"].is_null();
    if provider == "generic" || provider == "github" || has_secret && source["bucket"].is_object() {
        reader.discard("provider");
    } else if has_secret || source["git"].is_object() {
        reader.drop_because(
            "provider",
            "identity is for registries and buckets, and replaces secretRef",
        );
    } else if let Some(name) = reader.text("serviceAccountName")? {
        reader.discard("provider");
        let own = &context.options.namespace;
        if own != namespace {
            let text = format!(
                "create the ServiceAccount {name} in {own} too, and let the cloud trust it"
            );
            reader.note("serviceAccountName", text);
        }
        return Ok(json!({"provider": provider, "serviceAccountName": name}));
    } else {
        reader.drop_because(
            "provider",
            "Freshet has no cloud identity of its own; name a ServiceAccount in source.identity",
        );
    }
    Ok(Value::Null)
}
