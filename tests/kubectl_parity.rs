//! The manifest reader against kubectl itself. `FRESHET_SEED` picks other generated inputs.

use std::process::Command;

use anyhow::Result;
use freshet_manifest::{Limits, Object};
use freshet_testbed::tools;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngAlgorithm, TestRng, TestRunner};
use serde_json::{Value, json};

pub fn ours(bytes: &[u8]) -> Result<Vec<Value>> {
    Ok(freshet_manifest::read(bytes, &Limits::default())?
        .into_iter()
        .map(Object::into_body)
        .map(comparable)
        .collect())
}

/// Taking away an annotation that is not there has kubectl print what it read, with no server.
pub async fn kubectl(bytes: &[u8]) -> Result<Vec<Value>> {
    let mut kubectl = Command::new(tools::path("kubectl")?);
    kubectl.args(["annotate", "--local", "-o", "json", "-f", "-", "absent-"]);
    let printed = freshet_testbed::run(kubectl, bytes).await?.success()?;
    serde_json::Deserializer::from_str(&printed)
        .into_iter()
        .map(|object| Ok(comparable(object?)))
        .collect()
}

/// Less what that way of asking adds, and with integers past 2^63 as the floats that they stand for.
fn comparable(mut object: Value) -> Value {
    fn widen(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(widen),
            Value::Object(fields) => fields.values_mut().for_each(widen),
            Value::Number(number) if !number.is_i64() => *value = json!(number.as_f64()),
            _ => {}
        }
    }
    widen(&mut object);
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.retain(|key, value| key != "annotations" || !(value.is_null() || *value == json!({})));
    object
}

fn document(name: usize, value: &str) -> String {
    format!("apiVersion: a.b/v1\nkind: Case\nmetadata: {{name: n{name}}}\nv: {value}\n")
}

async fn assert_same(bytes: &[u8]) {
    let shown = String::from_utf8_lossy(bytes);
    assert_eq!(ours(bytes).expect(&shown), kubectl(bytes).await.expect(&shown), "{shown}");
}

/// One run of kubectl for all that we accept, and one for each that we refuse.
async fn assert_same_values(values: &[String]) {
    let documents = values.iter().enumerate().map(|(index, value)| document(index, value));
    let (accepted, refused): (Vec<_>, Vec<_>) =
        documents.partition(|text| ours(text.as_bytes()).is_ok());
    let all = accepted.join("---\n");
    let (we, they) = (ours(all.as_bytes()).unwrap(), kubectl(all.as_bytes()).await.unwrap());
    assert_eq!((we.len(), they.len()), (accepted.len(), accepted.len()));
    for ((we, they), text) in we.iter().zip(&they).zip(&accepted) {
        assert_eq!(we, they, "{text}");
    }
    for text in refused {
        assert!(kubectl(text.as_bytes()).await.is_err(), "{:?} for\n{text}", ours(text.as_bytes()));
    }
}

