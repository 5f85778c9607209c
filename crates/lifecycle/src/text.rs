//! Keeps messages short enough for a status or an Event.

use std::fmt::Display;

use freshet_manifest::ObjectId;

const MAX_ITEMS: usize = 10;
const MAX_ITEM_CHARS: usize = 512;

/// The first few items, and the number of the others.
pub fn list<T: Display>(items: impl ExactSizeIterator<Item = T>) -> String {
    let others = items.len().saturating_sub(MAX_ITEMS);
    let others = (others > 0).then(|| format!("and {others} more"));
    let named = items.take(MAX_ITEMS).map(|item| truncate(&item.to_string(), MAX_ITEM_CHARS));
    named.chain(others).collect::<Vec<_>>().join("; ")
}

/// [`list`] for objects, each with what there is to say about it.
pub fn pairs<T: Display>(items: &[(ObjectId, T)]) -> String {
    list(items.iter().map(|(id, what)| format!("{id}: {what}")))
}

pub fn truncate(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// `sha256:` and twelve hex digits.
pub fn short_digest(digest: &str) -> String {
    digest.chars().take(19).collect()
}
