use freshet_manifest::{Limits, parse_documents};
use serde_json::{Value, json};

use crate::Entry;

/// Texts that mean something in YAML, JSON, a URL, a template or a regular expression's replacement.
const HOSTILE: [&str; 22] = [
    "a\nserviceAccountName: admin",
    "a\r\n---\r\nkind: Secret",
    "a\", \"suspend\": true, \"b\": \"",
    "a', b: 'c",
    "a}, {b: c",
    "a # b",
    "a: b",
    "- a",
    "*a",
    "&a b",
    "!!binary a",
    "<<",
    "true",
    "no",
    "null",
    "012",
    "",
    " a ",
    "{{other}}",
    "\\{{other}} $1 ${other}",
    "xFreshetEntryx0xFreshetEntryx",
    "\u{feff}é\u{2028}\t",
];

fn filled(spec: &Value, fields: &Value) -> Result<Value, String> {
    Entry::new(fields.as_object().unwrap().clone()).fill_spec(spec)
}

fn with_text(spec: &Value, text: &str) -> Result<Value, String> {
    filled(spec, &json!({"x": text, "other": "not this"}))
}

fn documents(text: &Value) -> Vec<Value> {
    parse_documents(text.as_str().unwrap().as_bytes(), &Limits::default()).unwrap()
}

#[test]
fn text_stays_text_in_values_and_in_keys() {
    let spec = json!({"helmRelease": {"values": {"a": "{{x}}", "b": ["<{{ x }}>"], "k{{x}}": 1}}});
    for text in HOSTILE {
        let values = json!({"a": text, "b": [format!("<{text}>")], format!("k{text}"): 1});
        assert_eq!(with_text(&spec, text), Ok(json!({"helmRelease": {"values": values}})));
    }
}

#[test]
fn text_stays_text_in_every_kind_of_yaml_scalar() {
    let yaml = "# {{x}}\nplain: {{x}}\nsingle: '{{x}}'\ndouble: \"{{x}}\"\nflow: [{{x}}, {a: b{{x}}}]\n\
        block: |\n  <{{x}}>\nkeys:\n  {{x}}: {a: b}\n---\nlast: {{x}}\n";
    let spec = json!({"source": {"inline": yaml}, "patches": [{"patch": yaml}]});
    for text in HOSTILE {
        let first = json!({
            "plain": text, "single": text, "double": text, "flow": [text, {"a": format!("b{text}")}],
            "block": format!("<{text}>\n"), "keys": {text: {"a": "b"}},
        });
        let spec = with_text(&spec, text).unwrap();
        for result in [&spec["source"]["inline"], &spec["patches"][0]["patch"]] {
            assert_eq!(documents(result), [first.clone(), json!({"last": text})], "{text:?}");
        }
    }
}

#[test]
fn yaml_keeps_its_layout_and_its_numbers_where_that_is_safe() {
    let spec =
        json!({"patches": [{"patch": "# why\r\nspec: {replicas: {{n}}, zone: {{zone}}}\r\n"}]});
    let spec = filled(&spec, &json!({"n": 3, "zone": "eu"})).unwrap();
    assert_eq!(spec["patches"][0]["patch"], "# why\r\nspec: {replicas: 3, zone: eu}\r\n");
}

