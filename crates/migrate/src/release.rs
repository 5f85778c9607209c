//! Reads the releases that Helm has stored in a cluster.

use std::collections::BTreeMap;

use freshet_apply::{ApiError, Client, Resource};
use freshet_manifest::{Limits, Object, ObjectId};
use freshet_render::helm_storage::{COPY_OWNER, decode, revision};
use serde_json::{Value, json};

use crate::fields::{entries, given, namespace_of, object, secret_text, text, with_type};
use crate::import::release_name;
use crate::kind::{HELM, OldKind};

/// The labels that Helm itself gives a release's Secrets.
const OWN_LABELS: [&str; 6] = ["createdAt", "modifiedAt", "name", "owner", "status", "version"];

/// The place of a release's Secrets.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Storage {
    pub namespace: String,
    pub name: String,
}

impl Storage {
    /// `None` for an old object that has no Helm release.
    pub fn of(old: &Object) -> Option<Self> {
        let (id, body) = (old.id(), old.body());
        match OldKind::of(id)? {
            OldKind::Release => Some(Self::of_release(id)),
            OldKind::HelmRelease => {
                let named =
                    ["status", "spec"].iter().find_map(|it| given(&body[it]["storageNamespace"]));
                Some(Self {
                    namespace: named.unwrap_or(namespace_of(id)).into(),
                    name: release_name(old),
                })
            }
            _ => None,
        }
    }

    /// For a release that Helm itself has installed.
    pub fn of_release(id: &ObjectId) -> Self {
        Self { namespace: namespace_of(id).into(), name: id.name.clone() }
    }

    pub fn path(&self, secret: &Value) -> String {
        Resource::SECRETS.object(Some(&self.namespace), text(&secret["metadata"]["name"]))
    }

    /// The Secrets of all revisions, oldest first, with any copy that a forced takeover has left.
    pub async fn secrets(&self, client: &Client) -> Result<Vec<Value>, ApiError> {
        let collection = Resource::SECRETS.collection(Some(&self.namespace));
        let selector = format!("owner in (helm,{COPY_OWNER}),name={}", self.name);
        let mut all = with_type("v1", "Secret", client.list_objects(&collection, &selector).await?);
        all.sort_by_key(|it| revision(&it["metadata"]));
        Ok(all)
    }
}

/// The objects of the release in `secret`, without its hooks.
pub fn objects_in(secret: &Value) -> Vec<ObjectId> {
    let release = decode(secret, &Limits::default()).unwrap_or_default();
    let files =
        [freshet_manifest::File { name: None, bytes: text(&release["manifest"]).as_bytes() }];
    let mut objects = freshet_manifest::read_partial(files, &Limits::default()).unwrap_or_default();
    freshet_manifest::assign_namespaces(&mut objects, text(&release["namespace"]));
    objects.iter().map(|it| it.id().clone()).collect()
}

/// An old object for each release that is installed, in any namespace. A release that cannot be read
/// has no spec.
pub async fn read_all(client: &Client) -> Result<Vec<Object>, ApiError> {
    let mut newest = BTreeMap::<_, Value>::new();
    for metadata in client.list_metadata(&Resource::SECRETS.collection(None), "owner=helm").await? {
        let key =
            [&metadata["namespace"], &metadata["labels"]["name"]].map(|it| text(it).to_owned());
        let known = newest.entry(key).or_default();
        if revision(&metadata) > revision(known) {
            *known = metadata;
        }
    }
    let mut all = Vec::new();
    for ([namespace, name], metadata) in newest.into_iter().filter(|(_, it)| !it.is_null()) {
        let path = Resource::SECRETS.object(Some(&namespace), text(&metadata["name"]));
        let secret = client.get::<Value>(&path).await?.unwrap_or_default();
        let release = decode(&secret, &Limits::default()).unwrap_or_default();
        if release["info"]["status"] == "uninstalled" {
            continue;
        }
        let labels =
            entries(&metadata["labels"]).filter(|(key, _)| !OWN_LABELS.contains(&key.as_str()));
        let chart = &release["chart"]["metadata"];
        all.extend(object(json!({
            "apiVersion": format!("{HELM}/v3"),
            "kind": "Release",
            "metadata": {"name": name, "namespace": namespace, "labels": labels.collect::<BTreeMap<_, _>>()},
            "spec": {
                "chart": chart["name"],
                "version": chart["version"],
                "status": release["info"]["status"],
                "values": release["config"],
                "exactIntegers": has_exact_integers(&release),
            },
        })));
    }
    Ok(all)
}

/// Helm does not record which values came from `--set`. A large number from a file shows in the
/// manifest with an exponent, if that matters at all.
fn has_exact_integers(release: &Value) -> bool {
    let manifest = release["manifest"].as_str().unwrap_or_default();
    let numbers = freshet_render::large_integers(&release["config"]);
    if numbers.is_empty() {
        return false;
    }
    let objects =
        freshet_manifest::read(manifest.as_bytes(), &Limits::default()).unwrap_or_default();
    let secrets = objects.iter().filter(|it| it.id().is("", "Secret")).map(Object::body);
    let decoded: String = secrets
        .flat_map(|it| entries(&it["data"]).filter_map(|(key, _)| secret_text(it, key)))
        .collect();
    let is_float = |(_, number): &(String, i64)| {
        let printed = format!("{number:e}");
        let (digits, exponent) = printed.split_once('e').unwrap_or_default();
        [manifest, &decoded].iter().any(|it| it.contains(&format!("{digits}e+{exponent:0>2}")))
    };
    !numbers.iter().any(is_float)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_number_is_exact_unless_the_manifest_has_it_as_a_float() {
        for (number, data, is_exact) in [
            (12_345_678, "stringData: {a: '12345678'}", true),
            (12_345_678, "stringData: {a: '1.2345678e+07'}", false),
            (1_000_000, "data: {a: MWUrMDY=}", false),
            (999_999, "stringData: {a: '999999'}", false),
        ] {
            let manifest =
                format!("{{apiVersion: v1, kind: Secret, metadata: {{name: a}}, {data}}}");
            let release = json!({"config": {"a": number}, "manifest": manifest});
            assert_eq!(has_exact_integers(&release), is_exact, "{data}");
        }
    }
}
