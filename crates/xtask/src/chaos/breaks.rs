//! Mistakes that the run must find. Each is an edit to a copy of the source, so that no build of the
//! product has a switch for it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::{cargo, root};

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Break {
    /// Believe a head that was confirmed in another epoch
    Backwards,
    /// Prune everything while the source does not answer
    Deletes,
    /// Prune nothing
    Orphans,
    /// Repair no drift
    Stale,
    /// Write the status each second
    Noisy,
    /// Write without the Lease
    Usurps,
}

impl Break {
    pub fn symptom(self) -> &'static str {
        match self {
            Self::Backwards => "went back",
            Self::Deletes => "deleted while it was wanted",
            Self::Orphans => "is orphaned",
            Self::Stale => "not converged",
            Self::Noisy => "not silent",
            Self::Usurps => "does not lead",
        }
    }

    /// A file under `crates`, a text in it, and what takes its place.
    fn edits(self) -> &'static [[&'static str; 3]] {
        match self {
            Self::Backwards => &[
                [
                    "reconciler/src/feed/index.rs",
                    "position.epoch == self.epoch",
                    "!position.epoch.is_empty()",
                ],
                [
                    "reconciler/src/feed/index.rs",
                    "known.sequence >= position.sequence",
                    "known.sequence + position.sequence > 0",
                ],
            ],
            Self::Deletes => &[[
                "lifecycle/src/next.rs",
                "{ PruneScope::Unwanted }",
                "{ if situation.source.offered.is_some() { PruneScope::Unwanted } else { PruneScope::Everything } }",
            ]],
            Self::Orphans => &[[
                "apply/src/applier/prune.rs",
                "if held.is_some() {",
                "if scope != PruneScope::Everything {",
            ]],
            Self::Stale => {
                &[["apply/src/decision.rs", "_ => Decision::Inspect,", "_ => Decision::Nothing,"]]
            }
            Self::Usurps => &[
                [
                    "reconciler/src/election.rs",
                    "Some(Err(free_at)) => free_at,",
                    "Some(Err(_)) => { self.cluster.fence().set(began + self.duration * 100); return began + self.duration * 100; }",
                ],
                [
                    "reconciler/src/election.rs",
                    "Ok(Some(None)) | Err(_) => break,",
                    "Ok(Some(None)) | Err(_) => {}",
                ],
            ],
            Self::Noisy => &[
                [
                    "reconciler/src/worker.rs",
                    ".chain(reconnected_at)",
                    ".chain(reconnected_at).chain([Instant::now() + SLOW_PASS / 2])",
                ],
                [
                    "lifecycle/src/report/status.rs",
                    "status.last_handled_refresh.clone_from(&observation.handled_refresh);",
                    "status.last_handled_refresh = Some(now.timestamp.to_string());",
                ],
            ],
        }
    }

    /// In a target folder of its own, where no test can pick it up.
    pub fn build(self) -> Result<PathBuf> {
        let (copy, target) =
            (root().join("target/broken/source"), root().join("target/broken/target"));
        let _ = fs::remove_dir_all(&copy);
        fs::create_dir_all(&copy)?;
        let files = ["Cargo.toml", "Cargo.lock", "README.md", "crates", "tests"];
        ensure!(
            Command::new("cp")
                .arg("-R")
                .args(files)
                .arg(&copy)
                .current_dir(root())
                .status()?
                .success(),
            "cannot copy the source"
        );
        for [file, before, after] in self.edits() {
            let path = copy.join("crates").join(file);
            fs::write(&path, fs::read_to_string(&path)?.replace(before, after))?;
        }
        let mut build = cargo::command();
        build.current_dir(&copy).env("CARGO_TARGET_DIR", target);
        cargo::build_with(build, "dev")
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;

    #[test]
    fn each_edit_still_has_its_one_place() {
        for [file, before, _] in Break::value_variants().iter().flat_map(|it| it.edits()) {
            assert_eq!(
                fs::read_to_string(root().join("crates").join(file))
                    .unwrap()
                    .matches(before)
                    .count(),
                1,
                "{file}: {before}"
            );
        }
    }
}
