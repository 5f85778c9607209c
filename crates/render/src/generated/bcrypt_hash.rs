//! Keeps a bcrypt hash true to its password.

use serde_json::Value;

/// How the hashes of Helm's `bcrypt` and `htpasswd` begin.
const BCRYPT: &str = "$2a$10$";
/// The most values that are tried as a password. Each try is slow by design.
const MAX_PASSWORDS: usize = 200;

/// Whether the user has changed the name or the password that a bcrypt hash is made from.
///
/// A hash has a random salt, so it looks like a generated value. The old hash must be replaced if
/// the new hash matches one of the chart's values and the old hash does not.
pub fn is_outdated_hash(new: &str, old: &str, chart_values: &Value) -> bool {
    let user = |text: &'_ str| text.split_once(BCRYPT).map(|(user, _)| user.to_owned());
    if user(new).is_some() && user(new) != user(old) {
        return true;
    }
    let new = hashes_in(new);
    let old = hashes_in(old);
    let matches = |hashes: &[&str], password: &str| {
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

/// The first few hashes in `text`.
pub fn hashes_in(text: &str) -> Vec<&str> {
    text.match_indices(BCRYPT).take(4).filter_map(|(at, _)| text.get(at..at + 60)).collect()
}

/// If `hash` is that of the first value of a pair, a hash of the second value.
pub fn rehash(hash: &str, pairs: &[(String, String)]) -> Option<String> {
    let mut passwords = pairs.iter().filter(|(new, _)| !new.contains('\n')).take(MAX_PASSWORDS);
    let (_, kept) = passwords.find(|(new, _)| bcrypt::verify(new, hash).unwrap_or(false))?;
    let hash = bcrypt::hash_with_salt(kept, 10, rand::random()).ok()?;
    Some(hash.format_for_version(bcrypt::Version::TwoA))
}
