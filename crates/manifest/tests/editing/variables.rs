use freshet_manifest::{
    Error, File, Limits, ListStrategy, Object, ObjectSelector, Substitution, Variable, to_yaml,
};
use freshet_reason::Reason;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{bodies, objects, seeded};

const HEAD: &str = "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\n";

/// A name that begins with `SECRET` is from one.
fn with(values: &[(&str, &str)]) -> Substitution {
    let variables = values.iter().map(|(name, value)| {
        ((*name).into(), Variable { value: (*value).into(), is_secret: name.starts_with("SECRET") })
    });
    Substitution::new(
        variables.collect(),
        false,
        &Limits { unpacked_bytes: 1 << 20, ..Limits::default() },
    )
}

fn read(substitution: &mut Substitution, text: &str) -> Result<Vec<Object>, Error> {
    substitution.read([File { name: None, bytes: text.as_bytes() }])
}

fn field(text: &str, values: &[(&str, &str)]) -> Value {
    read(&mut with(values), &format!("{HEAD}v: {text}\n")).unwrap()[0].body()["v"].clone()
}

fn refusal(text: &str, values: &[(&str, &str)]) -> String {
    read(&mut with(values), &format!("{HEAD}v: {text}\n")).unwrap_err().to_string()
}

#[test]
fn aliases_are_charged_for_the_value_and_not_for_its_placeholder() {
    let (large, text) = ("x".repeat(100_000), format!("[&a '${{V}}', {}]", "*a, ".repeat(200)));
    assert!(refusal(&text, &[("V", &large)]).contains("--max-alias-size"));
    assert_eq!(field(&text, &[("V", "x")]), json!(vec!["x"; 201]));
}

#[test]
fn the_last_key_wins_though_one_is_a_variable() {
    for key in ["a", "x8", "z"] {
        for text in [format!("{{'${{K}}': 1, {key}: 2}}"), format!("{{{key}: 1, '${{K}}': 2}}")] {
            assert_eq!(field(&text, &[("K", key)]), json!({key: 2}), "{text}");
        }
    }
}

#[test]
fn every_form_of_clusterctl() {
    let values =
        [("V", "path/to/a.tar.gz"), ("EMPTY", ""), ("UP", "ÄB"), ("N", "2"), ("D", "$$${V}")];
    let cases = [
        ("${V} ${ V } ${V } ${ V}", "path/to/a.tar.gz ".repeat(4).trim_end().to_owned()),
        ("$V $(V) $ $$ $${V} $$${N} \\\\", "$V $(V) $ $ ${V} $2 \\\\".into()),
        ("${D}", "$$${V}".into()),
        ("${U:=a}${U=b}${U:-c}${EMPTY:=d}${N:=e}${U:+f}${U:?g}", "abcd2fg".into()),
        ("${U:=:8443} ${U:=http://a:1/b}", ":8443 http://a:1/b".into()),
        ("${U:=x${W:=y${N}}z} ${U:=${NESTED}}.", "xy2z .".into()),
        (
            "${V#*/} ${V##*/} ${V%.*} ${V%%.*}",
            "to/a.tar.gz a.tar.gz path/to/a.tar path/to/a".into(),
        ),
        (
            "${V#[o-q]?} ${V#[^p]} ${V%\\*}",
            "th/to/a.tar.gz path/to/a.tar.gz path/to/a.tar.gz".into(),
        ),
        ("${V/a/A} ${V//a/} ${V//\\//_}", "pAth/to/a.tar.gz pth/to/.tr.gz path_to_a.tar.gz".into()),
        ("${V/#path/x: y} ${V/%gz/xz} ${N/#a/b}", "x: y/to/a.tar.gz path/to/a.tar.xz 2".into()),
        ("${V^} ${V^^} ${UP,} ${UP,,}", "Path/to/a.tar.gz PATH/TO/A.TAR.GZ äB äb".into()),
        ("${V:8} ${V:0:4} ${V:${N}:${N}} ${V:99}| ${N:x} ${#UP}", "a.tar.gz path th | 2 2".into()),
    ];
    for (text, expected) in cases {
        assert_eq!(field(&format!("'{text}'"), &values), expected, "{text}");
    }
}

