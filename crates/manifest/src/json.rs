//! Reads a stream of JSON values, as `kubectl get -o json` and `jq` print them.

use serde_json::{Deserializer, Value};

use crate::limits::{MAPPING_BYTES, NODE_BYTES};
use crate::list::Document;
use crate::text::count_line_breaks;
use crate::yaml::Fill;
use crate::yaml::scalar::float;
use crate::{Error, Limits, Location, Problem};

/// Whether `text` begins like a JSON object. YAML in flow style can begin the same way.
pub fn looks_like(text: &str) -> bool {
    text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'))
}

/// Estimates the memory that JSON text takes once it is parsed, as [`Limits::parsed_bytes`] counts
/// it.
pub fn cost(text: &[u8]) -> usize {
    let mut cost = text.len();
    let mut in_string = false;
    let mut is_escaped = false;
    for byte in text {
        match byte {
            _ if std::mem::take(&mut is_escaped) => {}
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'{' => cost += NODE_BYTES + MAPPING_BYTES,
            b'[' => cost += 2 * NODE_BYTES,
            b',' | b':' => cost += NODE_BYTES,
            _ => {}
        }
    }
    cost
}

pub fn documents(
    text: &str,
    limits: &Limits,
    fill: Fill<'_>,
    mut each: impl FnMut(Document) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    let mut line = 1;
    let mut counted = 0;
    for number in 1.. {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        line += count_line_breaks(&text.as_bytes()[counted..start]);
        counted = start;
        let Some(value) = values.next() else { break };
        let mut value = value.map_err(|error| {
            let message = error.to_string();
            let what = message.split(" at line ").next().unwrap_or_default();
            Problem::Json(what.into()).at(Location::new(number, error.line()))
        })?;
        let location = Location::new(number, line);
        if !normalize(&mut value, limits.depth, fill) {
            return Err(Problem::TooDeep(limits.depth).at(location));
        }
        each(Document { value, location, item_lines: Vec::new() })?;
    }
    Ok(())
}

/// Gives numbers the form that kubectl sends, and calls `fill` on each string. Returns false if
/// `value` nests deeper than `depth`.
fn normalize(value: &mut Value, depth: usize, fill: Fill<'_>) -> bool {
    match value {
        Value::Array(items) => depth > 0 && items.iter_mut().all(|v| normalize(v, depth - 1, fill)),
        Value::Object(map) => {
            let filled = |(mut key, value)| {
                fill(&mut key);
                (key, value)
            };
            *map = std::mem::take(map).into_iter().map(filled).collect();
            depth > 0 && map.values_mut().all(|v| normalize(v, depth - 1, fill))
        }
        Value::String(text) => {
            fill(text);
            true
        }
        Value::Number(number) if !number.is_i64() => {
            if let Some(normal) = number.as_f64().and_then(float) {
                *value = normal;
            }
            true
        }
        _ => true,
    }
}
