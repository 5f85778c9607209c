//! A source's files, by path, in memory.
//!
//! Every path is relative and has no `.` or `..`. Links are resolved into copies when the tree is
//! built, so nothing can point outside the tree.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::{Error, Limits, Problem};

pub(crate) const DAMAGED: &str = "the archive is damaged or incomplete";
const MAX_PATH_BYTES: usize = 1024;
/// The longest chain of links.
const MAX_HOPS: usize = 16;
/// The bytes that a file adds to a blob besides its path and contents, rounded up.
const OVERHEAD: usize = 32;

/// Files by path. Folders exist only as prefixes of paths.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tree(BTreeMap<String, Bytes>);

impl Tree {
    /// The contents of the file at `path`.
    pub fn get(&self, path: &str) -> Option<&Bytes> {
        self.0.get(path)
    }

    /// The files in `folder` and its subfolders, in byte order of their paths. The root is `""`.
    pub fn files_under(&self, folder: &str) -> impl Iterator<Item = (&String, &Bytes)> + use<'_> {
        below(&self.0, folder)
    }

    /// A copy of the tree with one file added or replaced. `path` must be normalised, as by
    /// [`join_path`].
    #[must_use]
    pub fn with(&self, path: String, bytes: Bytes) -> Self {
        let mut files = self.0.clone();
        files.insert(path, bytes);
        Self(files)
    }

    /// Whether `path` is the root, or has files under it.
    pub fn is_folder(&self, path: &str) -> bool {
        path.is_empty() || self.files_under(path).next().is_some()
    }
}

pub(crate) fn below<'a, T>(
    map: &'a BTreeMap<String, T>,
    folder: &str,
) -> impl Iterator<Item = (&'a String, &'a T)> + use<'a, T> {
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    map.range(prefix.clone()..).take_while(move |(path, _)| path.starts_with(&prefix))
}

/// Resolves `path` against `folder`, and removes `.` and `..`. `None` if the result is outside the
/// root.
pub fn join_path(folder: &str, path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            part => parts.push(part),
        }
    }
    (!path.starts_with('/')).then(|| parts.join("/"))
}

/// Whether a file's name says that it is YAML or JSON.
pub fn is_manifest(path: &str) -> bool {
    let name = path.to_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit_once('.').map(|(_, extension)| extension);
    matches!(extension, Some("yaml" | "yml" | "json"))
}

fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

/// Builds a tree, and checks paths and limits on the way.
pub(crate) struct Builder<'a> {
    pub limits: &'a Limits,
    files: BTreeMap<String, Bytes>,
    /// Each link's path and its target, both relative to the root.
    links: BTreeMap<String, String>,
    bytes: usize,
    entries: usize,
}

impl<'a> Builder<'a> {
    pub fn new(limits: &'a Limits) -> Self {
        Self { limits, files: BTreeMap::new(), links: BTreeMap::new(), bytes: 0, entries: 0 }
    }

    /// How many more bytes the limit allows.
    pub fn remaining_bytes(&self) -> usize {
        self.limits.unpacked_bytes.saturating_sub(self.bytes)
    }

    pub fn add(&mut self, path: &str, bytes: Bytes) -> Result<(), Error> {
        let path = self.check_entry(path, bytes.len())?;
        if self.files.get(&path).is_some_and(|other| *other != bytes) {
            return Err(Problem::Archive("two files have this path").in_file(&path));
        }
        self.files.insert(path, bytes);
        Ok(())
    }

    pub fn link(&mut self, path: &str, target: &str) -> Result<(), Error> {
        let path = self.check_entry(path, target.len())?;
        let target = join_path(folders_of(&path).last().unwrap_or_default(), target);
        self.note_link(path, target)
    }

    pub fn hard_link(&mut self, path: &str, target: &str) -> Result<(), Error> {
        let path = self.check_entry(path, target.len())?;
        self.note_link(path, join_path("", target))
    }

    fn note_link(&mut self, path: String, target: Option<String>) -> Result<(), Error> {
        let target = target.ok_or_else(|| {
            Problem::Archive("this link points outside the source").in_file(&path)
        })?;
        if self.links.get(&path).is_some_and(|other| *other != target) {
            return Err(Problem::Archive("two links have this path").in_file(&path));
        }
        self.links.insert(path, target);
        Ok(())
    }

    /// Counts an entry against the limits, and returns its normalised path.
    fn check_entry(&mut self, path: &str, size: usize) -> Result<String, Error> {
        let is_fit = path.len() <= MAX_PATH_BYTES && !path.contains('\0');
        let plain = join_path("", path)
            .filter(|plain| !plain.is_empty() && !path.split('/').any(|part| part == ".."));
        let plain = plain
            .ok_or_else(|| Problem::Archive("this path points outside the source").in_file(path))?;
        self.bytes = self.bytes.saturating_add(size).saturating_add(plain.len() + OVERHEAD);
        self.entries += 1;
        if !is_fit {
            Err(Problem::Archive("this path is longer than 1 KiB, or has a zero byte")
                .in_file(path))
        } else if self.bytes > self.limits.unpacked_bytes {
            Err(Problem::TooLarge(self.limits.unpacked_bytes).into())
        } else if self.entries > self.limits.files {
            Err(Problem::TooManyFiles(self.limits.files).into())
        } else {
            Ok(plain)
        }
    }

    /// Resolves the links, and returns the tree.
    pub fn finish(mut self) -> Result<Tree, Error> {
        for _ in 0..MAX_HOPS {
            // A link waits while its target is another link, is under one, or contains one.
            let waits = |target: &str| {
                folders_of(target).chain([target]).any(|path| self.links.contains_key(path))
                    || below(&self.links, target).next().is_some()
            };
            let ready: Vec<_> = self
                .links
                .iter()
                .filter(|(_, target)| !waits(target))
                .map(|(path, target)| (path.clone(), target.clone()))
                .collect();
            for (path, target) in ready {
                self.links.remove(&path);
                self.copy(&target, &path)?;
            }
        }
        if let Some(path) = self.links.keys().next() {
            return Err(Problem::Archive("this link is part of a loop of links").in_file(path));
        }
        let is_file = |folder: &&str| self.files.contains_key(*folder);
        if let Some(both) = self.files.keys().flat_map(|path| folders_of(path)).find(is_file) {
            return Err(Problem::Archive("this is both a file and a folder").in_file(both));
        }
        Ok(Tree(self.files))
    }

    fn copy(&mut self, from: &str, to: &str) -> Result<(), Error> {
        let found = self.files.get_key_value(from).into_iter().chain(below(&self.files, from));
        let copies: Vec<_> = found
            .map(|(path, bytes)| (format!("{to}{}", &path[from.len()..]), bytes.clone()))
            .collect();
        // Other dangling links are skipped. Skipping a manifest would prune its objects.
        if copies.is_empty() && is_manifest(to) {
            return Err(Problem::Archive("the target of this link does not exist").in_file(to));
        }
        copies.into_iter().try_for_each(|(path, bytes)| self.add(&path, bytes))
    }
}
