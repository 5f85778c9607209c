use serde_json::json;

use super::*;

fn widget() -> Value {
    json!({
        "apiVersion": "example.com/v1",
        "kind": "Widget",
        "metadata": {"name": "w", "generation": 3, "annotations": {"example.com/tier": "gold"}},
        "spec": {"replicas": 4, "share": 0.5, "zones": ["a", "b"], "password": "hunter2"},
        "status": {
            "observedGeneration": 3,
            "phase": "Up",
            "ready": 2,
            "error": null,
            "since": "2026-01-02T03:04:05Z",
            "conditions": [
                {"type": "Synced", "status": "True"},
                {"type": "Ready", "status": "True", "observedGeneration": 3},
            ],
        },
    })
}

fn line(health: Health) -> String {
    match health {
        Health::Current => "Current".into(),
        Health::InProgress(why) => format!("InProgress: {why}"),
        Health::Failed(why) => format!("Failed: {why}"),
    }
}

fn verdict(current: &str, object: &Value) -> String {
    Rule::compile(current, None, None).map_or_else(|why| why, |rule| line(rule.judge(object)))
}

#[test]
fn the_cel_of_kubernetes_users_works() {
    for expression in [
        "kind == 'Widget' && apiVersion.endsWith('/v1')",
        "has(status.phase) && !has(status.missing) && status.error == null",
        "status.?missing.deeper.orValue('none') == 'none' && status.?phase == optional.of('Up')",
        "metadata.?annotations[?'example.com/tier'].hasValue() && !spec.zones[?5].hasValue()",
        "status.?phase.optMap(p, p.size()).value() == 2",
        "!status.?missing.optFlatMap(m, m.?x).hasValue()",
        "'example.com/tier' in metadata.annotations && status.phase in ['Up', 'Running']",
        "status.conditions.exists_one(c, c.type == 'Ready')",
        "status.conditions.map(c, c.type) == ['Synced', 'Ready']",
        "status.conditions.map(c, c.type == 'Ready', c.status) == ['True']",
        "status.conditions.filter(c, c.type == 'Ready')[0].status == 'True'",
        "status.conditions.exists(c, c.observedGeneration == metadata.generation)",
        "status.conditions.last().value().type == 'Ready' && ![].first().hasValue()",
        "metadata.annotations.all(k, v, k.contains('/') && v == 'gold')",
        "spec.zones.exists(i, zone, i == 1 && zone == 'b')",
        "cel.bind(c, status.conditions, size(c) == 2 && c.size() > 1)",
        "status.missing == 1 || status.ready == 2",
        "status.ready == 2.0 && status.ready > 1.5 && spec.share < 1 && 2u == status.ready",
        "status.ready >= spec.replicas * spec.share && 1 + 0.5 == 1.5 && 7 / 2 == 3 && 7 % 2 == 1",
        "double(status.ready) / double(spec.replicas) == 0.5 && -status.ready == 0 - 2",
        "int('2') == status.ready && string(status.ready) + '/4' == '2/4'",
        "type(status.phase) == string && type(status.ready) == int",
        "status.phase.lowerAscii() == 'up' && ' a '.trim().upperAscii() == 'A'",
        "'a-b'.split('-') == spec.zones && spec.zones.join('+').replace('+', '') == 'ab'",
        "'abc'.substring(1).charAt(0) == 'b' && 'abc'.indexOf('c') == 2",
        "'%d/%d'.format([status.ready, spec.replicas]) == '2/4'",
        r"status.phase.matches('(?i)^(up|running)$') && matches('é1', '^\\pL\\d$')",
        r"!status.phase.matches('^\\w{3,63}$')",
        "sets.contains(spec.zones, ['a']) && !sets.intersects(spec.zones, ['c'])",
        "string(base64.decode('VXA=')) == status.phase && math.abs(-1) == 1",
        "timestamp(status.since) + duration('1h') > timestamp('2026-01-02T04:00:00Z')",
        "(status.ready > 5 ? 'many' : status.ready > 1 ? 'some' : 'few') == 'some'",
        "{'Up': true, 'Down': false}[status.phase] // a comment\n",
    ] {
        assert_eq!(verdict(expression, &widget()), "Current", "{expression}");
    }
}

/// The forms that the rules of Flux's cheat sheet take.
#[test]
fn the_rules_that_flux_users_have_give_each_verdict() {
    let all =
        |kind, test| format!("status.conditions.filter(e, e.type == '{kind}').all(e, {test})");
    let fresh = "e.observedGeneration == metadata.generation";
    let with = |kind: &str, status: &str| {
        let it =
            json!({"type": kind, "status": status, "reason": "Broken", "observedGeneration": 1});
        json!({"conditions": [it]})
    };
    let cases = [
        (
            all("Ready", "e.status == 'True'".to_owned()),
            all("Ready", "e.status == 'False' && e.reason == 'Broken'".to_owned()),
            [with("Ready", "True"), with("Ready", "Unknown"), with("Ready", "False")],
        ),
        (
            all("Ready", format!("e.status == 'True' && {fresh}")),
            format!(
                "status.conditions.exists(e, e.type == 'Stalled' && e.status == 'True' && {fresh})"
            ),
            [with("Ready", "True"), with("Ready", "False"), with("Stalled", "True")],
        ),
        (
            "status.ceph.health == 'HEALTH_OK'".into(),
            "status.ceph.health == 'HEALTH_ERR'".into(),
            ["OK", "WARN", "ERR"].map(|it| json!({"ceph": {"health": format!("HEALTH_{it}")}})),
        ),
    ];
    for (current, failed, statuses) in cases {
        let rule = Rule::compile(&current, None, Some(&failed)).unwrap();
        let found = statuses.map(|status| {
            let line = line(rule.judge(&json!({"metadata": {"generation": 1}, "status": status})));
            line.split(':').next().unwrap().to_owned()
        });
        assert_eq!(found, ["Current", "InProgress", "Failed"], "{current}");
    }
}

