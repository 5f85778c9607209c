//! Replaces the placeholders of a template with the fields of an entry.
//!
//! The template is already parsed, and each string is filled once. So an entry's text cannot add a field,
//! and a placeholder within it is not replaced. Some fields have a syntax of their own, which the text does
//! not leave either: URLs, paths, and strings that hold YAML.

#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::ops::Range;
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
const PATH_FIELDS: [&str; 2] = ["path", "valuesFiles"];
const YAML_FIELDS: [&str; 3] = ["inline", "manifestPatches", "patch"];
/// What would end the part of a URL that a placeholder is in.
const URL_DELIMITERS: &AsciiSet =
    &CONTROLS.add(b' ').add(b'#').add(b'%').add(b'&').add(b'?').add(b'@').add(b'\\');
/// Stands around the number of a placeholder while YAML is parsed. It is a plain scalar anywhere.
const TOKEN: &str = "xFreshetEntryx";
/// The parts of a spec whose text reaches the manifests through a program, before variables are replaced.
const PROGRAM_INPUTS: [&str; 2] = ["spec.helmRelease.values", "spec.kustomize"];

#[derive(Clone, Copy)]
pub struct Filler<'a> {
    fields: &'a Map<String, Value>,
    /// Whether the member replaces `${…}` in its manifests and patches.
    has_variables: bool,
}

/// A place in the template.
#[derive(Clone, Copy)]
struct Place<'a> {
    /// Says which type the CRD wants. Null where any type will do.
    schema: &'a Value,
    path: &'a str,
    /// The name of the CRD's field. Empty for a key that the user has chosen.
    field: &'a str,
}

impl<'a> Filler<'a> {
    pub fn new(fields: &'a Map<String, Value>) -> Self {
        Self { fields, has_variables: false }
    }

    /// `schema` is that of a Component's spec. An error begins with the path of the field.
    pub fn spec(self, spec: &Value, schema: &Value) -> Result<Value, String> {
        let has_variables = ["variables", "clusterAPI"].iter().any(|it| !spec[it].is_null());
        Self { has_variables, ..self }.value(spec, Place { schema, path: "spec", field: "" })
    }

    fn value(self, value: &Value, place: Place<'_>) -> Result<Value, String> {
        Ok(match value {
            Value::String(text) => {
                self.string(text, place).map_err(|why| format!("{}: {why}", place.path))?
            }
            Value::Array(items) => {
                let place = Place { schema: &place.schema["items"], ..place };
                items.iter().map(|item| self.value(item, place)).collect::<Result<_, _>>()?
            }
            Value::Object(fields) => self.mapping(fields, place)?.into(),
            other => other.clone(),
        })
    }

    fn mapping(
        self,
        fields: &Map<String, Value>,
        Place { schema, path, .. }: Place<'_>,
    ) -> Result<Map<String, Value>, String> {
        let mut filled = Map::new();
        for (key, written) in fields {
            let path = &format!("{path}.{key}");
            let place = match schema["properties"].get(key) {
                Some(schema) => Place { schema, path, field: key },
                None => Place { schema: &schema["additionalProperties"], path, field: "" },
            };
            let name = self.text(key).map_err(|why| format!("{path}: {why}"))?;
            // An entry does not choose among the fields of the spec.
            if name != *key && schema["properties"].is_object() {
                return Err(format!("{path}: the name of this field cannot be a placeholder"));
            }
            // With null, an entry leaves out a field of the spec. Among Helm's values, null has a meaning.
            let whole = written.as_str().and_then(|text| self.whole(text));
            if !place.field.is_empty() && whole.is_some_and(Value::is_null) {
                continue;
            }
            if filled.insert(name, self.value(written, place)?).is_some() {
                return Err(format!("{path}: another key has the same text"));
            }
        }
        Ok(filled)
    }

    pub fn text(self, text: &str) -> Result<String, String> {
        self.replace(text, |_, value| scalar(value))
    }

