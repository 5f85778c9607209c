//! The blob that the fetcher makes of a commit that it cannot pack: an index of Git's object ids.

use std::path::Path;

use bytes::Bytes;
use freshet_manifest::{Content, Limits, Listing, ListingEntry};

use super::git;

/// What a file counts against the limit on bytes, besides its path and its contents.
const FILE_OVERHEAD: u64 = 32;
/// The most compressed bytes that a fetcher with its default flags packs into a blob.
const MAX_STORED_BYTES: u64 = 80 << 20;

/// The index of the commit that is checked out in `folder`. `None` if the fetcher would pack the
/// commit's files instead, or if Git cannot list them.
pub async fn index_if_too_large(folder: &Path, limits: &Limits) -> Option<Bytes> {
    let listing = git::head(folder).await?;
    let is_small = git::stored_size(folder).await? <= MAX_STORED_BYTES;
    if is_small && fits(&listing, limits) { None } else { listing.to_index() }
}

/// Whether the files are within the limits once links are copies, and every link is usable.
fn fits(listing: &Listing, limits: &Limits) -> bool {
    let mut files = Vec::new();
    let mut links = Vec::new();
    for (path, entry) in listing.entries_under("") {
        match entry {
            // The size stands in for the contents.
            ListingEntry::Deferred { size, .. } => {
                files.push((path.clone(), size.to_string().into()));
            }
            ListingEntry::Link(target) => links.push((path.clone(), target.clone())),
            _ => {}
        }
    }
    let any_size = Limits { unpacked_bytes: usize::MAX, ..*limits };
    let Ok(Content::Tree(tree)) = Content::of_folder(files, &links, &any_size) else {
        return false;
    };
    let sizes = tree.files_under("").map(|(path, size)| {
        let size = String::from_utf8_lossy(size).parse().unwrap_or(u64::MAX);
        size.saturating_add(path.len() as u64 + FILE_OVERHEAD)
    });
    sizes.fold(0, u64::saturating_add) <= limits.unpacked_bytes as u64
}
