//! Finds the whole numbers that a template prints wrongly if Helm has read them from a file.

use serde_json::Value;

/// Helm reads each number of a file as a float, and Go prints a float from here on with an exponent.
const SMALLEST: u64 = 1_000_000;

/// Each such number in `values`, with its path as `helm --set` takes it.
pub fn large_integers(values: &Value) -> Vec<(String, i64)> {
    fn find(path: &str, value: &Value, found: &mut Vec<(String, i64)>) {
        for (key, field) in value.as_object().into_iter().flatten() {
            let escaped = key.chars().flat_map(|it| ['\\', it]).collect::<String>();
            let dot = if path.is_empty() { "" } else { "." };
            find(&format!("{path}{dot}{escaped}"), field, found);
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            find(&format!("{path}[{index}]"), item, found);
        }
        let number = value.as_i64().filter(|it| it.unsigned_abs() >= SMALLEST);
        found.extend(number.map(|it| (path.into(), it)));
    }
    let mut found = Vec::new();
    find("", values, &mut found);
    found
}
