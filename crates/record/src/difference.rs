//! Stores a small change to a large content as its difference from the earlier content. No I/O.
//!
//! The difference goes into the root, so the change creates no part, and later deletes none. Its base is
//! always a whole content, so there are no chains. Reading the base would cost what the difference saves. So
//! a content is stored whole unless its base is among those that this process has stored last.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::compression::{compress_far, decompress, stated_size};
use crate::names::{SECRET_BYTES, SharedItem};

/// For all records together.
const RECENT_BYTES: usize = 4 << 20;
/// A history of differences this large still fits in the root.
const MAX_DIFFERENCE_BYTES: usize = 8 << 10;

/// The shared contents that were stored or used last, compressed.
#[derive(Default)]
pub struct RecentContents(VecDeque<(SharedItem, Bytes)>);

impl RecentContents {
    pub fn add(&mut self, item: SharedItem, compressed: &Bytes) {
        if self.get(item).is_none() && compressed.len() <= SECRET_BYTES {
            self.0.push_front((item, compressed.clone()));
            while self.0.iter().map(|(it, _)| it.bytes).sum::<usize>() > RECENT_BYTES {
                self.0.pop_back();
            }
        }
    }

    pub fn get(&mut self, item: SharedItem) -> Option<Bytes> {
        let found = self.0.remove(self.0.iter().position(|(it, _)| *it == item)?)?;
        self.0.push_front(found.clone());
        Some(found.1)
    }
}

/// `None` unless the difference is small. A content that has shrunk is stored whole, so that it frees room.
pub fn between(compressed_base: &[u8], content: &[u8]) -> Option<Vec<u8>> {
    stated_size(compressed_base).filter(|size| size.abs_diff(content.len()) <= size / 10)?;
    let difference = compress_far(content, &decompress(compressed_base, &[])?).ok()?;
    (difference.len() <= MAX_DIFFERENCE_BYTES).then_some(difference)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compression::tests::noise;
    use crate::compression::{LEVEL, compress};

    #[test]
    fn only_a_small_change_is_a_difference() {
        let base = noise("base", 400 << 10);
        let of =
            |content: &str| between(&compress(base.as_bytes(), LEVEL).unwrap(), content.as_bytes());
        let edited = [&base[..9000], "new", &base[9000..]].concat();
        let difference = of(&edited).unwrap();
        assert!(difference.len() < 500, "{}", difference.len());
        assert!(decompress(&difference, base.as_bytes()).unwrap() == edited.as_bytes());
        assert_eq!(of(&noise("other", 400 << 10)), None);
        assert_eq!(of(&base[..200 << 10]), None);
    }

    #[test]
    fn the_content_that_was_used_longest_ago_makes_room() {
        let contents = [0, 1, 2, 3, 4].map(|byte| Bytes::from(vec![byte; SECRET_BYTES]));
        let mut recent = RecentContents::default();
        for content in &contents {
            recent.add(SharedItem::of(content), content);
            recent.get(SharedItem::of(&contents[0]));
        }
        let is_kept = contents.map(|it| recent.get(SharedItem::of(&it)).is_some());
        assert_eq!(is_kept, [true, false, true, true, true]);
    }
}
