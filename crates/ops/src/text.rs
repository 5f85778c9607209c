//! How digests, counts and times are written, in this crate's messages and in a front end.

use jiff::Timestamp;

/// The start of a digest, which is enough to tell revisions apart: `sha256:05c6d877c708`.
pub fn short_digest(digest: &str) -> &str {
    digest.get(..19).unwrap_or(digest)
}

/// A count with a comma between thousands: `12,000`.
pub fn with_commas(count: &impl ToString) -> String {
    let digits: Vec<_> = count.to_string().chars().collect();
    digits.rchunks(3).rev().map(String::from_iter).collect::<Vec<_>>().join(",")
}

/// The time between `time` and now, such as `90s` or `3h`, in the largest unit that fits twice.
#[doc(hidden)]
pub fn age(time: Timestamp) -> String {
    let seconds = Timestamp::now().duration_since(time).as_secs().abs();
    let unit =
        [(86_400, 'd'), (3600, 'h'), (60, 'm')].into_iter().find(|(size, _)| seconds >= 2 * size);
    let (size, letter) = unit.unwrap_or((1, 's'));
    format!("{}{letter}", seconds / size)
}

/// Whether `c` could move the cursor, or turn around the text after it.
#[doc(hidden)]
pub fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Writes each [unsafe](is_unsafe) character as an escape, unless it is among `kept`.
#[doc(hidden)]
pub fn escape_unsafe(text: &str, kept: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) && !kept.contains(&c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// A message about held deletions or a repair, without the command that it ends with. A page has a
/// button for that.
pub(crate) fn without_advice(message: &str) -> &str {
    let ends = [". To approve", ". To keep a manual change"].map(|advice| message.find(advice));
    &message[..ends.into_iter().flatten().min().unwrap_or(message.len())]
}

/// The first `limit` characters of `text`, and an ellipsis if there are more.
#[doc(hidden)]
pub fn shorten(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}
