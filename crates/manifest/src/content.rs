//! What a source holds: one file, or a tree of files.
//!
//! A source's digest is taken of its blob. One plain file is its own blob. See [`crate::blob`] for
//! the blob of a tree.

use bytes::Bytes;

use crate::tree::Builder;
use crate::{Error, Limits, Tree, archive, blob};

/// The unpacked files of a source.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    /// A single file. Its name is not part of the content.
    File(Bytes),
    /// Files by path.
    Tree(Tree),
}

impl Content {
    /// Combines named files. Each archive among them is unpacked at the root.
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

    /// Builds a tree from paths, without unpacking archives. Each link is a path and its target.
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

    /// Reads what [`Self::into_blob`] gave, or an archive, or a plain file.
    pub fn from_blob(blob: Bytes, limits: &Limits) -> Result<Self, Error> {
        Self::from_files(vec![(String::new(), blob)], limits)
    }

    /// Serialises the content. The same paths and contents always give the same bytes.
    pub fn into_blob(self) -> Bytes {
        match self {
            Self::File(bytes) => bytes,
            Self::Tree(tree) => blob::pack(&tree),
        }
    }

    /// The bytes of [`Self::into_blob`] in parts, for which no file is copied.
    pub fn into_blob_parts(self) -> Vec<Bytes> {
        match self {
            Self::File(bytes) => vec![bytes],
            Self::Tree(tree) => blob::parts(&tree),
        }
    }
}
