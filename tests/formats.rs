//! What earlier builds stored: each folder of `tests/formats` must open whole.
//!
//! With `FRESHET_NEW_FIXTURES=NAME`, each test first writes its files into the folder NAME. A file
//! that exists is never replaced. The fixtures say what they hold, so the scenes that write them
//! may change.

mod cache;
mod record;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/formats")
}

/// The folder to write, if one is asked for.
fn new_folder() -> Option<PathBuf> {
    Some(root().join(std::env::var_os("FRESHET_NEW_FIXTURES").filter(|name| !name.is_empty())?))
}

fn save(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = File::create_new(path)
        .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
    file.write_all(bytes.as_ref()).unwrap();
}

fn load(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Oldest first, and never none.
fn folders() -> Vec<PathBuf> {
    let entries = fs::read_dir(root()).unwrap().map(|entry| entry.unwrap().path());
    let mut folders: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    folders.sort();
    assert_eq!(folders.first(), Some(&root().join("1")));
    folders
}

fn assert_has_fixtures(format: u64) {
    assert!(
        root().join(format.to_string()).is_dir(),
        "this build writes format {format}: run these tests with FRESHET_NEW_FIXTURES={format}"
    );
}
