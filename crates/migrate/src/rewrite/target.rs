//! Saves a rewritten repository: in place, or as a copy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use freshet_manifest::ListingEntry;

use crate::import_error::ImportError;
use crate::repository::Repository;

pub struct Target {
    root: PathBuf,
    is_copy: bool,
}

impl Target {
    /// The folder that the user imports, or its repository, is rewritten in place. Any other folder
    /// must be empty or absent.
    pub fn choose(path: &Path, repository: &Repository) -> Result<Self, ImportError> {
        let root = repository.checkout.root();
        if path.canonicalize().is_ok_and(|it| it == root || it == root.join(&repository.scope)) {
            return Ok(Self { root: root.into(), is_copy: false });
        }
        let refusal = match fs::read_dir(path).map(|mut all| all.next().is_none()) {
            Ok(false) => io::Error::other(
                "the folder is not empty; name a new folder, or the one that -f names",
            ),
            Err(error) if error.kind() != io::ErrorKind::NotFound => error,
            _ => return Ok(Self { root: path.into(), is_copy: true }),
        };
        Err(ImportError::Unwritable { path: path.display().to_string(), source: refusal })
    }

    pub fn save(
        &self,
        repository: &Repository,
        files: &BTreeMap<String, Option<String>>,
    ) -> Result<(), ImportError> {
        let unchanged = repository
            .checkout
            .entries()
            .filter(|(path, _)| self.is_copy && !files.contains_key(*path));
        for (path, entry) in unchanged {
            self.at(path, |to| match entry {
                ListingEntry::Link(target) => std::os::unix::fs::symlink(target, to),
                ListingEntry::Submodule(_) => fs::create_dir_all(to),
                _ => fs::copy(repository.checkout.root().join(path), to).map(drop),
            })?;
        }
        for (path, text) in files {
            match text {
                Some(text) => self.at(path, |to| fs::write(to, text))?,
                None if self.is_copy => {}
                None => self.at(path, |it| fs::remove_file(it))?,
            }
        }
        Ok(())
    }

    fn at(
        &self,
        path: &str,
        write: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Result<(), ImportError> {
        let file = self.root.join(path);
        let written = file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| write(&file));
        written
            .map_err(|source| ImportError::Unwritable { path: file.display().to_string(), source })
    }
}
