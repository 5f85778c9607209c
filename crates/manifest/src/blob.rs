//! The one serialised form of a source with several files. The source's digest is taken of it.
//!
//! A blob is [`MAGIC`] and then, for each file in byte order of its path: the path, a zero byte,
//! the size as 8 bytes in big-endian order, and the contents. So the digest depends on paths and
//! contents, and not on how the origin packed them.

use bytes::{Buf, Bytes};

use crate::tree::{Builder, DAMAGED};
use crate::{Error, Problem, Tree};

/// Begins with a zero byte, which no manifest has.
pub(crate) const MAGIC: &[u8] = b"\0freshet-files-1\n";

pub(crate) fn pack(tree: &Tree) -> Bytes {
    parts(tree).concat().into()
}

/// The blob in parts, which share the contents of the files with `tree`.
pub(crate) fn parts(tree: &Tree) -> Vec<Bytes> {
    let files = tree.files_under("").flat_map(|(path, bytes)| {
        let header = [path.as_bytes(), &[0], &(bytes.len() as u64).to_be_bytes()].concat();
        [header.into(), bytes.clone()]
    });
    std::iter::once(Bytes::from_static(MAGIC)).chain(files).collect()
}

pub(crate) fn unpack(mut blob: Bytes, tree: &mut Builder<'_>) -> Result<(), Error> {
    blob.advance(MAGIC.len());
    while !blob.is_empty() {
        let mut next = || {
            let path = blob.split_to(blob.iter().position(|&byte| byte == 0)?);
            blob.advance(1);
            let size = usize::try_from(blob.try_get_u64().ok()?)
                .ok()
                .filter(|size| *size <= blob.len())?;
            Some((String::from_utf8(path.into()).ok()?, blob.split_to(size)))
        };
        let (path, bytes) = next().ok_or(Problem::Archive(DAMAGED))?;
        tree.add(&path, bytes)?;
    }
    Ok(())
}