#[test]
fn outside_quotes_a_value_is_yaml_and_so_is_a_default_anywhere() {
    let values = [("N", "3"), ("LIST", "[a, b]"), ("ROLE", "arn:x")];
    assert_eq!(
        field("[${N}, ${LIST}, ${U:=true}, ${U:=\"\"}, !!int \"${N}\"]", &values),
        json!([3, ["a", "b"], true, "", 3])
    );
    assert_eq!(field("[\"${U:=a\\tb}\", '${U:=it''s}']", &values), json!(["a\tb", "it's"]));
    let entry =
        "\n  a: \"${N}\"\n  ${ROLE/#arn/role: arn}\n  ${U/#arn/other: arn}\n  b: |\n    ${N}";
    assert_eq!(field(entry, &values), json!({"a": "3", "role": "arn:x", "b": "3\n"}));
    assert_eq!(field("one\n  ${N}\n  two", &values), "one 3 two");
}

#[test]
fn unset_variables_are_one_error_across_files_and_patches() {
    let mut substitution = with(&[("EMPTY", "")]);
    substitution
        .patch("a: ${P} b: c", Some(&ObjectSelector::default()), ListStrategy::Merge)
        .unwrap();
    let texts = [
        "kind: ${KIND}\na: [${B:=}, '${A^^}', ${EMPTY}, ${OPTIONAL/a/b}, ${OPTIONAL}] # ${COMMENT}",
        "a: ${LATER}${LATER:=x}",
    ];
    let error = substitution
        .read(texts.map(|text| File { name: None, bytes: text.as_bytes() }))
        .unwrap_err();
    assert_eq!(error.to_string(), "these variables are not set: A, B, KIND, LATER, P");
    assert_eq!(error.typed_reason(), Reason::MissingVariables);
}

#[test]
fn a_broken_placeholder_is_refused_with_its_line() {
    let nested = format!("{}{}", "${A:=".repeat(33), "}".repeat(33));
    for (text, words) in [
        ("${a.b}", "only letters"),
        ("${}", "name is missing"),
        ("${A:=x\n---\n}", "closing } is missing"),
        (&nested, "nested"),
    ] {
        let error = refusal(text, &[]);
        assert!(
            error.starts_with("line 4: invalid placeholder") && error.contains(words),
            "{error}"
        );
    }
}

#[test]
fn expansion_is_bounded() {
    let big = "a".repeat(100_000);
    for text in ["${A//a/${A}}", "${A##${A}}", &"${A}".repeat(11)] {
        assert!(refusal(text, &[("A", &big)]).contains("--max-unpacked-size"), "{text}");
    }
}

#[test]
fn an_object_opts_out_alone_in_a_list_or_by_a_patch() {
    let object = |name: &str, annotations: Value| {
        let text =
            if name == "ours" { "${V} $$" } else { "${V} $$ ${__data.fields.Pod} ${unset} ${" };
        json!({"apiVersion": "v1", "kind": "Thing", "metadata": {"name": name, "annotations": annotations}, "v": text})
    };
    let mut all = vec![
        object("theirs", json!({"freshet.dev/substitute": "false"})),
        object("of-flux", json!({"kustomize.toolkit.fluxcd.io/substitute": "disabled"})),
        object("patched", json!({})),
        object("ours", json!({"freshet.dev/substitute": "true"})),
    ];
    let list = json!({"apiVersion": "v1", "kind": "List", "items": all});
    let documents = all.iter().map(to_yaml).collect::<Vec<_>>().join("---\n");
    all[3]["v"] = "1 $".into();
    for text in [documents, to_yaml(&list), list.to_string(), format!("{list:#}")] {
        let (mut substitution, target) = (
            with(&[("V", "1")]),
            ObjectSelector { name: Some("patched".into()), ..ObjectSelector::default() },
        );
        let patch =
            "[{op: add, path: /metadata/annotations/freshet.dev~1substitute, value: 'false'}]";
        substitution.patch(patch, Some(&target), ListStrategy::Merge).unwrap();
        assert_eq!(bodies(read(&mut substitution, &text).unwrap()), all, "{text}");
    }
}

#[test]
fn quotes_that_kustomize_drops_are_remembered() {
    let mut substitution = with(&[("N", "004")]);
    substitution.learn_quotes(b"a: {replicas: ${N}}\n");
    substitution.learn_quotes(
        b"replicas: ${N}\nvalue: \"${N}\"\npatches:\n- patch: |\n    value: '${U:=yes}'\n",
    );
    let output = format!(
        "{HEAD}v:\n  replicas: ${{N}}\n  value: ${{N}}\n  moved: ${{U:=yes}}\n  plain: ${{U:=no}}\n"
    );
    let read = bodies(read(&mut substitution, &output).unwrap());
    assert_eq!(
        read[0]["v"],
        json!({"replicas": 4, "value": "004", "moved": "yes", "plain": false})
    );
}

