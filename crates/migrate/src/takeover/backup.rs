//! The file with a copy of all that a takeover removes. `kubectl create -f` puts that back.

use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;
use std::time::SystemTime;

use serde_json::Value;

use super::error::TakeoverFailure;

/// Only the owner may read the file, because it has Secrets.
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
    file: Option<File>,
    is_announced: bool,
}

impl Backup {
    pub fn new(path: Option<PathBuf>, is_dry_run: bool) -> Self {
        let now = humantime::format_rfc3339_seconds(SystemTime::now())
            .to_string()
            .replace([':', '-'], "");
        let is_named = path.is_some();
        let path = path.unwrap_or_else(|| format!("freshet-takeover-{now}.yaml").into());
        Self { path, is_named, saves_all: true, is_dry_run, file: None, is_announced: false }
    }

    /// Saves only what a takeover must not go on without.
    pub fn only_if_needed(is_dry_run: bool) -> Self {
        Self { saves_all: false, ..Self::new(None, is_dry_run) }
    }

    /// Returns once `objects` are on the disk. An existing file is added to. If the objects are not
    /// needed and the user has named no file, a failure is only reported.
    pub fn save(
        &mut self,
        objects: &[Value],
        is_needed: bool,
        say: &mut dyn FnMut(String),
    ) -> Result<(), TakeoverFailure> {
        if objects.is_empty() || !is_needed && !self.saves_all {
            return Ok(());
        }
        let path = self.path.display().to_string();
        let line = match self.append(objects) {
            Err(error) if is_needed || self.is_named => {
                return Err(TakeoverFailure::Backup(path, error));
            }
            Err(error) => format!("no backup, because {path} cannot be written: {error}"),
            Ok(()) => format!("saving what is removed to {path}"),
        };
        if !std::mem::replace(&mut self.is_announced, true) {
            say(line);
        }
        Ok(())
    }

    fn append(&mut self, objects: &[Value]) -> io::Result<()> {
        if self.is_dry_run {
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            None => self
                .file
                .insert(OpenOptions::new().create(true).append(true).mode(MODE).open(&self.path)?),
        };
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        file.set_permissions(Permissions::from_mode(MODE))?;
        for mut object in objects.iter().cloned() {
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
}
