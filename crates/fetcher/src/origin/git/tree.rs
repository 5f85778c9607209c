//! The entries of one commit, parsed from the output of `git ls-tree -r -l -z`. No I/O.

use std::borrow::Cow;
use std::fmt::Write;

use super::repository::unreadable;
use crate::error::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Link,
    Submodule,
}

#[derive(Debug)]
pub struct TreeEntry<'a> {
    /// Owned if the path is not UTF-8. See [`lossy`].
    pub path: Cow<'a, str>,
    pub kind: EntryKind,
    pub id: &'a str,
    /// 0 for a submodule.
    pub size: usize,
}

pub fn entries(listing: &[u8]) -> impl Iterator<Item = Result<TreeEntry<'_>, Error>> {
    listing.split(|byte| *byte == 0).filter(|record| !record.is_empty()).map(|record| {
        let entry = parse(record).ok_or_else(unreadable)?;
        let is_refused =
            |name: &str| matches!(name, "" | "." | "..") || name.eq_ignore_ascii_case(".git");
        if entry.path.split('/').any(is_refused) {
            return Err(Error::Protocol("the commit contains a path that Git refuses".into()));
        }
        Ok(entry)
    })
}

fn parse(record: &[u8]) -> Option<TreeEntry<'_>> {
    let (head, path) = record.split_at(record.iter().position(|byte| *byte == b'\t')?);
    let mut words = str::from_utf8(head).ok()?.split_ascii_whitespace();
    let (mode, _type, id, size) = (words.next()?, words.next()?, words.next()?, words.next()?);
    let (kind, size) = match mode {
        "160000" => (EntryKind::Submodule, 0),
        "120000" => (EntryKind::Link, size.parse().ok()?),
        _ => (EntryKind::File, size.parse().ok()?),
    };
    Some(TreeEntry { path: lossy(&path[1..]), kind, id, size })
}

/// Writes each byte that is not UTF-8 as U+FFFD and two hex digits, so that different names stay
/// different.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        for byte in chunk.invalid() {
            let _ = write!(text, "\u{fffd}{byte:02x}");
        }
    }
    text.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_no_checkout_could_have_is_refused() {
        for (path, is_taken) in [("a/.github/b\tc", true), ("a/../b", false), (".GIT/c", false)] {
            let listing = format!("100644 blob 12ab     7\t{path}\0");
            assert_eq!(entries(listing.as_bytes()).all(|entry| entry.is_ok()), is_taken, "{path}");
        }
    }
}
