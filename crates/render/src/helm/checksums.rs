//! Keeps the checksums in the pod templates of an adopted release. No I/O.
//!
//! At install, a chart that generates a password renders its Secret twice: once as an object, and once,
//! with another password, for a checksum. Later it looks the password up, so the checksum differs though
//! the Secret does not. The pods keep the old checksum for as long as the chart gives the same new one.

use std::collections::BTreeMap;

use freshet_manifest::Object;
use freshet_reason::Fault;
use serde_json::Value;

const ANNOTATIONS: &str = "/spec/template/metadata/annotations";
/// What a checksum of an object may cover.
const CONTENT: [&str; 4] = ["binaryData", "data", "spec", "stringData"];
/// The length of the shortest digest in use, which is MD5's.
const MIN_DIGITS: usize = 32;

/// For the checksums that the chart gives now, those that the pods have.
pub type Checksums = BTreeMap<String, String>;

/// Compares `objects` with those that Helm has `deployed` from the same chart and values. `looked_up`
/// is what the chart has found in the cluster. Nothing is kept if a checksum may have changed for
/// another reason, because the pods may then need their restart.
pub fn to_keep(objects: &[Object], deployed: &[Object], looked_up: &[&Value]) -> Checksums {
    let mut kept = Checksums::new();
    let is_own = |live: &Value| {
        deployed
            .iter()
            .any(|it| live["kind"] == *it.id().kind && live["metadata"]["name"] == *it.id().name)
    };
    let mut config =
        looked_up.iter().copied().filter(|it| it["kind"] == "Secret" || it["kind"] == "ConfigMap");
    if config.clone().next().is_none() || !config.all(is_own) {
        return kept;
    }
    for old in deployed {
        let Some(new) = objects.iter().find(|it| it.id() == old.id()) else { continue };
        let differs = |field: &&str| old.body()[field] != new.body()[field];
        if old.body().pointer("/spec/template/spec/containers").is_none()
            && CONTENT.iter().any(differs)
        {
            return Checksums::new();
        }
        let before: BTreeMap<_, _> = checksums_of(old).collect();
        for (name, now) in checksums_of(new) {
            let before = before.get(name).filter(|it| **it != now);
            kept.extend(before.map(|it| (key_of(new, name, now), (*it).into())));
        }
    }
    kept
}

/// `object`, with the checksums that its pods have.
pub fn restore(object: Object, kept: &Checksums) -> Result<Object, Fault> {
    let old = |(name, now)| Some((String::from(name), kept.get(&key_of(&object, name, now))?));
    let old: Vec<_> = checksums_of(&object).filter_map(old).collect();
    if old.is_empty() {
        return Ok(object);
    }
    Ok(object.edited(|body| {
        if let Some(Value::Object(annotations)) = body.pointer_mut(ANNOTATIONS) {
            annotations.extend(old.into_iter().map(|(name, it)| (name, it.as_str().into())));
        }
    })?)
}

fn checksums_of(object: &Object) -> impl Iterator<Item = (&str, &str)> {
    let annotations = object.body().pointer(ANNOTATIONS).and_then(Value::as_object);
    let texts =
        annotations.into_iter().flatten().filter_map(|(name, it)| Some((&**name, it.as_str()?)));
    texts.filter(|(_, it)| it.len() >= MIN_DIGITS && it.bytes().all(|it| it.is_ascii_hexdigit()))
}

/// Records store this key.
fn key_of(object: &Object, annotation: &str, checksum: &str) -> String {
    format!("{} {} {annotation} {checksum}", object.id().kind, object.id().name)
}

#[cfg(test)]
mod tests {
    use freshet_manifest::Limits;
    use serde_json::json;

    use super::*;

    fn objects(password: &str, digit: &str) -> Vec<Object> {
        let text = format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: a}}, \
            spec: {{template: {{spec: {{containers: []}}, metadata: {{annotations: {{sum: {}}}}}}}}}}}\n---\n\
            {{apiVersion: v1, kind: Secret, metadata: {{name: a}}, stringData: {{a: {password}}}}}",
            digit.repeat(64)
        );
        freshet_manifest::read(text.as_bytes(), &Limits::default()).unwrap()
    }

    #[test]
    fn a_checksum_is_kept_only_while_what_it_covers_is_the_same() {
        let workload = |digit| objects("x", digit).remove(0);
        let [own, other] =
            ["a", "other"].map(|name| json!({"kind": "Secret", "metadata": {"name": name}}));
        let deployed = objects("x", "a");
        let kept = to_keep(&objects("x", "b"), &deployed, &[&own]);
        assert_eq!(restore(workload("b"), &kept).unwrap().body(), workload("a").body());
        assert_eq!(restore(workload("c"), &kept).unwrap().body(), workload("c").body());
        assert_eq!(to_keep(&objects("z", "b"), &deployed, &[&own]), Checksums::new());
        assert_eq!(to_keep(&objects("x", "b"), &deployed, &[&own, &other]), Checksums::new());
        assert_eq!(to_keep(&objects("x", "b"), &deployed, &[]), Checksums::new());
    }
}
