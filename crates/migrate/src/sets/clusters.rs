//! Turns Argo CD's clusters into the entries of a set. No I/O.
//!
//! A cluster's Secret in Argo CD is no kubeconfig, so the import makes a Secret with one. That Secret gets
//! the labels of the cluster, and a label that tells it from every other Secret.

use freshet_api::{LabelOperator, LabelRequirement, LabelSelector};
use freshet_sets::Entry;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Generated, generator_refusal as refusal};
use crate::fields::{entries, text};
use crate::import::is_label_of_tool;
use crate::spec_reader::Refusal;

/// A label. Its value is the cluster's name, as the name of an object.
const CLUSTER: &str = "freshet.dev/cluster";
/// Annotations.
const NAME: &str = "freshet.dev/cluster-name";
const SERVER: &str = "freshet.dev/cluster-server";
const SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";

pub const HOW_TO_JOIN: &str = "the set does not follow Argo CD's clusters. A new cluster needs a Secret \
    with a kubeconfig and the label freshet.dev/cluster, like the Secrets that the import prints";

pub fn field_for(parameter: &str) -> Option<String> {
    match parameter {
        "name" => Some(format!("annotations.{NAME}")),
        "nameNormalized" => Some(format!("labels.{CLUSTER}")),
        "server" => Some(format!("annotations.{SERVER}")),
        _ => {
            let field = parameter.strip_prefix("metadata.")?;
            ["labels.", "annotations."].iter().any(|it| field.starts_with(it)).then(|| field.into())
        }
    }
}

/// The value of the label [`CLUSTER`].
fn label_of(one: &Generated<'_>) -> String {
    let name: String = text(&one.parameters["nameNormalized"]).chars().take(63).collect();
    name.trim_end_matches(['-', '.']).into()
}

/// `None` for Argo CD's own cluster, and for one for which no kubeconfig could be made.
fn metadata(one: &Generated<'_>, has_annotation: impl Fn(&str) -> bool) -> Option<Value> {
    let (conversion, cluster) = (one.conversion?, &one.parameters);
    let name = &conversion.components.first()?["spec"]["kubeConfig"]["secretRef"]["name"];
    conversion.secrets.iter().find(|secret| secret["metadata"]["name"] == *name)?;
    let mut metadata = json!({
        "name": name,
        "labels": {CLUSTER: label_of(one)},
        "annotations": {NAME: cluster["name"], SERVER: cluster["server"]},
    });
    for (key, value) in entries(&cluster["metadata"]["labels"]) {
        if !is_label_of_tool(key) {
            metadata["labels"][key] = value.clone();
        }
    }
    for (key, value) in entries(&cluster["metadata"]["annotations"]) {
        if has_annotation(key) {
            metadata["annotations"][key] = value.clone();
        }
    }
    Some(metadata)
}

/// The metadata of a cluster's new Secret. It has only the annotations that `sets` read, because another
/// one may have a copy of the old Secret.
pub fn secret_metadata(one: &Generated<'_>, sets: &[Value]) -> Option<Value> {
    let sets = json!(sets).to_string();
    metadata(one, |key| sets.contains(&format!("{{{{annotations.{key}}}}}")))
}

pub fn entry(one: &Generated<'_>) -> Option<Entry> {
    let secret = json!({"metadata": metadata(one, |_| true)?, "data": {"value": ""}});
    Entry::of_clusters(&[], &[secret], "").pop()
}

/// Selects the new Secrets of the clusters that `written` selects, other than those of `left_out`.
pub fn selector(written: &Value, left_out: &[&Generated<'_>]) -> Result<LabelSelector, Refusal> {
    let selector = Option::<LabelSelector>::deserialize(written);
    let mut selector =
        selector.map_err(|_| refusal("the selector is not valid"))?.unwrap_or_default();
    selector.match_labels.remove(SECRET_TYPE);
    selector.match_expressions.retain(|it| it.key != SECRET_TYPE);
    let mut keys =
        selector.match_labels.keys().chain(selector.match_expressions.iter().map(|it| &it.key));
    if let Some(key) = keys.find(|key| is_label_of_tool(key)) {
        return Err(refusal(format!(
            "the selector reads the label {key}, which belongs to a tool"
        )));
    }
    let term = |operator, values| LabelRequirement { key: CLUSTER.into(), operator, values };
    selector.match_expressions.push(term(LabelOperator::Exists, Vec::new()));
    // Another set may put the label on the Secret of a cluster that this set leaves out.
    let is_local = |one: &Generated<'_>| {
        one.conversion
            .is_some_and(|it| it.components.iter().all(|it| it["spec"]["kubeConfig"].is_null()))
    };
    let names: Vec<_> = left_out
        .iter()
        .filter(|it| !is_local(it))
        .map(|it| label_of(it))
        .filter(|it| !it.is_empty())
        .collect();
    if !names.is_empty() {
        selector.match_expressions.push(term(LabelOperator::NotIn, names));
    }
    Ok(selector)
}
