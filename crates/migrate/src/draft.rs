//! An old object, as it is used up. A conversion takes out each field that it has dealt with, so
//! what remains is what it would otherwise have lost.

use std::fmt;
use std::time::Duration;

use freshet_manifest::Object;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Something that the Component does otherwise, or not at all. It quotes no value but a name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Note {
    pub field: String,
    pub text: String,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.text)
    }
}

/// Why no Component can be made.
pub type Refusal = Note;

const NO_COUNTERPART: &str = "not carried over: Freshet has nothing like it";

/// Paths are dotted, from the object's `spec`, and a number is a place in a list.
pub struct Draft {
    rest: Value,
    /// For another object than the one that is imported.
    prefix: String,
    pub notes: Vec<Note>,
}

impl Draft {
    pub fn of(object: &Object, prefix: &str) -> Self {
        Self {
            rest: object.body()["spec"].clone(),
            prefix: format!("{prefix}spec."),
            notes: Vec::new(),
        }
    }

    pub fn peek(&self, path: &str) -> &Value {
        self.rest.pointer(&pointer(path)).unwrap_or(&Value::Null)
    }

    pub fn has(&self, path: &str) -> bool {
        !is_blank(self.peek(path)) && *self.peek(path) != false
    }

    pub fn count(&self, path: &str) -> usize {
        self.peek(path).as_array().map_or(0, Vec::len)
    }

    pub fn discard(&mut self, path: &str) -> Value {
        self.rest.pointer_mut(&pointer(path)).map(Value::take).unwrap_or_default()
    }

    /// Fields that `T` does not have are noted.
    pub fn take<T: DeserializeOwned>(&mut self, path: &str) -> Result<Option<T>, Refusal> {
        let value = self.discard(path);
        if value.is_null() || value == "" {
            return Ok(None);
        }
        let mut unknown = Vec::new();
        let mut note = |inner: serde_ignored::Path<'_>| {
            let inner = format!(".{inner}").replace(".?", "");
            if value.pointer(&inner.replace('.', "/")).is_none_or(|left| !is_blank(left)) {
                unknown.push(format!("{path}{inner}"));
            }
        };
        let taken =
            serde_path_to_error::deserialize(serde_ignored::Deserializer::new(&value, &mut note));
        for path in unknown {
            self.note(&path, NO_COUNTERPART);
        }
        taken.map(Some).map_err(|error| {
            let at = format!("{path}.{}", error.path());
            self.about(
                at.trim_end_matches('.'),
                "it is missing a field, or is not of the type that it must have",
            )
        })
    }

    pub fn text(&mut self, path: &str) -> Result<Option<String>, Refusal> {
        self.take(path)
    }

    pub fn required(&mut self, path: &str) -> Result<String, Refusal> {
        self.text(path)?.ok_or_else(|| self.about(path, "it is missing"))
    }

    pub fn flag(&mut self, path: &str) -> Result<bool, Refusal> {
        Ok(self.take(path)?.unwrap_or(false))
    }

    /// In whole seconds and at least one, as a Component has them.
    pub fn duration(&mut self, path: &str) -> Result<Option<String>, Refusal> {
        let Some(text) = self.text(path)? else { return Ok(None) };
        let parsed =
            humantime::parse_duration(&text).map_err(|_| self.about(path, "it is no duration"))?;
        let seconds = parsed.max(Duration::from_secs(1)).as_secs();
        let units = [(seconds / 3600, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')];
        let parts = units
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, unit)| format!("{count}{unit}"));
        Ok(Some(parts.collect::<Vec<_>>().concat()))
    }

    pub fn about(&self, path: &str, text: impl Into<String>) -> Note {
        Note { field: format!("{}{}", self.prefix, indexed(path)), text: text.into() }
    }

    pub fn note(&mut self, path: &str, text: impl Into<String>) {
        self.notes.push(self.about(path, text));
    }

    /// Takes a field out, and says why it is not carried over. True if it was set.
    pub fn drop_because(&mut self, path: &str, why: &str) -> bool {
        let was_set = self.has(path);
        if was_set {
            self.note(path, format!("not carried over: {why}"));
        }
        self.discard(path);
        was_set
    }

    /// The notes, with one for each field that is left.
    pub fn finish(mut self) -> Vec<Note> {
        let mut open = vec![(String::new(), self.rest.take())];
        while let Some((path, value)) = open.pop() {
            let below =
                |key: &dyn fmt::Display| format!("{path}.{key}").trim_start_matches('.').to_owned();
            match value {
                _ if is_blank(&value) => {}
                Value::Object(fields) => {
                    open.extend(fields.into_iter().rev().map(|(key, it)| (below(&key), it)));
                }
                Value::Array(items) => open
                    .extend(items.into_iter().enumerate().rev().map(|(at, it)| (below(&at), it))),
                _ => self.note(&path, NO_COUNTERPART),
            }
        }
        self.notes
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.iter().all(is_blank),
        Value::Object(fields) => fields.values().all(is_blank),
        _ => false,
    }
}

fn pointer(path: &str) -> String {
    format!("/{}", path.replace('.', "/"))
}

/// `a.0.b` as `a[0].b`.
fn indexed(path: &str) -> String {
    let parts = path.split('.').map(|part| {
        if part.parse::<usize>().is_ok() { format!("[{part}]") } else { format!(".{part}") }
    });
    parts.collect::<Vec<_>>().concat().trim_start_matches('.').to_owned()
}
