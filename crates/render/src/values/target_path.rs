//! The place of one value among a chart's values, in the syntax of a key of `helm --set`.

use std::str::{Chars, FromStr};

use serde_json::Value;

use super::Values;

/// Helm's limits.
const MAX_INDEX: usize = 65_536;
const MAX_DOTS: usize = 30;
/// A list is filled with nulls up to its index, so the indexes decide how much memory a path takes.
const MAX_INDEX_SUM: usize = 2 * MAX_INDEX;
const MAX_STEPS: usize = 64;

/// A path such as `a.b[0].c`. Its first step is a key.
#[derive(Debug)]
pub struct TargetPath(Vec<Step>);

#[derive(Debug)]
enum Step {
    Key(String),
    Index(usize),
}

impl FromStr for TargetPath {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut rest = text.chars();
        let mut steps = Vec::new();
        let mut index_sum = 0;
        for _ in 0..=MAX_DOTS {
            let (key, mut end) = key_in(&mut rest)?;
            steps.push(Step::Key(key));
            while end == Some('[') {
                let index = index_in(&mut rest)?;
                index_sum += index;
                steps.push(Step::Index(index));
                end = rest.next();
            }
            match end {
                _ if index_sum > MAX_INDEX_SUM => return Err("has indexes that are too large"),
                _ if steps.len() > MAX_STEPS => break,
                None => return Ok(Self(steps)),
                Some('.') => {}
                Some(_) => return Err("needs a dot or another index after ]"),
            }
        }
        Err("is nested too deep")
    }
}

/// Reads a key, and the character that ends it.
fn key_in(rest: &mut Chars<'_>) -> Result<(String, Option<char>), &'static str> {
    let mut key = String::new();
    loop {
        match rest.next() {
            Some('\\') => key.push(rest.next().ok_or("ends in a backslash")?),
            Some('=' | ',') => return Err("needs a backslash before each = and each comma"),
            None | Some('.' | '[') if key.is_empty() => return Err("has an empty key"),
            end @ (None | Some('.' | '[')) => return Ok((key, end)),
            Some(other) => key.push(other),
        }
    }
}

/// Reads an index, and its closing bracket.
fn index_in(rest: &mut Chars<'_>) -> Result<usize, &'static str> {
    let (digits, after) = rest.as_str().split_once(']').ok_or("has a [ with no ]")?;
    *rest = after.chars();
    let index = digits.parse().ok().filter(|index| *index <= MAX_INDEX);
    index.ok_or("needs a number from 0 to 65536 in brackets; write a dot in a key as \\.")
}

impl TargetPath {
    /// Sets the value. What is in the way is replaced, as a mapping in a later values file does.
    pub fn set(&self, values: &mut Values, value: Value) {
        let mut root = Value::Object(std::mem::take(values));
        *self.0.iter().fold(&mut root, |place, step| step.enter(place)) = value;
        if let Value::Object(changed) = root {
            *values = changed;
        }
    }

    /// Whether `values` has every list item on this path, and lacks only keys inside the last one.
    pub fn is_gap_in_item(&self, values: &Values) -> bool {
        let last_index = self.0.iter().rposition(|step| matches!(step, Step::Index(_)));
        let mut place: Option<&Value> = None;
        for (at, step) in self.0.iter().enumerate() {
            let inner = match (step, place) {
                (Step::Key(key), None) => values.get(key),
                (Step::Key(key), Some(Value::Object(fields))) => fields.get(key),
                (Step::Index(index), Some(Value::Array(items))) => items.get(*index),
                _ => return false,
            };
            if inner.is_none() {
                return last_index.is_some_and(|last| at > last);
            }
            place = inner;
        }
        false
    }
}

impl Step {
    /// Makes `place` the mapping or the list that this step needs, and returns the entry.
    fn enter<'a>(&self, place: &'a mut Value) -> &'a mut Value {
        match self {
            Self::Key(key) => {
                if !place.is_object() {
                    *place = Values::new().into();
                }
                &mut place[key]
            }
            Self::Index(index) => {
                let mut items = place.as_array_mut().map(std::mem::take).unwrap_or_default();
                items.resize(items.len().max(index + 1), Value::Null);
                *place = items.into();
                &mut place[*index]
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_names_no_single_value_is_refused() {
        let long = ["a.".repeat(31) + "a", format!("a{}", "[0]".repeat(64))];
        let large = format!("a{}", "[65536]".repeat(3));
        let bad =
            ["", "a.", ".a", "a..b", "[0]", "a[", "a[]", "a[-1]", "a[65537]", "a[b]", "a[0]b"];
        for path in bad.into_iter().chain(["a=b", "a,b", "a\\", &long[0], &long[1], &large]) {
            assert!(path.parse::<TargetPath>().is_err(), "{path}");
        }
        assert!(("a.".repeat(30) + "a[65536]").parse::<TargetPath>().is_ok());
    }
}
