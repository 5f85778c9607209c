//! Unpacks tar, tar.gz and zip in memory. The format is detected from the bytes, and not from a
//! file name.

use std::borrow::Cow;
use std::io::{Cursor, Read};

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use tar::EntryType;

use crate::buffer::read_past;
use crate::tree::{Builder, DAMAGED};
use crate::{Error, Problem, blob, text};

const BLOCK: usize = 512;

/// Whether `bytes` are a tar, a tar.gz, a zip, or a blob from
/// [`Content::into_blob`](crate::Content::into_blob).
pub fn is_archive(bytes: &[u8]) -> bool {
    if bytes.starts_with(&text::GZIP_MAGIC) {
        let mut head = [0; BLOCK];
        return MultiGzDecoder::new(bytes).read_exact(&mut head).is_ok() && is_tar(&head);
    }
    is_tar(bytes) || is_zip(bytes) || bytes.starts_with(blob::MAGIC)
}

/// The magic includes its zero byte, so that no text file matches.
fn is_tar(bytes: &[u8]) -> bool {
    bytes
        .get(257..)
        .is_some_and(|magic| magic.starts_with(b"ustar\0") || magic.starts_with(b"ustar  \0"))
}

fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"PK\x05\x06")
}

pub(crate) fn unpack(bytes: Bytes, tree: &mut Builder<'_>) -> Result<(), Error> {
    if bytes.starts_with(blob::MAGIC) {
        return blob::unpack(bytes, tree);
    } else if is_zip(&bytes) {
        return unpack_zip(&bytes, tree);
    }
    match text::unpack(&bytes, tree.limits) {
        Ok(Cow::Borrowed(_)) => unpack_tar(&bytes, tree),
        Ok(Cow::Owned(plain)) => unpack_tar(&plain.into(), tree),
        Err(Problem::Encoding(_)) => Err(damaged(())),
        Err(problem) => Err(problem.into()),
    }
}

fn damaged<E>(_: E) -> Error {
    Problem::Archive(DAMAGED).into()
}

fn name(bytes: &[u8]) -> Result<&str, Error> {
    str::from_utf8(bytes).map_err(|_| {
        Problem::Archive("a file name in the archive is not UTF-8")
            .in_file(&String::from_utf8_lossy(bytes))
    })
}

fn unpack_tar(bytes: &Bytes, tree: &mut Builder<'_>) -> Result<(), Error> {
    let mut archive = tar::Archive::new(Cursor::new(&bytes[..]));
    let mut end = 0;
    for entry in archive.entries_with_seek().map_err(damaged)? {
        let entry = entry.map_err(damaged)?;
        let path = entry.path_bytes();
        let target = entry.link_name_bytes().unwrap_or_default();
        let path = name(&path)?;
        let start = usize::try_from(entry.raw_file_position()).map_err(damaged)?;
        end = usize::try_from(entry.size())
            .ok()
            .and_then(|size| start.checked_add(size))
            .filter(|end| *end <= bytes.len())
            .ok_or_else(|| damaged(()))?;
        match entry.header().entry_type() {
            EntryType::Regular | EntryType::Continuous => {
                tree.add(path, bytes.slice(start..end))?;
            }
            EntryType::Symlink => tree.link(path, name(&target)?)?,
            EntryType::Link => tree.hard_link(path, name(&target)?)?,
            EntryType::Directory | EntryType::XGlobalHeader => {}
            _ => {
                return Err(Problem::Archive(
                    "this archive entry is not a file, a folder or a link",
                )
                .in_file(path));
            }
        }
    }
    // A tar that was cut off between two files looks complete, except that the final empty block is
    // missing.
    let closing = bytes.get(end.next_multiple_of(BLOCK)..).and_then(|rest| rest.get(..BLOCK));
    closing.filter(|block| **block == [0; BLOCK]).map(drop).ok_or_else(|| damaged(()))
}

fn unpack_zip(bytes: &[u8], tree: &mut Builder<'_>) -> Result<(), Error> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    // The zip crate would show only the last file with that name.
    if archive.has_duplicate_names() {
        return Err(Problem::Archive("two files of the zip have the same path").into());
    }
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(|_| {
            Problem::Archive(
                "the zip is damaged, encrypted, or compressed with a method other than deflate",
            )
        })?;
        // Some Windows programs write backslashes.
        let path = name(entry.name_raw())?.replace('\\', "/");
        if path.ends_with('/') {
            continue;
        }
        // The declared size cannot be trusted, so limit the bytes that are read.
        let mut data = Vec::new();
        read_past(&mut entry, tree.remaining_bytes(), &mut data).map_err(damaged)?;
        if entry.is_symlink() {
            tree.link(&path, name(&data)?)?;
        } else {
            tree.add(&path, data.into())?;
        }
    }
    Ok(())
}
