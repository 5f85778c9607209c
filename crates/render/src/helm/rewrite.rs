//! The two changes that Freshet makes to a copy of a chart's templates. No I/O.
//!
//! `keys` gives its list in another order each time, so every render sorts that list. In the *probe*,
//! each random function also gives a stand-in that depends on the function's arguments alone. So the
//! probe of a field changes if, and only if, an input of that field has changed.

use serde_json::Value;

use super::actions::{Call, calls};

/// Makes a word from the list of a function's name and arguments. The strings are in backquotes, so
/// that they can stand inside a quoted YAML string.
const HASH: &str = "toJson | sha256sum | trunc 16";

/// `text` with the result of each `keys` sorted. `None` if there is none.
pub fn with_sorted_keys(text: &str) -> Option<String> {
    text.contains("keys").then(|| rewrite(text, sorted_keys))?
}

/// `text` as the probe has it. `None` if that is the same.
pub fn with_stand_ins(text: &str) -> Option<String> {
    rewrite(text, |name| sorted_keys(name).or_else(|| stand_in(name)))
}

/// Does the same to each string in `values`, because a chart may pass it to `tpl`.
pub fn put_stand_ins(values: &mut Value) {
    match values {
        Value::Object(map) => map.values_mut().for_each(put_stand_ins),
        Value::Array(list) => list.iter_mut().for_each(put_stand_ins),
        Value::String(text) => {
            if let Some(new) = with_stand_ins(text) {
                *text = new;
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// What takes the place of a function's name, and the pipeline that follows its arguments.
type Replacement = (String, String);

fn sorted_keys(name: &str) -> Option<Replacement> {
    (name == "keys").then(|| (name.into(), "sortAlpha".into()))
}

fn stand_in(name: &str) -> Option<Replacement> {
    let hashed = |rest: String| Some((format!("list `{name}`"), format!("{HASH} | {rest}")));
    // A chart may check the length of a password. The format cuts or pads `word` to that length.
    let of_length = |word| Some((format!("printf `%0[2]*.[2]*[1]s` `{word}`"), "print".into()));
    let certificate = format!("printf `{{Cert: c%[1]s{name}, Key: k%[1]s{name}}}` | fromYaml");
    match name {
        "randAlphaNum" => of_length("zq7xk9vj3wq5zx1kv8jq2wz6xk4vq0jz"),
        "randAlpha" => of_length("qzxkvjwqzvkxjqwzkvxqjzwkqxvzjkqw"),
        "randAscii" => of_length("kq5zv1xj8wz3qk7vx0jw9zq2kx6vj4qz"),
        "randNumeric" => of_length("79381642057931864205973816402579"),
        "uuidv4" | "shuffle" | "bcrypt" | "htpasswd" | "encryptAES" | "genPrivateKey" | "ago" => {
            hashed(format!("printf `x%s{name}`"))
        }
        "randBytes" => hashed(format!("printf `x%s{name}` | b64enc")),
        "genCA"
        | "genCAWithKey"
        | "genSelfSignedCert"
        | "genSelfSignedCertWithKey"
        | "buildCustomCert" => hashed(certificate),
        // The fifth argument, the CA, is left out: a chart generates it at install, and then looks it up.
        "genSignedCert" | "genSignedCertWithKey" => {
            let key = if name.ends_with("Key") { "%[6]v" } else { "" };
            Some((format!("printf `%v %v %v %[4]v {key}`"), format!("{HASH} | {certificate}")))
        }
        "randInt" => Some(("add".into(), "mulf 0.5 | int".into())),
        "now" => {
            Some(("print `1971-02-03T04:05:06`".into(), "toDate `2006-01-02T15:04:05`".into()))
        }
        _ => None,
    }
}

fn rewrite(text: &str, replacement_of: impl Fn(&str) -> Option<Replacement>) -> Option<String> {
    let mut edits = Vec::new();
    for Call { name, end } in calls(text) {
        let Some((head, pipeline)) = replacement_of(&text[name.clone()]) else { continue };
        match end {
            Some(end) => edits.extend([(name, head), (end..end, format!(" | {pipeline}"))]),
            None => edits.push((name, format!("({head} | {pipeline})"))),
        }
    }
    edits.sort_by_key(|(range, _)| range.start);
    let mut result = String::new();
    let mut copied = 0;
    for (range, new) in &edits {
        result.extend([&text[copied..range.start], new]);
        copied = range.end;
    }
    (!edits.is_empty()).then(|| result + &text[copied..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_call_of_keys_is_sorted() {
        let sorted =
            with_sorted_keys("keys: {{ range keys .a -}}{{ (.b | keys) | first }}{{ now }}");
        let expected =
            "keys: {{ range keys .a | sortAlpha -}}{{ (.b | keys | sortAlpha) | first }}{{ now }}";
        assert_eq!(sorted.unwrap(), expected);
        assert_eq!(with_sorted_keys("keys: {{ .Values.keys }}"), None);
    }

    #[test]
    fn a_stand_in_takes_the_arguments_wherever_the_function_stands() {
        let probe = with_stand_ins("{{ 8 | shuffle | b64enc }}{{ bcrypt uuidv4 }}").unwrap();
        let word = |name| format!("{HASH} | printf `x%s{name}`");
        let (shuffle, uuid, bcrypt) = (word("shuffle"), word("uuidv4"), word("bcrypt"));
        let expected = format!(
            "{{{{ 8 | list `shuffle` | {shuffle} | b64enc }}}}\
             {{{{ list `bcrypt` (list `uuidv4` | {uuid}) | {bcrypt} }}}}"
        );
        assert_eq!(probe, expected);
    }
}