#[test]
fn the_generation_comes_first_and_then_in_progress_failed_and_current() {
    let judge = |in_progress, failed, object: &Value| {
        line(Rule::compile("true", Some(in_progress), Some(failed)).unwrap().judge(object))
    };
    let mut object = widget();
    assert!(judge("true", "true", &object).ends_with("inProgress expression is true"));
    assert!(judge("false", "true", &object).starts_with("Failed"));
    assert_eq!(judge("", "false", &object), "Current");
    assert!(judge("status.missing", "false", &object).ends_with("no such key: missing"));
    object["metadata"]["generation"] = 4.into();
    assert!(judge("false", "true", &object).ends_with("has not seen the latest spec"));
    object["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    assert!(judge("false", "true", &object).ends_with("is being deleted"));
}

#[test]
fn a_rule_that_reads_the_status_waits_for_one() {
    for object in [json!({"spec": {"a": 1}}), json!({"spec": {"a": 1}, "status": {}})] {
        assert_eq!(verdict("!has(status.error)", &object), "InProgress: it has no status yet");
        assert_eq!(verdict("spec.a == 1", &object), "Current");
    }
}

#[test]
fn an_error_says_what_is_wrong_and_quotes_no_value() {
    for (expression, expected) in [
        ("status.phase ==", "the current expression does not compile: line 1, column"),
        (" ", "does not compile: it is empty"),
        ("status.phase.isUp()", "does not compile: there is no function isUp"),
        ("Widget{a: 1} == 1", "does not compile: a message"),
        ("self.status.ready", "the object has no top-level field self"),
        ("status.phases == 'Up'", "cannot be evaluated: no such key: phases"),
        ("status[spec.password] == 1", "cannot be evaluated: no such key"),
        ("spec.password", "its result is neither true nor false"),
        ("spec.password > 1", "> does not take (string, int)"),
        ("spec.password + 1 == 2", "cannot be evaluated"),
        ("int(spec.password) == 1", "int does not accept its argument"),
        ("timestamp(spec.password) == 1", "cannot be evaluated"),
        ("'a'.matches('(' + spec.password)", "matches does not accept its argument"),
        ("{spec.password: 1, spec.password: 2}.size() == 1", "cannot be evaluated"),
        ("spec.zones[2] == 'c'", "an index is out of range"),
        ("1 / (status.ready - 2) == 1", "division by zero"),
    ] {
        let found = verdict(expression, &widget());
        assert!(found.contains(expected) && !found.contains("hunter2"), "{expression}: {found}");
    }
}

#[test]
fn an_expression_that_is_too_long_or_too_deep_does_not_compile() {
    let around = |open: &str, close: &str| {
        let times = 4000 / (open.len() + close.len());
        format!("{}a{}", open.repeat(times), close.repeat(times))
    };
    for expression in [
        format!("'{}' != ''", "a".repeat(4096)),
        around("f(", ")"),
        around("[", "]"),
        around("{1:", "}"),
        around("-(", ")"),
        around("a?a:", ""),
        around("", ".a"),
        around("", "+1"),
        around("", "[0]"),
        around("", ".optMap(a,a)"),
        around("a.all(a,", ")"),
        around("(", ""),
    ] {
        let found = verdict(&expression, &widget());
        assert!(found.contains("does not compile"), "{}: {found}", &expression[..20]);
    }
    let deepest = format!("{}1{} == 1", "int(".repeat(60), ")".repeat(60));
    assert_eq!(verdict(&deepest, &widget()), "Current");
}

#[test]
fn every_way_to_use_much_time_or_memory_meets_the_cost_limit() {
    let item = |at: usize| json!({"name": format!("item-{at}"), "ready": true});
    let items: Vec<_> = (0..2000).map(item).collect();
    let object =
        json!({"status": {"items": items, "text": "a".repeat(200_000), "in": {"items": items}}});
    let grown = |step: &str| format!("[status.text]{}.size() == 1", step.repeat(20));
    for expression in [
        "status.items.all(a, status.items.all(b, true))",
        "status.items.exists(a, status.items.exists(b, b.missing)) || true",
        "status.items.all(a, status == status)",
        "status.items.all(a, has(status.?items.x) || true)",
        "cel.bind(o, optional.of(status), status.items.all(a, o['in'].hasValue()))",
        "status.items.map(a, status).size() > 0",
        "status.items.all(a, !status.text.contains('b'))",
        "status.text.replace('', status.text) != ''",
        "status.items.map(a, '').join(status.text) != ''",
        "status.text.indexOf(status.text.substring(100000) + 'b') < 0",
        "(status.text + status.text + status.text).split('').size() > 0",
        "sets.equivalent(status.items, status.items)",
        "status.items.distinct().size() > 0",
        "status.text.matches('(a{100}){100}b')",
        "'a'.matches('((a{100}){100}){100}')",
        "status.items.all(a, !'a'.matches(a.name))",
        "lists.range(10000).all(a, lists.range(10000).size() > 0)",
        &grown(".map(a, a + a)"),
        &grown(".map(a, [a, a])"),
    ] {
        let expected = "Failed: its health rule's current expression exceeds the cost limit";
        assert_eq!(verdict(expression, &object), expected, "{expression}");
    }
    let ordinary = "status.items.filter(a, a.name.matches('^item-[0-9]+$')).all(a, a.ready) \
        && !status.text.contains('b')";
    assert_eq!(verdict(ordinary, &object), "Current");
}
