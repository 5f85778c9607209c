//! The decisions of a write that need no server.

use freshet_manifest::ObjectId;
use freshet_reason::Reason;
use serde_json::{Value, json};

use super::candidates::Candidates;
use super::correction::Correction::{Carry, Clear, HandOver, Omit};
use super::merge::merged;
use super::normalize::{omit_refused_blanks, sendable};
use super::replace::{binds, verdict};
use crate::ApiError;
use crate::field_path::{FieldPath, unite};

fn id(group: &str, kind: &str) -> ObjectId {
    serde_json::from_value(json!({"group": group, "kind": kind, "name": "a"})).unwrap()
}

fn at(names: &str) -> FieldPath {
    FieldPath::dotted(names)
}

fn refusal(code: u16, field: &str, message: &str) -> ApiError {
    let details = json!({"causes": [{"field": field, "message": message}]});
    let status = json!({"code": code, "message": message, "details": details});
    ApiError::Status(Box::new(serde_json::from_value(status).unwrap()))
}

/// An object with `spec`. Each manager is "name operation", with the fields of the spec that it owns.
fn object(spec: &Value, managers: &[(&str, &[&str])]) -> Value {
    let entry = |(manager, fields): &(&str, &[&str])| {
        let (name, operation) = manager.split_once(' ').unwrap();
        let mut set = json!({});
        for field in *fields {
            unite(&mut set, &at(&format!("spec.{field}")).to_set());
        }
        json!({"manager": name, "operation": operation, "fieldsV1": set})
    };
    json!({"metadata": {"managedFields": managers.iter().map(entry).collect::<Value>()}, "spec": spec})
}

#[test]
fn a_refused_field_is_cleared_only_if_nobody_has_set_it_on_purpose() {
    let spec = json!({"strategy": {"type": "Rolling", "rolling": {"surge": 1}}});
    let body = json!({"spec": {"strategy": {"type": "Recreate"}}});
    let (id, error) = (id("apps", "Deployment"), refusal(422, "spec.strategy.rolling", "no"));
    let both = &["strategy.type", "strategy.rolling.surge"][..];
    for (manager, is_cleared) in [
        (("other Update", &[][..]), true),
        (("other Update", both), true),
        (("other Apply", both), false),
        (("other Update", &both[1..]), false),
    ] {
        let live = object(&spec, &[manager]);
        let candidates = Candidates::new(&id, &live, &body, &error);
        let expected = Vec::from_iter(is_cleared.then(|| Clear(at("spec.strategy.rolling"))));
        assert_eq!(candidates.evident().concat(), expected, "{manager:?}");
        if !is_cleared {
            assert_eq!(candidates.compared_with(&body).concat(), []);
            assert_eq!(candidates.managers_hit_by(&candidates.forbidden()), ["other"].into());
        }
    }
}

#[test]
fn a_value_of_ours_stays_only_if_a_new_object_would_get_it_too() {
    let spec = json!({"same": "a", "other": "a", "blanked": "a", "filled": "a", "stale": "a"});
    let live = object(&spec, &[("freshet Apply", &["same", "other", "blanked"])]);
    let body = json!({"spec": {"blanked": "", "filled": ""}});
    let fresh = json!({"spec": {"same": "a", "other": "b"}});
    let id = id("example.com", "Widget");
    let candidates = Candidates::new(&id, &live, &body, &refusal(400, "", "no"));
    let all =
        [Omit(at("spec.filled")), Carry(at("spec.same"), "a".into()), Clear(at("spec.stale"))];
    assert_eq!(candidates.evident()[0], all[..1]);
    assert_eq!(candidates.compared_with(&fresh), [&all[..2], &all[..], &all[..], &all[..2]]);
}

#[test]
fn a_count_is_handed_over_once_so_a_write_can_resume_after_a_crash() {
    let mut live = object(&json!({"replicas": 6}), &[("freshet Apply", &["replicas", "paused"])]);
    for _ in 0..2 {
        HandOver(at("spec.replicas")).reassign(&mut live);
        let entries = live["metadata"]["managedFields"].as_array().unwrap();
        let sets: Vec<_> = entries.iter().map(|entry| entry["fieldsV1"].clone()).collect();
        assert_eq!(sets, [at("spec.paused").to_set(), at("spec.replicas").to_set()]);
    }
    assert_eq!(merged(&live, &json!({}))["spec"], json!({"replicas": 6}));
}

