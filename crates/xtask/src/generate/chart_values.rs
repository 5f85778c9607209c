//! The page of the chart's values.
//!
//! values.yaml gives the order, the defaults and, in the comment above each key, the descriptions.
//! values.schema.json gives the allowed values, and tells a group of values (`redis.image`) from one
//! value that is a mapping (`redis.resources`).

use anyhow::{Result, bail, ensure};
use freshet_manifest::Limits;
use serde_json::Value;

use super::markdown::{Page, choices, code, join, literal, prose};

const INTRO: &str = "\
These are all the values of Freshet's Helm chart. The chart refuses a value that it does not know.

```sh
helm upgrade --install freshet deploy/helm/freshet -n freshet-system --create-namespace \\
  --set redis.persistence.enabled=true --set serviceMonitor.enabled=true
```

[Installing](../guides/installing.md) shows the usual setups. [Flags](flags.md) lists what `extraArgs`
can set.";

const SOURCE: &str = "the comments in [values.yaml](../../deploy/helm/freshet/values.yaml)";

/// A key of values.yaml, with the comment directly above the key.
struct Key<'a> {
    path: Vec<&'a str>,
    comment: String,
}

pub fn page(values: &str, schema: &str) -> Result<String> {
    let defaults = freshet_manifest::parse(values.as_bytes(), &Limits::default())?;
    let schema: Value = serde_json::from_str(schema)?;
    let keys = keys(values);
    let mut general = Vec::new();
    let mut groups = Vec::new();
    for (name, default) in defaults.as_object().into_iter().flatten() {
        let mut rows = Vec::new();
        collect(&[name], default, &schema, &keys, &mut rows)?;
        match keys.iter().position(|key| key.path == [name]) {
            Some(position) if is_group(&[name], default, &schema) => groups.push((position, rows)),
            _ => general.extend(rows),
        }
    }
    groups.sort();

    let mut page = Page::new("Chart values", INTRO, SOURCE);
    write_table(&mut page, "General", "", general);
    for (position, rows) in groups {
        write_table(&mut page, &code(keys[position].path[0]), &keys[position].comment, rows);
    }
    Ok(page.finish())
}

/// A row of a table, after the position of its key in the file.
type Row = (usize, [String; 3]);

fn write_table(page: &mut Page, title: &str, comment: &str, mut rows: Vec<Row>) {
    rows.sort();
    page.heading(2, title);
    page.block(&prose(comment));
    let rows: Vec<_> = rows.into_iter().map(|(_, cells)| cells).collect();
    page.table(["Value", "Default", "Description"], &rows);
}

/// Adds a row for each value at or below `path`.
fn collect(
    path: &[&str],
    default: &Value,
    schema: &Value,
    keys: &[Key<'_>],
    rows: &mut Vec<Row>,
) -> Result<()> {
    let name = path.join(".");
    let described = keys.iter().position(|key| key.path == path && !key.comment.is_empty());
    if is_group(path, default, schema) {
        ensure!(
            path.len() == 1 || described.is_none(),
            "the page has no place for the comment above {name}: describe each of its values"
        );
        for (key, default) in default.as_object().into_iter().flatten() {
            collect(&[path, &[key]].concat(), default, schema, keys, rows)?;
        }
        return Ok(());
    }
    let Some(position) = described else {
        bail!("{name} has no description: add a comment above it in values.yaml");
    };
    let description = join([prose(&keys[position].comment), choices(schema_of(path, schema))], " ");
    rows.push((position, [code(&name), literal(default), description]));
    Ok(())
}

fn is_group(path: &[&str], default: &Value, schema: &Value) -> bool {
    default.as_object().is_some_and(|fields| !fields.is_empty())
        && schema_of(path, schema)["properties"].is_object()
}

fn schema_of<'a>(path: &[&str], root: &'a Value) -> &'a Value {
    path.iter().fold(root, |parent, key| {
        let schema = &parent["properties"][key];
        let target = schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
        target.unwrap_or(schema)
    })
}

/// The keys that begin a line. YAML parsers drop comments, so this reads the lines.
fn keys(values: &str) -> Vec<Key<'_>> {
    let mut keys = Vec::new();
    let mut parents: Vec<(usize, &str)> = Vec::new();
    let mut comment = String::new();
    for line in values.lines() {
        let text = line.trim_start();
        if let Some(words) = text.strip_prefix('#') {
            comment.push_str(words);
            continue;
        }
        let comment = std::mem::take(&mut comment);
        if let Some((name, _)) = text.split_once(':') {
            let indent = line.len() - text.len();
            parents.retain(|(outer, _)| *outer < indent);
            parents.push((indent, name));
            keys.push(Key { path: parents.iter().map(|(_, name)| *name).collect(), comment });
        }
    }
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCHEMA: &str = r##"{
        "properties": {"logs": {"$ref": "#/definitions/logs"}},
        "definitions": {"logs": {"properties": {"level": {"enum": ["info", "debug"]}}}}
    }"##;

    #[test]
    fn values_keep_their_order_and_a_free_mapping_is_one_value() {
        let values = "\
# About the file.

# The name.
name: \"\"
# About logs.
logs:
  # The size
  # of a file.
  size:
    most: 1Gi
  # The level.
  level: info
";
        let expected = "\
| `name` | `\"\"` | The name. |

## `logs`

About logs.

| Value | Default | Description |
|---|---|---|
| `logs.size` | `{most: 1Gi}` | The size of a file. |
| `logs.level` | `info` | The level. One of: `info`, `debug`. |
";
        let page = page(values, SCHEMA).unwrap();
        assert!(page.ends_with(expected), "{page}");
    }

    #[test]
    fn a_value_needs_a_comment_of_its_own() {
        for values in ["# About logs.\nlogs:\n  level: info\n", "# Logs.\nlogs: {level: info}\n"] {
            let error = page(values, SCHEMA).unwrap_err().to_string();
            assert!(error.starts_with("logs.level has no description"), "{error}");
        }
    }
}
