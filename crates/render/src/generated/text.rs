//! Decides which parts of a generated text are kept from the previous revision.

use serde_json::Value;

/// How the hashes of Helm's `bcrypt` and `htpasswd` begin.
const BCRYPT: &str = "$2a$10$";
/// The most values that are tried as a password. Each try is slow by design.
const MAX_PASSWORDS: usize = 200;

/// Whether the user has changed the password that a bcrypt hash is made from.
///
/// A hash has a random salt, so it looks like a generated value. The old hash must be replaced if
/// the new hash matches one of the chart's values and the old hash does not.
pub fn is_outdated_hash(new: &str, old: &str, chart_values: &Value) -> bool {
    let hashes = |text: &'_ str| -> Vec<String> {
        text.match_indices(BCRYPT)
            .take(4)
            .filter_map(|(at, _)| Some(text.get(at..at + 60)?.into()))
            .collect()
    };
    let new = hashes(new);
    let old = hashes(old);
    let matches = |hashes: &[String], password: &str| {
        hashes.iter().any(|hash| bcrypt::verify(password, hash).unwrap_or(false))
    };
    let mut pending = vec![chart_values];
    let texts = std::iter::from_fn(|| {
        let value = pending.pop()?;
        pending.extend(
            value
                .as_array()
                .into_iter()
                .flatten()
                .chain(value.as_object().into_iter().flat_map(|map| map.values())),
        );
        Some(value.as_str())
    });
    !new.is_empty()
        && texts
            .flatten()
            .take(MAX_PASSWORDS)
            .any(|password| matches(&new, password) && !matches(&old, password))
}

/// Returns `one`, with each line that differs from `other` taken from `old`. Lines are matched by
/// what stands before their first `:` or `=`.
///
/// `None` means that the old text must be kept whole. That is so for a single line, and for PEM,
/// where two lines can be equal by chance.
pub fn merge_lines(one: &str, other: &str, old: &str) -> Option<String> {
    let [one, other, old] =
        [one, other, old].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    if one.len() < 2
        || one.len() != other.len()
        || one.iter().any(|line| line.contains("-----BEGIN "))
    {
        return None;
    }
    let key = |line: &str| line.split_once([':', '=']).map(|(key, _)| key.to_owned());
    let merged = one.iter().zip(&other).enumerate().map(|(index, (line, other_line))| {
        if line == other_line {
            return Some(*line);
        }
        let name = key(line).filter(|name| Some(name) == key(other_line).as_ref())?;
        let has_same_key = |line: &&&str| key(line).as_ref() == Some(&name);
        Some(
            old.iter()
                .filter(has_same_key)
                .nth(one[..index].iter().filter(has_same_key).count())
                .copied()
                .unwrap_or(line),
        )
    });
    merged.collect()
}
