//! The paths of a source, for choosing the files that a render reads.
//!
//! A [`Tree`] has the bytes of every file, and is refused as a whole for one bad link. A listing
//! may only name its files, and keeps links as they are. So it can describe a repository of any
//! size, and only the files that are read can fail.
//!
//! The blob of a listing is an *index*: [`MAGIC`], and then for each entry in byte order of its
//! path a letter for the kind, the path, a zero byte, a value, and a zero byte.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::tree::{DAMAGED, below};
use crate::{Error, Problem, Tree};

/// Begins with a zero byte, so a release that knows no index refuses it as a manifest.
const MAGIC: &[u8] = b"\0freshet-index-1\n";

/// What is at one path of a [`Listing`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum ListingEntry {
    /// A file whose bytes are at hand.
    File(Bytes),
    /// A file whose bytes must be asked for.
    Deferred {
        /// The name to ask with, such as the id of a Git object.
        id: String,
        /// The number of bytes.
        size: u64,
    },
    /// A symbolic link, with its target as it is written.
    Link(String),
    /// A Git submodule, with its commit.
    Submodule(String),
}

/// Entries by path. Folders exist only as prefixes of paths.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Listing(BTreeMap<String, ListingEntry>);

impl Listing {
    /// The entry at `path`.
    pub fn get(&self, path: &str) -> Option<&ListingEntry> {
        self.0.get(path)
    }

    /// The entries in `folder` and its subfolders, in byte order of their paths. The root is `""`.
    pub fn entries_under(
        &self,
        folder: &str,
    ) -> impl Iterator<Item = (&String, &ListingEntry)> + use<'_> {
        below(&self.0, folder)
    }

    /// The index of this listing. An index holds no bytes of files, so this is `None` if an entry
    /// is a [`ListingEntry::File`], or has a zero byte.
    pub fn to_index(&self) -> Option<Bytes> {
        let mut index = MAGIC.to_vec();
        for (path, entry) in &self.0 {
            let (kind, value) = match entry {
                ListingEntry::File(_) => return None,
                ListingEntry::Deferred { id, size } => ('f', format!("{id} {size}")),
                ListingEntry::Link(target) => ('l', target.clone()),
                ListingEntry::Submodule(commit) => ('s', commit.clone()),
            };
            if path.contains('\0') || value.contains('\0') {
                return None;
            }
            index.extend(format!("{kind}{path}\0{value}\0").as_bytes());
        }
        Some(index.into())
    }

    /// Reads what [`Self::to_index`] gave. `None` if `blob` is not an index.
    pub fn from_index(blob: &[u8]) -> Option<Result<Self, Error>> {
        let entries = blob.strip_prefix(MAGIC)?;
        Some(parse(entries).ok_or_else(|| Problem::Archive(DAMAGED).into()))
    }
}

fn parse(entries: &[u8]) -> Option<Listing> {
    let mut fields = str::from_utf8(entries).ok()?.split_terminator('\0');
    let mut listing = BTreeMap::new();
    while let Some(field) = fields.next() {
        let (kind, path) = field.split_at_checked(1)?;
        let value = fields.next()?;
        let entry = match kind {
            "f" => {
                let (id, size) = value.rsplit_once(' ')?;
                ListingEntry::Deferred { id: id.into(), size: size.parse().ok()? }
            }
            "l" => ListingEntry::Link(value.into()),
            "s" => ListingEntry::Submodule(value.into()),
            _ => return None,
        };
        listing.insert(path.into(), entry);
    }
    Some(Listing(listing))
}

impl From<Tree> for Listing {
    fn from(tree: Tree) -> Self {
        let files = tree.files_under("");
        files.map(|(path, bytes)| (path.clone(), ListingEntry::File(bytes.clone()))).collect()
    }
}

impl FromIterator<(String, ListingEntry)> for Listing {
    fn from_iter<I: IntoIterator<Item = (String, ListingEntry)>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_keeps_its_layout_and_is_read_back() {
        let listing = Listing::from_iter([
            ("a b.yaml".into(), ListingEntry::Deferred { id: "12ab".into(), size: 7 }),
            ("link".into(), ListingEntry::Link("/etc".into())),
            ("more".into(), ListingEntry::Submodule("34cd".into())),
        ]);
        let index = listing.to_index().unwrap();
        assert_eq!(
            index,
            "\0freshet-index-1\nfa b.yaml\x0012ab 7\0llink\0/etc\0smore\x0034cd\0".as_bytes()
        );
        assert_eq!(Listing::from_index(&index), Some(Ok(listing)));
        assert!(Listing::from_index(&index[..index.len() - 6]).unwrap().is_err());
        assert_eq!(Listing::from_index(b"kind: List"), None);
    }
}
