//! The address of a field in an object.
//!
//! A JSON pointer such as `/env/2/value` is wrong once a later revision makes the list longer.
//! So a field also has steps, such as `/env[PASSWORD]/value`, which find it in any revision.

use std::collections::BTreeSet;
use std::fmt;

use json_patch::jsonptr::{PointerBuf, Token};
use serde_json::{Map, Value};

/// One field of one object.
#[derive(Clone, Default)]
pub struct Field {
    pointer: PointerBuf,
    steps: Vec<Step>,
}

#[derive(Clone)]
enum Step {
    Key(String),
    /// The element with this `name`.
    Named(String),
    /// The string with this prefix, such as `--key=`.
    Flag(String),
    /// The element at this index, in a list of this length. This is the last resort.
    Index(usize, usize),
}

impl Step {
    /// The step to `list[index]`. `twin` is the same element in the other render.
    fn of(list: &[Value], index: usize, twin: &Value) -> Self {
        let name = |value: &Value| value["name"].as_str().map(str::to_owned);
        let flag = |value: &Value| Some(format!("{}=", value.as_str()?.split_once('=')?.0));
        let unique = |mark: &dyn Fn(&Value) -> Option<String>| {
            let found = mark(&list[index]).filter(|found| Some(found) == mark(twin).as_ref())?;
            (list.iter().filter(|other| mark(other).as_ref() == Some(&found)).count() == 1)
                .then_some(found)
        };
        unique(&name)
            .map(Self::Named)
            .or_else(|| unique(&flag).map(Self::Flag))
            .unwrap_or(Self::Index(index, list.len()))
    }

    fn follow<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        let mut elements = value.as_array().into_iter().flatten();
        match self {
            Self::Key(key) => value.get(key),
            Self::Named(name) => elements.find(|element| element["name"] == **name),
            Self::Flag(start) => elements
                .find(|element| element.as_str().is_some_and(|text| text.starts_with(start))),
            Self::Index(index, length) => {
                value.as_array().filter(|list| list.len() == *length)?.get(*index)
            }
        }
    }
}

impl Field {
    /// The innermost fields in which two renders of an object differ.
    pub fn differing(one: &Value, other: &Value) -> Vec<Self> {
        let mut found = Vec::new();
        Self::default().compare(one, other, &mut found);
        found
    }

    /// The JSON pointer to the field. It is valid only in the renders that were compared.
    pub fn pointer(&self) -> &str {
        self.pointer.as_str()
    }

    /// The field's value in any revision of the object.
    pub fn find<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.steps.iter().try_fold(object, |value, step| step.follow(value))
    }

    fn child<'a>(&self, token: impl Into<Token<'a>>, step: Step) -> Self {
        let pointer = self.pointer.with_trailing_token(token);
        Self { pointer, steps: [&self.steps[..], &[step]].concat() }
    }

    fn compare(self, one: &Value, other: &Value, found: &mut Vec<Self>) {
        match (one, other) {
            _ if one == other => {}
            (Value::Object(a), Value::Object(b)) if sorted_keys(a) == sorted_keys(b) => {
                for key in sorted_keys(a) {
                    self.child(key, Step::Key(key.clone())).compare(&a[key], &b[key], found);
                }
            }
            (Value::Array(a), Value::Array(b)) if a.len() == b.len() && !is_reordered(a, b) => {
                for index in (0..a.len()).filter(|&index| a[index] != b[index]) {
                    self.child(index, Step::of(a, index, &b[index]))
                        .compare(&a[index], &b[index], found);
                }
            }
            _ => found.push(self),
        }
    }
}

/// Whether two lists have the same elements. If only some of those were kept, the list could have one
/// element twice.
fn is_reordered(one: &[Value], other: &[Value]) -> bool {
    one.iter().all(|it| other.contains(it)) && other.iter().all(|it| one.contains(it))
}

/// The order of a `Map` depends on a feature of `serde_json`, and the result must not.
fn sorted_keys(map: &Map<String, Value>) -> BTreeSet<&String> {
    map.keys().collect()
}

/// Records have this text in their keys, so it must not change.
impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.steps.iter().try_for_each(|step| match step {
            Step::Key(key) => write!(f, "/{key}"),
            Step::Named(mark) | Step::Flag(mark) => write!(f, "[{mark}]"),
            Step::Index(index, length) => write!(f, "[{index} of {length}]"),
        })
    }
}
