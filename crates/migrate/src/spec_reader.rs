//! Reads an old object's spec so that no field is lost in silence.
//!
//! A conversion removes each field that it handles from a [`SpecReader`]. Every field that is left
//! at the end becomes a [`Note`] for the user.

use std::fmt;
use std::time::Duration;

use freshet_manifest::Object;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Tells the user that a field was not carried over, or behaves differently in the Component. It
/// quotes names, but no other values.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Note {
    /// The path of the field, such as `spec.dependsOn[0]`.
    pub field: String,
    /// What happened to the field, and what to do about it.
    pub text: String,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.text)
    }
}

/// Why an old object cannot be converted at all.
pub type Refusal = Note;

const NO_COUNTERPART: &str = "not carried over: Freshet has no equivalent";

/// The fields of a spec that are not handled yet. A path is relative to `spec`, and a number in it
/// is a list index: `patches.0.target`.
pub struct SpecReader {
    rest: Value,
    /// The start of each note's field. It names the object, unless that is the imported object.
    prefix: String,
    pub notes: Vec<Note>,
    /// Why the Component must start suspended.
    pub holds: Vec<Note>,
}

impl SpecReader {
    pub fn of(object: &Object, prefix: &str) -> Self {
        Self::new(object.body()["spec"].clone(), format!("{prefix}spec."))
    }

    fn new(rest: Value, prefix: String) -> Self {
        Self { rest, prefix, notes: Vec::new(), holds: Vec::new() }
    }

    /// Removes a field, and returns a reader for it. Give that reader to [`Self::absorb`].
    pub fn nested(&mut self, path: &str) -> Self {
        Self::new(self.discard(path), format!("{}{}.", self.prefix, indexed(path)))
    }

    /// Finishes `other`, and takes its notes and its holds.
    pub fn absorb(&mut self, mut other: Self) {
        self.holds.append(&mut other.holds);
        self.notes.extend(other.finish());
    }

    /// Applies a JSON merge patch to the fields that are not handled yet.
    pub fn merge(&mut self, patch: &Value) {
        json_patch::merge(&mut self.rest, patch);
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

    /// Removes a field and deserializes it. Each nested field that `T` lacks gets a note.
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
            self.note_for(
                at.trim_end_matches('.'),
                "the value lacks a required field, or has the wrong type",
            )
        })
    }

    pub fn text(&mut self, path: &str) -> Result<Option<String>, Refusal> {
        self.take(path)
    }

    pub fn required(&mut self, path: &str) -> Result<String, Refusal> {
        self.text(path)?.ok_or_else(|| self.note_for(path, "the field is missing"))
    }

    pub fn flag(&mut self, path: &str) -> Result<bool, Refusal> {
        Ok(self.take(path)?.unwrap_or(false))
    }

    /// Removes a duration, and formats it for a Component: in whole seconds, and at least one
    /// second.
    pub fn duration(&mut self, path: &str) -> Result<Option<String>, Refusal> {
        let Some(text) = self.text(path)? else { return Ok(None) };
        if text.contains("${") {
            return Ok(Some(text));
        }
        let parsed = humantime::parse_duration(&text)
            .map_err(|_| self.note_for(path, "the value is not a duration"))?;
        let seconds = parsed.max(Duration::from_secs(1)).as_secs();
        let units = [(seconds / 3600, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')];
        let parts = units
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, unit)| format!("{count}{unit}"));
        Ok(Some(parts.collect::<Vec<_>>().concat()))
    }

    pub fn note_for(&self, path: &str, text: impl Into<String>) -> Note {
        Note { field: format!("{}{}", self.prefix, indexed(path)), text: text.into() }
    }

    pub fn note(&mut self, path: &str, text: impl Into<String>) {
        self.notes.push(self.note_for(path, text));
    }

    /// Removes a field. If it was set, notes why it is not carried over, and returns true.
    pub fn drop_because(&mut self, path: &str, why: &str) -> bool {
        let was_set = self.has(path);
        if was_set {
            self.note(path, format!("not carried over: {why}"));
        }
        self.discard(path);
        was_set
    }

    pub fn hold(&mut self, path: &str, text: impl Into<String>) {
        self.holds.push(self.note_for(path, text));
    }

    /// Removes a field that changes what is applied, and that Freshet lacks. If it was set, the
    /// Component starts suspended.
    pub fn drop_unsupported(&mut self, path: &str, advice: &str) {
        if self.has(path) {
            self.hold(path, format!("not carried over: {advice}"));
        }
        self.discard(path);
    }

    /// Removes fields. Those that were set get one note together.
    pub fn drop_all_because(&mut self, paths: &[&str], why: &str) {
        let set: Vec<_> = paths.iter().copied().filter(|path| self.has(path)).collect();
        if !set.is_empty() {
            self.note(&set.join(", "), format!("not carried over: {why}"));
        }
        for path in paths {
            self.discard(path);
        }
    }

    /// Returns the notes, and adds a note for each field that was not handled.
    pub fn finish(&mut self) -> Vec<Note> {
        let mut open = vec![(String::new(), self.rest.take())];
        while let Some((path, value)) = open.pop() {
            let below =
                |key: &dyn fmt::Display| format!("{path}.{key}").trim_start_matches('.').to_owned();
            match value {
                _ if is_blank(&value) || value == false => {}
                Value::Object(fields) => {
                    open.extend(fields.into_iter().rev().map(|(key, it)| (below(&key), it)));
                }
                Value::Array(items) => open
                    .extend(items.into_iter().enumerate().rev().map(|(at, it)| (below(&at), it))),
                _ => self.note(&path, NO_COUNTERPART),
            }
        }
        std::mem::take(&mut self.notes)
    }
}

pub fn is_blank(value: &Value) -> bool {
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

/// Formats `a.0.b` as `a[0].b`.
fn indexed(path: &str) -> String {
    let parts = path.split('.').map(|part| {
        if part.parse::<usize>().is_ok() { format!("[{part}]") } else { format!(".{part}") }
    });
    parts.collect::<Vec<_>>().concat().trim_start_matches('.').to_owned()
}
