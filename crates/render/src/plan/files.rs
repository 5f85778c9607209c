//! A source and its includes as one tree of paths, which notes every file that is read.
//!
//! Links and submodules are followed only when a path leads through them. So a bad link, or a
//! submodule that cannot be fetched, matters only to a render that reads it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use freshet_manifest::{Error, Limits, Listing, ListingEntry, Problem, join_path};
use freshet_proto::{Digest, v1};
use freshet_reason::{Fault, Reason};

use super::{Stop, Walk, Walked, below, child, gitmodules, parent, refuse};
use crate::include::{Include, Includes};
use crate::revision::IncludedSource;
use crate::source_files::{SourceContent, SourceFiles};

/// Each include is a folder in here, named after its key.
pub const INCLUDES: &str = ".freshet/includes";
const MAX_INCLUDES: usize = 200;
const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_LINK_HOPS: usize = 16;
/// Links to folders can make a small source list without end.
const MAX_LISTED_NAMES: usize = 2_000_000;
const MAX_PATH_BYTES: usize = 1024;
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
}

/// The source, or one include.
struct Mount {
    listing: Arc<Listing>,
    source: SourceFiles,
    /// `None` for the source.
    include: Option<Include>,
    /// How many includes lead here.
    depth: usize,
    skips_submodules: bool,
}

impl Mount {
    fn submodule_at(&self, path: &str) -> Option<&String> {
        match self.listing.get(path) {
            Some(ListingEntry::Submodule(commit)) => Some(commit),
            _ => self.source.submodules.get(path).filter(|_| self.link_at(path).is_none()),
        }
    }

    /// The target of the link at `path`. A blob has no links, but its head lists those that lead into
    /// a submodule.
    fn link_at(&self, path: &str) -> Option<&str> {
        match self.listing.get(path) {
            Some(ListingEntry::Link(target)) => Some(target),
            _ => self.source.submodules.get(path)?.strip_prefix(v1::Head::LINK_PREFIX),
        }
    }

    /// The paths below `folder`, each with its kind. A link has none.
    fn paths_under(&self, folder: &str) -> impl Iterator<Item = (&String, Option<Kind>)> {
        let entries = self.listing.entries_under(folder).map(|(path, entry)| match entry {
            ListingEntry::Link(_) => (path, None),
            ListingEntry::Submodule(_) => (path, Some(Kind::Folder)),
            _ => (path, Some(Kind::File)),
        });
        let submodules = self.source.submodules.keys().filter(|path| below(folder, path).is_some());
        entries.chain(submodules.map(|path| (path, self.submodule_at(path).map(|_| Kind::Folder))))
    }
}

pub struct Files<'a> {
    source: Rc<Mount>,
    /// `None` for a read set, which has the files of its includes in place.
    fetched: Option<&'a Includes>,
    limits: &'a Limits,
    /// The first release read a pointer of Git LFS as any other file.
    pub is_from_first_release: bool,
    /// The includes of kustomizations and charts, by folder.
    mounts: BTreeMap<String, Rc<Mount>>,
    /// Every include that was asked for, whether or not it is there.
    asked: BTreeSet<Include>,
    used: BTreeMap<Include, IncludedSource>,
    /// The ids of deferred files, by their repository and its commit.
    needed_objects: BTreeMap<(Option<Include>, String), BTreeSet<String>>,
    read: BTreeMap<String, Bytes>,
    /// The size of each file that was read or asked for.
    sizes: BTreeMap<String, u64>,
    total_size: u64,
    listed_names: usize,
}

impl<'a> Files<'a> {
    pub fn new(
        source: &SourceFiles,
        fetched: Option<&'a Includes>,
        skips_submodules: bool,
        limits: &'a Limits,
    ) -> Self {
        let listing = source.listing().cloned().unwrap_or_default();
        let source = source.clone();
        Self {
            source: Mount { listing, source, include: None, depth: 0, skips_submodules }.into(),
            fetched,
            limits,
            is_from_first_release: false,
            mounts: BTreeMap::new(),
            asked: BTreeSet::new(),
            used: BTreeMap::new(),
            needed_objects: BTreeMap::new(),
            read: BTreeMap::new(),
            sizes: BTreeMap::new(),
            total_size: 0,
            listed_names: 0,
        }
    }

    pub fn has_needs(&self) -> bool {
        !self.needed_objects.is_empty() || self.missing().next().is_some()
    }

