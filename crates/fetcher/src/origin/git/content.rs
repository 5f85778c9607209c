//! Makes the blob of a Git source from its clone.
//!
//! A commit's blob has its files if they fit the limits and every link and name is usable. Any
//! other commit's blob is an index. The choice is made from names and sizes, before a file is read.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;
use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use freshet_manifest::{Content, Limits, Listing, ListingEntry, Problem, Tree, join_path};
use freshet_proto::v1;
use freshet_service::Reservation;

use super::repository::{GitBlob, Repository, is_too_large, unreadable};
use super::room::Room;
use super::tree::{self, EntryKind, TreeEntry};
use crate::error::Error;
use crate::origin::{Blob, FetchContext, blocking};

const MAX_ENTRIES: usize = 1_000_000;
/// For the listing that Git prints, and for the index.
const MAX_LISTING_BYTES: usize = 128 << 20;
const TOO_MANY_ENTRIES: &str = "1,000,000 files";
const TOO_MANY_BYTES: &str = "128 MiB of paths and ids";
const MAX_LINK_BYTES: usize = 16 << 20;
const TOO_MANY_LINKS: &str = "16 MiB of symbolic links";
const MAX_LINK_HOPS: usize = 16;
/// About 20,000 files.
const SMALL_LISTING_BYTES: usize = 2 << 20;
/// What a file counts against `--max-unpacked-size`, besides its path and its contents.
const FILE_OVERHEAD: usize = 32;
/// What Git's line before a file has, besides the length of the path. That is room for the file's
/// header in a blob, and for the blob's own header. It is less than [`FILE_OVERHEAD`], so that the
/// buffer for Git's output does not double just past the limit.
const LINE_OVERHEAD: usize = 28;
/// What an entry adds to an index at most, besides its path and its link's target.
const INDEX_OVERHEAD: usize = 64;

/// The commit of each submodule, by path.
type Submodules = BTreeMap<String, String>;
/// Files in byte order of their paths.
type Files = Vec<(String, GitBlob)>;
/// The target of each link, by the id of its Git blob.
type Targets = HashMap<String, Vec<u8>>;

/// What one pass over a commit's entries finds.
#[derive(Default)]
struct Summary {
    links: BTreeSet<GitBlob>,
    /// `None` if they do not fit into a head.
    submodules: Option<Submodules>,
    index_bytes: usize,
}

pub async fn of_commit(
    repository: &Repository,
    commit: &str,
    context: &FetchContext<'_>,
    room: &mut Room<'_>,
) -> Result<(Blob, Submodules), Error> {
    loop {
        match try_commit(repository, commit, context, room).await? {
            Break(read) => return Ok(read),
            Continue(bytes) => room.wait_for(bytes).await,
        }
    }
}