    /// The entry's field, if `text` is one placeholder and nothing else.
    fn whole(self, text: &str) -> Option<&'a Value> {
        let found = PLACEHOLDER.captures(text).filter(|it| it[0].len() == text.len())?;
        self.field(found.get(1)?.as_str())
    }

    fn string(self, text: &str, Place { schema, path, field }: Place<'_>) -> Result<Value, String> {
        let kind = schema["type"].as_str();
        let is_spec_text = kind == Some("string");
        let is_yaml = is_spec_text && YAML_FIELDS.contains(&field);
        if self.has_variables && !is_yaml && PROGRAM_INPUTS.iter().any(|it| path.starts_with(it)) {
            self.replace(text, |_, value| refuse_variable(value).map(|()| String::new()))?;
        }
        Ok(match self.whole(text) {
            Some(Value::String(text)) if matches!(kind, Some("boolean" | "integer")) => {
                let parsed = serde_json::from_str::<Value>(text).ok();
                let parsed = parsed.filter(|it| it.is_boolean() || it.is_number());
                parsed.unwrap_or_else(|| text.clone().into())
            }
            Some(value) if !is_spec_text => value.clone(),
            None if is_spec_text && URL_FIELDS.contains(&field) => self.url(text)?.into(),
            None if is_spec_text && PATH_FIELDS.contains(&field) => self.path(text)?.into(),
            None if is_yaml => self.yaml(text)?.into(),
            _ => self.text(text)?.into(),
        })
    }

    /// A placeholder at the start may be a URL itself.
    fn url(self, text: &str) -> Result<String, String> {
        self.replace(text, |at, value| {
            let (before, after) = (&text[..at.start], &text[at.end..]);
            let host_goes_on = before.split_once("://").is_some_and(|(_, it)| !it.contains('/'))
                && !after.is_empty()
                && !after.starts_with('/');
            match scalar(value)? {
                part if before.is_empty() => Ok(part),
                part if goes_up(&part) => Err("has \"..\" in a URL".into()),
                part if host_goes_on && part.contains('/') => Err("has \"/\" in a host".into()),
                part => Ok(utf8_percent_encode(&part, URL_DELIMITERS).to_string()),
            }
        })
    }

    /// The text stays below the folder that the template names before it.
    fn path(self, text: &str) -> Result<String, String> {
        self.replace(text, |at, value| match scalar(value)? {
            part if at.start > 0 && goes_up(&part) => Err("has \"..\" in a path".into()),
            part => Ok(part),
        })
    }

    /// The text keeps its layout if it then means what it should. Otherwise it is printed anew.
    fn yaml(self, text: &str) -> Result<String, String> {
        let escaped = |value: &Value| {
            scalar(value).map(|it| if self.has_variables { it.replace('$', "$$") } else { it })
        };
        let texts = RefCell::new(Vec::new());
        let marked = self.replace(text, |_, value| {
            if !value.is_string() {
                return scalar(value);
            }
            texts.borrow_mut().push(escaped(value)?);
            Ok(format!("{TOKEN}{}{TOKEN}", texts.borrow().len() - 1))
        })?;
        let (texts, plain) = (texts.into_inner(), self.replace(text, |_, value| escaped(value))?);
        if texts.is_empty() {
            return Ok(plain);
        }
        let parse = |text: &str| parse_documents(text.as_bytes(), &Limits::default());
        let documents = parse(&marked).map_err(|error| format!("is not YAML: {error}"))?;
        let meant = documents.into_iter().map(|it| unmark(it, &texts));
        let meant = meant.collect::<Result<Vec<_>, _>>()?;
        if parse(&plain).is_ok_and(|found| found == meant) {
            return Ok(plain);
        }
        let documents = meant.iter().filter(|it| !it.is_null());
        Ok(documents.map(to_yaml).collect::<Vec<_>>().join("---\n"))
    }

    /// `print` gets the position of each placeholder, and its value.
    fn replace(
        self,
        text: &str,
        print: impl Fn(Range<usize>, &Value) -> Result<String, String>,
    ) -> Result<String, String> {
        let mut failure = None;
        let filled = PLACEHOLDER.replace_all(text, |found: &Captures<'_>| {
            let Some(name) = found.get(1).map(|it| it.as_str()) else { return "{{".into() };
            let printed = match self.field(name) {
                Some(value) => print(found.get_match().range(), value)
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
        field_in(self.fields, name)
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

fn goes_up(path: &str) -> bool {
    path.split('/').any(|it| it == "..")
}

/// A program may change the text, so `$` cannot be escaped for it.
fn refuse_variable(value: &Value) -> Result<(), String> {
    if value.to_string().contains("${") {
        return Err("has \"${\", which spec.variables would replace".into());
    }
    Ok(())
}

fn unmark(value: Value, texts: &[String]) -> Result<Value, String> {
    let fill = |text: &str| -> String {
        let parts = text.split(TOKEN).enumerate();
        let entry_text = |part: &str| texts.get(part.parse::<usize>().ok()?).map(String::as_str);
        parts.map(|(at, it)| entry_text(it).filter(|_| at % 2 == 1).unwrap_or(it)).collect()
    };
    Ok(match value {
        Value::String(text) => fill(&text).into(),
        Value::Array(items) => {
            items.into_iter().map(|it| unmark(it, texts)).collect::<Result<_, _>>()?
        }
        Value::Object(fields) => {
            let mut filled = Map::new();
            for (key, field) in fields {
                if filled.insert(fill(&key), unmark(field, texts)?).is_some() {
                    return Err("the entry makes two keys have the same text".into());
                }
            }
            filled.into()
        }
        other => other,
    })
}
