//! The pages of each kind's fields, from the schemas of the CRDs.
//!
//! Each object with fields has one table. Objects with identical fields share the table of the one
//! with the shortest path.

use anyhow::{Context, Result};
use serde_json::Value;

use super::annotations;
use super::markdown::{Page, choices, code, join, link, literal, prose};

const INTRO: &str = "\
A [Component](../concepts.md#component) names a [source](../concepts.md#source) of manifests, and says
how Freshet applies them. Only `spec.source` is required:

```yaml
apiVersion: freshet.dev/v1alpha1
kind: Component
metadata:
  name: podinfo
  namespace: freshet-system
spec:
  source:
    git: {url: https://github.com/stefanprodan/podinfo, ref: master}
  path: kustomize
  targetNamespace: default
```

This page lists every field of [`spec`](#spec) and [`status`](#status), and the
[annotations and labels](#annotations-and-labels) that you can set. `kubectl explain component.spec`
prints the same descriptions. [Components](components.md) describes the behaviour, and
[deploy/examples](../../deploy/examples) has complete files. The API server refuses a Component that
breaks a **Rule**.";

const SOURCE: &str = "the doc comments in [crates/api](../../crates/api/src), or\n\
    [annotations.rs](../../crates/xtask/src/generate/annotations.rs)";

/// The path of Kubernetes' own `Condition` type, whose fields are not listed.
const CONDITION: &str = "status.conditions[]";

pub fn page(crd: &Value) -> Result<String> {
    let mut page = Page::new("Component fields", INTRO, SOURCE);
    write_tables(&mut page, &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"])?;
    annotations::write(&mut page);
    Ok(page.finish())
}

/// For a kind whose behaviour the page `manual` describes.
pub fn short_page(crd: &Value, manual: &str) -> Result<String> {
    let kind = crd["spec"]["names"]["kind"].as_str().context("the CRD has no kind")?;
    let intro = format!(
        "This page lists every field of a [{kind}]({manual}). `kubectl explain {}.spec` prints the\n\
         same descriptions. The API server refuses a {kind} that breaks a **Rule**.",
        kind.to_lowercase()
    );
    let source = "the doc comments in [crates/api](../../crates/api/src)";
    let mut page = Page::new(&format!("{kind} fields"), &intro, source);
    write_tables(&mut page, &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"])?;
    Ok(page.finish())
}

/// An object with fields, at one place in the schema.
struct Object<'a> {
    path: String,
    schema: &'a Value,
    description: &'a Value,
}

fn write_tables(page: &mut Page, root: &Value) -> Result<()> {
    let mut objects = Vec::new();
    for (name, schema) in fields(root) {
        collect(name, schema, &mut objects);
    }
    for object in &objects {
        if table_of(object.schema, &objects) == Some(&object.path) {
            write_table(page, object, &objects)?;
        }
    }
    Ok(())
}

/// Adds the objects at and below the field `path`, in the order of the page.
fn collect<'a>(path: &str, field: &'a Value, objects: &mut Vec<Object<'a>>) {
    let (suffix, _, schema) = element(field);
    let path = format!("{path}{suffix}");
    if path != CONDITION && schema["properties"].is_object() {
        objects.push(Object { path: path.clone(), schema, description: &field["description"] });
        for (name, child) in fields(schema) {
            collect(&format!("{path}.{name}"), child, objects);
        }
    }
}

/// Looks into a list or a map. Returns the suffix for the path, the prefix for the type, and the
/// schema of one element.
fn element(field: &Value) -> (&'static str, &'static str, &Value) {
    if field["items"].is_object() {
        ("[]", "list of ", &field["items"])
    } else if field["additionalProperties"].is_object() {
        (".NAME", "map of ", &field["additionalProperties"])
    } else {
        ("", "", field)
    }
}

/// The required fields, then the others, each in order of name.
fn fields(schema: &Value) -> Vec<(&String, &Value)> {
    let mut fields: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
    fields.sort_by_key(|(name, _)| (!is_required(schema, name), *name));
    fields
}

fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name))
}

fn is_same(one: &Value, other: &Value) -> bool {
    ["properties", "required", "x-kubernetes-validations"].iter().all(|key| one[key] == other[key])
}