/// Continues with the bytes of memory that it must wait for.
async fn try_commit(
    repository: &Repository,
    commit: &str,
    context: &FetchContext<'_>,
    room: &mut Room<'_>,
) -> Result<ControlFlow<(Blob, Submodules), usize>, Error> {
    let words = ["ls-tree", "-r", "-l", "-z", "--full-tree", commit];
    let listing = match repository.run(&words, b"", SMALL_LISTING_BYTES).await {
        Err(error) if is_too_large(&error) => {
            // The size is not known in advance, so take all the memory that one source can get.
            if !room.has(usize::MAX).await {
                return Ok(Continue(usize::MAX));
            }
            match repository.run(&words, b"", MAX_LISTING_BYTES).await {
                Err(error) if is_too_large(&error) => {
                    return Err(Error::IndexTooLarge(TOO_MANY_BYTES));
                }
                listing => Arc::new(listing?),
            }
        }
        listing => Arc::new(listing?),
    };
    let shared = listing.clone();
    let Summary { links, mut submodules, index_bytes } =
        blocking(move || summarize(&shared)).await?;
    let targets = Arc::new(read_targets(repository, links).await?);

    let mut limits = context.clients.limits;
    limits.unpacked_bytes = limits.unpacked_bytes.min(context.max_blob_size);
    let shared = (listing.clone(), targets.clone());
    let mut files = blocking(move || Ok(plain_files(&shared.0, &shared.1, &limits))).await?;
    // The first release refused a larger pack, so nobody relies on such a commit's digest. The margin
    // is for a clone that is packed less tightly than a download.
    let max_stored = context.web.args.max_download_size.saturating_mul(5) / 4;
    if files.as_ref().is_some_and(|files| unpacked_size(files) > max_stored)
        && stored_size(repository, commit).await? > max_stored
    {
        files = None;
    }
    if let Some(submodules) = submodules.as_mut().filter(|it| !it.is_empty()) {
        submodules.extend(links_into(submodules, &listing, &targets));
    }
    submodules.take_if(|all| {
        all.iter().map(|(path, value)| path.len() + value.len()).sum::<usize>()
            > v1::Head::MAX_SUBMODULE_BYTES
    });
    files.take_if(|_| submodules.is_none());
    // Beside an index, the listing and its parsed entries take twice as much again.
    let bytes = files.as_ref().map_or(3 * index_bytes, unpacked_size);
    if !room.has(bytes).await {
        return Ok(Continue(bytes));
    }
    let reservation = room.take();
    let blob = if let Some(files) = files {
        pack(repository, files, reservation).await?
    } else {
        blocking(move || Ok(Blob::new(vec![index(&listing, &targets)?.into()], reservation)))
            .await?
    };
    Ok(Break((blob, submodules.unwrap_or_default())))
}

/// A blob with each of `blobs` under its id. They must be in order.
pub async fn of_objects(
    repository: &Repository,
    blobs: Vec<GitBlob>,
    context: &FetchContext<'_>,
    room: &mut Room<'_>,
) -> Result<Blob, Error> {
    let files: Files = blobs.into_iter().map(|blob| (blob.id.clone(), blob)).collect();
    let limit = context.clients.limits.unpacked_bytes;
    if unpacked_size(&files) > limit {
        return Err(Error::Content(Problem::TooLarge(limit).into()));
    }
    if !room.has(unpacked_size(&files)).await {
        room.wait_for(unpacked_size(&files)).await;
    }
    pack(repository, files, room.take()).await
}

fn summarize(listing: &[u8]) -> Result<Summary, Error> {
    let mut summary = Summary { submodules: Some(Submodules::new()), ..Summary::default() };
    let (mut link_bytes, mut submodule_bytes) = (0_usize, 0);
    for (before, entry) in tree::entries(listing).enumerate() {
        let TreeEntry { path, kind, id, size } = entry?;
        summary.index_bytes += path.len() + INDEX_OVERHEAD;
        match kind {
            EntryKind::File => {}
            EntryKind::Link => {
                link_bytes = link_bytes.saturating_add(size);
                summary.links.insert(GitBlob { id: id.into(), size });
            }
            EntryKind::Submodule => {
                submodule_bytes += path.len() + id.len();
                summary.submodules.take_if(|_| submodule_bytes > v1::Head::MAX_SUBMODULE_BYTES);
                if let Some(submodules) = &mut summary.submodules {
                    submodules.insert(path.into(), id.into());
                }
            }
        }
        if before == MAX_ENTRIES {
            return Err(Error::IndexTooLarge(TOO_MANY_ENTRIES));
        } else if summary.index_bytes > MAX_LISTING_BYTES {
            return Err(Error::IndexTooLarge(TOO_MANY_BYTES));
        } else if link_bytes > MAX_LINK_BYTES {
            return Err(Error::IndexTooLarge(TOO_MANY_LINKS));
        }
    }
    summary.index_bytes += link_bytes;
    Ok(summary)
}

async fn read_targets(repository: &Repository, links: BTreeSet<GitBlob>) -> Result<Targets, Error> {
    let links: Files = links.into_iter().map(|blob| (String::new(), blob)).collect();
    let (output, ranges) = read(repository, &links).await?;
    let targets = links.into_iter().zip(ranges);
    Ok(targets.map(|((_, blob), range)| (blob.id, output[range].to_vec())).collect())
}

