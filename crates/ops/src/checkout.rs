//! A folder on this machine that stands in for a source.
//!
//! Opening a checkout only lists its files. A render then asks for the files that it reads, as it
//! does with a large repository. Links are listed and never followed here, so a render reads
//! nothing outside the folder.
//!
//! A submodule that is checked out is read from its folder. Any other submodule is an include, at
//! the commit that Git's index names.

mod git;
mod index;
mod replaced;
mod submodules;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use bytes::Bytes;
use freshet_manifest::{Listing, ListingEntry};
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use freshet_render::{Include, SourceFiles};

pub use self::index::index_if_too_large;
#[doc(hidden)]
pub use self::replaced::repository_of;
pub(crate) use self::replaced::{Replaced, is_fixed};
use self::submodules::Submodules;

/// Begins the name that a submodule has in place of a commit. No name of a Git ref has a colon.
const LOCAL: &str = "checkout:";

/// The files of one folder.
#[derive(Clone)]
pub struct Checkout {
    root: PathBuf,
    files: SourceFiles,
    /// The submodules that are checked out, at any depth, by the name that they have in a listing.
    submodules: BTreeMap<String, SourceFiles>,
    /// The URLs of the folder's Git remotes.
    remotes: Vec<String>,
    branches: Vec<String>,
    /// What is read in place of these files.
    edits: BTreeMap<String, Bytes>,
}

/// Why a checkout cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckoutError {
    /// A folder or a file could not be read.
    #[error("cannot read {}", .path.display())]
    Unreadable {
        /// The folder or the file.
        path: PathBuf,
        /// The error of the operating system.
        source: io::Error,
    },
    /// The Components have several sources, and nothing says which one the checkout is.
    #[error(
        "cannot tell which of the Components' sources the checkout has; \
         pass --repository with the URL of its Git repository"
    )]
    UnknownRepository,
    /// No Component has the repository that the user named.
    #[error("no Component has the Git repository that --repository names")]
    UnusedRepository,
}

impl CheckoutError {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Unreadable { path: path.into(), source }
    }
}

impl Checkout {
    /// Lists `folder`. If the folder `other` is inside it, `other` is left out.
    pub async fn open(folder: &Path, other: Option<&Path>) -> Result<Self, CheckoutError> {
        let root = folder.canonicalize().map_err(CheckoutError::at(folder))?;
        let other = other.and_then(|other| other.canonicalize().ok());
        let mut submodules = BTreeMap::new();
        let mut unlisted = Vec::new();
        let files = list(&root, "", other.as_deref(), &mut unlisted).await?;
        while let Some(prefix) = unlisted.pop() {
            let files = list(&root, &prefix, other.as_deref(), &mut unlisted).await?;
            submodules.insert(format!("{LOCAL}{prefix}"), files);
        }
        let (remotes, branches) = tokio::join!(git::remotes(&root), git::branches(&root));
        Ok(Self { root, files, submodules, remotes, branches, edits: BTreeMap::new() })
    }

    /// The folder, with no link in its path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The URLs of the folder's Git remotes.
    #[doc(hidden)]
    pub fn remotes(&self) -> &[String] {
        &self.remotes
    }

    /// The files and links, without those of submodules.
    #[doc(hidden)]
    pub fn entries(&self) -> impl Iterator<Item = (&String, &ListingEntry)> {
        self.files.listing().into_iter().flat_map(|listing| listing.entries_under(""))
    }

    /// This checkout with other content in some files. `None` leaves a file out. The folder itself
    /// is not changed.
    #[doc(hidden)]
    #[must_use]
    pub fn edited(&self, edits: &BTreeMap<String, Option<String>>) -> Self {
        let mut edited = self.clone();
        let kept = self.entries().filter(|(path, _)| !edits.contains_key(*path));
        let mut entries: Vec<_> = kept.map(|(path, it)| (path.clone(), it.clone())).collect();
        for (path, text) in edits.iter().filter_map(|(path, it)| Some((path, it.clone()?))) {
            let size = text.len() as u64;
            entries.push((path.clone(), ListingEntry::Deferred { id: path.clone(), size }));
            edited.edits.insert(path.clone(), text.into());
        }
        edited.files = SourceFiles::from_listing(entries.into_iter().collect(), self.files.digest);
        edited
    }