/// The heading of the table that has the fields of `schema`.
fn table_of<'a>(schema: &Value, objects: &'a [Object<'_>]) -> Option<&'a String> {
    let same = objects.iter().filter(|object| is_same(object.schema, schema));
    same.map(|object| &object.path).min_by_key(|path| path.matches('.').count())
}

fn write_table(page: &mut Page, object: &Object<'_>, objects: &[Object<'_>]) -> Result<()> {
    let Object { path, schema, description } = object;
    page.heading(if path.contains('.') { 3 } else { 2 }, &code(path));
    page.block(&prose(description.as_str().unwrap_or_default()));
    let others = objects.iter().filter(|it| it.path != *path && is_same(it.schema, schema));
    let others = join(others.map(|other| code(&other.path)), ", ");
    if !others.is_empty() {
        page.block(&format!("The same fields are also used in: {others}."));
    }
    let rows = fields(schema).into_iter().map(|(name, field)| row(object, name, field, objects));
    page.table(["Field", "Type", "Default", "Description"], &rows.collect::<Result<Vec<_>>>()?);
    page.block(&rules(schema));
    Ok(())
}

fn row(
    parent: &Object<'_>,
    name: &str,
    field: &Value,
    objects: &[Object<'_>],
) -> Result<[String; 4]> {
    let path = format!("{}.{name}", parent.path);
    let description =
        field["description"].as_str().with_context(|| format!("{path} has no description"))?;
    let (suffix, container, schema) = element(field);
    let table = table_of(schema, objects);
    let kind = match table {
        Some(heading) => link("object", heading),
        None if path + suffix == CONDITION => "Kubernetes `Condition`".into(),
        None => schema["type"].as_str().unwrap_or("any").into(),
    };
    let required = if is_required(parent.schema, name) { ", required" } else { "" };
    // An object's own table has its defaults and its rules.
    let default = field.get("default").filter(|_| table.is_none());
    let own_rules = if table.is_none() { rules(schema) } else { String::new() };
    let most = field["maxItems"].as_u64().map(|most| format!("At most {most} items."));
    Ok([
        code(name),
        format!("{container}{kind}{required}"),
        default.map(literal).unwrap_or_default(),
        join([prose(description), choices(schema), most.unwrap_or_default(), own_rules], " "),
    ])
}

/// The messages of the validation rules, as sentences.
fn rules(schema: &Value) -> String {
    let rules = schema["x-kubernetes-validations"].as_array().into_iter().flatten();
    let messages = rules.filter_map(|rule| rule["message"].as_str());
    join(messages.map(|message| format!("**Rule:** {}.", prose(message))), "<br>")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tables(spec: &Value) -> Result<String> {
        let mut page = Page::new("", "", "");
        write_tables(&mut page, &json!({"properties": {"spec": spec}}))?;
        Ok(page.finish())
    }

    #[test]
    fn a_row_has_the_type_the_default_the_choices_and_the_rules() {
        let page = tables(&json!({
            "required": ["mode"],
            "x-kubernetes-validations": [{"message": "set a or b"}],
            "properties": {
                "args": {"description": "Args.", "items": {"type": "string"}, "maxItems": 3},
                "mode": {
                    "description": "The\nmode.", "type": "string", "default": "A", "enum": ["A", "B"],
                    "x-kubernetes-validations": [{"message": "must be < 2"}],
                },
            },
        }));
        let expected = "\
            | `mode` | string, required | `A` | The mode. One of: `A`, `B`. **Rule:** must be \\< 2. |\n\
            | `args` | list of string |  | Args. At most 3 items. |\n\n\
            **Rule:** set a or b.\n";
        let page = page.unwrap();
        assert!(page.ends_with(expected), "{page}");
    }

    #[test]
    fn identical_objects_share_the_table_of_the_shortest_path() {
        let name = json!({"name": {"description": "The name.", "type": "string"}});
        let reference = json!({"description": "A Secret.", "properties": name});
        let page = tables(&json!({"properties": {
            "from": {"description": "Sources.", "items": {"properties": {"secret": reference}}},
            "key": reference,
        }}))
        .unwrap();
        assert_eq!(page.matches("The name.").count(), 1);
        assert!(page.contains("| `secret` | [object](#speckey) |"), "{page}");
        assert!(page.contains("also used in: `spec.from[].secret`."), "{page}");
    }

    #[test]
    fn a_field_needs_a_description() {
        let error = tables(&json!({"properties": {"path": {"type": "string"}}})).unwrap_err();
        assert_eq!(error.to_string(), "spec.path has no description");
    }
}