    fn missing(&self) -> impl Iterator<Item = &Include> {
        self.asked.iter().filter(|it| self.fetched.is_some_and(|all| !all.contains_key(it)))
    }

    pub fn finish(self) -> Walk {
        if !self.has_needs() {
            let includes = self.used.into_values().collect();
            return Walk::Complete { files: self.read.into_iter().collect(), includes };
        }
        let mut needs: Vec<_> = self.missing().cloned().collect();
        needs.extend(self.needed_objects.into_iter().map(|((of, commit), ids)| Include::Objects {
            of: of.map(Box::new),
            commit,
            ids: ids.into_iter().collect(),
        }));
        Walk::Needs(needs)
    }

    /// Resolves `path` against `folder`. `None` if that leaves the source or the include.
    pub fn join(folder: &str, path: &str) -> Option<String> {
        join_path(folder, path).filter(|joined| top_of(joined) == top_of(folder))
    }

    /// `path` as a person knows it.
    pub fn shown(&self, path: &str) -> String {
        let top = top_of(path);
        match self.mounts.get(top).and_then(|mount| mount.include.as_ref()) {
            Some(include) => format!(".{} of {include}", &path[top.len()..]),
            None => format!("./{path}"),
        }
    }

    pub fn kind(&mut self, path: &str) -> Walked<Option<Kind>> {
        let (mount, inner) = self.locate(path)?;
        Ok(match mount.listing.get(&inner) {
            Some(ListingEntry::Submodule(_)) => Some(Kind::Folder),
            Some(_) => Some(Kind::File),
            None if inner.is_empty() || mount.submodule_at(&inner).is_some() => Some(Kind::Folder),
            None => mount.paths_under(&inner).next().map(|_| Kind::Folder),
        })
    }

    pub fn is_file(&mut self, path: &str) -> Walked<bool> {
        Ok(self.kind(path)? == Some(Kind::File))
    }

    /// The paths directly in `folder`, each with its kind. A link has none.
    pub fn children(&mut self, folder: &str) -> Walked<BTreeMap<String, Option<Kind>>> {
        let (mount, inner) = self.locate(folder)?;
        let mut children = BTreeMap::new();
        for (path, kind) in mount.paths_under(&inner) {
            let rest = below(&inner, path).unwrap_or_default();
            match rest.split_once('/') {
                Some((name, _)) => children.insert(name, Some(Kind::Folder)),
                None => children.insert(rest, kind),
            };
        }
        self.listed_names += children.len();
        if self.listed_names > MAX_LISTED_NAMES || folder.len() > MAX_PATH_BYTES {
            let message = format!(
                "spec.path has more than {MAX_LISTED_NAMES} files and folders, \
                 or a link to a folder that contains the link"
            );
            return refuse(Reason::LimitExceeded, message);
        }
        Ok(children.into_iter().map(|(name, kind)| (child(folder, name), kind)).collect())
    }

    /// The bytes of a file, which joins the read set.
    pub fn read(&mut self, path: &str) -> Walked<Bytes> {
        let bytes = self.peek(path)?;
        self.read.insert(path.into(), bytes.clone());
        Ok(bytes)
    }

    /// Puts `placeholder` into the read set, for a file of which only the name matters.
    pub fn note(&mut self, path: &str, placeholder: &'static str) {
        self.read.entry(path.into()).or_insert(placeholder.into());
    }

    /// The bytes of a file, which does not join the read set.
    pub fn peek(&mut self, path: &str) -> Walked<Bytes> {
        let (mount, inner) = self.locate(path)?;
        let bytes = self.bytes_of(&mount, &inner, path)?;
        if bytes.starts_with(LFS_POINTER) && !self.is_from_first_release {
            let message = format!(
                "{} is stored in Git LFS, which Freshet does not fetch; \
                 commit the file itself, or exclude it",
                self.shown(path)
            );
            return refuse(Reason::UnsupportedFile, message);
        }
        Ok(bytes)
    }

    /// Makes the files of `include` appear in a folder, and returns the folder. A single file gets
    /// the name `file_name`. `from` is the path that refers to the include.
    pub fn mount(
        &mut self,
        include: &Include,
        from: &str,
        file_name: &str,
        skips_submodules: bool,
    ) -> Walked<String> {
        let folder = format!("{INCLUDES}/{}", &include.key().hex()[..16]);
        if self.mounts.contains_key(&folder) {
            return Ok(folder);
        }
        let depth = self.mounts.get(top_of(from)).map_or(0, |mount| mount.depth) + 1;
        let mut source = self.fetch(include, &folder, depth)?;
        if let SourceContent::File(bytes) = &source.content {
            let file = (file_name.into(), ListingEntry::File(bytes.clone()));
            source.content = SourceContent::Listing(Listing::from_iter([file]).into());
        }
        self.mounts.insert(folder.clone(), mounted(source, include, depth, skips_submodules));
        Ok(folder)
    }

