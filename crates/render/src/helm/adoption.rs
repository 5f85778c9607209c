//! Reads the release that Helm has left in a cluster, so that a Component can go on from there.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_apply::{ApiError, Client, Resource};
use freshet_manifest::{Limits, Object, ObjectId, Tree};
use serde_json::Value;

use super::build_metadata::is_same_version;
use super::storage::{COPY_OWNER, decode, revision};
use crate::values;

/// The last revision of a release that is installed.
pub struct LiveRelease {
    pub number: u32,
    /// Null if it cannot be read.
    release: Value,
}

impl LiveRelease {
    /// Looks for the release `name` in `namespace`. Flux may store it in `storage` instead.
    pub async fn find(
        client: &Client,
        name: &str,
        [namespace, storage]: [&str; 2],
        limits: &Limits,
    ) -> Result<Option<Self>, ApiError> {
        if let Some((number, release)) = newest(client, name, namespace, limits).await? {
            return Ok(Self::of(number, release));
        }
        let elsewhere = match newest(client, name, storage, limits).await {
            Err(error) if error.code() == Some(403) => None,
            found => found?.filter(|(_, release)| release["namespace"] == namespace),
        };
        Ok(elsewhere.and_then(|(number, release)| Self::of(number, release)))
    }

    fn of(number: u32, release: Value) -> Option<Self> {
        (release["info"]["status"] != "uninstalled").then_some(Self { number, release })
    }

    /// The version of the chart, as the release has it.
    pub fn chart_version(&self) -> &str {
        self.release["chart"]["metadata"]["version"].as_str().unwrap_or_default()
    }

    /// The objects of the release, without its hooks.
    pub fn objects(&self, limits: &Limits) -> Vec<Object> {
        let manifest = self.release["manifest"].as_str().unwrap_or_default();
        freshet_manifest::read(manifest.as_bytes(), limits).unwrap_or_default()
    }

