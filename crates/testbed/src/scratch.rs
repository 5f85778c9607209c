//! Temporary folders and process groups, which are removed even if the test is killed.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result};

/// Waits for its input to close, then kills a process group and deletes a folder.
const REAPER: &str =
    r#"read -r _; kill -s KILL -- "-$1"; rm -rf -- "$2" || { sleep 1; rm -rf -- "$2"; }"#;

/// A temporary folder and a process group, which end together.
///
/// A destructor runs neither for a static nor after a signal, so the cleaning is done by another
/// process, which notices that its pipe from this one has closed.
#[derive(Clone)]
pub struct Scratch(Arc<Inner>);

struct Inner {
    folder: PathBuf,
    /// Leads the group, so that its id cannot pass to a stranger.
    anchor: Child,
    reaper: Child,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("freshet-").tempdir()?.keep();
        // Each in a group of its own, out of reach of the terminal's Ctrl-C.
        let detached = |command: &mut Command| {
            command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
        };
        let anchor = detached(Command::new("sleep").arg("2147483647").stdin(Stdio::null()))?;
        let mut reaper = Command::new("sh");
        reaper
            .args(["-c", REAPER, "reaper"])
            .arg(anchor.id().to_string())
            .arg(&folder)
            .stdin(Stdio::piped());
        let reaper = detached(&mut reaper)?;
        Ok(Self(Arc::new(Inner { folder, anchor, reaper })))
    }

    pub fn path(&self) -> &Path {
        &self.0.folder
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path().join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    pub(crate) fn group(&self) -> Result<i32> {
        Ok(self.0.anchor.id().try_into()?)
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.reaper.wait();
        let _ = self.anchor.wait();
    }
}
