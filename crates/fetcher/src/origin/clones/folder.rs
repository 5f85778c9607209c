//! The folder that holds all clones, and the names of the clones in it.
//!
//! One process uses a folder at a time, and holds a lock on a file there. A clone's name is an HMAC
//! of its URL and credentials. The key is not in the folder, so the names cannot be used to guess a
//! password.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use aws_lc_rs::hmac;
use freshet_proto::{Digest, v1};
use tempfile::TempDir;

use crate::error::Error;

const LOCK: &str = "freshet.lock";
const TEMPORARY_PREFIX: &str = "freshet-clones-";
const SUFFIX: &str = ".git";

pub struct CloneFolder {
    path: PathBuf,
    key: hmac::Key,
    _temporary: Option<TempDir>,
    _lock: File,
}

pub fn disk_error(error: impl Into<io::Error>) -> Error {
    Error::Disk(error.into().kind())
}

impl CloneFolder {
    /// Without `path`, creates a temporary folder, which is deleted when this value is dropped.
    pub fn open(path: Option<&Path>) -> Result<Self, Error> {
        let Some(path) = path else { return Self::temporary().map_err(disk_error) };
        let path = std::path::absolute(path).map_err(disk_error)?;
        create_private(&path).map_err(disk_error)?;
        let lock = File::create(path.join(LOCK)).map_err(disk_error)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::CloneFolderInUse,
            TryLockError::Error(error) => disk_error(error),
        })?;
        let key = hmac::Key::new(hmac::HMAC_SHA256, &lasting_key(&path));
        Ok(Self { path, key, _temporary: None, _lock: lock })
    }

    fn temporary() -> io::Result<Self> {
        remove_abandoned();
        let folder = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir()?;
        let path = std::path::absolute(folder.path())?;
        // The file gets its name once it is locked, so that the folder never looks abandoned.
        let lock = File::create(path.join("new"))?;
        lock.try_lock()?;
        fs::rename(path.join("new"), path.join(LOCK))?;
        let key = hmac::Key::new(hmac::HMAC_SHA256, &rand::random::<[u8; 32]>());
        Ok(Self { path, key, _temporary: Some(folder), _lock: lock })
    }

    /// The path of the clone for `url`. Two sources share a clone only if each could fetch all that
    /// the other can.
    pub fn clone_for(&self, url: &str, source: &v1::Source) -> PathBuf {
        let keys = source.credentials.iter().flat_map(|credentials| &credentials.keys);
        let keys = keys.flat_map(|(name, value)| [name.as_bytes(), value]);
        let mut name = hmac::Context::with_key(&self.key);
        name.update(&[source.trusted.into()]);
        for part in [url.as_bytes()].into_iter().chain(keys) {
            name.update(&(part.len() as u64).to_be_bytes());
            name.update(part);
        }
        self.path.join(hex::encode(name.sign()) + SUFFIX)
    }

    /// The clones that are there. Anything else in the folder is left alone.
    pub fn clones(&self) -> impl Iterator<Item = PathBuf> {
        children(&self.path).filter(|path| {
            let digits = name_of(path).strip_suffix(SUFFIX).unwrap_or_default();
            digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
        })
    }
}

/// Creates a folder that only this user can read.
pub fn create_private(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// The entries of `folder`. None if the folder cannot be read.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The key for the clones in `folder`. It is kept where Git's credentials are, among the temporary
/// files, so that a fetcher finds its clones after a restart. Losing the key loses only the clones.
fn lasting_key(folder: &Path) -> [u8; 32] {
    let name = Digest::of(folder.as_os_str().as_encoded_bytes()).hex();
    let path = std::env::temp_dir().join(format!("freshet-key-{}", &name[..32]));
    fs::read(&path).ok().and_then(|key| key.try_into().ok()).unwrap_or_else(|| {
        let key: [u8; 32] = rand::random();
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
        if let Err(error) = file.and_then(|mut file| file.write_all(&key)) {
            tracing::warn!(%error, "the Git clones will not be used after a restart");
        }
        key
    })
}

/// Deletes the temporary folders of processes that were killed.
fn remove_abandoned() {
    let temporary = children(&std::env::temp_dir());
    for folder in temporary.filter(|path| name_of(path).starts_with(TEMPORARY_PREFIX)) {
        let lock = folder.join(LOCK);
        if lock.is_file() && File::open(lock).is_ok_and(|lock| lock.try_lock().is_ok()) {
            // Another process may be deleting the same folder.
            let _ = fs::remove_dir_all(folder);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clone_is_shared_only_with_the_same_url_credentials_and_trust() {
        let folder = CloneFolder::open(None).unwrap();
        let path = |url, token: &'static str, trusted| {
            let keys = [("token".into(), token.into())].into();
            let credentials = Some(v1::Credentials { keys });
            folder.clone_for(url, &v1::Source { credentials, trusted, ..Default::default() })
        };
        assert_eq!(path("a", "t", false), path("a", "t", false));
        for other in [path("b", "t", false), path("a", "u", false), path("a", "t", true)] {
            assert_ne!(other, path("a", "t", false));
        }
    }

    #[test]
    fn a_folder_in_use_is_neither_shared_nor_deleted_but_an_abandoned_one_is_deleted() {
        let used = CloneFolder::open(None).unwrap();
        assert!(matches!(CloneFolder::open(Some(&used.path)), Err(Error::CloneFolderInUse)));
        let abandoned = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir().unwrap();
        fs::write(abandoned.path().join(LOCK), "").unwrap();
        remove_abandoned();
        assert!(used.path.exists() && !abandoned.path().exists());
    }
}
