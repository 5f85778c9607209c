//! Golden values for the hashes that are stored.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::json::hashed_fields;
use super::*;
use crate::gather::ReferenceReader;
use crate::source::{LocalSource, remote_source};
use crate::testing::{FakeReader, spec, yaml};

/// The fields of a spec that start no revision and end no rollback. Each must be set in the golden
/// case "every field".
const POLICY_FIELDS: &[&str] = &[
    "/adopt",
    "/adoptFrom",
    "/createNamespace",
    "/deletionPolicy",
    "/dependsOn",
    "/drift",
    "/health",
    "/helmRelease/crds",
    "/helmRelease/test",
    "/prune",
    "/revision/policy",
    "/revision/rollbackOnFailure",
    "/source/includeCredentials",
    "/source/interval",
    "/suspend",
    "/timeout",
];

/// More such fields. The golden case, a spec of the first release, cannot have them.
const LATER_POLICY_FIELDS: &[&str] = &[
    "/helmRelease/storageNamespace",
    "/helmRelease/valuesFrom/0/source/identity",
    "/helmRelease/valuesFrom/0/source/interval",
    "/helmRelease/valuesFrom/0/source/secretRef",
    "/helmRelease/valuesFrom/0/source/verify",
    "/revision/follow",
    "/revision/windows",
];

fn golden() -> Value {
    yaml(include_str!("golden.yaml"))
}

fn spec_with_every_field() -> Value {
    let cases = golden()["cases"].take();
    let case = cases.as_array().unwrap().iter().find(|case| case["name"] == "every field");
    case.unwrap()["spec"].clone()
}

/// A source with a `secretRef` is taken to be trusted, so that the cases cover both kinds of trust.
async fn revision_of(spec: &ComponentSpec) -> Revision {
    let mut reader = FakeReader(golden());
    let source = &spec.source;
    let id = if let Some(text) = &source.inline {
        of_inline_source(LocalSource::inline(text).digest)
    } else if let Some(map) = &source.config_map {
        let namespace = map.namespace.as_deref().unwrap_or("team");
        of_config_map_source(namespace, &map.name, map.key.as_deref())
    } else {
        let keys = match source.verify.as_ref().and_then(|it| it.secret_ref()) {
            Some(reference) => Some(reader.secret(reference).await.unwrap()),
            None => None,
        };
        let trusted = source.secret_ref.is_some();
        remote_source(spec, if trusted { "team/token" } else { "" }, trusted, keys).unwrap().0
    };
    let inputs = reader.gather(spec).await.unwrap();
    let revision = Revision::new(id.to_string(), Digest::of("bytes"), inputs);
    Revision { version: "v1".into(), etag: "e".into(), ..revision }
}

#[tokio::test]
async fn every_hash_is_that_of_the_first_release() {
    for case in golden()["cases"].as_array().unwrap() {
        let spec = serde_json::from_value(case["spec"].clone()).unwrap();
        let revision = revision_of(&spec).await;
        let found = json!({
            "sourceId": revision.source_id,
            "spec": of_spec(&spec),
            "inputs": of_inputs(&revision.source_id, &revision.inputs),
            "revision": revision.key(),
        });
        assert_eq!(found, case["hashes"], "{}", case["name"]);
    }
}

#[tokio::test]
async fn a_revision_that_the_first_release_stored_is_read_as_the_same_revision() {
    let stored: Revision = serde_json::from_str(include_str!("stored_revision.json")).unwrap();
    let fresh = revision_of(&serde_json::from_value(spec_with_every_field()).unwrap()).await;
    assert_eq!(stored, fresh);
    assert_eq!((stored.key(), &stored.version), (fresh.key(), &fresh.version));
}

#[tokio::test]
async fn a_policy_field_starts_no_revision_and_ends_no_rollback() {
    let full = spec_with_every_field();
    let spec: ComponentSpec = serde_json::from_value(full.clone()).unwrap();
    for pointer in POLICY_FIELDS {
        let mut fields = full.clone();
        let (parent, name) = pointer.rsplit_once('/').unwrap();
        fields.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(name).unwrap();
        let changed: ComponentSpec = serde_json::from_value(fields).unwrap();
        assert_ne!(changed, spec, "{pointer} has its default value");
        assert_eq!(of_spec(&changed), of_spec(&spec), "{pointer}");
        assert_eq!(revision_of(&changed).await.key(), revision_of(&spec).await.key(), "{pointer}");
    }
}

