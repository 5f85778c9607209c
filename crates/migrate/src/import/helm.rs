//! Converts a release that `helm install` has made. Its values may be secret, and nothing marks
//! those that are. So a value goes into a Secret unless it is known to be harmless.

use freshet_manifest::{Object, to_yaml};
use serde_json::{Map, Value, json};

use super::{Converted, ImportContext, refuse_login_in};
use crate::fields::namespace_of;
use crate::spec_reader::{Refusal, SpecReader};

/// Keys whose text or number is no secret.
const HARMLESS_KEYS: [&str; 26] = [
    "accessMode",
    "accessModes",
    "className",
    "containerPort",
    "cpu",
    "digest",
    "effect",
    "fullnameOverride",
    "ingressClassName",
    "logLevel",
    "maxReplicas",
    "memory",
    "minReplicas",
    "nameOverride",
    "operator",
    "port",
    "priorityClassName",
    "pullPolicy",
    "replicaCount",
    "replicas",
    "size",
    "storageClass",
    "storageClassName",
    "tag",
    "targetPort",
    "type",
];
/// Everything below a key with one of these words is taken to be secret.
const SECRET_WORDS: [&str; 6] = ["auth", "credential", "key", "pass", "secret", "token"];

/// Where the chart of a release is.
pub struct ChartRepository {
    pub url: String,
    /// The keys of the Secret that the repository needs.
    pub login: Map<String, Value>,
}

pub(super) fn convert(
    object: &Object,
    reader: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<Converted, Refusal> {
    let (chart, version) = (reader.required("chart")?, reader.required("version")?);
    let Some(ChartRepository { url, login }) = context.repositories.get(object.id()) else {
        let why = format!(
            "Helm does not record where the chart {chart} came from; pass --repository {chart}=URL"
        );
        return Err(reader.note_for("chart", why));
    };
    refuse_login_in(url, "chart", reader)?;
    let url = url.trim_end_matches('/');
    let registry = url.strip_suffix(&format!("/{chart}")).filter(|it| it.starts_with("oci://"));
    let host = url.strip_prefix("oci://").and_then(|it| it.split([':', '/']).next());
    let source = json!({
        "repository": registry.unwrap_or(url),
        "chart": chart,
        "version": version,
        "plainHttp": matches!(host, Some("localhost" | "127.0.0.1")),
    });
    let status = reader.required("status")?;
    if status != "deployed" {
        let why = format!("the last revision of the release is {status}, and may not work");
        reader.hold("status", why);
    }

    let (harmless, secret) = split(reader.take("values")?.unwrap_or_default());
    let name = format!("{}-values", context.names.of(object.id()));
    let mut converted = Converted::from(json!({
        "source": {"helm": source, "interval": "10m"},
        "targetNamespace": namespace_of(object.id()),
        "helmRelease": {
            "name": object.id().name,
            "exactIntegers": reader.flag("exactIntegers")?,
            "values": Some(harmless).filter(|it| !it.is_empty()),
            "valuesFrom": (!secret.is_empty()).then(|| json!([{"secretRef": {"name": name}}])),
        },
    }));
    if !secret.is_empty() {
        converted.secrets.insert(name, json!({"values.yaml": to_yaml(&secret.into())}));
    }
    if !login.is_empty() {
        let name = format!("{}-repository", context.names.of(object.id()));
        reader.note("chart", format!("the Secret {name} has your own login from helm repo add"));
        converted.specs[0].1["source"]["secretRef"] = json!({"name": name});
        converted.secrets.insert(name, login.clone().into());
    }
    Ok(converted)
}

/// The harmless values, and the others. A list stays in one piece, because Helm merges no lists.
fn split(values: Map<String, Value>) -> (Map<String, Value>, Map<String, Value>) {
    let (mut harmless, mut secret) = (Map::new(), Map::new());
    for (key, value) in values {
        match value {
            value if is_harmless(&key, &value) => drop(harmless.insert(key, value)),
            Value::Object(fields) if !sounds_secret(&key) => {
                let (own, others) = split(fields);
                harmless.extend((!own.is_empty()).then(|| (key.clone(), own.into())));
                secret.insert(key, others.into());
            }
            value => drop(secret.insert(key, value)),
        }
    }
    (harmless, secret)
}

/// A null goes into the Secret, because `kubectl apply` would drop it from a Component.
fn is_harmless(key: &str, value: &Value) -> bool {
    match value {
        Value::Bool(_) => true,
        _ if sounds_secret(key) => false,
        Value::Null => false,
        Value::Number(_) | Value::String(_) => HARMLESS_KEYS.contains(&key),
        Value::Array(items) => items.iter().all(|item| is_harmless(key, item)),
        Value::Object(fields) => fields.iter().all(|(key, value)| is_harmless(key, value)),
    }
}

fn sounds_secret(key: &str) -> bool {
    SECRET_WORDS.iter().any(|word| key.to_lowercase().contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_known_to_be_harmless_stays_out_of_the_secret() {
        let values = json!({
            "replicaCount": 2,
            "pin": 1234,
            "dropped": null,
            "image": {"tag": "v1", "repository": "user:word@host"},
            "auth": {"type": "hunter2"},
            "ingress": {"enabled": true},
            "ports": [{"port": 80}],
            "env": [{"port": 80}, {"value": "hunter2"}],
        });
        let (harmless, secret) = split(serde_json::from_value(values).unwrap());
        assert_eq!(
            Value::from(harmless),
            json!({"replicaCount": 2, "image": {"tag": "v1"}, "ingress": {"enabled": true}, "ports": [{"port": 80}]})
        );
        assert_eq!(secret.keys().collect::<Vec<_>>(), ["auth", "dropped", "env", "image", "pin"]);
    }
}
