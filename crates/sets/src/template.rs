//! Replaces the placeholders of a template with the fields of an entry.
//!
//! The template is already parsed, and each string is filled once. So an entry's text cannot add a field,
//! and a placeholder within it is not replaced. Two kinds of string have a syntax of their own, which the
//! text does not leave either: URLs, and strings that hold YAML.

use std::cell::RefCell;
use std::sync::LazyLock;

use freshet_manifest::{Limits, parse_documents, to_yaml};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use regex::{Captures, Regex};
use serde_json::{Map, Value};

use crate::entry::as_text;

/// `{{ .Values.a }}` and `{{ $labels.b }}` do not match, and so are left for Helm and Prometheus.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\\\{\{|\{\{ *([A-Za-z_][A-Za-z0-9_./-]*) *\}\}").expect("the pattern is valid")
});
/// The words of Go's templates that stand alone.
const GO_WORDS: [&str; 4] = ["break", "continue", "else", "end"];
const URL_FIELDS: [&str; 5] = ["apiUrl", "endpoint", "repository", "url", "urlPrefix"];
const YAML_FIELDS: [&str; 3] = ["inline", "manifestPatches", "patch"];
/// What would end the part of a URL that a placeholder is in.
const URL_DELIMITERS: &AsciiSet =
    &CONTROLS.add(b' ').add(b'#').add(b'%').add(b'&').add(b'?').add(b'@').add(b'\\');
/// Stands around the number of a placeholder while YAML is parsed. It is a plain scalar anywhere.
const TOKEN: &str = "xFreshetEntryx";

#[derive(Clone, Copy)]
pub struct Filler<'a>(pub &'a Map<String, Value>);

impl<'a> Filler<'a> {
    /// `schema` says which type the CRD wants for `value`, and is null where any type will do. An error
    /// begins with `path`.
    pub fn value(self, value: &Value, schema: &Value, path: &str) -> Result<Value, String> {
        Ok(match value {
            Value::String(text) => {
                self.string(text, schema, path).map_err(|why| format!("{path}: {why}"))?
            }
            Value::Array(items) => {
                let filled = items.iter().map(|item| self.value(item, &schema["items"], path));
                Value::Array(filled.collect::<Result<_, _>>()?)
            }
            Value::Object(fields) => {
                let mut filled = Map::new();
                for (key, field) in fields {
                    let path = format!("{path}.{key}");
                    let known = schema["properties"].get(key);
                    let field =
                        self.value(field, known.unwrap_or(&schema["additionalProperties"]), &path)?;
                    let name = self.text(key).map_err(|why| format!("{path}: {why}"))?;
                    // An entry does not choose among the fields of the spec.
                    if name != *key && schema["properties"].is_object() {
                        return Err(format!(
                            "{path}: the name of this field cannot be a placeholder"
                        ));
                    } else if filled.insert(name, field).is_some() {
                        return Err(format!("{path}: another key has the same text"));
                    }
                }
                Value::Object(filled)
            }
            other => other.clone(),
        })
    }

    pub fn text(self, text: &str) -> Result<String, String> {
        self.replace(text, |_, value| scalar(value))
    }

    fn string(self, text: &str, schema: &Value, path: &str) -> Result<Value, String> {
        let (field, kind) = (path.rsplit('.').next().unwrap_or(path), schema["type"].as_str());
        let whole = PLACEHOLDER.captures(text).filter(|it| it[0].len() == text.len());
        let whole = whole.and_then(|it| self.field(it.get(1)?.as_str()));
        let is_spec_text = kind == Some("string");
        Ok(match whole {
            Some(Value::String(text)) if matches!(kind, Some("boolean" | "integer")) => {
                serde_json::from_str(text).unwrap_or_else(|_| text.clone().into())
            }
            Some(value) if !is_spec_text => value.clone(),
            Some(value) => scalar(value)?.into(),
            None if is_spec_text && URL_FIELDS.contains(&field) => self.url(text)?.into(),
            None if is_spec_text && YAML_FIELDS.contains(&field) => self.yaml(text)?.into(),
            None => self.text(text)?.into(),
        })
    }