#[tokio::test]
async fn a_helm_release_with_only_policies_is_the_same_as_an_empty_one_and_as_none() {
    let same = ["{}", "helmRelease: {}", "helmRelease: {crds: Skip}", "helmRelease: {test: true}"];
    for one in same.map(spec) {
        let earlier = revision_of(&one).await;
        let inputs = of_inputs(&earlier.source_id, &earlier.inputs);
        let others = same.map(|text| (text, true));
        for (text, is_same) in others.into_iter().chain([("helmRelease: {name: a}", false)]) {
            let later = revision_of(&spec(text)).await;
            let found = [
                earlier == later,
                later.has_key(earlier.key()),
                is_of_spec(of_spec(&one), &spec(text)),
                is_of_inputs(inputs, &later.source_id, &later.inputs),
            ];
            assert_eq!(found, [is_same; 4], "from {:?} to {text}", one.helm_release);
        }
    }
    assert_eq!(of_spec(&spec("helmRelease: {test: true}")), of_spec(&spec("{}")));
}

/// The least value that fits `schema`.
fn minimal(schema: &Value) -> Value {
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        Some("object") => {
            let names = schema["required"].as_array().into_iter().flatten();
            let names = names.filter_map(Value::as_str);
            names.map(|name| (name, minimal(&schema["properties"][name]))).collect()
        }
        Some("array") => json!([]),
        Some("boolean") => json!(false),
        Some("integer") => json!(0),
        _ => json!(""),
    }
}

/// For each innermost field of `schema`: its path, and two values that differ only in that field.
fn variations(schema: &Value) -> Vec<(String, [Value; 2])> {
    let wrap = |inner: &Value, step: &str, around: &dyn Fn(Value) -> Value| {
        let found = variations(inner).into_iter();
        found.map(|(path, pair)| (format!("/{step}{path}"), pair.map(around))).collect::<Vec<_>>()
    };
    if let Some(properties) = schema["properties"].as_object() {
        let of_field = |(name, inner): (&String, &Value)| {
            wrap(inner, name, &|value| {
                let mut parent = minimal(schema);
                parent[name] = value;
                parent
            })
        };
        return properties.iter().flat_map(of_field).collect();
    } else if schema["items"].is_object() {
        return wrap(&schema["items"], "0", &|value| json!([value]));
    } else if schema["additionalProperties"].is_object() {
        return wrap(&schema["additionalProperties"], "key", &|value| json!({"key": value}));
    }
    let other = match schema["type"].as_str() {
        _ if schema["enum"].is_array() => schema["enum"][1].clone(),
        Some("object") => json!({"key": null}),
        Some("boolean") => json!(true),
        Some("integer") => json!(1),
        _ => json!("text"),
    };
    vec![(String::new(), [minimal(schema), other])]
}

#[test]
fn each_field_of_the_crd_changes_the_spec_hash_unless_it_is_a_policy() {
    let crd = freshet_api::crd();
    let all =
        variations(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]);
    assert!(all.len() > 150, "only {} fields were found", all.len());
    for (path, specs) in all {
        let [one, other] = specs.map(|spec| serde_json::from_value(spec).unwrap());
        let is_same = is_of_spec(of_spec(&one), &other);
        let mut policies = POLICY_FIELDS.iter().chain(LATER_POLICY_FIELDS);
        let is_policy = policies.any(|field| format!("{path}/").starts_with(&format!("{field}/")));
        assert_eq!(is_same, is_policy, "{path}: fields.rs and POLICY_FIELDS disagree");
    }
}

#[derive(Default)]
struct Earlier {
    name: String,
    path: String,
}

/// [`Earlier`] in a later release: with more fields, and in another order.
#[derive(Default)]
struct Later {
    path: String,
    flag: bool,
    optional_flag: Option<bool>,
    list: Vec<String>,
    map: BTreeMap<String, bool>,
    section: Earlier,
    policy: bool,
    name: String,
}

hashed_fields! {
    Earlier { name: always("name"), path: always("path"), }
    Later {
        path: always("path"),
        flag: if_set("flag"),
        optional_flag: if_set("optionalFlag"),
        list: if_set("list"),
        map: if_set("map"),
        section: if_set("section"),
        policy: ignored,
        name: always("name"),
    }
}

#[test]
fn a_new_field_changes_a_hash_only_when_it_is_set() {
    let earlier = Earlier::default().stable_json();
    assert_eq!(Later::default().stable_json(), earlier);
    assert_eq!(Later { policy: true, ..Later::default() }.stable_json(), earlier);
    for set in [
        Later { flag: true, ..Later::default() },
        Later { optional_flag: Some(false), ..Later::default() },
        Later { list: vec![String::new()], ..Later::default() },
        Later { map: [("a".into(), false)].into(), ..Later::default() },
        Later { section: Earlier { path: "a".into(), ..Earlier::default() }, ..Later::default() },
    ] {
        assert_ne!(set.stable_json(), earlier);
    }
}
