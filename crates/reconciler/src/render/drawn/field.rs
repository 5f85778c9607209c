//! A place in an object that can be found again in another revision of it, where lists have moved.

use std::fmt;

use serde_json::Value;

#[derive(Clone, Default)]
pub struct Field {
    /// Where it is in the render that it was found in.
    pub pointer: String,
    steps: Vec<Step>,
}

#[derive(Clone)]
enum Step {
    Key(String),
    /// The element with this `name`.
    Named(String),
    /// The text that begins so, up to an `=`, as a flag does.
    Flag(String),
    /// With nothing else to go by: this place in a list of this length.
    Index(usize, usize),
}

impl Step {
    fn of(list: &[Value], index: usize, twin: &Value) -> Self {
        let name = |value: &Value| value["name"].as_str().map(str::to_owned);
        let flag = |value: &Value| Some(format!("{}=", value.as_str()?.split_once('=')?.0));
        let own = |mark: &dyn Fn(&Value) -> Option<String>| {
            let found = mark(&list[index]).filter(|found| Some(found) == mark(twin).as_ref())?;
            (list.iter().filter(|other| mark(other).as_ref() == Some(&found)).count() == 1)
                .then_some(found)
        };
        own(&name)
            .map(Self::Named)
            .or_else(|| own(&flag).map(Self::Flag))
            .unwrap_or(Self::Index(index, list.len()))
    }

    fn take<'a>(&self, value: &'a Value) -> Option<&'a Value> {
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
    pub fn differing(one: &Value, other: &Value) -> Vec<Self> {
        let mut found = Vec::new();
        Self::default().compare(one, other, &mut found);
        found
    }

    pub fn find<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.steps.iter().try_fold(object, |value, step| step.take(value))
    }

    fn then(&self, segment: &str, step: Step) -> Self {
        let pointer = format!("{}/{}", self.pointer, segment.replace('~', "~0").replace('/', "~1"));
        Self { pointer, steps: [&self.steps[..], &[step]].concat() }
    }

    fn compare(self, one: &Value, other: &Value, found: &mut Vec<Self>) {
        match (one, other) {
            _ if one == other => {}
            (Value::Object(a), Value::Object(b)) if a.keys().eq(b.keys()) => {
                for (key, value) in a {
                    self.then(key, Step::Key(key.clone())).compare(value, &b[key], found);
                }
            }
            (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
                for index in (0..a.len()).filter(|&index| a[index] != b[index]) {
                    self.then(&index.to_string(), Step::of(a, index, &b[index]))
                        .compare(&a[index], &b[index], found);
                }
            }
            _ => found.push(self),
        }
    }
}

/// As the record has it.
impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.steps.iter().try_for_each(|step| match step {
            Step::Key(key) => write!(f, "/{key}"),
            Step::Named(mark) | Step::Flag(mark) => write!(f, "[{mark}]"),
            Step::Index(index, length) => write!(f, "[{index} of {length}]"),
        })
    }
}
