//! Prints YAML that keeps what its author wrote, as far as the result still means the same. No I/O.

use std::sync::LazyLock;

use freshet_manifest::{Limits, to_yaml};
use regex::{Captures, Regex};
use serde_json::{Value, json};

const VALUES: &str = "/spec/helmRelease/values";
const STAND_IN: &str = "freshet-values-stand-in";

static ANCHOR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m): +&([\w-]+) +([^\s#|>]+) *(?:#.*)?$"));
static ALIAS: LazyLock<Regex> = LazyLock::new(|| pattern(r"([\s\[,])\*([\w-]+)"));
static QUOTED_PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)(: |- )"([^"\\\n]*\$\{[^"\\\n]*)"$"#));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

fn means(text: &str, value: &Value) -> bool {
    freshet_manifest::parse(text.as_bytes(), &Limits::default()).is_ok_and(|it| it == *value)
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// Prints a Component, or a patch for one, that was made from the YAML in `original`.
///
/// A chart's values keep their order and their comments.
pub fn component(component: &Value, original: &str) -> String {
    let original = &original.replace("\r\n", "\n");
    let mut rest = component.clone();
    let has_values = rest.pointer_mut(VALUES).map(|it| *it = STAND_IN.into()).is_some();
    let rest = with_open_placeholders(&rest);
    let blocks = values_blocks(original).into_iter().filter(|_| has_values);
    let mut with_block =
        blocks.map(|block| rest.replace(&format!(" {STAND_IN}\n"), &format!("\n{block}")));
    with_block.find(|it| means(it, component)).unwrap_or_else(|| with_open_placeholders(component))
}

/// The lines below each key that may hold a chart's values, indented for `helmRelease.values`.
fn values_blocks(original: &str) -> Vec<String> {
    let lines: Vec<_> = original.lines().collect();
    let is_key = |line: &str| {
        ["values:", "valuesObject:"].iter().any(|it| line.trim_start().starts_with(it))
    };
    let block_at = |at: usize| {
        let is_inside = |it: &&&str| it.trim().is_empty() || indent_of(it) > indent_of(lines[at]);
        let inside: Vec<_> = lines[at + 1..].iter().take_while(is_inside).collect();
        let margin = inside
            .iter()
            .filter(|it| !it.trim().is_empty())
            .map(|it| indent_of(it))
            .min()
            .unwrap_or(0);
        let moved = inside.iter().map(|it| {
            if it.trim().is_empty() { String::new() } else { format!("      {}", &it[margin..]) }
        });
        let block = moved.collect::<Vec<_>>().join("\n").trim_end().to_owned() + "\n";
        with_outer_aliases_replaced(&block, original)
    };
    (0..lines.len()).filter(|at| is_key(lines[*at])).map(block_at).collect()
}

/// An anchor such as `name: &app web` is not in `block`, so its aliases become its value.
fn with_outer_aliases_replaced(block: &str, original: &str) -> String {
    let replace = |alias: &Captures<'_>| {
        let is_own = ANCHOR.captures_iter(block).any(|it| it[1] == alias[2]);
        let outer = ANCHOR.captures_iter(original).find(|it| it[1] == alias[2] && !is_own);
        outer.map_or_else(|| alias[0].to_owned(), |it| format!("{}{}", &alias[1], &it[2]))
    };
    ALIAS.replace_all(block, replace).into()
}

/// As [`to_yaml`], with no quotes around a placeholder where kustomize would write none. So its value
/// can still be a number.
pub fn with_open_placeholders(value: &Value) -> String {
    let replace = |found: &Captures<'_>| {
        let is_plain = means(&format!("a: {}", &found[2]), &json!({"a": &found[2]}));
        if is_plain { format!("{}{}", &found[1], &found[2]) } else { found[0].to_owned() }
    };
    let printed = to_yaml(value);
    let open = QUOTED_PLACEHOLDER.replace_all(&printed, replace).into_owned();
    if means(&open, value) { open } else { printed }
}

/// `text` with another list at the top-level key `field`. `entries` begins with one for each item
/// that the list has, and `None` removes that item. Unchanged lines stay as they are.
pub fn with_list(text: &str, field: &str, entries: &[Option<Value>]) -> String {
    let mut expected =
        freshet_manifest::parse(text.as_bytes(), &Limits::default()).unwrap_or_default();
    let old = expected[field].take();
    let new: Vec<_> = entries.iter().flatten().cloned().collect();
    // kustomize refuses a kustomization with no fields.
    let is_dropped = new.is_empty() && field != "resources";
    if let Value::Object(fields) = &mut expected {
        fields.insert(field.into(), new.clone().into());
        fields.retain(|key, _| key != field || !is_dropped);
    }

    let (mut result, mut item, mut margin) = (String::new(), None::<usize>, None);
    let printed = |entry: &Value, margin: usize| {
        let yaml = to_yaml(&vec![entry.clone()].into());
        yaml.lines()
            .flat_map(|line| [" ".repeat(margin), line.into(), "\n".into()])
            .collect::<String>()
    };
    let mut is_inside = false;
    for line in text.lines().chain(["end"]) {
        let is_remark = line.trim().is_empty() || line.trim_start().starts_with('#');
        if is_inside && !is_remark && !line.starts_with([' ', '-']) {
            is_inside = false;
            let added = entries.iter().skip(item.map_or(0, |it| it + 1)).flatten();
            result.extend(added.map(|it| printed(it, margin.unwrap_or(2))));
        }
        if !is_inside && line.strip_prefix(field).is_some_and(|it| it.starts_with(':')) {
            is_inside = true;
            let empty = format!("{field}: []");
            result.extend(
                [if new.is_empty() { &empty } else { line }, "\n"]
                    .into_iter()
                    .filter(|_| !is_dropped),
            );
            continue;
        }
        let is_item = is_inside
            && line.trim_start().starts_with('-')
            && *margin.get_or_insert(indent_of(line)) == indent_of(line);
        item = if is_item { Some(item.map_or(0, |it| it + 1)) } else { item };
        let is_of_item = is_inside && (!is_remark || Some(indent_of(line)) > margin);
        match item.filter(|_| is_of_item).and_then(|at| Some((entries.get(at)?, &old[at]))) {
            Some((Some(entry), old)) if entry != old && is_item => {
                result.push_str(&printed(entry, indent_of(line)));
            }
            Some((entry, old)) if entry.as_ref() != Some(old) => {}
            _ => result.extend([line, "\n"]),
        }
    }
    result.truncate(result.len() - "end\n".len());
    if means(&result, &expected) { result } else { to_yaml(&expected) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_their_comments_and_placeholders_stay_open() {
        let original = "name: &app web\nspec:\n  path: ${P}\n  values:\n    # why\n    z: ${N} # count\n    a: \"${S}\"\n    b: *app\n  more: 1\n";
        let spec = json!({"path": "${P}", "helmRelease": {"values": {"z": "${N}", "a": "${S}", "b": "web"}}});
        assert_eq!(
            component(&json!({"spec": spec}), original),
            "spec:\n  helmRelease:\n    values:\n      # why\n      z: ${N} # count\n      a: \"${S}\"\n      b: web\n  path: ${P}\n"
        );
        let patched = json!({"spec": {"helmRelease": {"values": {"z": "${N}", "a": "${S}"}}}});
        assert_eq!(
            component(&patched, original),
            "spec:\n  helmRelease:\n    values:\n      a: ${S}\n      z: ${N}\n"
        );
    }

    #[test]
    fn a_list_changes_only_in_the_lines_of_its_changed_items() {
        let text = "# top\nresources:\n  - a.yaml # one\n  # - off.yaml\n  - b.yaml\npatches:\n- path: p.yaml\n  target: {kind: A}\nkind: K\n";
        let (a, c) = (Some(json!("a.yaml")), Some(json!("c.yaml")));
        assert_eq!(with_list(text, "resources", &[a, None, c]), text.replace("b.yaml", "c.yaml"));
        assert_eq!(
            with_list(text, "patches", &[None]),
            text.replace("patches:\n- path: p.yaml\n  target: {kind: A}\n", "")
        );
        assert_eq!(
            with_list("resources: [a, b]", "resources", &[None, Some(json!("b"))]),
            "resources:\n- b\n"
        );
        assert_eq!(with_list("resources:\n- a\n", "resources", &[None]), "resources: []\n");
    }
}
