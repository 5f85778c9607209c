//! tar, tar.gz and zip, known by their bytes. Nothing here touches a disk.

use std::borrow::Cow;
use std::io::{Cursor, Read};

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use tar::EntryType;

use crate::tree::Builder;
use crate::{Error, Problem, content, text};

pub(crate) const DAMAGED: &str = "the archive is damaged or cut off";
const BLOCK: usize = 512;

pub fn is_archive(bytes: &[u8]) -> bool {
    if bytes.starts_with(&text::GZIP_MAGIC) {
        let mut head = [0; BLOCK];
        return MultiGzDecoder::new(bytes).read_exact(&mut head).is_ok() && is_tar(&head);
    }
    is_tar(bytes) || is_zip(bytes) || bytes.starts_with(content::MAGIC)
}

/// With the zero byte that follows, so that no text has it.
fn is_tar(bytes: &[u8]) -> bool {
    bytes
        .get(257..)
        .is_some_and(|magic| magic.starts_with(b"ustar\0") || magic.starts_with(b"ustar  \0"))
}

fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"PK\x05\x06")
}

pub(crate) fn unpack(bytes: Bytes, tree: &mut Builder<'_>) -> Result<(), Error> {
    if bytes.starts_with(content::MAGIC) {
        return content::unpack_blob(bytes, tree);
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
        Problem::Archive("a name is not UTF-8").in_file(&String::from_utf8_lossy(bytes))
    })
}

fn unpack_tar(bytes: &Bytes, tree: &mut Builder<'_>) -> Result<(), Error> {
    let (mut archive, mut end) = (tar::Archive::new(Cursor::new(&bytes[..])), 0);
    for entry in archive.entries_with_seek().map_err(damaged)? {
        let entry = entry.map_err(damaged)?;
        let (path, target) = (entry.path_bytes(), entry.link_name_bytes().unwrap_or_default());
        let (path, start) =
            (name(&path)?, usize::try_from(entry.raw_file_position()).map_err(damaged)?);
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
                return Err(
                    Problem::Archive("it is neither a file, a folder nor a link").in_file(path)
                );
            }
        }
    }
    // Cut between two files, it would look whole but for the empty block at its end.
    let closing = bytes.get(end.next_multiple_of(BLOCK)..).and_then(|rest| rest.get(..BLOCK));
    closing.filter(|block| **block == [0; BLOCK]).map(drop).ok_or_else(|| damaged(()))
}

fn unpack_zip(bytes: &[u8], tree: &mut Builder<'_>) -> Result<(), Error> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    // The library shows only the last of them.
    if archive.has_duplicate_names() {
        return Err(Problem::Archive("two files of the zip have the same path").into());
    }
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(|_| {
            Problem::Archive(
                "the zip is damaged, encrypted, or compressed otherwise than by deflate",
            )
        })?;
        // Some programs of Windows write its own separator.
        let path = name(entry.name_raw())?.replace('\\', "/");
        if path.ends_with('/') {
            continue;
        }
        // The size that it declares may be a lie.
        let mut data = Vec::new();
        entry.by_ref().take(tree.room() as u64 + 1).read_to_end(&mut data).map_err(damaged)?;
        if entry.is_symlink() {
            tree.link(&path, name(&data)?)?;
        } else {
            tree.add(&path, data.into())?;
        }
    }
    Ok(())
}