#[test]
fn a_merge_drops_what_was_ours_alone() {
    let items = json!([{"name": "gone"}, {"name": "kept", "default": 1}, {"name": "injected"}]);
    let spec = json!({"items": items, "atomic": {"a": 1, "b": 1}, "shared": 1, "own": 1});
    let ours = &["atomic", "shared", "own"][..];
    let mut live = object(&spec, &[("freshet Apply", ours), ("other Apply", &["shared"])]);
    live["metadata"]["managedFields"][0]["fieldsV1"]["f:spec"]["f:items"] =
        json!({r#"k:{"name":"gone"}"#: {"f:name": {}}, r#"k:{"name":"kept"}"#: {"f:name": {}}});
    let body = json!({"spec": {"atomic": {"a": 1}, "items": [{"name": "new"}, {"name": "kept"}]}});
    let items = json!([{"name": "new"}, {"name": "kept", "default": 1}, {"name": "injected"}]);
    assert_eq!(
        merged(&live, &body)["spec"],
        json!({"items": items, "atomic": {"a": 1}, "shared": 1})
    );
}

#[test]
fn a_null_of_a_custom_resource_is_sent_unless_the_server_refuses_it() {
    let id = id("example.com", "Widget");
    let mut body = sendable(&id, json!({"spec": {"a": null, "list": [{"b": null}], "on": {}}}));
    assert!(!omit_refused_blanks(&id, &mut body, &refusal(422, "spec.on", "Forbidden")));
    assert!(omit_refused_blanks(&id, &mut body, &refusal(422, "spec.list[0].b", "null")));
    assert_eq!(body, json!({"spec": {"a": null, "list": [{}], "on": {}}}));
}

#[test]
fn a_variable_that_is_listed_twice_keeps_its_meaning() {
    let pod = |values: &[(&str, &str)]| {
        let env: Value =
            values.iter().map(|(name, it)| json!({"name": name, "value": it})).collect();
        json!({"spec": {"initContainers": [{"env": env}]}})
    };
    let sent = |values| sendable(&id("", "Pod"), pod(values));
    assert_eq!(sent(&[("A", "1"), ("B", "1"), ("A", "2")]), pod(&[("B", "1"), ("A", "2")]));
    let extended = &[("A", "1"), ("A", "$(A):2")];
    assert_eq!(sent(extended), pod(extended));
}

#[test]
fn only_a_change_that_a_new_object_may_have_is_a_reason_to_delete() {
    let (worded, unworded) = (refusal(422, "spec", "is immutable"), refusal(400, "", "no"));
    let (quota, invalid) = (refusal(403, "", "quota"), refusal(422, "spec.a", "bad"));
    for (error, creation, obstacle, expected) in [
        (&unworded, None, None, None),
        (&unworded, None, Some("offer"), Some((Reason::Immutable, "offer"))),
        (&unworded, Some(&quota), None, Some((Reason::Invalid, "no"))),
        (&worded, Some(&quota), None, Some((Reason::Immutable, "quota"))),
        (&worded, Some(&quota), Some("offer"), Some((Reason::Immutable, "offer"))),
        (&worded, Some(&invalid), None, Some((Reason::Invalid, "bad"))),
    ] {
        let failure = verdict(error, creation, obstacle).err();
        assert_eq!(failure.as_ref().map(crate::Failure::typed_reason), expected.map(|it| it.0));
        assert!(failure.zip(expected).is_none_or(|(it, (_, words))| it.message.contains(words)));
    }
}

#[test]
fn a_binding_may_name_an_account_in_three_ways() {
    let user = json!({
        "username": "system:serviceaccount:shop:deployer",
        "groups": ["system:serviceaccounts:shop", "system:authenticated"],
    });
    for (kind, name, expected) in [
        ("ServiceAccount", "deployer", true),
        ("ServiceAccount", "web", false),
        ("User", "system:serviceaccount:shop:deployer", true),
        ("User", "deployer", false),
        ("Group", "system:serviceaccounts:shop", true),
        ("Group", "system:authenticated", false),
    ] {
        let subjects = json!([{"kind": kind, "name": name}]);
        let binding = json!({"metadata": {"namespace": "shop"}, "subjects": subjects});
        assert_eq!(binds(&binding, &user), expected, "{kind} {name}");
    }
}