    /// This checkout without the files that Git ignores, which no cluster would get.
    #[doc(hidden)]
    pub async fn without_ignored(self) -> Self {
        let ignored = git::ignored(&self.root).await;
        self.edited(&ignored.into_iter().map(|path| (path, None)).collect())
    }

    pub(crate) fn has_branch(&self, name: &str) -> bool {
        self.branches.iter().any(|branch| branch == name)
    }

    pub(crate) fn files(&self) -> SourceFiles {
        self.files.clone()
    }

    /// The content of `include`, if that is in this checkout and not at an origin.
    pub(crate) fn answer(&self, include: &Include) -> Option<Result<SourceFiles, Fault>> {
        match include {
            Include::Objects { of, ids, .. }
                if of.as_deref().is_none_or(|of| self.submodule(of).is_some()) =>
            {
                Some(self.read(ids))
            }
            Include::Git { reference, .. } if reference.starts_with(LOCAL) => {
                let message = "the submodule is not checked out; \
                    run git submodule update --init --recursive";
                let absent = || Fault::new(Reason::NotInSource, message);
                Some(self.submodule(include).cloned().ok_or_else(absent))
            }
            _ => None,
        }
    }

    fn submodule(&self, include: &Include) -> Option<&SourceFiles> {
        let Include::Git { reference, .. } = include else { return None };
        self.submodules.get(reference)
    }

    /// The id of a file is its path from the root.
    pub(crate) fn read(&self, ids: &[String]) -> Result<SourceFiles, Fault> {
        let read = |id: &String| {
            if let Some(bytes) = self.edits.get(id) {
                return Ok((id.clone(), ListingEntry::File(bytes.clone())));
            }
            let path = self.root.join(id);
            let bytes = fs::read(&path).map_err(|error| {
                Fault::new(Reason::OriginError, format!("cannot read {}: {error}", path.display()))
            })?;
            Ok((id.clone(), ListingEntry::File(bytes.into())))
        };
        let listing = ids.iter().map(read).collect::<Result<Listing, Fault>>()?;
        Ok(SourceFiles::from_listing(listing, Digest::of(ids.join("\0"))))
    }

    fn has(&self, path: &str) -> bool {
        self.root.join(path).symlink_metadata().is_ok()
    }
}

/// Lists the repository at `prefix`, which is empty or ends in a slash. `unlisted` gets the prefix
/// of each of its submodules that is checked out.
async fn list(
    root: &Path,
    prefix: &str,
    other: Option<&Path>,
    unlisted: &mut Vec<String>,
) -> Result<SourceFiles, CheckoutError> {
    let top = root.join(prefix);
    let submodules = Submodules::of(&top).await;
    let mut entries = Vec::new();
    for (path, commit) in submodules.iter() {
        let own_prefix = format!("{prefix}{path}/");
        let is_checked_out = submodules::is_checked_out(&top, path);
        let name = commit.filter(|_| !is_checked_out).cloned();
        let name = name.unwrap_or_else(|| format!("{LOCAL}{own_prefix}"));
        entries.push((path.clone(), ListingEntry::Submodule(name)));
        unlisted.extend(is_checked_out.then_some(own_prefix));
    }
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        let on_disk = top.join(&folder);
        for entry in fs::read_dir(&on_disk).map_err(CheckoutError::at(&on_disk))? {
            let entry = entry.map_err(CheckoutError::at(&on_disk))?;
            let path = format!("{folder}{}", entry.file_name().to_string_lossy());
            if entry.file_name() == ".git" || submodules.has(&path) {
                continue;
            }
            let file = entry.path();
            let metadata = entry.metadata().map_err(CheckoutError::at(&file))?;
            if metadata.is_symlink() {
                let target = fs::read_link(&file).map_err(CheckoutError::at(&file))?;
                entries.push((path, ListingEntry::Link(target.to_string_lossy().into())));
            } else if metadata.is_file() {
                let id = format!("{prefix}{path}");
                entries.push((path, ListingEntry::Deferred { id, size: metadata.len() }));
            } else if metadata.is_dir() && Some(&*file) != other {
                folders.push(path + "/");
            }
        }
    }
    // The digest of the whole folder is not known without reading every file.
    Ok(SourceFiles::from_listing(entries.into_iter().collect(), Digest::of(prefix)))
}
