//! A memory limit as a container has it: a cgroup, with no swap. Making one needs root.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

const V1: &str = "/sys/fs/cgroup/memory";
const V2: &str = "/sys/fs/cgroup";

/// A cgroup of its own. Dropping it kills the processes in it, and removes it.
pub struct MemoryCap {
    folder: PathBuf,
    is_v1: bool,
}

impl MemoryCap {
    pub fn new(bytes: usize) -> Result<Self> {
        let is_v1 = Path::new(V1).join("memory.limit_in_bytes").exists();
        let needs = "cannot make a memory cgroup: this needs root, and a writable /sys/fs/cgroup";
        let parent = parent(is_v1).context(needs)?;
        let folder = tempfile::Builder::new().prefix("freshet-").tempdir_in(parent);
        let cap = Self { folder: folder.context(needs)?.keep(), is_v1 };
        let limit = bytes.to_string();
        if is_v1 {
            cap.set("memory.limit_in_bytes", &limit)?;
            cap.set("memory.swappiness", "0")?;
        } else {
            cap.set("memory.max", &limit)?;
            // A kernel that is built without swap has no such file.
            if cap.folder.join("memory.swap.max").exists() {
                cap.set("memory.swap.max", "0")?;
            }
        }
        Ok(cap)
    }

    /// A shell command that moves the shell into the cgroup.
    pub fn enter(&self) -> String {
        format!("echo $$ >'{}/cgroup.procs'", self.folder.display())
    }

    /// The memory that the kernel cannot reclaim now. It leaves out the cache of files on a disk.
    pub fn used(&self) -> Result<usize> {
        let own = self.read("memory.stat", if self.is_v1 { "rss" } else { "anon" })?;
        Ok(own + self.read("memory.stat", "shmem")?)
    }

    /// How many processes the kernel has killed for passing the limit.
    pub fn kills(&self) -> Result<usize> {
        self.read(if self.is_v1 { "memory.oom_control" } else { "memory.events" }, "oom_kill")
    }

    fn set(&self, file: &str, value: &str) -> Result<()> {
        fs::write(self.folder.join(file), value).with_context(|| format!("cannot set {file}"))
    }

    fn read(&self, file: &str, key: &str) -> Result<usize> {
        let text = fs::read_to_string(self.folder.join(file))?;
        let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' '));
        Ok(value.with_context(|| format!("{file} has no {key}"))?.parse()?)
    }
}

/// This process's cgroup, so that its limits still count. In version 2, a cgroup with processes
/// cannot limit cgroups below it, so there it is the nearest ancestor that can.
fn parent(is_v1: bool) -> Result<PathBuf> {
    let (root, mark) = if is_v1 { (V1, ":memory:/") } else { (V2, "0::/") };
    let own = fs::read_to_string("/proc/self/cgroup")?;
    let own = own.lines().find_map(|line| line.split_once(mark)).context("no memory cgroup")?.1;
    let can_limit = |folder: &&Path| {
        let controllers = fs::read_to_string(folder.join("cgroup.subtree_control"));
        (is_v1 && folder.is_dir()) || controllers.is_ok_and(|names| names.contains("memory"))
    };
    let own = Path::new(root).join(own);
    Ok(own.ancestors().find(can_limit).context("no cgroup has the memory controller")?.into())
}

impl Drop for MemoryCap {
    fn drop(&mut self) {
        for _ in 0..100 {
            if fs::remove_dir(&self.folder).is_ok() {
                return;
            }
            let left = fs::read_to_string(self.folder.join("cgroup.procs")).unwrap_or_default();
            let kill = ["-c", r#"kill -s KILL "$@" 2>/dev/null"#, "kill"];
            let _ = Command::new("sh").args(kill).args(left.lines()).status();
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}
