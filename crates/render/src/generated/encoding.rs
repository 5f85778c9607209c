//! The forms in which a chart writes one generated value: plain, in base64, or as a hash. No I/O.

use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_proto::Digest;

use super::bcrypt_hash::rehash;

/// How often base64 is opened inside base64. The `auth` of a pull Secret takes two steps.
pub const MAX_DEPTH: usize = 3;
/// A shorter value could be part of a word by chance.
const SHORTEST_PART: usize = 8;
/// A shorter value could be a whole word by chance.
const SHORTEST_WORD: usize = 4;

/// The text that `encoded` is the base64 of.
pub fn decode(encoded: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok().filter(|text| !text.is_empty())
}

/// Each part of `text` that is the base64 of another text, with that text.
fn encoded_parts(text: &str) -> impl Iterator<Item = (Range<usize>, String)> {
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '/');
    let mut at = 0;
    let runs = std::iter::from_fn(move || {
        let start = at + text[at..].find(is_base64)?;
        at = text.len() - text[start..].trim_start_matches(is_base64).trim_start_matches('=').len();
        Some(start..at)
    });
    runs.filter(|run| run.len() >= SHORTEST_PART)
        .filter_map(|run| Some((run.clone(), decode(&text[run])?)))
}

/// `text`, followed by all that it has in base64.
pub fn reveal(text: &str) -> String {
    let mut all = text.to_owned();
    let mut opened = 0;
    for _ in 0..MAX_DEPTH {
        let inner: String =
            encoded_parts(&all[opened..]).flat_map(|(_, it)| ["\n".into(), it]).collect();
        opened = all.len();
        all += &inner;
    }
    all
}

/// Each value that this render generated, with the earlier value that took its place.
#[derive(Default)]
pub struct Replacements {
    values: Vec<(String, String)>,
    /// The same, and what a chart may make of each.
    forms: Vec<(String, String)>,
}

impl Replacements {
    pub fn add(&mut self, new: &str, kept: &str) {
        let is_number = new.bytes().all(|byte| byte.is_ascii_digit());
        if new != kept && new.len() >= if is_number { SHORTEST_PART } else { SHORTEST_WORD } {
            self.forms.push((Digest::of(new).hex(), Digest::of(kept).hex()));
            self.forms.push((new.into(), kept.into()));
            self.forms.push((new.to_uppercase(), kept.to_uppercase()));
            self.forms.push((new.to_lowercase(), kept.to_lowercase()));
            self.values.push((new.into(), kept.into()));
        }
    }

    /// Makes a bcrypt hash of a new value stand for the hash of the earlier one.
    pub fn add_hash(&mut self, hash: &str) {
        self.forms.extend(rehash(hash, &self.values).map(|kept| (hash.into(), kept)));
    }

    /// Puts the earlier values into a text that uses the new ones.
    pub fn apply(&self, text: &str) -> String {
        self.apply_at(text, 0)
    }

    fn apply_at(&self, text: &str, depth: usize) -> String {
        let mut text =
            self.forms.iter().fold(text.to_owned(), |text, (new, kept)| replace(&text, new, kept));
        let parts: Vec<_> = encoded_parts(&text).filter(|_| depth < MAX_DEPTH).collect();
        for (range, inner) in parts.into_iter().rev() {
            text.replace_range(range, &BASE64_STANDARD.encode(self.apply_at(&inner, depth + 1)));
        }
        text
    }
}

fn replace(text: &str, new: &str, kept: &str) -> String {
    let mut result = text.to_owned();
    for (at, _) in text.rmatch_indices(new) {
        let end = at + new.len();
        let is_in_word = |c: char| c.is_ascii_alphanumeric();
        let is_word = !text[..at].ends_with(is_in_word) && !text[end..].starts_with(is_in_word);
        if is_word || new.len() >= SHORTEST_PART {
            result.replace_range(at..end, kept);
        }
    }
    result
}