/// The compressed size of the commit's files in the clone.
async fn stored_size(repository: &Repository, commit: &str) -> Result<usize, Error> {
    let tree = format!("{commit}^{{tree}}");
    let output =
        repository.run(&["rev-list", "--objects", "--disk-usage", &tree], b"", 100).await?;
    String::from_utf8_lossy(&output).trim().parse().map_err(|_| unreadable())
}

/// The links whose targets are in a submodule or contain one, directly or through another link. A
/// blob has no copy of those files, so the head lists such a link with the submodules.
fn links_into(submodules: &Submodules, listing: &[u8], targets: &Targets) -> Submodules {
    let links = tree::entries(listing).flatten().filter(|entry| entry.kind == EntryKind::Link);
    let mut left: Vec<_> = links
        .filter_map(|TreeEntry { path, id, .. }| {
            let target = str::from_utf8(targets.get(id)?).ok()?;
            let resolved = join_path(path.rsplit_once('/').map_or("", |it| it.0), target)?;
            Some((path.into_owned(), target, resolved))
        })
        .collect();
    let mut found = Submodules::new();
    for _ in 0..MAX_LINK_HOPS {
        let touches = |paths: &Submodules, target: &str| {
            let mut above = target.match_indices('/').map(|(at, _)| &target[..at]).chain([target]);
            let inside = format!("{target}/");
            above.any(|path| paths.contains_key(path))
                || paths
                    .range(inside.clone()..)
                    .next()
                    .is_some_and(|(path, _)| path.starts_with(&inside))
        };
        let more = left.extract_if(.., |(_, _, resolved)| {
            touches(submodules, resolved) || touches(&found, resolved)
        });
        let more: Vec<_> = more
            .map(|(path, target, _)| (path, format!("{}{target}", v1::Head::LINK_PREFIX)))
            .collect();
        if more.is_empty() {
            break;
        }
        found.extend(more);
    }
    found
}

/// The files of the commit, with links resolved into copies. `None` if the commit needs an index.
fn plain_files(listing: &[u8], targets: &Targets, limits: &Limits) -> Option<Files> {
    let (mut files, mut links, mut sizes) = (Vec::new(), Vec::new(), HashMap::new());
    for entry in tree::entries(listing) {
        let TreeEntry { path: Cow::Borrowed(path), kind, id, size } = entry.ok()? else {
            return None;
        };
        match kind {
            // The id stands in for the contents, which are read only if the commit fits.
            EntryKind::File => {
                sizes.insert(id.as_bytes(), size);
                files.push((path.to_owned(), Bytes::from(id.to_owned())));
            }
            EntryKind::Link => {
                links.push((path.to_owned(), str::from_utf8(targets.get(id)?).ok()?.to_owned()));
            }
            EntryKind::Submodule => {}
        }
        if files.len() + links.len() > limits.files {
            return None;
        }
    }
    let any_size = Limits { unpacked_bytes: usize::MAX, ..*limits };
    let Content::Tree(tree) = Content::of_folder(files, &links, &any_size).ok()? else {
        return None;
    };
    let files = tree.files_under("").map(|(path, id)| {
        let size = *sizes.get(&id[..])?;
        Some((path.clone(), GitBlob { id: str::from_utf8(id).ok()?.into(), size }))
    });
    files.collect::<Option<Files>>().filter(|files| unpacked_size(files) <= limits.unpacked_bytes)
}

fn unpacked_size(files: &Files) -> usize {
    let sizes =
        files.iter().map(|(path, blob)| blob.size.saturating_add(path.len() + FILE_OVERHEAD));
    sizes.fold(0, usize::saturating_add)
}

/// Gives the bytes that [`Content::into_blob`] gives for these files. The blob is written over the
/// output of Git, so the files are in memory only once.
async fn pack(
    repository: &Repository,
    files: Files,
    reservation: Reservation,
) -> Result<Blob, Error> {
    let (mut blob, ranges) = read(repository, &files).await?;
    blocking(move || {
        let magic = Content::Tree(Tree::default()).into_blob();
        if files.is_empty() {
            return Ok(Blob::new(vec![magic], reservation));
        }
        blob[..magic.len()].copy_from_slice(&magic);
        let mut end = magic.len();
        for ((path, _), contents) in files.iter().zip(ranges) {
            let header = [path.as_bytes(), &[0], &(contents.len() as u64).to_be_bytes()].concat();
            blob[end..end + header.len()].copy_from_slice(&header);
            end += header.len();
            blob.copy_within(contents.clone(), end);
            end += contents.len();
        }
        blob.truncate(end);
        Ok(Blob::new(vec![blob.into()], reservation))
    })
    .await
}

