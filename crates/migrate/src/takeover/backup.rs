//! The files with a copy of all that a takeover removes or changes. Each cluster has one.

use std::collections::BTreeSet;
use std::fs::{OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;

use super::error::TakeoverFailure;

/// Only the owner may read a file, because it has Secrets.
const MODE: u32 = 0o600;
/// The server refuses these in a new object, or they would name objects that are gone.
const SERVER_FIELDS: [&str; 6] = [
    "creationTimestamp",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "uid",
];

pub struct Backup {
    path: PathBuf,
    /// Whether the user has named the file.
    is_named: bool,
    saves_all: bool,
    is_dry_run: bool,
    /// The UIDs of what is saved. Only the first copy of an object is as it was.
    saved: BTreeSet<String>,
    announced: BTreeSet<PathBuf>,
}

impl Backup {
    pub fn new(path: Option<PathBuf>, is_dry_run: bool) -> Self {
        let now = humantime::format_rfc3339_seconds(SystemTime::now())
            .to_string()
            .replace([':', '-'], "");
        Self {
            is_named: path.is_some(),
            path: path.unwrap_or_else(|| format!("freshet-takeover-{now}.yaml").into()),
            saves_all: true,
            is_dry_run,
            saved: BTreeSet::new(),
            announced: BTreeSet::new(),
        }
    }

    /// Saves only what a takeover must not go on without.
    pub fn only_if_needed(is_dry_run: bool) -> Self {
        Self { saves_all: false, ..Self::new(None, is_dry_run) }
    }

    /// Returns once `objects` are on the disk. `cluster` names another cluster that they are in. If the
    /// objects are not needed and the user has named no file, a failure is only reported.
    pub fn save(
        &mut self,
        objects: &[Value],
        cluster: Option<&str>,
        is_needed: bool,
        say: &mut dyn FnMut(String),
    ) -> Result<(), TakeoverFailure> {
        let uid = |object: &Value| object["metadata"]["uid"].to_string();
        let new: Vec<_> = objects.iter().filter(|it| !self.saved.contains(&uid(it))).collect();
        if new.is_empty() || !is_needed && !self.saves_all {
            return Ok(());
        }
        let path = cluster
            .map_or_else(|| self.path.clone(), |it| self.path.with_extension(format!("{it}.yaml")));
        let name = path.display().to_string();
        let line = match if self.is_dry_run { Ok(()) } else { append(&path, &new) } {
            Err(error) if is_needed || self.is_named => {
                return Err(TakeoverFailure::Backup(name, error));
            }
            Err(error) => format!("no backup, because {name} cannot be written: {error}"),
            Ok(()) => {
                self.saved.extend(new.into_iter().map(uid));
                format!("the backup may have secret values, so keep it out of Git: {name}")
            }
        };
        if self.announced.insert(path) {
            say(line);
        }
        Ok(())
    }
}

/// An existing file is added to.
fn append(path: &Path, objects: &[&Value]) -> io::Result<()> {
    let mut file = OpenOptions::new().create(true).append(true).mode(MODE).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    file.set_permissions(Permissions::from_mode(MODE))?;
    for mut object in objects.iter().copied().cloned() {
        if let Value::Object(metadata) = &mut object["metadata"] {
            metadata.retain(|key, _| !SERVER_FIELDS.contains(&&**key));
        }
        if let Value::Object(fields) = &mut object {
            fields.remove("status");
        }
        file.write_all(format!("\n---\n{}", freshet_manifest::to_yaml(&object)).as_bytes())?;
    }
    file.sync_all()
}