    /// A placeholder at the start may be a URL itself.
    fn url(self, text: &str) -> Result<String, String> {
        self.replace(text, |at, value| match scalar(value)? {
            part if at == 0 => Ok(part),
            part if part.split('/').any(|it| it == "..") => Err("has \"..\" in a URL".into()),
            part => Ok(utf8_percent_encode(&part, URL_DELIMITERS).to_string()),
        })
    }

    /// The text keeps its layout if it then means what it should. Otherwise it is printed anew.
    fn yaml(self, text: &str) -> Result<String, String> {
        let texts = RefCell::new(Vec::new());
        let marked = self.replace(text, |_, value| {
            let Value::String(text) = value else { return scalar(value) };
            texts.borrow_mut().push(text.clone());
            Ok(format!("{TOKEN}{}{TOKEN}", texts.borrow().len() - 1))
        })?;
        let (texts, plain) = (texts.into_inner(), self.text(text)?);
        if texts.is_empty() {
            return Ok(plain);
        }
        let parse = |text: &str| parse_documents(text.as_bytes(), &Limits::default());
        let documents = parse(&marked).map_err(|error| format!("is not YAML: {error}"))?;
        let meant: Vec<_> = documents.into_iter().map(|it| unmark(it, &texts)).collect();
        if parse(&plain).is_ok_and(|found| found == meant) {
            return Ok(plain);
        }
        Ok(meant.iter().map(to_yaml).collect::<Vec<_>>().join("---\n"))
    }

    /// `print` gets the position of each placeholder, and its value.
    fn replace(
        self,
        text: &str,
        print: impl Fn(usize, &Value) -> Result<String, String>,
    ) -> Result<String, String> {
        let mut failure = None;
        let filled = PLACEHOLDER.replace_all(text, |found: &Captures<'_>| {
            let Some(name) = found.get(1).map(|it| it.as_str()) else { return "{{".into() };
            let printed = match self.field(name) {
                Some(value) => print(found.get_match().start(), value)
                    .map_err(|why| format!("the entry's field {name} {why}")),
                None if GO_WORDS.contains(&name) => Ok(found[0].into()),
                None => Err(format!(
                    "the entry has no field {name}; to keep the braces, write \\{}",
                    &found[0]
                )),
            };
            printed.unwrap_or_else(|why| failure.get_or_insert(why).clone())
        });
        failure.map_or(Ok(filled.into_owned()), Err)
    }

    fn field(self, name: &str) -> Option<&'a Value> {
        field_in(self.0, name)
    }
}

/// A dot leads into a mapping or a list, unless a key has that dot, as the names of labels do.
fn field_in<'a>(fields: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    let nested = |(at, _): (usize, &str)| match (fields.get(&name[..at])?, &name[at + 1..]) {
        (Value::Object(inner), rest) => field_in(inner, rest),
        (Value::Array(items), index) => items.get(index.parse::<usize>().ok()?),
        _ => None,
    };
    fields.get(name).or_else(|| name.match_indices('.').find_map(nested))
}

fn scalar(value: &Value) -> Result<String, String> {
    as_text(value).ok_or("is not text, a number or a boolean".into())
}

fn unmark(value: Value, texts: &[String]) -> Value {
    let fill = |text: &str| -> String {
        let parts = text.split(TOKEN).enumerate();
        let entry_text = |part: &str| texts.get(part.parse::<usize>().ok()?).map(String::as_str);
        parts.map(|(at, it)| entry_text(it).filter(|_| at % 2 == 1).unwrap_or(it)).collect()
    };
    match value {
        Value::String(text) => fill(&text).into(),
        Value::Array(items) => items.into_iter().map(|it| unmark(it, texts)).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, it)| (fill(&key), unmark(it, texts))).collect()
        }
        other => other,
    }
}
