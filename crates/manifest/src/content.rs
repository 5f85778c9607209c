//! What a source holds, and its one form as a blob, of which the digest is taken.
//!
//! One plain file is its own blob. Any other source is [`MAGIC`] and then, for each file in byte
//! order of path: the path, a zero byte, the size in 8 bytes big-endian, and the bytes. So the digest
//! depends on paths and contents alone, and not on how they were packed.

use bytes::{Buf, BufMut, Bytes};

use crate::tree::Builder;
use crate::{Error, Limits, Problem, Tree, archive};

/// No manifest begins with it, since none has a zero byte.
pub(crate) const MAGIC: &[u8] = b"\0freshet-files-1\n";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    /// Its name does not count.
    File(Bytes),
    Tree(Tree),
}

impl Content {
    /// From named files. Each that is an archive stands for its files, at the root.
    pub fn from_files(files: Vec<(String, Bytes)>, limits: &Limits) -> Result<Self, Error> {
        if let [(_, only)] = &files[..]
            && !archive::is_archive(only)
        {
            return Ok(Self::File(only.clone()));
        }
        let mut tree = Builder::new(limits);
        for (name, bytes) in files {
            if archive::is_archive(&bytes) {
                archive::unpack(bytes, &mut tree)?;
            } else {
                tree.add(&name, bytes)?;
            }
        }
        tree.finish().map(Self::Tree)
    }

    /// From paths, with no look into the files. A link is a path and its target.
    pub fn of_folder(
        files: Vec<(String, Bytes)>,
        links: &[(String, String)],
        limits: &Limits,
    ) -> Result<Self, Error> {
        let mut tree = Builder::new(limits);
        files.into_iter().try_for_each(|(path, bytes)| tree.add(&path, bytes))?;
        links.iter().try_for_each(|(path, target)| tree.link(path, target))?;
        tree.finish().map(Self::Tree)
    }

    pub fn from_blob(blob: Bytes, limits: &Limits) -> Result<Self, Error> {
        Self::from_files(vec![(String::new(), blob)], limits)
    }

    pub fn into_blob(self) -> Bytes {
        let tree = match self {
            Self::File(bytes) => return bytes,
            Self::Tree(tree) => tree,
        };
        let mut blob = MAGIC.to_vec();
        for (path, bytes) in tree.files_under("") {
            blob.extend(path.as_bytes());
            blob.put_u8(0);
            blob.put_u64(bytes.len() as u64);
            blob.extend_from_slice(bytes);
        }
        blob.into()
    }
}

pub(crate) fn unpack_blob(mut blob: Bytes, tree: &mut Builder<'_>) -> Result<(), Error> {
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
        let (path, bytes) = next().ok_or(Problem::Archive(archive::DAMAGED))?;
        tree.add(&path, bytes)?;
    }
    Ok(())
}
