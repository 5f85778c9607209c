//! Values from files that may be replaced while the process runs, as mounted Secrets are.
//!
//! There is no background task. [`Reloaded::get`] reads the files again, at most once a second.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use crate::sync::lock;

/// Files are read when their value is used, but no more often than this.
const RECHECK: Duration = Duration::from_secs(1);

/// A file cannot be read or parsed. The message never quotes the file's content.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot use {files}: {why}")]
pub struct Error {
    files: String,
    why: String,
}

/// Makes a value from the contents of the files, given in the order of their paths.
pub type Parse<T> = fn(&[Vec<u8>]) -> Result<T, String>;

/// A value that follows the files it was parsed from.
pub struct Reloaded<T> {
    paths: Vec<PathBuf>,
    parse: Parse<T>,
    state: Mutex<State<T>>,
}

struct State<T> {
    value: Arc<T>,
    /// What was last read, whether or not it could be used.
    contents: Result<Vec<Vec<u8>>, String>,
    read_at: Instant,
}

impl<T> Reloaded<T> {
    /// Reads and parses the files for the first time.
    pub fn open(paths: Vec<PathBuf>, parse: Parse<T>) -> Result<Self, Error> {
        let contents = read(&paths);
        let value = load(&paths, parse, &contents)?.into();
        Ok(Self {
            paths,
            parse,
            state: Mutex::new(State { value, contents, read_at: Instant::now() }),
        })
    }

    /// The current value. If the files cannot be used now, as when a new certificate lies beside
    /// the old key, the last good value is returned.
    pub fn get(&self) -> Arc<T> {
        let mut state = lock(&self.state);
        if state.read_at.elapsed() >= RECHECK {
            let contents = read(&self.paths);
            if contents != state.contents {
                match load(&self.paths, self.parse, &contents) {
                    Ok(value) => {
                        state.value = value.into();
                        tracing::info!("reloaded {}", names(&self.paths));
                    }
                    Err(error) => {
                        tracing::warn!("{error}; the previously loaded content stays in use");
                    }
                }
            }
            (state.contents, state.read_at) = (contents, Instant::now());
        }
        state.value.clone()
    }
}

/// A [`Parse`] function for a token or a password: the first line that is not blank.
pub fn first_line(contents: &[Vec<u8>]) -> Result<String, String> {
    let text = str::from_utf8(contents.first().map_or(&[], Vec::as_slice));
    let text = text.map_err(|_| "the file is not UTF-8")?.trim_start_matches('\u{feff}');
    Ok(text.lines().find(|line| !line.trim().is_empty()).ok_or("the file is empty")?.into())
}

fn read(paths: &[PathBuf]) -> Result<Vec<Vec<u8>>, String> {
    paths.iter().map(|path| std::fs::read(path).map_err(|error| error.to_string())).collect()
}

fn load<T>(
    paths: &[PathBuf],
    parse: Parse<T>,
    contents: &Result<Vec<Vec<u8>>, String>,
) -> Result<T, Error> {
    let value = contents.as_deref().map_err(Clone::clone).and_then(parse);
    value.map_err(|why| Error { files: names(paths), why })
}

fn names(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(" and ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_new_file_is_used_and_a_bad_one_leaves_the_last_value() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("token");
        std::fs::write(&path, "\u{feff}one\r\nold\r\n").unwrap();
        let token = Reloaded::open(vec![path.clone()], first_line).unwrap();
        assert_eq!(*token.get(), "one");
        for (written, expected) in
            [(Some("two"), "two"), (Some("\n"), "two"), (None, "two"), (Some("three\n"), "three")]
        {
            written
                .map_or_else(|| std::fs::remove_file(&path), |text| std::fs::write(&path, text))
                .unwrap();
            tokio::time::advance(RECHECK).await;
            assert_eq!(*token.get(), expected);
        }
    }
}
