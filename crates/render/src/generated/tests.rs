//! Tests of how a chart's random values are found and kept.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_reason::Reason;
use serde_json::json;

use super::*;

/// What the first two renders of an install draw, and those of an upgrade.
const DRAWS: [&str; 4] = ["Aa1Kq3x9T2", "Bb2Lr4y8U3", "Cc3Ms5z7V4", "Dd4Nt6w6W5"];
const OLD: &str = DRAWS[0];
const NEW: &str = DRAWS[2];

/// A chart, as a function of what it draws.
type Chart<'a> = &'a dyn Fn(&str) -> Vec<Value>;

/// Which of two revisions have a probe.
const PROBES: [[bool; 2]; 3] = [[true, true], [false, true], [false, false]];

fn revision(
    chart: Chart<'_>,
    draws: &[&str],
    has_probe: bool,
    known: &mut GeneratedValues,
) -> Vec<Value> {
    let mut pair = RenderPair::new(chart(draws[0]), &chart(draws[1])).unwrap();
    if has_probe {
        pair.add_probe(&chart("xstandin"));
    }
    let (bodies, generated) = pair.resolve(known, &json!({"a": ["old", "new"]}));
    known.extend(generated);
    bodies
}

fn upgraded(before: Chart<'_>, after: Chart<'_>, probes: [bool; 2]) -> Vec<Value> {
    let mut known = GeneratedValues::default();
    revision(before, &DRAWS[..2], probes[0], &mut known);
    revision(after, &DRAWS[2..], probes[1], &mut known)
}

