//! Tests of how a chart's random values are found and kept.

use serde_json::json;

use super::*;

fn render(password: &str, setting: &str) -> Vec<Value> {
    let file = format!("{setting}\nuser: a\npassword: {password}\n");
    let annotations = json!({"checksum/secret": Digest::of(&file).hex()});
    vec![
        json!({"kind": "Secret", "metadata": {"name": "a"}, "data": {"file": BASE64_STANDARD.encode(&file)}, "stringData": {"plain": password}}),
        json!({"kind": "Deployment", "metadata": {"name": "a"}, "spec": {"template": {"metadata": {"annotations": annotations}}}}),
        json!({"kind": "Job", "metadata": {"name": format!("job-{password}")}}),
    ]
}

fn pair(passwords: [&str; 2], setting: &str) -> RenderPair {
    RenderPair::new(render(passwords[0], setting), render(passwords[1], setting)).unwrap()
}

#[test]
fn random_values_stay_and_the_rest_follows() {
    let (installed, random) =
        pair(["p1", "p2"], "level: 1").resolve(&GeneratedValues::default(), &Value::Null);
    assert_eq!(installed, render("p1", "level: 1"));
    let (again, random) = pair(["p3", "p4"], "level: 1").resolve(&random, &Value::Null);
    assert_eq!(again, installed);

    let (changed, random) = pair(["p5", "p6"], "level: 2\nmore: 3").resolve(&random, &Value::Null);
    let expected = render("p1", "level: 2\nmore: 3");
    assert_eq!([&changed[0], &changed[2]], [&expected[0], &expected[2]]);
    assert_ne!(changed[1], installed[1], "the pod would not be restarted");
    assert_eq!(pair(["p7", "p8"], "level: 2\nmore: 3").resolve(&random, &Value::Null).0, changed);
}

#[test]
fn with_nothing_remembered_the_live_value_stays() {
    let (pair, mut random, mut live) = (
        pair(["p1", "p2"], "level: 1"),
        GeneratedValues::default(),
        render("live", "level: 1").remove(0),
    );
    live["data"]["plain"] = BASE64_STANDARD.encode("live").into();
    live["stringData"].take();
    assert_eq!(pair.objects_unknown_to(&random).len(), 3);
    pair.learn_from_live(0, &live, &mut random);
    assert_eq!(pair.resolve(&random, &Value::Null).0[0], render("live", "level: 1")[0]);
}

/// Renders `before` and then `after`, each with new random values. Returns the second revision.
fn upgraded(given: &Value, before: impl Fn(&str) -> Value, after: impl Fn(&str) -> Value) -> Value {
    let pair =
        |make: &dyn Fn(&str) -> Value, a, b| RenderPair::new(vec![make(a)], vec![make(b)]).unwrap();
    let (live, mut random) =
        pair(&before, "first-random", "second-random").resolve(&GeneratedValues::default(), given);
    let pair = pair(&after, "third-random", "fourth-random");
    pair.learn_from_live(0, &live[0], &mut random);
    pair.resolve(&random, given).0.remove(0)
}

#[test]
fn a_value_follows_its_element_through_a_list_that_grows() {
    let pod = |random: &str, more: &[&str]| {
        let plain = |name: &&str| json!({"name": name, "value": "plain"});
        let env: Vec<_> = more
            .iter()
            .map(plain)
            .chain([json!({"name": "PASSWORD", "value": random}), plain(&"LAST")])
            .collect();
        let args: Vec<_> = more
            .iter()
            .map(|&word| word.into())
            .chain([format!("--key={random}"), "last".into()])
            .collect();
        json!({"kind": "Pod", "env": env, "args": args})
    };
    assert_eq!(
        upgraded(&Value::Null, |random| pod(random, &[]), |random| pod(random, &["new"])),
        pod("first-random", &["new"])
    );
}

#[test]
fn a_new_use_of_a_value_gets_the_one_that_is_kept() {
    let secret = |random: &str| json!({"kind": "Secret", "data": {"server": BASE64_STANDARD.encode(random)}});
    let more = |random: &str| {
        let mut secret = secret(random);
        (secret["bundle"], secret["url"]) =
            (BASE64_STANDARD.encode(random).into(), format!("a:{random}@b").into());
        secret
    };
    assert_eq!(upgraded(&Value::Null, secret, more), more("first-random"));
}

#[test]
fn a_hash_is_kept_until_its_password_changes() {
    let hashed = |password: &'static str| {
        move |random: &str| {
            let hash = bcrypt::hash_with_salt(password, 10, [random.as_bytes()[1]; 16]).unwrap();
            json!({"kind": "A", "users": format!("me:{}", hash.format_for_version(bcrypt::Version::TwoA))})
        }
    };
    assert_eq!(
        upgraded(&json!({"a": ["old"]}), hashed("old"), hashed("old")),
        hashed("old")("first-random")
    );
    assert_eq!(
        upgraded(&json!({"a": ["new"]}), hashed("old"), hashed("new")),
        hashed("new")("third-random")
    );
}

#[test]
fn the_keys_and_the_digest_are_those_of_the_first_release() {
    let bodies = |random: &str| {
        let secret = json!({"name": "db", "namespace": "shop"});
        let env = json!([{"name": "KEY", "value": random}]);
        let args = json!([format!("--key={random}"), random]);
        let named = |prefix: &str| json!({"name": format!("{prefix}-{random}")});
        vec![
            json!({"kind": "Secret", "metadata": secret, "stringData": {"z": "fixed", "a/b~c": random}}),
            json!({"kind": "ConfigMap", "metadata": named("map"), "data": {"b": "é\n", "a": random}}),
            json!({"kind": "ConfigMap", "metadata": named("other")}),
            json!({"kind": "Pod", "metadata": {"name": "a"}, "env": env, "args": args}),
        ]
    };
    let stored = json!({
        "values": {
            r#""ConfigMap" null null 0 /data/a"#: "one",
            r#""ConfigMap" null null 0 /metadata/name"#: "map-one",
            r#""ConfigMap" null null 1 /metadata/name"#: "other-one",
            r#""Pod" null "a" 0 /args[--key=]"#: "--key=one",
            r#""Pod" null "a" 0 /args[1 of 2]"#: "one",
            r#""Pod" null "a" 0 /env[KEY]/value"#: "one",
            r#""Secret" "shop" "db" 0 /stringData/a/b~c"#: "one",
        },
        "basis": "sha256:68228796bae9980d44892fd8bbcfebfbcd4fae192ceaa6e077cfb77d2d15079a",
    });
    let previous: GeneratedValues = serde_json::from_value(stored.clone()).unwrap();
    let pair = RenderPair::new(bodies("three"), bodies("four")).unwrap();
    let (objects, values) = pair.resolve(&previous, &Value::Null);
    assert_eq!(objects, bodies("one"));
    assert_eq!(json!(values), stored);
    assert!(!format!("{values:?}").contains("one"));
}

#[test]
fn a_chart_that_gives_other_kinds_each_time_is_refused() {
    let pair = RenderPair::new(vec![json!({"kind": "A"})], vec![json!({"kind": "B"})]);
    assert_eq!(pair.err().unwrap().reason, Reason::HelmFailed);
}
