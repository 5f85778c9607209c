//! Resolves scalars as kubectl does: with the booleans of YAML 1.1, and the number syntax of Go.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Number, Value};

use crate::Problem;

#[derive(Debug, Clone)]
pub enum Scalar {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
}

impl Scalar {
    /// `tag` is the name of a standard tag: `int` for `!!int`.
    pub fn resolve(text: Cow<'_, str>, plain: bool, tag: Option<&str>) -> Result<Self, Problem> {
        match tag {
            None if plain => Ok(typed(&text).unwrap_or_else(|| Self::Text(text.into_owned()))),
            Some("binary") => binary(&text),
            Some(tag @ ("null" | "bool" | "int" | "float")) => match (tag, typed(&text)) {
                ("null", Some(scalar @ Self::Null))
                | ("bool", Some(scalar @ Self::Bool(_)))
                | ("int" | "float", Some(scalar @ Self::Int(_)))
                | ("float", Some(scalar @ Self::Float(_))) => Ok(scalar),
                _ => Err(Problem::Yaml(format!("the value is not a !!{tag}"))),
            },
            _ => Ok(Self::Text(text.into_owned())),
        }
    }

    pub fn into_value(self) -> Result<Value, Problem> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(value) => value.into(),
            Self::Int(value) => value.into(),
            Self::Text(text) => text.into(),
            Self::Float(value) => float(value).ok_or_else(|| {
                Problem::Yaml("JSON has no .inf or .nan; put the value in quotes".into())
            })?,
        })
    }

    pub fn into_key(self) -> Result<String, Problem> {
        Ok(match self {
            Self::Null => return Err(Problem::Yaml("a key is empty or null".into())),
            Self::Bool(value) => value.to_string(),
            Self::Int(value) => value.to_string(),
            Self::Float(value) => float_key(value),
            Self::Text(text) => text,
        })
    }
}

/// A whole float becomes an integer, as in kubectl, which prints a float's shortest digits and
/// parses them again. So `replicas: 2.0` works.
pub fn float(value: f64) -> Option<Value> {
    match value.to_string().parse::<i64>() {
        Ok(whole) => Some(whole.into()),
        Err(_) => Number::from_f64(value).map(Value::Number),
    }
}

/// The value of an unquoted scalar. `None` if it is a string.
pub fn typed(text: &str) -> Option<Scalar> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Scalar::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Scalar::Bool(false)
        }
        ".nan" | ".NaN" | ".NAN" => Scalar::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Scalar::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Scalar::Float(f64::NEG_INFINITY),
        _ => match text.as_bytes()[0] {
            b'0'..=b'9' | b'+' | b'-' => number(&text.replace('_', ""))?,
            // After a leading point, an underscore may stand only between digits.
            b'.' if underscores_join_digits(text) => decimal(&text.replace('_', ""))?,
            _ => return None,
        },
    })
}

fn underscores_join_digits(text: &str) -> bool {
    let is_digit = |index: usize| text.as_bytes().get(index).is_some_and(u8::is_ascii_digit);
    text.match_indices('_').all(|(at, _)| at > 0 && is_digit(at - 1) && is_digit(at + 1))
}

fn number(text: &str) -> Option<Scalar> {
    integer(text).or_else(|| decimal(text)).or_else(|| {
        // `0b-1` is -1 to kubectl.
        i64::from_str_radix(text.strip_prefix("0b")?, 2).ok().map(Scalar::Int)
    })
}

fn integer(text: &str) -> Option<Scalar> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    let sign = if text.starts_with('-') { -1 } else { 1 };
    match i64::try_from(sign * i128::from(magnitude)) {
        Ok(value) => Some(Scalar::Int(value)),
        #[expect(clippy::cast_precision_loss, reason = "kubectl loses the same digits")]
        Err(_) => (unsigned == text).then_some(Scalar::Float(magnitude as f64)),
    }
}

/// Rust and YAML have the same float syntax, except that `inf`, `nan` and overflowing numbers are
/// strings in YAML.
fn decimal(text: &str) -> Option<Scalar> {
    text.parse().ok().filter(|value: &f64| value.is_finite()).map(Scalar::Float)
}

/// Go's `%g` of the nearest 32-bit float.
fn float_key(value: f64) -> String {
    #[expect(clippy::cast_possible_truncation, reason = "kubectl loses the same digits")]
    let value = value as f32;
    let scientific = format!("{value:e}");
    let parts = scientific.split_once('e').and_then(|(m, e)| Some((m, e.parse::<i32>().ok()?)));
    match parts {
        Some((_, -4..6)) => value.to_string(),
        Some((mantissa, exponent)) => format!("{mantissa}e{exponent:+03}"),
        None if value.is_nan() => ".nan".into(),
        None if value < 0.0 => "-.inf".into(),
        None => ".inf".into(),
    }
}

fn binary(text: &str) -> Result<Scalar, Problem> {
    let bytes = BASE64_STANDARD.decode(text.replace(['\n', '\r'], "")).ok();
    bytes
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .map(Scalar::Text)
        .ok_or_else(|| Problem::Yaml("a !!binary value must be base64 of UTF-8 text".into()))
}
