use super::*;

/// The members of the set `shop/fleet`. The fields of `more` replace those of its spec.
fn made(list: &Value, metadata: &Value, more: &Value) -> Result<Vec<Member>, String> {
    let template = json!({"metadata": metadata, "spec": {"source": {"inline": ""}}});
    let mut spec = json!({"forEach": {"list": list}, "template": template});
    for (key, value) in more.as_object().unwrap() {
        spec[key] = value.clone();
    }
    let spec: ComponentSetSpec = serde_json::from_value(spec).unwrap();
    let set = SetIdentity { namespace: "shop".into(), name: "fleet".into(), ..Default::default() };
    members(&set, &spec, spec.for_each.list.iter().flatten().cloned().map(Entry::new).collect())
}

fn error_of(member: &Member) -> &str {
    &member.component.as_ref().unwrap_err().0
}

#[test]
fn a_bad_entry_spoils_only_itself_and_the_first_entry_keeps_a_name() {
    let list = json!([{"name": "eu"}, {"name": "Not valid"}, {"zone": 1}, {"name": "eu"}]);
    let all = made(&list, &json!({}), &json!({})).unwrap();
    assert_eq!(all.iter().map(|it| &*it.name).collect::<Vec<_>>(), ["fleet-eu", "", "", ""]);
    let metadata = &all[0].component.as_ref().unwrap()["metadata"];
    assert_eq!(metadata["labels"], json!({SET_LABEL: "fleet", SET_WAVE_LABEL: "1"}));
    assert!(error_of(&all[1]).ends_with("is not a valid name for a Component"));
    assert!(error_of(&all[2]).starts_with("entry 3: metadata.name: the entry has no field name"));
    assert!(error_of(&all[3]).ends_with("has the name fleet-eu too"));
}

#[test]
fn a_member_is_in_the_first_wave_that_selects_it_or_else_last() {
    let wave = |key: &str, value: &str| json!({"selector": {"matchLabels": {key: value}}});
    let rollout = json!({"rollout": {"waves": [wave("tier", "1"), wave("own", "b")]}});
    let list = json!([{"name": "c"}, {"name": "b"}, {"name": "a", "tier": 1}, {"tier": 1}]);
    let all = made(&list, &json!({"labels": {"own": "{{name}}"}}), &rollout).unwrap();
    assert_eq!(all.iter().map(|it| it.wave).collect::<Vec<_>>(), [2, 1, 0, 0]);
}

#[test]
fn metadata_cannot_leave_the_set_or_give_orders() {
    let list = json!([{"name": "eu", "key": "freshet.dev/approve", "text": "a b"}]);
    let member = |metadata| made(&list, &metadata, &json!({})).unwrap().remove(0);
    for (metadata, words) in [
        (json!({"namespace": "other"}), "in the namespace of its set"),
        (json!({"annotations": {"{{key}}": "a"}}), "cannot choose a key"),
        (json!({"labels": {"eu": "a", "{{name}}": "b"}}), "the same text"),
        (json!({"labels": {"a": "{{text}}"}}), "not a valid value for a label"),
    ] {
        let member = member(metadata);
        assert!(error_of(&member).contains(words), "{member:?}");
    }
    let forged = json!({"labels": {SET_LABEL: "other"}, "annotations": {PROMOTED_ANNOTATION: "a"}});
    let metadata = &member(forged).component.unwrap()["metadata"];
    assert_eq!(metadata["labels"][SET_LABEL], "fleet");
    assert_eq!(metadata["annotations"].get(PROMOTED_ANNOTATION), None);
}

#[test]
fn a_spec_is_checked_after_it_is_filled() {
    let spec =
        json!({"source": {"inline": ""}, "targetNamespace": "{{zone}}", "prune": "{{prune}}"});
    let list = json!([
        {"name": "a", "zone": "A", "prune": {}},
        {"name": "b", "zone": "b", "prune": {"enable": true}},
        {"name": "c", "zone": "c", "prune": {}},
    ]);
    let all = made(&list, &json!({}), &json!({"template": {"spec": spec}})).unwrap();
    assert!(error_of(&all[0]).contains("spec.targetNamespace"));
    assert!(error_of(&all[1]).ends_with("unknown field spec.prune.enable"));
    assert!(all[2].component.is_ok());
}

#[test]
fn only_a_field_that_the_template_uses_changes_the_annotation() {
    let annotation = |entry: Value| {
        let metadata = json!({"labels": {"a": "{{used}}"}});
        let member = made(&json!([entry]), &metadata, &json!({})).unwrap().remove(0);
        member.component.unwrap()["metadata"]["annotations"][TEMPLATE_ANNOTATION].take()
    };
    let first = annotation(json!({"name": "a", "used": 1}));
    assert_eq!(first, annotation(json!({"name": "a", "used": 1, "unused": 2})));
    assert_ne!(first, annotation(json!({"name": "a", "used": 2})));
}

#[test]
fn a_set_that_is_too_large_is_refused_as_a_whole() {
    let many = json!(vec![json!({}); MAX_ENTRIES + 1]);
    assert!(made(&many, &json!({}), &json!({})).unwrap_err().contains("the limit is 5000"));
    let large = json!({"annotations": {"a": "a".repeat(MAX_TEMPLATE_BYTES)}});
    assert!(made(&json!([]), &large, &json!({})).unwrap_err().contains("128 KiB"));
}