/// Returns Git's output, and the range of each file's contents in it. Git puts a line before each
/// file. That line is padded, so that [`pack`] can write the file's path over it.
async fn read(
    repository: &Repository,
    files: &Files,
) -> Result<(Vec<u8>, Vec<Range<usize>>), Error> {
    if files.is_empty() {
        return Ok(Default::default());
    }
    let (mut input, mut ranges, mut end) = (String::new(), Vec::new(), 0);
    for (path, GitBlob { id, size }) in files {
        let padding = "x".repeat(path.len() + LINE_OVERHEAD - format!("{size} \n").len());
        let _ = writeln!(input, "{id} {padding}");
        let start = end + path.len() + LINE_OVERHEAD;
        ranges.push(start..start + size);
        end = start + size + 1;
    }
    let words = ["cat-file", "--buffer", "--batch=%(objectsize) %(rest)"];
    let output = match repository.run(&words, input.as_bytes(), end).await {
        Err(error) if is_too_large(&error) => return Err(unreadable()),
        output => output?,
    };
    // For an object that it cannot find, Git prints another line and reports no error.
    let is_found = |range: &Range<usize>| output[..range.start].ends_with(b"x\n");
    if output.len() == end && ranges.iter().all(is_found) {
        Ok((output, ranges))
    } else {
        Err(unreadable())
    }
}

/// Gives the bytes of [`Listing::to_index`]. A listing of a million entries would take several times
/// the size of its index, so the index is written in parts.
fn index(listing: &[u8], targets: &Targets) -> Result<Vec<u8>, Error> {
    let mut entries = tree::entries(listing).collect::<Result<Vec<_>, _>>()?;
    entries.sort_unstable_by(|a, b| (&a.path, a.id).cmp(&(&b.path, b.id)));
    entries.dedup_by(|a, b| a.path == b.path);
    let mut index = Listing::default().to_index().ok_or_else(unreadable)?.to_vec();
    let magic_bytes = index.len();
    for part in entries.chunks(1000) {
        let part = part.iter().map(|&TreeEntry { ref path, kind, id, size }| {
            let entry = match kind {
                EntryKind::File => ListingEntry::Deferred { id: id.into(), size: size as u64 },
                EntryKind::Link => {
                    ListingEntry::Link(tree::lossy(targets.get(id)?).replace('\0', "\u{fffd}00"))
                }
                EntryKind::Submodule => ListingEntry::Submodule(id.into()),
            };
            Some((path.to_string(), entry))
        });
        let part = part.collect::<Option<Listing>>().and_then(|part| part.to_index());
        index.extend_from_slice(&part.ok_or_else(unreadable)?[magic_bytes..]);
    }
    Ok(index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_that_is_written_in_parts_is_the_index_of_the_whole_listing() {
        let paths = || (0..2500).map(|number| format!("f/{number}"));
        let listing =
            paths().fold(String::new(), |all, path| all + "100644 blob ab 7\t" + &path + "\0");
        let entry = ListingEntry::Deferred { id: "ab".into(), size: 7 };
        let whole: Listing = paths().map(|path| (path, entry.clone())).collect();
        assert_eq!(index(listing.as_bytes(), &Targets::new()).unwrap(), whole.to_index().unwrap());
    }

    #[test]
    fn a_million_entries_are_the_most() {
        let listing = "100644 blob ab 7\tf\0".repeat(MAX_ENTRIES + 1);
        let refusal = summarize(listing.as_bytes()).err().unwrap().to_string();
        assert_eq!(
            refusal,
            "the repository is too large to list: it has more than 1,000,000 files"
        );
    }
}
