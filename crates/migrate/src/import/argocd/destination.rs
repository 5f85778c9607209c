//! Converts the destination of an Application, with the Secret of its cluster.

use freshet_manifest::to_yaml;
use serde_json::{Value, json};

use super::Application;
use crate::fields::{given, secret_text};
use crate::import::Converted;
use crate::spec_reader::{Refusal, SpecReader};

const OWN_SERVERS: [&str; 3] = [
    "https://kubernetes.default.svc",
    "https://kubernetes.default.svc:443",
    "https://kubernetes.default.svc.cluster.local",
];

pub(super) fn of(
    application: &Application<'_>,
    reader: &mut SpecReader,
    converted: &mut Converted,
) -> Result<Value, Refusal> {
    let namespace = reader.text("destination.namespace")?;
    let mut spec = json!({"keepNamespaces": namespace.is_some(), "targetNamespace": namespace});
    let (key, wanted) = match (reader.text("destination.server")?, reader.text("destination.name")?)
    {
        (Some(server), _) => ("server", server),
        (None, Some(name)) => ("name", name),
        (None, None) => return Err(reader.note_for("destination", "it has no server and no name")),
    };
    let is_same =
        |text: &str, other: &str| text.trim_end_matches('/') == other.trim_end_matches('/');
    let mut clusters = application.secrets("cluster");
    let cluster =
        clusters.find(|it| secret_text(it.body(), key).is_some_and(|it| is_same(&it, &wanted)));
    let server = cluster.and_then(|it| secret_text(it.body(), "server")).unwrap_or(wanted);
    if server == "in-cluster" || OWN_SERVERS.iter().any(|own| is_same(own, &server)) {
        return Ok(spec);
    }

    if cluster.is_some_and(|it| secret_text(it.body(), "namespaces").is_some()) {
        reader.note("destination", "not carried over: the cluster's Secret limits the namespaces");
    }
    let own_name = cluster.map_or_else(|| as_name(&server), |it| it.id().name.clone());
    let name = format!("{own_name}-kubeconfig");
    spec["kubeConfig"] = json!({"secretRef": {"name": name}});
    let advice = format!("create the Secret {name}, with a kubeconfig in its key value");
    let config =
        cluster.and_then(|it| serde_json::from_str(&secret_text(it.body(), "config")?).ok());
    match config.map(|config| kubeconfig(&server, &config)) {
        None => reader
            .note("destination", format!("the cluster's Secret is not in the input; {advice}")),
        Some(None) => {
            let why = "Freshet logs in to a cluster only with a token or a certificate, \
                with no proxy, and verifies its server";
            reader.hold("destination", format!("{why}; {advice}"));
        }
        Some(Some(kubeconfig)) => {
            drop(converted.secrets.insert(name, json!({"value": kubeconfig})));
        }
    }
    Ok(spec)
}

/// The host of a server, or the name of a cluster, as the name of an object.
fn as_name(text: &str) -> String {
    let host = url::Url::parse(text).ok().and_then(|url| url.host_str().map(str::to_owned));
    let name = host.as_deref().unwrap_or(text).to_lowercase();
    name.replace(|it: char| !it.is_ascii_alphanumeric(), "-").trim_matches('-').into()
}

/// `None` if Freshet would refuse the kubeconfig.
fn kubeconfig(server: &str, config: &Value) -> Option<String> {
    let tls = &config["tlsClientConfig"];
    let set = |pairs: &[(&str, &Value)]| -> Value {
        pairs.iter().filter_map(|(key, value)| Some((*key, given(value)?))).collect()
    };
    let user = set(&[
        ("token", &config["bearerToken"]),
        ("client-certificate-data", &tls["certData"]),
        ("client-key-data", &tls["keyData"]),
    ]);
    let cluster = set(&[
        ("server", &server.into()),
        ("certificate-authority-data", &tls["caData"]),
        ("tls-server-name", &tls["serverName"]),
    ]);
    let is_usable =
        user != json!({}) && tls["insecure"] != true && given(&config["proxyUrl"]).is_none();
    is_usable.then(|| {
        to_yaml(&json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "cluster", "cluster": cluster}],
            "users": [{"name": "user", "user": user}],
            "contexts": [{"name": "context", "context": {"cluster": "cluster", "user": "user"}}],
            "current-context": "context",
        }))
    })
}
