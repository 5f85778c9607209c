//! Prints a value as YAML that kubectl reads back unchanged.
//!
//! Serialisers that follow YAML 1.2 leave strings unquoted that kubectl reads as numbers, and write
//! block scalars that kubectl refuses.

use std::fmt::Write;

use serde_json::Value;

use super::scalar::typed;

/// A longer key needs `?` before it.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// Prints `value` as one YAML document, without `---`.
pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    node(&mut out, value, 0);
    out
}

/// Writes from the current column, indents later lines by `indent` spaces, and ends with a line
/// break.
fn node(out: &mut String, value: &Value, indent: usize) {
    let start_entry =
        |out: &mut String, index| out.push_str(&" ".repeat(if index == 0 { 0 } else { indent }));
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                start_entry(out, index);
                out.push_str("- ");
                node(out, item, indent + 2);
            }
        }
        Value::Object(fields) if !fields.is_empty() => {
            for (index, (key, value)) in fields.iter().enumerate() {
                start_entry(out, index);
                entry(out, &one_line(key), value, indent);
            }
        }
        Value::String(text) if indent > 0 && suits_a_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                let _ = writeln!(out, "{:1$}{line}", "", if line.is_empty() { 0 } else { indent });
            }
        }
        Value::String(text) => out.extend([&one_line(text), "\n"]),
        other => out.extend([&other.to_string(), "\n"]),
    }
}

fn entry(out: &mut String, key: &str, value: &Value, indent: usize) {
    if key.len() > LONGEST_SIMPLE_KEY {
        out.extend(["? ", key, "\n", &" ".repeat(indent)]);
    } else {
        out.push_str(key);
    }
    let (on_next_line, indent) = match value {
        Value::Array(items) => (!items.is_empty(), indent),
        Value::Object(fields) => (!fields.is_empty(), indent + 2),
        _ => (false, indent + 2),
    };
    if on_next_line {
        out.extend([":\n", &" ".repeat(indent)]);
    } else {
        out.push_str(": ");
    }
    node(out, value, indent);
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn suits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text.split('\n').all(|line| !line.ends_with(' ') && !line.contains(needs_escape))
}

fn one_line(text: &str) -> String {
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && !text.ends_with([' ', ':'])
        && !text.contains(needs_escape)
        && !text.contains(": ")
        && !text.contains(" #")
        && typed(text).is_none();
    if plain {
        return text.into();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            _ if needs_escape(c) => _ = write!(quoted, "\\u{:04x}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