#[test]
fn no_error_quotes_a_secret() {
    for value in
        ["*hunter2", "!hunter2!x y", "\"\\hunter2\"", "a: hunter2: b", "[hunter2", "@hunter2"]
    {
        let error = refusal("${SECRET}", &[("SECRET", value)]);
        assert!(
            error.contains("line")
                && error.contains("message is hidden")
                && !error.contains("unter2"),
            "{error}"
        );
    }
    for head in ["apiVersion: v1\nkind: ${SECRET}", "apiVersion: ${SECRET}.io/v1\nkind: A"] {
        let error =
            read(&mut with(&[("SECRET", "hunter2")]), &format!("{head}\nmetadata: {{name: a}}"));
        assert!(error.unwrap_err().to_string().contains("must not come from a Secret"));
    }
    let retype = "[{op: add, path: /kind, value: '${SECRET}'}]";
    let patch = with(&[("SECRET", "hunter2")])
        .patch(retype, Some(&ObjectSelector::default()), ListStrategy::Merge)
        .unwrap();
    assert!(patch.apply(objects(HEAD), &Limits::default()).is_err());
    let named =
        |name| format!("apiVersion: v1\nkind: Thing\nmetadata: {{name: \"{name}\"}}\n---\n");
    let mut substitution = with(&[("SECRET", "hunter2")]);
    let mut all = read(
        &mut substitution,
        &["a-${SECRET^^}", "a-${SECRET^^}", "public-HUNTER2"].map(named).concat(),
    )
    .unwrap();
    assert_eq!(all[2].id().to_string(), "Thing public-HUNTER2");
    let error =
        freshet_manifest::assign_namespaces_checked(&mut all, "default").unwrap_err().to_string();
    assert!(error.contains("Thing *** is defined twice"), "{error}");
    assert!(substitution.secrets().any(|secret| secret == "HUNTER2"));
}

fn any_value() -> impl Strategy<Value = String> {
    prop_oneof![
        any::<String>(),
        r#"[-:#'"\\ \n\t{}\[\]$&*!|>%a0]{0,12}"#,
        prop::sample::select(
            &["004", "yes", "null", "~", "1e3", "\n---\nkind: X", "${V}", "<<"][..]
        )
        .prop_map(Into::into),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_quoted_placeholder_is_the_string_whatever_it_holds(value in any_value()) {
        let values = [("V", &*value)];
        let text = "\n  double: \"${V}\"\n  single: '<${V}>'\n  flow: [\"${U:=${V}}\"]\n  \"k${V}\": 1\n  block: |-\n    a\n    <${V}>\n  ${U:=${U}}";
        let expected = json!({"double": value, "single": format!("<{value}>"), "flow": [value], format!("k{value}"): 1, "block": format!("a\n<{value}>")});
        prop_assert_eq!(field(text, &values), expected);

        let json = r#"{"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"}, "n": ${U:=1}, "v": "\"${V}"}"#;
        for read in bodies(read(&mut with(&values), &json.repeat(2)).unwrap()) {
            prop_assert_eq!((&read["n"], &read["v"]), (&json!(1), &json!(format!("\"{value}"))));
        }
    }

    #[test]
    fn doubling_each_dollar_leaves_a_text_as_it_is(text in r"[$${}a:=/#\\ \n]{0,24}") {
        let written = format!("{HEAD}{}", to_yaml(&json!({"v": text})));
        let read = read(&mut with(&[]), &written.replace('$', "$$")).unwrap();
        prop_assert_eq!(bodies(read), bodies(objects(&written)));
    }

    #[test]
    fn any_text_is_read_or_refused_with_no_panic_and_no_token(
        text in r#"(\$\{|\$|\}|V|U|[:=/#%^,\\*\[\]'"|é -]|\n {0,2}|: |---){0,20}"#,
        value in any_value(),
    ) {
        let outcome = read(&mut with(&[("V", &value)]), &format!("{HEAD}v: {text}\n"));
        let shown = outcome.map_or_else(|error| error.to_string(), |read| json!(bodies(read)).to_string());
        let is_token = |word: &str| word.len() == 16 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        prop_assert!(!shown.split('x').any(is_token), "{}", shown);
    }
}