    /// Makes `files`, which come from the archive at `path`, appear in a folder, and returns the
    /// folder.
    pub fn mount_archive(&mut self, path: &str, files: Listing) -> String {
        let digest = Digest::of(format!("archive\0{path}"));
        let folder = format!("{INCLUDES}/{}", &digest.hex()[..16]);
        let source = SourceFiles::from_listing(files, digest);
        let listing = source.listing().cloned().unwrap_or_default();
        let mount = Mount { listing, source, include: None, depth: 0, skips_submodules: true };
        self.mounts.insert(folder.clone(), mount.into());
        folder
    }

    /// Whether the source is a Git repository. A read set does not tell.
    pub fn is_from_git(&self) -> bool {
        !self.source.source.git_url.is_empty()
    }

    /// Forgets an include that turned out not to be what its URL meant.
    pub fn unmount(&mut self, include: &Include, folder: &str) {
        self.used.remove(include);
        self.mounts.remove(folder);
    }

    fn fetch(&mut self, include: &Include, folder: &str, depth: usize) -> Walked<SourceFiles> {
        let Some(fetched) = self.fetched else { return self.in_place(include, folder) };
        self.asked.insert(include.clone());
        if depth > MAX_INCLUDE_DEPTH {
            let message =
                format!("includes are nested more than {MAX_INCLUDE_DEPTH} deep at {include}");
            return refuse(Reason::LimitExceeded, message);
        } else if self.asked.len() > MAX_INCLUDES {
            return refuse(
                Reason::LimitExceeded,
                format!("there are more than {MAX_INCLUDES} includes"),
            );
        }
        let source = result_of(include, fetched.get(include).ok_or(Stop::Pending)?)?;
        let used = IncludedSource {
            key: include.key(),
            url: include.to_string(),
            digest: source.digest,
            commit: source.commit.clone(),
            submodules: source.submodules.clone(),
        };
        self.used.insert(include.clone(), used);
        Ok(source.clone())
    }

    fn in_place(&self, include: &Include, folder: &str) -> Walked<SourceFiles> {
        let entries = self.source.listing.entries_under(folder);
        let listing: Listing =
            entries.map(|(path, entry)| (path[folder.len() + 1..].into(), entry.clone())).collect();
        if listing == Listing::default() {
            return refuse(
                Reason::InvalidInclude,
                format!("the include {include} was not fetched"),
            );
        }
        Ok(SourceFiles::from_listing(listing, self.source.source.digest))
    }

    /// Follows the links and submodules on `path`, and returns where it leads.
    fn locate(&mut self, path: &str) -> Walked<(Rc<Mount>, String)> {
        let top = top_of(path);
        let (mut mount, mut inner) = match self.mounts.get(top) {
            Some(mount) => (mount.clone(), below(top, path).unwrap_or_default().to_owned()),
            None => (self.source.clone(), path.to_owned()),
        };
        let mut hops = 0;
        while let Some((prefix, rest)) = first_detour(&mount, &inner) {
            if let Some(target) = mount.link_at(prefix) {
                let bad_link =
                    |why| refuse(Reason::InvalidArchive, format!("{}: {why}", self.shown(path)));
                hops += 1;
                inner = match join_path(parent(prefix), target).and_then(|it| join_path(&it, rest))
                {
                    None => return bad_link("this link points outside the source"),
                    _ if hops > MAX_LINK_HOPS => {
                        return bad_link("this link is part of a loop of links");
                    }
                    Some(target) => target,
                };
            } else {
                (mount, inner) = (self.submodule(&mount, prefix)?, rest.into());
            }
        }
        Ok((mount, inner))
    }

