//! Reads one value as `helm --set` does.

use serde_json::Value;

use super::{TargetPath, Values};

/// Does to `values` what `helm --set PATH=TEXT` does, or with `is_string` what `--set-string` does.
/// A comma outside braces is a part of the value. The error says what is wrong with the path.
pub fn set_value(
    values: &mut Values,
    path: &str,
    text: &str,
    is_string: bool,
) -> Result<(), &'static str> {
    path.parse::<TargetPath>().map(|path| path.set(values, parse(text, is_string)))
}

/// Flux takes a value in quotes as a string.
pub fn as_flux(text: &str) -> Value {
    let is_quoted = ['"', '\''].iter().any(|it| text.starts_with(*it) && text.ends_with(*it));
    parse(if is_quoted { text.trim_matches(['"', '\'']) } else { text }, is_quoted)
}

fn parse(text: &str, is_string: bool) -> Value {
    let list = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    let (mut items, mut item) = (Vec::new(), String::new());
    let mut rest = list.unwrap_or(text).chars();
    while let Some(next) = rest.next() {
        match next {
            '\\' => item.extend(rest.next()),
            ',' if list.is_some() => items.push(scalar(std::mem::take(&mut item), is_string)),
            other => item.push(other),
        }
    }
    let last = scalar(item, is_string);
    if list.is_some() { items.into_iter().chain([last]).collect() } else { last }
}

fn scalar(text: String, is_string: bool) -> Value {
    match (&*text.to_ascii_lowercase(), text.parse::<i64>()) {
        _ if is_string => text.into(),
        ("true", _) => true.into(),
        ("false", _) => false.into(),
        ("null", _) => Value::Null,
        (digits, Ok(number)) if digits == "0" || !digits.starts_with('0') => number.into(),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_gets_the_type_that_flux_gives_it() {
        for (text, expected) in [
            ("False", json!(false)),
            ("null", json!(null)),
            ("-12", json!(-12)),
            ("0", json!(0)),
            ("007", json!("007")),
            ("1.5", json!("1.5")),
            ("true\n", json!("true\n")),
            ("'true'", json!("true")),
            (r#""a\,b""#, json!("a,b")),
            (r"{a,2,b\,c}", json!(["a", 2, "b,c"])),
            ("", json!("")),
        ] {
            assert_eq!(as_flux(text), expected, "{text}");
        }
    }
}