fn encode(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

/// A Secret with `template` in both forms. Each `#` in it is what is drawn.
fn secret(template: &str, drawn: &str) -> Vec<Value> {
    let text = template.replace('#', drawn);
    let (data, metadata) = (json!({"a": encode(&text)}), json!({"name": "db"}));
    vec![json!({"kind": "Secret", "metadata": metadata, "data": data, "stringData": {"b": text}})]
}

#[test]
fn a_password_stays_and_all_around_it_follows() {
    for (before, after) in [
        ("#", "#"),
        ("postgres://app:#@old/db", "postgres://app:#@new:5432/db"),
        ("postgres://app:#@old/db", "mysql://other:#@new/db"),
        ("level: 1\npassword: #\n", "more: 3\nlevel: 2\npassword: #\n"),
        ("password=#\ngone=1\n", "password=#\n"),
        (r#"{"a":"1","key":"%"}"#, r#"{"a":"2","key":"%","b":"é"}"#),
    ] {
        let [before, after] = [before, after].map(|it| it.replace('%', "#"));
        for probes in PROBES {
            let result = upgraded(&|it| secret(&before, it), &|it| secret(&after, it), probes);
            assert_eq!(result, secret(&after, OLD), "{after} {probes:?}");
        }
    }
}

#[test]
fn a_new_password_in_a_file_takes_nothing_from_the_others() {
    let file = |lines: &[&str], drawn: &str| {
        let line = |name: &&str| {
            format!(
                "{name}_key: {}\n",
                if drawn.starts_with('x') { drawn.into() } else { format!("{drawn}{name}") }
            )
        };
        secret(&lines.iter().map(line).collect::<Vec<_>>().concat(), "")
    };
    for probes in PROBES {
        let result =
            upgraded(&|it| file(&["b", "c"], it), &|it| file(&["a", "b", "c"], it), probes);
        let expected = format!("a_key: {NEW}a\nb_key: {OLD}b\nc_key: {OLD}c\n");
        assert_eq!(result, secret(&expected, ""), "{probes:?}");
    }
}

#[test]
fn a_password_inside_base64_gets_its_new_user() {
    let login = |user: &str, drawn: &str| {
        secret(&format!("auth: {}", encode(&format!("{user}:{drawn}"))), "")
    };
    assert_eq!(
        upgraded(&|it| login("old", it), &|it| login("other", it), [true; 2]),
        login("other", OLD)
    );
}

#[test]
fn a_value_follows_its_element_through_a_list_that_grows() {
    let pod = |drawn: &str, more: &[&str]| {
        let plain = |name: &&str| json!({"name": name, "value": "plain"});
        let env: Vec<_> =
            more.iter().map(plain).chain([json!({"name": "KEY", "value": drawn})]).collect();
        let flag = format!("--key={drawn}f");
        let unnamed = format!("{drawn}u");
        let args = [more, &[&flag, "--token", &unnamed]].concat();
        vec![json!({"kind": "Pod", "env": env, "args": args})]
    };
    assert_eq!(
        upgraded(&|it| pod(it, &[]), &|it| pod(it, &["new"]), [true; 2]),
        pod(OLD, &["new"])
    );
}

#[test]
fn a_new_use_of_a_value_gets_the_one_that_is_kept() {
    let more = |drawn: &str| {
        let data = json!({"url": format!("a:{drawn}@b"), "auth": encode(&format!("a:{drawn}")), "sum": Digest::of(drawn).hex()});
        [secret("#", drawn), vec![json!({"kind": "ConfigMap", "data": data})]].concat()
    };
    for probes in PROBES {
        assert_eq!(upgraded(&|it| secret("#", it), &more, probes), more(OLD));
    }
}

#[test]
fn a_pod_restarts_when_its_configuration_changes_and_only_then() {
    let chart = |level: u8, other: u8, drawn: &str| {
        let pod = json!({"metadata": {"annotations": {"roll": drawn}}, "spec": {"volumes": [{"configMap": {"name": "own"}}]}});
        vec![
            json!({"kind": "Deployment", "spec": {"template": pod}}),
            json!({"kind": "ConfigMap", "metadata": {"name": "own"}, "data": {"level": level}}),
            json!({"kind": "ConfigMap", "metadata": {"name": "other"}, "data": {"level": other}}),
        ]
    };
    let install = |it: &str| chart(1, 1, it);
    assert_eq!(upgraded(&install, &|it| chart(1, 2, it), [true; 2]), chart(1, 2, OLD));
    assert_eq!(upgraded(&install, &|it| chart(2, 1, it), [true; 2]), chart(2, 1, NEW));
}

#[test]
fn a_job_that_changes_gets_a_new_name_and_what_names_it_follows() {
    let chart = |image: &str, drawn: &str| {
        vec![
            json!({"kind": "Job", "metadata": {"name": format!("job-{drawn}")}, "image": image}),
            json!({"kind": "Role", "metadata": {"name": "a"}, "names": [format!("job-{drawn}")]}),
        ]
    };
    let install = |it: &str| chart("one", it);
    assert_eq!(upgraded(&install, &install, [true; 2]), chart("one", OLD));
    for probes in PROBES {
        assert_eq!(upgraded(&install, &|it| chart("two", it), probes), chart("two", NEW));
    }
}

#[test]
fn certificates_are_all_kept_or_all_new() {
    let chart = |names: &[&str], drawn: &str| {
        let pem = |name: &&str| {
            let body =
                encode(&format!("\u{1}{name}\u{1}{}", drawn.chars().rev().collect::<String>()));
            let real = format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n");
            encode(&if drawn.starts_with('x') {
                format!("c{}", Digest::of(name).hex())
            } else {
                real
            })
        };
        let secrets = names.iter().map(pem).enumerate().map(|(index, pem)| {
            json!({"kind": "Secret", "metadata": {"name": index}, "data": {"tls.crt": pem}})
        });
        secrets.chain(secret("#", drawn)).collect::<Vec<_>>()
    };
    let with =
        |names: &[&str], drawn| [&chart(names, drawn)[..names.len()], &secret("#", OLD)].concat();
    for probes in [[true, true], [false, true]] {
        for (names, drawn) in [
            (&["root", "server"][..], OLD),
            (&["root", "other"], NEW),
            (&["root", "server", "relay"], NEW),
        ] {
            let result =
                upgraded(&|it| chart(&["root", "server"], it), &|it| chart(names, it), probes);
            assert_eq!(result, with(names, drawn), "{names:?} {probes:?}");
        }
    }

    // A certificate that comes back must not be one that an earlier CA has signed.
    let mut known = GeneratedValues::default();
    revision(&|it| chart(&["root", "server"], it), &DRAWS[..2], true, &mut known);
    revision(&|it| chart(&["renamed"], it), &DRAWS[1..], true, &mut known);
    let again = revision(&|it| chart(&["renamed", "server"], it), &DRAWS[2..], true, &mut known);
    assert_eq!(again, with(&["renamed", "server"], NEW));
}

#[test]
fn an_order_that_is_random_hides_no_change() {
    let chart = |first: &str, drawn: &str| {
        let mut flags = [first, "b=2"];
        flags.rotate_left(usize::from(drawn == DRAWS[1] || drawn == NEW));
        vec![json!({"kind": "A", "list": flags, "text": flags.join(",")})]
    };
    for probes in PROBES {
        let result = upgraded(&|it| chart("a=old", it), &|it| chart("a=new", it), probes);
        assert_eq!(result, chart("a=new", NEW), "{probes:?}");
    }
}

#[test]
fn lines_in_a_random_order_are_not_taken_for_each_other() {
    let chart = |first: &str, drawn: &str| {
        let mut lines = [first, "k1=bb", "k2=cc"];
        lines.rotate_left(usize::from(drawn == OLD) + 2 * usize::from(drawn == NEW));
        secret(&format!("{}\nkey=#", lines.join("\n")), drawn)
    };
    let result = upgraded(&|it| chart("k0=old", it), &|it| chart("k0=new", it), [true; 2]);
    assert_eq!(result, secret("k2=cc\nk0=new\nk1=bb\nkey=#", OLD));
}

#[test]
fn a_new_hash_is_of_the_password_that_is_kept() {
    let with_hash = |drawn: &str| {
        let hash = bcrypt::hash_with_salt(drawn, 10, [0; 16]).unwrap();
        let users = format!("me:{}", hash.format_for_version(bcrypt::Version::TwoA));
        [secret("#", drawn), vec![json!({"kind": "A", "users": users})]].concat()
    };
    let result = upgraded(&|it| secret("#", it), &with_hash, [true; 2]);
    assert!(bcrypt::verify(OLD, &result[1]["users"].as_str().unwrap()[3..]).unwrap());
}

#[test]
fn with_nothing_remembered_the_live_value_stays() {
    let chart = |drawn| secret("level: 2\nkey: #", drawn);
    let mut pair = RenderPair::new(chart(NEW), &chart(DRAWS[3])).unwrap();
    pair.add_probe(&chart("xstandin"));
    let stored = encode(&format!("level: 1\nkey: {OLD}"));
    let mut known = GeneratedValues::default();
    assert_eq!(pair.objects_unknown_to(&known), [0]);
    pair.learn_from_live(0, &json!({"data": {"a": stored, "b": stored}}), true, &mut known);
    assert_eq!(pair.resolve(&known, &Value::Null).0, chart(OLD));
}

#[test]
fn a_hash_with_no_probe_is_kept_until_its_password_changes() {
    let hashed = |password: &str, drawn: &str| {
        let hash = bcrypt::hash_with_salt(password, 10, [drawn.as_bytes()[0]; 16]).unwrap();
        let line = format!("me:{}", hash.format_for_version(bcrypt::Version::TwoA));
        vec![json!({"kind": "A", "users": if drawn.starts_with('x') { drawn } else { &line }})]
    };
    let install = |it: &str| hashed("old", it);
    assert_eq!(upgraded(&install, &install, [false, true]), hashed("old", OLD));
    assert_eq!(upgraded(&install, &|it| hashed("new", it), [false, true]), hashed("new", NEW));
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
    let pair = RenderPair::new(bodies("three"), &bodies("four")).unwrap();
    let (objects, values) = pair.restore(&previous);
    assert_eq!(objects, bodies("one"));
    assert_eq!(json!(values), stored);
    assert!(!format!("{values:?}").contains("one"));
}

#[test]
fn a_chart_that_gives_other_kinds_each_time_is_refused() {
    let pair = RenderPair::new(vec![json!({"kind": "A"})], &[json!({"kind": "B"})]);
    assert_eq!(pair.err().unwrap().reason, Reason::HelmFailed);
}
