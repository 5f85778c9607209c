//! The reader's own rules. `tests/kubectl_parity.rs` of the workspace holds it against kubectl.
#![cfg(test)]

use std::io::Write;

use freshet_manifest::{
    Error, File, Limits, Object, Stage, assign_namespaces_checked, read, read_files,
};
use freshet_reason::Reason;
use serde_json::{Value, json};

fn map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n")
}

fn objects(input: impl AsRef<[u8]>) -> Vec<Object> {
    read(input.as_ref(), &Limits::default()).unwrap()
}

fn names(input: impl AsRef<[u8]>) -> Vec<String> {
    objects(input).iter().map(|object| object.id().name.clone()).collect()
}

fn value(yaml: &str) -> Value {
    objects(format!("{}v: {yaml}", map("a")))[0].body()["v"].clone()
}

fn refusal(input: impl AsRef<[u8]>) -> Error {
    read(input.as_ref(), &Limits::default()).unwrap_err()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn scalars_resolve_as_in_yaml_1_1() {
    assert_eq!(
        value("[y, Y, yes, ON, n, No, off, yEs]"),
        json!([true, true, true, true, false, false, false, "yEs"])
    );
    assert_eq!(
        value("[0644, 0o644, 0888, 0x1F, 1_000, 12e03]"),
        json!([420, 420, 888, 31, 1000, 12000])
    );
    assert_eq!(
        value("[=, 1:30, 2024-04-01, 'yes', \"1\"]"),
        json!(["=", "1:30", "2024-04-01", "yes", "1"])
    );
    assert_eq!(value("9223372036854775807"), json!(i64::MAX));
    assert_eq!(value("{on: a, 8080: b}"), json!({"true": "a", "8080": "b"}));
}

#[test]
fn the_last_key_wins_and_so_does_a_later_merge() {
    assert_eq!(value("{a: 1, a: 2}"), json!({"a": 2}));
    assert_eq!(value("{<<: {a: 1}, a: 2}"), json!({"a": 2}));
    assert_eq!(value("{a: 2, <<: {a: 1}}"), json!({"a": 1}));
}

#[test]
fn a_document_after_an_end_marker_is_not_lost() {
    assert_eq!(names(format!("{}...\n{}", map("a"), map("b"))), ["a", "b"]);
}

#[test]
fn an_object_with_items_is_not_lost() {
    for (kind, items) in [("Cart", "[]"), ("Cart", "~"), ("AllowList", "[]"), ("AllowList", "[x]")]
    {
        let text =
            format!("apiVersion: a.b/v1\nkind: {kind}\nmetadata: {{name: a}}\nitems: {items}");
        assert_eq!(objects(text)[0].id().kind, kind);
    }
}

#[test]
fn lists_are_flattened_and_typed_ones_lend_their_type() {
    let text = "apiVersion: v1\nkind: List\nitems:\n\
        - {apiVersion: v1, kind: Secret, metadata: {name: a}}\n\
        - {apiVersion: apps/v1, kind: DeploymentList, items: [{metadata: {name: b}}]}\n\
        - {apiVersion: v1, kind: List, items: []}\n";
    let read: Vec<_> =
        objects(text).iter().map(|o| format!("{} {}", o.api_version(), o.id())).collect();
    assert_eq!(read, ["v1 Secret a", "apps/v1 Deployment b"]);
}

#[test]
fn gzip_is_unpacked() {
    assert_eq!(names(gzip(map("a").as_bytes())), ["a"]);
}

#[test]
#[expect(clippy::too_many_lines, reason = "a table")]
fn each_bad_input_names_its_cause_and_place() {
    let a = map("a");
    let packed = gzip(a.as_bytes());
    let cases: Vec<(Vec<u8>, Reason, &str)> = vec![
        (vec![], Reason::EmptySource, "the source is empty"),
        ("# nothing\n---\n".into(), Reason::EmptySource, "the source is empty"),
        (
            "{apiVersion: v1, kind: List, items: []}".into(),
            Reason::EmptySource,
            "the source is empty",
        ),
        (
            "\n<!DOCTYPE html>\n<p>a: b".into(),
            Reason::NotAManifest,
            "not a Kubernetes manifest: this is an HTML",
        ),
        (
            r#"{"message": "Not Found"}"#.into(),
            Reason::NotAManifest,
            "document 1, line 1: not a Kubernetes",
        ),
        ("Bad Gateway".into(), Reason::NotAManifest, "document 1, line 1: not a Kubernetes"),
        (
            "[{}]".into(),
            Reason::NotAManifest,
            "document 1, line 1: not a Kubernetes manifest: this is a sequence",
        ),
        (
            format!("{a}---\na: b\n c: d\n").into(),
            Reason::InvalidSyntax,
            "document 2, line 6: invalid YAML",
        ),
        (
            format!("{a}v: {{{{ x }}}}").into(),
            Reason::InvalidSyntax,
            "document 1, line 4: invalid YAML: a key must",
        ),
        (
            format!("{a}v: &a [*a]").into(),
            Reason::InvalidSyntax,
            "document 1, line 4: invalid YAML: an anchor",
        ),
        (
            format!("{a}v: .inf").into(),
            Reason::InvalidSyntax,
            "document 1, line 4: invalid YAML: JSON has no",
        ),
        (
            "{\"kind\": \"A\",\n\"a\": \"b".into(),
            Reason::InvalidSyntax,
            "document 1, line 2: invalid JSON: EOF",
        ),
        (
            [a.as_bytes(), b"v: \xe9"].concat(),
            Reason::InvalidSyntax,
            "line 4: unreadable text: the file is not UTF-8",
        ),
        (
            format!("{a}\0\0").into(),
            Reason::InvalidSyntax,
            "line 4: unreadable text: the file has a control character",
        ),
        (b"\xff\xfea\0b".into(), Reason::InvalidSyntax, "unreadable text: the UTF-16"),
        (
            packed[..packed.len() - 4].into(),
            Reason::InvalidSyntax,
            "unreadable text: the gzip data",
        ),
        (
            format!("{a}---\n\napiVersion: v1\n").into(),
            Reason::InvalidObject,
            "document 2, line 6: the object has no kind",
        ),
        (
            "kind: A\nmetadata: {name: a}".into(),
            Reason::InvalidObject,
            "document 1, line 1: the object has no apiVersion",
        ),
        (
            "apiVersion: v1\nkind: A".into(),
            Reason::InvalidObject,
            "document 1, line 1: the object has no metadata.name",
        ),
        (
            "apiVersion: v1\nkind: A\nmetadata: {generateName: a-}".into(),
            Reason::InvalidObject,
            "document 1, line 1: the object has no metadata.name (generateName is not supported",
        ),
        (
            map("1").into(),
            Reason::InvalidObject,
            "document 1, line 1: metadata.name must be a string",
        ),
        (
            map("../b").into(),
            Reason::InvalidObject,
            "document 1, line 1: metadata.name must be a name without /",
        ),
        (
            map("a, labels: []").into(),
            Reason::InvalidObject,
            "document 1, line 1: metadata.labels must be a mapping",
        ),
        (
            a.replace("v1", "../v1").into(),
            Reason::InvalidObject,
            "document 1, line 1: apiVersion must be",
        ),
        (
            "apiVersion: v1\nkind: SecretList\nitems:\n- metadata: {name: a}\n- data: {}\n".into(),
            Reason::InvalidObject,
            "document 1, item 2, line 5: the object has no metadata.name",
        ),
        (
            format!("{a}---\n{}", a.replace("v1", "v2")).into(),
            Reason::DuplicateObject,
            "document 2, line 5: ConfigMap a is defined twice; the first is at document 1, line 1",
        ),
    ];
    for (input, reason, start) in cases {
        let error = refusal(&input);
        assert!(error.to_string().starts_with(start), "wanted {start:?}, got {error}");
        assert_eq!(error.typed_reason(), reason, "{error}");
    }
}

#[test]
fn errors_quote_no_value() {
    for broken in
        ["*hunter2", "!!int hunter2", "\"hunter2", "[hunter2", "hunter2: a: b", "!hunter2!x a"]
    {
        let error = refusal(format!("{}password: {broken}\n", map("a")));
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}

#[test]
fn each_limit_admits_its_own_value_and_refuses_one_more() {
    let limits = Limits {
        objects: 2,
        depth: 200,
        alias_bytes: 1000,
        unpacked_bytes: 100,
        ..Limits::default()
    };
    let many =
        |n: usize| (0..n).map(|i| map(&format!("m{i}")) + "---\n").collect::<Vec<_>>().concat();
    let flow = |n: usize| format!("{}v: {}{}", map("a"), "[".repeat(n - 1), "]".repeat(n - 1));
    let block = |n: usize| format!("{}v:\n{}a", map("a"), "- ".repeat(n - 1));
    let aliased = |n: usize| format!("{}v: [&a {}, *a]", map("a"), "x".repeat(n));
    let packed = |n: usize| gzip(format!("{:n$}", map("a")).as_bytes());
    let cases: [(Vec<u8>, Vec<u8>, &str); 6] = [
        (many(2).into(), many(3).into(), "--max-objects"),
        (flow(200).into(), flow(201).into(), "--max-depth"),
        (flow(200).into(), flow(100_000).into(), "--max-depth"),
        (block(200).into(), block(201).into(), "--max-depth"),
        (aliased(436).into(), aliased(437).into(), "--max-alias-size"),
        (packed(100), packed(101), "--max-unpacked-size"),
    ];
    for (within, over, flag) in cases {
        read(&within, &limits).unwrap();
        let error = read(&over, &limits).unwrap_err();
        assert_eq!(error.typed_reason(), Reason::LimitExceeded, "{error}");
        assert!(error.to_string().contains(flag), "{error}");
    }
}

#[test]
fn aliases_can_multiply_neither_size_nor_depth() {
    let levels = |body: &dyn Fn(usize) -> String| {
        let lines: Vec<_> = (1..30).map(|i| format!("l{i}: &l{i} {}\n", body(i - 1))).collect();
        format!("{}l0: &l0 x\n{}", map("a"), lines.concat())
    };
    let wide = levels(&|below| format!("[{}]", format!("*l{below},").repeat(9)));
    assert!(refusal(wide).to_string().contains("--max-alias-size"));
    let deep = levels(&|below| format!("{}*l{below}{}", "[".repeat(10), "]".repeat(10)));
    assert!(refusal(deep).to_string().contains("--max-depth"));
}

#[test]
fn errors_in_a_source_of_several_files_name_the_file() {
    let text = map("a");
    let files = [("empty", ""), ("one", &*text), ("two", &*text)]
        .map(|(name, text)| File { name: Some(name), bytes: text.as_bytes() });
    assert_eq!(
        read_files(files, &Limits::default()).unwrap_err().to_string(),
        "two, document 1, line 1: ConfigMap a is defined twice; the first is at one, document 1, line 1"
    );
}

#[test]
fn only_namespaced_objects_without_a_namespace_are_placed() {
    let mut read = objects(
        [
            &map("a"),
            &map("b, namespace: own"),
            "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: c, namespace: x}}\n",
            "{apiVersion: a.b/v1, kind: Wide, metadata: {name: d}}\n",
            "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: e},
              spec: {group: a.b, scope: Cluster, names: {kind: Wide, plural: wides}, versions: []}}\n",
        ]
        .join("---\n"),
    );
    assign_namespaces_checked(&mut read, "target").unwrap();
    let placed: Vec<_> = read.iter().map(|o| o.body()["metadata"]["namespace"].as_str()).collect();
    assert_eq!(placed, [Some("target"), Some("own"), None, None, None]);
}

#[test]
fn objects_that_meet_in_the_target_namespace_are_duplicates() {
    let mut read = objects(format!("{}---\n{}", map("a"), map("a, namespace: target")));
    assert_eq!(
        assign_namespaces_checked(&mut read, "target").unwrap_err().typed_reason(),
        Reason::DuplicateObject
    );
}

#[test]
fn stages_put_definitions_first_and_webhooks_last() {
    let stage = |head: &str| Stage::of(&objects(format!("{{{head}, metadata: {{name: a}}}}"))[0]);
    let in_order = [
        "apiVersion: v1, kind: Namespace",
        "apiVersion: v1, kind: ServiceAccount",
        "apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token",
        "apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration",
    ];
    assert!(in_order.map(stage).is_sorted_by(|a, b| a < b));
    assert_eq!(stage("apiVersion: a.b/v1, kind: Namespace"), Stage::Main);
}

#[test]
fn the_budgets_are_for_all_files_together() {
    use std::io::Write;
    let limits = Limits { alias_bytes: 5000, unpacked_bytes: 5000, ..Limits::default() };
    let aliased = format!(
        "{{apiVersion: v1, kind: A, metadata: {{name: a}}, b: &b {}, c: *b}}",
        "x".repeat(1500)
    );
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all("#".repeat(3000).as_bytes()).unwrap();
    for bytes in [aliased.as_bytes(), &packed.finish().unwrap()] {
        let read = |copies| {
            freshet_manifest::read_partial(
                vec![freshet_manifest::File { name: None, bytes }; copies],
                &limits,
            )
        };
        assert!(read(1).is_ok());
        assert_eq!(read(2).unwrap_err().typed_reason(), Reason::LimitExceeded);
    }
}

#[test]
fn a_list_cannot_multiply_a_long_type_by_its_items() {
    let long = "a".repeat(1000);
    for (kind, version) in [(&*long, "v1"), ("A", &*long)] {
        let list =
            format!("kind: {kind}List\napiVersion: {version}\nitems: [metadata: {{name: a}}]");
        assert!(refusal(list).to_string().contains("at most 512 bytes"));
    }
}
