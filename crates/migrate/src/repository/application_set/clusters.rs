//! The parameters that Argo CD's generator `clusters` gives.

use std::collections::BTreeMap;

use freshet_api::LabelSelector;
use freshet_manifest::Object;
use serde::Deserialize;
use serde_json::{Value, json};

use super::template::normalized;
use crate::fields::{entries, label, secret_text, text};
use crate::input::ImportInput;

const OWN_SERVER: &str = "https://kubernetes.default.svc";

/// `input` has the clusters' Secrets, which are in the namespace of the ApplicationSet `set`.
pub fn parameters(
    input: &ImportInput,
    set: &Object,
    settings: &Value,
) -> Result<Vec<Value>, String> {
    let is_cluster =
        |it: &&Object| label(it.body(), "argocd.argoproj.io/secret-type") == Some("cluster");
    let secrets = input.all("", "Secret", set.id().namespace.as_deref()).filter(is_cluster);
    let secrets: Vec<_> = secrets.map(Object::body).collect();
    if secrets.is_empty() && !input.is_live || settings["flatList"] == true {
        return Err("the generator clusters needs more than files".into());
    }
    let selector = Option::<LabelSelector>::deserialize(&settings["selector"]);
    let selector = selector.map_err(|_| "the selector is not valid")?.unwrap_or_default();
    let mut all = Vec::new();
    for secret in secrets {
        let metadata = &secret["metadata"];
        let labels = entries(&metadata["labels"]).map(|(key, it)| (key.clone(), text(it).into()));
        if selector.matches(&labels.collect::<BTreeMap<_, _>>()) {
            let [name, server, project] =
                ["name", "server", "project"].map(|it| secret_text(secret, it));
            let server = server.ok_or("the Secret of a cluster has no server that can be read")?;
            let mut own = of_cluster(&name.unwrap_or_default(), &server);
            own["project"] = project.unwrap_or_default().into();
            for field in ["labels", "annotations"].into_iter().filter(|it| metadata[it].is_object())
            {
                own["metadata"][field] = metadata[field].clone();
            }
            all.push(own);
        }
    }
    // Argo CD's own cluster needs no Secret, and then has no labels.
    if selector == LabelSelector::default() && all.iter().all(|it| it["server"] != OWN_SERVER) {
        all.push(of_cluster("in-cluster", OWN_SERVER));
    }
    Ok(all)
}

fn of_cluster(name: &str, server: &str) -> Value {
    json!({
        "name": name,
        "nameNormalized": normalized(name),
        "server": server,
        "project": "",
        "metadata": {"labels": {}, "annotations": {}},
    })
}
