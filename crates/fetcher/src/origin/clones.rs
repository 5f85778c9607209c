//! The clones on the disk: who uses which, how large they are, and which to delete for room.
//!
//! A clone is a Git repository, or the objects of a bucket.

mod folder;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, io};

use freshet_proto::v1;
use freshet_service::sync::lock;
use tokio::sync::{OnceCell, OwnedMutexGuard};
use tokio::time::Instant;

use self::folder::{CloneFolder, create_private};
pub(super) use self::folder::{children, disk_error, name_of};
use crate::blocking::blocking;
use crate::error::Error;

/// A clone that no source has polled for this long is deleted.
const MAX_IDLE: Duration = Duration::from_hours(24);
/// What a file or a folder takes at least.
const BLOCK_BYTES: u64 = 4096;

pub struct Clones {
    /// `None` for a temporary folder.
    path: Option<PathBuf>,
    max_bytes: u64,
    /// Opened when the first clone is needed.
    folder: OnceCell<CloneFolder>,
    slots: Mutex<HashMap<PathBuf, Slot>>,
}

struct Slot {
    lock: Arc<tokio::sync::Mutex<()>>,
    bytes: u64,
    used_at: Instant,
}

impl Slot {
    fn new(bytes: u64) -> Self {
        Self { lock: Arc::default(), bytes, used_at: Instant::now() }
    }

    /// Whether a lease is held or awaited.
    fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.lock) > 1
    }
}

/// The sole use of one clone.
pub struct Lease<'a> {
    clones: &'a Clones,
    path: PathBuf,
    /// Shared with blocking work, which goes on when its fetch is cancelled.
    guard: Arc<OwnedMutexGuard<()>>,
}

impl Clones {
    pub fn new(path: Option<PathBuf>, max_bytes: u64) -> Self {
        Self { path, max_bytes, folder: OnceCell::new(), slots: Mutex::default() }
    }

    /// The most bytes for one clone. The other half is for repacking that clone, and for others.
    pub fn limit_of_one(&self) -> u64 {
        self.max_bytes / 2
    }

    async fn folder(&self) -> Result<&CloneFolder, Error> {
        let open = async || {
            let path = self.path.clone();
            let (folder, found) = blocking(move || {
                let folder = CloneFolder::open(path.as_deref())?;
                let found: Vec<_> = folder.clones().map(|path| (size_of(&path), path)).collect();
                Ok((folder, found))
            })
            .await?;
            lock(&self.slots).extend(found.into_iter().map(|(size, path)| (path, Slot::new(size))));
            Ok(folder)
        };
        self.folder.get_or_try_init(open).await
    }

    /// Notes that a source still needs its clone, and deletes the clones that no source needs.
    pub async fn keep(&self, url: &str, source: &v1::Source) {
        // The fetch that needs the folder reports the error.
        let Ok(folder) = self.folder().await else { return };
        if let Some(slot) = lock(&self.slots).get_mut(&folder.clone_for(url, source)) {
            slot.used_at = Instant::now();
        }
        while let Some(idle) = self.least_recently_used(MAX_IDLE) {
            if idle.clear().await.is_err() {
                return;
            }
        }
    }

    /// Waits until no other fetch uses the source's clone. The clone may be empty.
    pub async fn lease(&self, url: &str, source: &v1::Source) -> Result<Lease<'_>, Error> {
        let path = self.folder().await?.clone_for(url, source);
        let turn = {
            let mut slots = lock(&self.slots);
            slots.retain(|_, slot| slot.bytes > 0 || slot.is_in_use());
            let slot = slots.entry(path.clone()).or_insert_with(|| Slot::new(0));
            slot.used_at = Instant::now();
            slot.lock.clone()
        };
        let lease = Lease { clones: self, path, guard: turn.lock_owned().await.into() };
        lease.tidy().await?;
        Ok(lease)
    }

    fn least_recently_used(&self, min_idle: Duration) -> Option<Lease<'_>> {
        let slots = lock(&self.slots);
        let unused = slots.iter().filter(|(_, slot)| slot.bytes > 0 && !slot.is_in_use());
        let (path, slot) = unused
            .min_by_key(|(_, slot)| slot.used_at)
            .filter(|(_, slot)| slot.used_at.elapsed() >= min_idle)?;
        let guard = slot.lock.clone().try_lock_owned().ok()?.into();
        Some(Lease { clones: self, path: path.clone(), guard })
    }

    fn total_bytes(&self) -> u64 {
        lock(&self.slots).values().map(|slot| slot.bytes).sum()
    }
}