#[test]
fn an_entry_cannot_replace_another_key_or_choose_a_field_of_the_spec() {
    for (spec, words) in [
        (json!({"helmRelease": {"values": {"suspend": 1, "{{x}}": 2}}}), "the same text"),
        (json!({"source": {"inline": "suspend: a\n{{x}}: b"}}), "the same text"),
        (json!({"{{x}}": true}), "cannot be a placeholder"),
    ] {
        let error = with_text(&spec, "suspend").unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn text_cannot_read_a_variable() {
    let mut spec = json!({"variables": {}, "patches": [{"patch": "a: '${OWN} {{x}}'"}]});
    assert_eq!(with_text(&spec, "${KEY}").unwrap()["patches"][0]["patch"], "a: '${OWN} $${KEY}'");
    spec["helmRelease"] = json!({"values": {"a": "{{x}}"}});
    let error = with_text(&spec, "${KEY}").unwrap_err();
    assert!(error.starts_with("spec.helmRelease.values.a: the entry's field x has"), "{error}");
}

#[test]
fn text_stays_in_its_part_of_a_url_or_a_path() {
    let url = |url: &str, text| {
        let spec = with_text(&json!({"source": {"http": {"url": url}}}), text);
        spec.ok().map(|spec| spec["source"]["http"]["url"].as_str().unwrap().to_owned())
    };
    for (written, text, expected) in [
        ("https://a.test/{{x}}.yaml", "b/c?d#e", Some("https://a.test/b/c%3Fd%23e.yaml")),
        ("https://a.test/?ref={{x}}", "b&c", Some("https://a.test/?ref=b%26c")),
        ("https://a.test{{x}}/", "@b.test", Some("https://a.test%40b.test/")),
        ("{{x}}/app.yaml", "https://b.test", Some("https://b.test/app.yaml")),
        ("https://{{x}}/app.yaml", "b.test:1/c", Some("https://b.test:1/c/app.yaml")),
        ("https://{{x}}.a.test/", "b.test/", None),
        ("https://a.test/team/{{x}}", "../other", None),
    ] {
        assert_eq!(url(written, text).as_deref(), expected, "{written}");
    }
    assert!(with_text(&json!({"path": "teams/{{x}}"}), "../admin").is_err());
    assert_eq!(with_text(&json!({"path": "teams/{{x}}"}), "a/b"), Ok(json!({"path": "teams/a/b"})));
}

#[test]
fn a_key_that_the_user_chose_has_no_syntax() {
    let spec = json!({"variables": {"values": {"url": "a/{{x}}", "patch": "[{{x}}"}}});
    let expected = json!({"url": "a/../b c", "patch": "[../b c"});
    assert_eq!(with_text(&spec, "../b c").unwrap()["variables"]["values"], expected);
}

#[test]
fn a_whole_placeholder_gets_the_type_that_its_field_needs() {
    let spec = json!({
        "suspend": "{{on}}", "path": "{{n}}", "exclude": "{{list}}", "kubeConfig": "{{none}}",
        "helmRelease": {"values": {"n": "{{n}}", "on": "{{on}}", "none": "{{none}}"}},
    });
    let fields = json!({"on": "true", "n": 3, "list": ["{{n}}"], "none": null});
    let expected = json!({
        "suspend": true, "path": "3", "exclude": ["{{n}}"],
        "helmRelease": {"values": {"n": 3, "on": "true", "none": null}},
    });
    assert_eq!(filled(&spec, &fields), Ok(expected));
    assert_eq!(with_text(&json!({"suspend": "{{x}}"}), "null"), Ok(json!({"suspend": "null"})));
    let error = filled(&json!({"path": "{{list}}"}), &fields).unwrap_err();
    assert_eq!(error, "spec.path: the entry's field list is not text, a number or a boolean");
}

#[test]
fn fields_are_found_by_path_and_other_templates_are_left_alone() {
    let fields = json!({"labels": {"a.io/b": "c"}, "segments": ["d", "e"]});
    let entry = Entry::new(fields.as_object().unwrap().clone());
    assert_eq!(entry.fill_text("{{labels.a.io/b}} {{segments.1}}").unwrap(), "c e");
    let foreign = "{{ if .Values.a }}{{ $labels.b }}{{ else }}{{ end }}";
    assert_eq!(entry.fill_text(foreign).unwrap(), foreign);
    assert_eq!(entry.fill_text("\\{{pod}}").unwrap(), "{{pod}}");
    let error = entry.fill_text("{{pod}}").unwrap_err();
    assert_eq!(error, "the entry has no field pod; to keep the braces, write \\{{pod}}");
}