pub fn samples<T: std::fmt::Debug>(strategy: impl Strategy<Value = T>, count: usize) -> Vec<T> {
    let seed: u64 = std::env::var("FRESHET_SEED").map_or(1, |seed| seed.parse().unwrap());
    let random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
    let mut runner = TestRunner::new_with_rng(ProptestConfig::default(), random);
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

/// Plain scalars on the borders between numbers, booleans and text.
fn scalar() -> impl Strategy<Value = String> {
    prop_oneof![
        "[-+]?0?[xXoObB]?[0-9_][-0-9a-fA-F_]{0,4}",
        "[-+]?[0-9_]{0,3}\\.[0-9_]{0,3}([eE][-+]?[0-9_]{0,2})?",
        "[-+]?[0-9]{1,4}[eE][-+]?[0-9]{1,3}",
        "[-+]?(9223372036854775|18446744073709551)[0-9]{3}",
        "(?i-u)(y|n|yes|no|on|off|true|false|null|inf|nan)",
        "[0-9]{1,4}[-:][0-9]{1,2}([-:][0-9]{1,2})?",
        "[a-z=~<][a-z0-9=/.<]{0,4}",
    ]
}

/// Text that needs care in every style of scalar.
fn text() -> impl Strategy<Value = String> {
    prop_oneof![
        scalar(),
        "[ -~]{0,12}",
        "[a \n\t#:'\"é😀-]{0,12}",
        "\\PC{0,6}",
        "[a \n\r\x00\x7f\u{85}\u{a0}\u{2028}\u{feff}]{0,5}",
        "k{995,1030}"
    ]
}

/// YAML in flow style, with anchors, aliases and merges among a few keys.
fn tangle() -> impl Strategy<Value = String> {
    let leaf =
        prop_oneof![scalar(), "'[a-z0-9]{0,3}'", Just("*m".to_owned()), Just("*s".to_owned())];
    let node = leaf.prop_recursive(4, 24, 4, |inner| {
        let entry = prop_oneof![
            4 => ("[abc]", inner.clone()).prop_map(|(key, value)| format!("{key}: {value} ")),
            1 => "<<: (\\*m |\\{a: merged\\}|\\[\\*m , \\{a: 0, c: 0\\}\\])",
        ];
        prop_oneof![
            prop::collection::vec(inner, 0..4)
                .prop_map(|items| format!("[{} ]", items.join(" , "))),
            prop::collection::vec(entry, 0..5)
                .prop_map(|entries| format!("{{{}}}", entries.join(", "))),
        ]
    });
    node.prop_map(|node| format!("[&m {{a: 1, b: [on]}}, &s 0x10, {node} ]"))
}

#[tokio::test]
async fn known_corners() {
    let corners = "y|Y|yes|ON|n|No|off|yEs|0644|0o644|0888|0x1F|1_000|12e03|=|1:30|2024-04-01|9223372036854775807|\
        9223372036854775808|-9223372036854775809|1234567890123456789.0|1e400|-0.0|._5|.5_0|0b-1|0x|+-1|.inf|.nan|~||<<|\
        {on: a, 8080: b, 1.10: c, 1e7: d, 1e-5: e, .inf: f}|{~: a}|{[a]: b}|{a: 1, a: 2}|{a: 2, <<: {a: 1}}|{<<: 1}|\
        {'<<': {a: 1}}|{!!merge <<: {a: 1}}|!!str 1|!!int '1'|!!float 1|!!bool 'yes'|!!null ''|!!int x|!!binary aGk=|\
        !custom 1|! 1|!!timestamp 2024-04-01|!!set {a, b}|&a [*a]|*none|\"a\nb\"|[a,\nb\n]|[a:1, b]|a\tb|\ta|a # b|\
        \"\\e\\x41\\u00e9\\N\"|>-\n  a\n  b\n\n   c|@a|a: b|\n\t- a";
    let mut values: Vec<_> = corners.split('|').map(str::to_owned).collect();
    values.extend(["|\n  a\n\n", "|+\n  a\n\n", "|2-\n    a\n  # b"].map(str::to_owned));
    assert_same_values(&values).await;
}

#[tokio::test]
async fn streams_lists_and_encodings() {
    let (a, b) = (document(1, "|\n  é\n  😀"), document(2, "x"));
    let both =
        format!("# head\n---\n{a}--- # note\n# only a comment\n---\n\n---\nnull\n---\n{b}...\n");
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{both}").encode_utf16().flat_map(unit).collect::<Vec<u8>>()
    };
    let json = r#"{"apiVersion": "a.b/v1", "kind": "Case", "metadata": {"name": "j"}, "v": [1.0, 1e3, "\ud83d\ude00\/"], "w": 1, "w": 2}"#;
    let flow = json.replace(r"\ud83d\ude00\/", "");
    let inputs: [Vec<u8>; 12] = [
        both.clone().into(),
        format!("\u{feff}{both}").into(),
        both.replace('\n', "\r\n").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        a.trim_end().into(),
        format!("{a}---\n\u{feff}{b}").into(),
        format!("\t{json}\n{}", json.replace("\"j\"", "\"k\"")).into(),
        format!("{flow}\n---\n{b}").into(),
        flow.replace("2}", "2,}").into(),
        format!(r#"{{"apiVersion": "v1", "kind": "List", "items": [{json}]}}"#).into(),
        "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n- metadata: {name: b}\n".into(),
    ];
    for input in inputs {
        assert_same(&input).await;
    }
}

#[tokio::test]
async fn generated_scalars_as_values_and_as_keys() {
    let scalars = samples(scalar(), 4000);
    // kubectl refuses a key between 2^63 and 2^64, and null; we only the latter.
    let keys = scalars.iter().filter(|key| {
        key.len() < 19 && !key.eq_ignore_ascii_case("null") && *key != "~" && *key != "<<"
    });
    assert_same_values(
        &keys.map(|key| format!("\n  {key}: x")).chain(scalars.clone()).collect::<Vec<_>>(),
    )
    .await;
}

#[tokio::test]
async fn generated_anchors_and_merges() {
    assert_same_values(&samples(tangle(), 1000)).await;
}

#[tokio::test]
async fn what_render_prints_is_read_back_the_same_by_both() {
    let leaf = prop_oneof![
        text().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<bool>().prop_map(Value::from),
        Just(json!(0.25)),
        Just(Value::Null)
    ];
    let tree = leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(text(), inner, 0..4).prop_map(|fields| json!(fields)),
        ]
    });
    let object = |(n, v)| json!({"apiVersion": "a.b/v1", "kind": "Case", "metadata": {"name": format!("n{n}")}, "v": v});
    let objects: Vec<_> = samples(tree, 2000).into_iter().enumerate().map(object).collect();
    let printed = crate::support::manifest(&objects);
    for read in [ours(printed.as_bytes()).unwrap(), kubectl(printed.as_bytes()).await.unwrap()] {
        assert_eq!(read.len(), objects.len());
        for (read, written) in read.iter().zip(&objects) {
            assert_eq!(read, written, "{}", freshet_manifest::to_yaml(written));
        }
    }
}