    fn submodule(&mut self, mount: &Mount, path: &str) -> Walked<Rc<Mount>> {
        let invalid = |why| refuse(Reason::InvalidInclude, format!("the submodule {path} {why}"));
        if mount.listing.get(gitmodules::NAME).is_none() {
            return invalid("has no URL, because the repository has no .gitmodules");
        }
        let name = format!("{}/{}", mount.source.digest, gitmodules::NAME);
        let modules = self.bytes_of(mount, gitmodules::NAME, &name)?;
        let own_url: &str = match &mount.include {
            Some(Include::Git { url, .. }) => url,
            Some(Include::Values(origin)) => origin.git().map_or("", |git| git.url.as_str()),
            _ => &mount.source.git_url,
        };
        let Some(url) = gitmodules::url_of(&String::from_utf8_lossy(&modules), path, own_url)
        else {
            return invalid("has no usable URL in .gitmodules");
        };
        let include =
            Include::Git { url, reference: mount.submodule_at(path).cloned().unwrap_or_default() };
        let source = self.fetch(&include, path, mount.depth + 1).map_err(|stop| match stop {
            Stop::Failed(fault) => {
                Fault::new(fault.reason, format!("the submodule {path}: {fault}")).into()
            }
            Stop::Pending => Stop::Pending,
        })?;
        Ok(mounted(source, &include, mount.depth + 1, false))
    }

    /// Counts the file against the limits under `path`, before a deferred one is asked for.
    fn bytes_of(&mut self, mount: &Mount, inner: &str, path: &str) -> Walked<Bytes> {
        match mount.listing.get(inner) {
            Some(ListingEntry::File(bytes)) => {
                self.count(path, bytes.len() as u64)?;
                Ok(bytes.clone())
            }
            Some(ListingEntry::Deferred { id, size }) => {
                self.count(path, *size)?;
                self.object(mount, id)
            }
            _ => {
                let message =
                    format!("{}: the target of this link does not exist", self.shown(path));
                refuse(Reason::InvalidArchive, message)
            }
        }
    }

    fn count(&mut self, path: &str, size: u64) -> Walked<()> {
        if self.sizes.insert(path.into(), size).is_none() {
            self.total_size = self.total_size.saturating_add(size);
        }
        if self.total_size > self.limits.unpacked_bytes as u64 {
            let fault = Fault::from(Error::from(Problem::TooLarge(self.limits.unpacked_bytes)));
            return refuse(
                fault.reason,
                format!("with {}, what is read {fault}", self.shown(path)),
            );
        } else if self.sizes.len() > self.limits.files {
            return Err(too_many_files(self.limits));
        }
        Ok(())
    }

    fn object(&mut self, mount: &Mount, id: &String) -> Walked<Bytes> {
        for (include, result) in self.fetched.into_iter().flatten() {
            let Include::Objects { of, ids, .. } = include else { continue };
            if of.as_deref() != mount.include.as_ref() || ids.binary_search(id).is_err() {
                continue;
            }
            return match result_of(include, result)?.listing().and_then(|it| it.get(id)) {
                Some(ListingEntry::File(bytes)) => Ok(bytes.clone()),
                _ => refuse(
                    Reason::OriginError,
                    format!("{include}: the answer lacks the file {id}"),
                ),
            };
        }
        let repository = (mount.include.clone(), mount.source.commit.clone());
        self.needed_objects.entry(repository).or_default().insert(id.clone());
        Err(Stop::Pending)
    }
}

pub fn too_many_files(limits: &Limits) -> Stop {
    Error::from(Problem::TooManyFiles(limits.files)).into()
}

fn result_of<'a>(
    include: &Include,
    result: &'a Result<SourceFiles, Fault>,
) -> Walked<&'a SourceFiles> {
    result.as_ref().map_err(|fault| {
        Fault::new(fault.reason, format!("cannot fetch {include}: {fault}")).into()
    })
}

fn mounted(
    source: SourceFiles,
    include: &Include,
    depth: usize,
    skips_submodules: bool,
) -> Rc<Mount> {
    let listing = source.listing().cloned().unwrap_or_default();
    Mount { listing, source, include: Some(include.clone()), depth, skips_submodules }.into()
}

/// The folder of the include that `path` is in. Empty for a path of the source.
fn top_of(path: &str) -> &str {
    let Some(rest) = below(INCLUDES, path) else { return "" };
    &path[..path.len() - rest.len() + rest.find('/').unwrap_or(rest.len())]
}

/// Splits `path` after its first link or submodule.
fn first_detour<'a>(mount: &Mount, path: &'a str) -> Option<(&'a str, &'a str)> {
    let ends = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
    ends.map(|end| (&path[..end], path[end..].trim_start_matches('/'))).find(|(prefix, _)| {
        mount.link_at(prefix).is_some()
            || !mount.skips_submodules && mount.submodule_at(prefix).is_some()
    })
}