impl Lease<'_> {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The bytes that the clone takes now.
    pub fn measure(&self) -> u64 {
        size_of(&self.path)
    }

    /// Counts the clone as `bytes`, and deletes unused clones until all fit.
    pub async fn reserve(&self, bytes: u64) -> Result<(), Error> {
        self.count(bytes);
        while self.clones.total_bytes() > self.clones.max_bytes {
            let unused = self.clones.least_recently_used(Duration::ZERO);
            unused.ok_or(Error::ClonesTooLarge(self.clones.max_bytes))?.clear().await?;
        }
        Ok(())
    }

    /// Deletes the clone.
    pub async fn clear(&self) -> Result<(), Error> {
        self.count(0);
        self.change(|path| match fs::remove_dir_all(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        })
        .await
    }

    /// Deletes the locks and the unfinished packs that a killed `git` has left. Creates the clone's
    /// folder if it is absent.
    pub async fn tidy(&self) -> Result<(), Error> {
        self.change(|path| {
            create_private(path)?;
            let is_left_over = |file: &PathBuf| {
                let name = name_of(file);
                ["tmp_", ".tmp-", "shallow_"].iter().any(|prefix| name.starts_with(prefix))
                    || file.extension().is_some_and(|it| it == "lock" || it == "keep")
            };
            let files = children(path).chain(children(&path.join("objects/pack")));
            // A process that was just killed may still remove its own files.
            files.filter(is_left_over).for_each(|file| drop(fs::remove_file(file)));
            Ok(())
        })
        .await
    }

    async fn change(&self, work: fn(&Path) -> io::Result<()>) -> Result<(), Error> {
        let (path, guard) = (self.path.clone(), self.guard.clone());
        let outcome = blocking(move || {
            let _guard = guard;
            work(&path).map_err(disk_error)
        });
        let outcome = outcome.await;
        self.count(self.measure());
        outcome
    }

    fn count(&self, bytes: u64) {
        if let Some(slot) = lock(&self.clones.slots).get_mut(&self.path) {
            slot.bytes = bytes;
        }
    }
}

fn size_of(path: &Path) -> u64 {
    match fs::symlink_metadata(path) {
        Ok(folder) if folder.is_dir() => {
            BLOCK_BYTES + children(path).map(|child| size_of(&child)).sum::<u64>()
        }
        Ok(file) => file.len().max(BLOCK_BYTES),
        Err(_) => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn filled<'a>(clones: &'a Clones, url: &str) -> Result<Lease<'a>, Error> {
        let lease = clones.lease(url, &v1::Source::default()).await?;
        fs::write(lease.path().join("pack"), vec![0; 40_000]).unwrap();
        lease.reserve(lease.measure()).await?;
        tokio::time::advance(Duration::from_hours(1)).await;
        Ok(lease)
    }

    #[tokio::test(start_paused = true)]
    async fn room_is_made_from_the_least_recently_used_clone_that_is_not_in_use() {
        let clones = Clones::new(None, 100_000);
        let first = filled(&clones, "first").await.unwrap().path;
        let second = filled(&clones, "second").await.unwrap().path;
        clones.keep("first", &v1::Source::default()).await;
        let third = filled(&clones, "third").await.unwrap();
        assert!(first.exists() && !second.exists());

        let fourth = filled(&clones, "fourth").await.unwrap();
        let refusal = filled(&clones, "fifth").await.err().unwrap();
        assert!(refusal.to_string().ends_with("100000 bytes (--max-clone-disk)"));
        assert!(third.path.exists() && fourth.path.exists());
    }

    #[tokio::test(start_paused = true)]
    async fn a_clone_that_no_source_polls_is_deleted_after_a_day() {
        let clones = Clones::new(None, u64::MAX);
        let polled = filled(&clones, "polled").await.unwrap().path;
        let forgotten = filled(&clones, "forgotten").await.unwrap().path;
        tokio::time::advance(MAX_IDLE).await;
        clones.keep("polled", &v1::Source::default()).await;
        assert!(polled.exists() && !forgotten.exists());
    }
}
