//! A fixture is the file `<release>/<case>.jsonl` in this folder, with one [`Entry`] on each line.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Entry {
    /// The binary that wrote the objects.
    RecordedWith { version: String, digest: String },
    /// An object as etcd held it.
    Object { key: String, value: Value },
    /// A file that the origin served.
    File { path: String, base64: String },
    /// The repository that the origin served, from `git fast-export`.
    Git(String),
}

pub struct Fixture {
    release: String,
    case: String,
}

impl Fixture {
    pub fn new(release: &str, case: &str) -> Self {
        Self { release: release.into(), case: case.into() }
    }

    /// Holds the Component and its record. No two fixtures share a namespace.
    pub fn namespace(&self) -> String {
        format!("upgrade-{}-{}", self.case, self.release.replace('.', "-"))
    }

    pub fn exists(&self) -> bool {
        self.path().exists()
    }

    pub fn load(&self) -> Vec<Entry> {
        let text = fs::read_to_string(self.path()).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn save(&self, entries: &[Entry]) {
        fs::create_dir_all(root().join(&self.release)).unwrap();
        let mut file = File::create_new(self.path()).unwrap();
        for entry in entries {
            writeln!(file, "{}", serde_json::to_string(entry).unwrap()).unwrap();
        }
    }

    fn path(&self) -> PathBuf {
        root().join(&self.release).join(format!("{}.jsonl", self.case))
    }
}

/// The fixtures of a case, one for each release that recorded it. There is at least one.
pub fn all_of(case: &str) -> Vec<Fixture> {
    let releases = fs::read_dir(root()).unwrap().map(|entry| entry.unwrap().file_name());
    let fixtures = releases.map(|release| Fixture::new(release.to_str().unwrap(), case));
    let fixtures: Vec<_> = fixtures.filter(Fixture::exists).collect();
    assert!(
        !fixtures.is_empty(),
        "the case {case} has no fixture: docs/development.md says how to record one"
    );
    fixtures
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/upgrades")
}
