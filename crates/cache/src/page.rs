//! Splits a list into pages that each fit into one gRPC message.

use std::iter::Peekable;

use prost::Message;

/// Half of gRPC's limit for a message.
const MAX_BYTES: usize = 2 << 20;

/// Takes up to `max_count` items. Takes fewer if the items are large, but at least one.
pub fn take<T: Message>(items: &mut Peekable<impl Iterator<Item = T>>, max_count: usize) -> Vec<T> {
    let (mut page, mut bytes) = (Vec::new(), 0);
    while let Some(item) = items.next_if(|item| {
        page.is_empty() || (page.len() < max_count && bytes + item.encoded_len() <= MAX_BYTES)
    }) {
        bytes += item.encoded_len();
        page.push(item);
    }
    page
}
