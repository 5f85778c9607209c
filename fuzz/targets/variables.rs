//! The input's first line is the value of `A`, and the rest is the end of a manifest.
#![no_main]

use freshet_manifest::{Error, File, Limits, Object, Substitution, Variable, read_partial};
use serde_json::{Value, json};

const LIMITS: Limits = Limits {
    objects: 4,
    depth: 8,
    alias_bytes: 4096,
    parsed_bytes: 1 << 20,
    unpacked_bytes: 4096,
    files: 1,
};
const HEAD: &str = "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\n";
const SECRET: &str = "hunter2";

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (value, rest) = input.split_once('\n').unwrap_or((input, ""));
    let text = format!("{HEAD}{rest}");
    a_value_in_quotes_stays_text(input);
    doubled_dollars_give_the_text_back(&text);

    let outcome = substitute(&text, value);
    match &outcome {
        Ok(bodies) => {
            // JSON takes up to six bytes for one.
            let most = 6 * (text.len() + LIMITS.unpacked_bytes + LIMITS.alias_bytes);
            assert!(json!(bodies).to_string().len() <= most);
        }
        Err(error) => assert!(input.contains(SECRET) || !error.to_string().contains(SECRET)),
    }
    // Each run has other tokens, so one that leaks or decides anything shows as a difference.
    assert_eq!(outcome, substitute(&text, value));
});

fn a_value_in_quotes_stays_text(value: &str) {
    // Three copies must fit in the budget.
    if value.len() <= LIMITS.unpacked_bytes / 3 {
        let text = format!("{HEAD}v:\n- \"${{A}}\"\n- '<${{A}}>'\n- |-\n  ${{A}}\n");
        let bodies = substitute(&text, value).expect("a value in quotes breaks nothing");
        assert_eq!(bodies[0]["v"], json!([value, format!("<{value}>"), value]));
    }
}

fn doubled_dollars_give_the_text_back(text: &str) {
    // An object that opts out keeps both dollars.
    if !text.contains("/substitute")
        && let Ok(objects) = read_partial([file(text)], &LIMITS)
    {
        assert_eq!(substitute(&text.replace('$', "$$"), ""), Ok(bodies(objects)));
    }
}

fn substitute(text: &str, value: &str) -> Result<Vec<Value>, Error> {
    let variables = [("A", value, false), ("N", "2", false), ("S", SECRET, true)]
        .map(|(name, value, is_secret)| (name.into(), Variable { value: value.into(), is_secret }));
    Substitution::new(variables.into(), false, &LIMITS).read([file(text)]).map(bodies)
}

fn file(text: &str) -> File<'_> {
    File { name: None, bytes: text.as_bytes() }
}

fn bodies(objects: Vec<Object>) -> Vec<Value> {
    objects.into_iter().map(Object::into_body).collect()
}