    /// The objects of the release that `helm upgrade` would delete, because `objects` lack them.
    pub fn objects_not_among(&self, objects: &[Object], limits: &Limits) -> Vec<ObjectId> {
        let earlier = self.objects(limits);
        let stays = |old: &Object| {
            old.body()["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
                || objects
                    .iter()
                    .any(|new| (&new.id().kind, &new.id().name) == (&old.id().kind, &old.id().name))
        };
        earlier.iter().filter(|old| !stays(old)).map(|old| old.id().clone()).collect()
    }

    /// Whether Helm has deployed the chart in the folder `root`, with `values`.
    pub fn is_of(&self, tree: &Tree, root: &str, values: &Value, limits: &Limits) -> bool {
        let release = &self.release;
        let chart = &release["chart"];
        let path_of = |name: &str| format!("{root}/{name}").trim_start_matches('/').to_owned();
        let document = |name| {
            let documents = freshet_manifest::parse_documents(tree.get(&path_of(name))?, limits);
            documents.ok()?.into_iter().next()
        };
        let metadata = document("Chart.yaml").unwrap_or_default();
        let templates = chart["templates"].as_array().map_or(&[][..], Vec::as_slice);
        let is_ours = |template: &Value| {
            let ours = tree.get(&path_of(template["name"].as_str().unwrap_or_default()));
            let ours = ours.map(|bytes| bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
            ours.is_some_and(|it| {
                BASE64_STANDARD.encode(it) == template["data"].as_str().unwrap_or("")
            })
        };
        let may_ignore_files = tree.get(&path_of(".helmignore")).is_some();
        let folder = path_of("templates");
        let visible =
            tree.files_under(&folder).filter(|(path, _)| !path[folder.len()..].starts_with("/."));
        release["info"]["status"] == "deployed"
            && metadata["name"] == chart["metadata"]["name"]
            && metadata["version"]
                .as_str()
                .is_none_or(|it| is_same_version(it, self.chart_version()))
            && templates.iter().all(is_ours)
            && (may_ignore_files || visible.count() == templates.len())
            && self.has_values(&document("values.yaml").unwrap_or_default(), values)
    }

    /// Flux merges `valuesFiles` into the chart's defaults, and then adds build metadata. So for such
    /// a release, only the merged values can be compared.
    fn has_values(&self, defaults: &Value, values: &Value) -> bool {
        let (their_defaults, config) = (&self.release["chart"]["values"], &self.release["config"]);
        if is_within(defaults, their_defaults)
            && is_within(values, config)
            && is_within(config, values)
        {
            return true;
        }
        let [ours, theirs] = [[defaults, values], [their_defaults, config]].map(|layers| {
            let mut all = values::Values::new();
            layers
                .iter()
                .filter_map(|it| it.as_object())
                .for_each(|it| values::merge(&mut all, it));
            Value::Object(all)
        });
        self.chart_version().contains('+') && is_within(&ours, &theirs) && is_within(config, &ours)
    }
}

/// The newest revision of the release `name` that is stored in `namespace`. It is null if its
/// Secret cannot be decoded.
async fn newest(
    client: &Client,
    name: &str,
    namespace: &str,
    limits: &Limits,
) -> Result<Option<(u32, Value)>, ApiError> {
    let secrets = Resource::SECRETS.collection(Some(namespace));
    let all = client.list_metadata(&secrets, &format!("owner in (helm,{COPY_OWNER})")).await?;
    let numbered = all
        .iter()
        .filter(|it| it["labels"]["name"] == name)
        .filter_map(|metadata| Some((revision(metadata)?, metadata["name"].as_str()?)));
    let Some((number, secret)) = numbered.max() else { return Ok(None) };
    let secret = client.get::<Value>(&Resource::SECRETS.object(Some(namespace), secret)).await?;
    Ok(Some((number, secret.and_then(|it| decode(&it, limits)).unwrap_or_default())))
}

/// Whether `whole` has all values of `part`. Helm stores every number as a float, and may drop a
/// null or an empty mapping.
fn is_within(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), _) => part.iter().all(|(key, value)| is_within(value, &whole[key])),
        (Value::Array(part), Value::Array(whole)) => {
            part.len() == whole.len() && part.iter().zip(whole).all(|(a, b)| is_within(a, b))
        }
        (Value::Number(part), Value::Number(whole)) => part.as_f64() == whole.as_f64(),
        (Value::Null, _) => true,
        _ => part == whole,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::tree;

    #[test]
    fn a_release_is_the_same_only_with_the_same_chart_and_values() {
        let chart = tree(&[
            ("app/Chart.yaml", "{name: app, version: 1.0.0}"),
            ("app/values.yaml", "{a: 1, b: {}}"),
            ("app/templates/a.yaml", "a"),
        ]);
        let release = json!({
            "info": {"status": "deployed"},
            "config": {"c": [2.0]},
            "chart": {
                "metadata": {"name": "app", "version": "1.0.0+5d4f"},
                "templates": [{"name": "templates/a.yaml", "data": "YQ=="}],
                "values": {"a": 1, "subchart": {"d": 3}},
            },
        });
        let is_same = |release| {
            let live = LiveRelease::of(3, release).unwrap();
            live.is_of(&chart, "app", &json!({"c": [2]}), &Limits::default())
        };
        assert!(is_same(release.clone()));
        let mut with_values_files = release.clone();
        with_values_files["chart"]["values"]["c"] = with_values_files["config"].take()["c"].take();
        assert!(is_same(with_values_files));
        for (pointer, other) in [
            ("/info/status", json!("failed")),
            ("/config", json!(null)),
            ("/config", json!({"c": [2], "more": 1})),
            ("/chart/metadata/version", json!("1.0.1")),
            ("/chart/templates/0/data", json!("Yg==")),
            ("/chart/templates", json!([])),
            ("/chart/values/a", json!(2)),
        ] {
            let mut changed = release.clone();
            *changed.pointer_mut(pointer).unwrap() = other;
            assert!(!is_same(changed), "{pointer}");
        }
        assert!(LiveRelease::of(3, json!({"info": {"status": "uninstalled"}})).is_none());
    }
}
