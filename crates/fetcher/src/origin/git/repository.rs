//! Runs `git` on one clone, without credentials and without a network.
//!
//! A clone is a bare, shallow repository. Its refs name the commits that were fetched recently.
//! A fetch offers those commits to the server, which then leaves out their objects.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use freshet_proto::{Digest, v1};
use freshet_service::program::{self, Program, RunError};
use freshet_service::trace::Span;

use super::command;
use super::refs::is_id;
use crate::error::Error;
use crate::origin::clones::{children, disk_error};

/// After a force push the server may have lost the last commit, but still know an earlier one.
const COMMITS_PER_REF: usize = 8;
const MAX_COMMITS: usize = 64;
const MAX_PACKS: usize = 16;
/// Each fetch sends the whole list of shallow commits, and only a full repack shortens the list.
const MAX_SHALLOW_BYTES: u64 = 256 * 41;
/// So much growth is never worth a full repack.
const MIN_GROWTH_BYTES: u64 = 16 << 20;
const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// A short `--fetch-timeout` is meant for the network.
const MIN_TIMEOUT: Duration = Duration::from_mins(1);

pub struct Repository {
    git: Program,
    path: PathBuf,
    timeout: Duration,
}

/// The contents of a file, as Git names them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct GitBlob {
    pub id: String,
    pub size: usize,
}

/// A merge of packs.
pub struct Repack {
    /// Rewrite every pack, and drop the objects of commits that are no longer kept.
    is_full: bool,
    /// The room that the new pack may need.
    pub bytes: u64,
}

impl Repository {
    pub fn new(path: &Path, fetch_timeout: Duration) -> Result<Self, Error> {
        let timeout = fetch_timeout.max(MIN_TIMEOUT);
        let mut git = command::program(timeout)?;
        command::configure(&mut git, Vec::new());
        Ok(Self { git, path: path.into(), timeout })
    }

    /// Whether the clone has been used before.
    pub fn exists(&self) -> bool {
        children(&self.path).next().is_some()
    }

    /// Creates the repository, or the parts that it lacks.
    pub async fn create(&self) -> Result<(), Error> {
        self.run(&["init", "--quiet", "--bare", "--template="], b"", MAX_MESSAGE_BYTES).await?;
        Ok(())
    }

    /// Checks every object, so call this only after a failure.
    pub async fn is_damaged(&self) -> bool {
        let check = self.run_long(&["fsck", "--no-dangling", "--no-progress"], b"", 1 << 20).await;
        check.is_err_and(|error| matches!(error, Error::Protocol(_)) || is_too_large(&error))
    }

    /// Returns the standard output. A failure of Git is an [`Error::Protocol`].
    pub async fn run(&self, words: &[&str], input: &[u8], limit: usize) -> Result<Vec<u8>, Error> {
        command::within(self.timeout, self.run_long(words, input, limit)).await
    }

    async fn run_long(&self, words: &[&str], input: &[u8], limit: usize) -> Result<Vec<u8>, Error> {
        let mut args = vec![OsStr::new("--git-dir"), self.path.as_os_str()];
        args.extend(words.iter().map(OsStr::new));
        match self.git.output(&args, input, limit).await {
            Err(RunError::Failed(_)) => Err(unreadable()),
            outcome => Ok(outcome?),
        }
    }

    /// The commit of the last fetch, which was of `name`.
    pub async fn fetched_commit(&self, name: &str) -> Result<String, Error> {
        match self.run(&["rev-parse", "--verify", "FETCH_HEAD^{commit}"], b"", 100).await {
            Ok(id) => Ok(String::from_utf8_lossy(&id).trim().into()),
            Err(Error::Protocol(_)) => Err(Error::Protocol(format!("{name} is not a commit"))),
            Err(error) => Err(error),
        }
    }

    /// The annotated tag of the last fetch, which was of `name`.
    ///
    /// A tag that has another name in it does not count. Otherwise whoever can push could present an
    /// old signed tag as a new version.
    pub async fn fetched_tag(&self, name: &str) -> Result<Option<String>, Error> {
        let Some(name) = name.strip_prefix("refs/tags/") else { return Ok(None) };
        let object = self.run(&["cat-file", "--batch"], b"FETCH_HEAD\n", MAX_MESSAGE_BYTES).await?;
        let object = String::from_utf8_lossy(&object);
        // The lines are `ID tag SIZE`, `object ID`, `type commit` and `tag NAME`.
        let mut lines = object.lines();
        let id =
            lines.next().and_then(|line| line.split_once(" tag ")).map(|(id, _)| id.to_owned());
        Ok(id.filter(|_| lines.nth(2).and_then(|line| line.strip_prefix("tag ")) == Some(name)))
    }

    pub async fn describe(&self, id: &str) -> Result<v1::Commit, Error> {
        let words = ["rev-list", "--max-count=1", "--format=%an%n%B", id];
        let text = match self.run(&words, b"", MAX_MESSAGE_BYTES).await {
            Err(error) if is_too_large(&error) => Vec::new(),
            outcome => outcome?,
        };
        let text = String::from_utf8_lossy(&text);
        // The first line repeats the id.
        let mut lines = text.lines().skip(1);
        let author = printable(lines.next().unwrap_or_default(), 100);
        let subject = lines.find(|line| !line.trim().is_empty()).unwrap_or_default();
        Ok(v1::Commit { id: id.into(), subject: printable(subject, 200), author })
    }

    /// The blobs with these ids, in order and each once. `None` if one is not a blob of this clone.
    pub async fn find_blobs(&self, ids: &[String]) -> Result<Option<Vec<GitBlob>>, Error> {
        let ids: BTreeSet<_> = ids.iter().map(String::as_str).collect();
        let input = ids.iter().fold(String::new(), |input, id| input + id + "\n");
        let words = ["cat-file", "--buffer", "--batch-check"];
        let output = self.run(&words, input.as_bytes(), 2 * input.len()).await?;
        let output = String::from_utf8_lossy(&output);
        let mut lines = output.lines();
        let found = ids.into_iter().map(|id| {
            let size = lines.next()?.strip_prefix(id)?.strip_prefix(" blob ")?.parse().ok()?;
            Some(GitBlob { id: id.into(), size })
        });
        Ok(found.collect())
    }

    pub fn has_commit(&self, id: &str) -> bool {
        self.kept().iter().any(|(commit, _)| commit == id)
    }

    /// Keeps `id` as the newest commit of the ref `name`, and forgets the oldest commits.
    pub fn keep(&self, name: &str, id: &str) -> Result<(), Error> {
        let newest = (id.to_owned(), Digest::of(name).hex()[..16].to_owned());
        let earlier = self.kept().into_iter().filter(|kept| *kept != newest);
        let mut counts = HashMap::new();
        let kept = [newest.clone()].into_iter().chain(earlier).filter(|(_, group)| {
            *counts.entry(group.clone()).and_modify(|count| *count += 1).or_insert(1)
                <= COMMITS_PER_REF
        });
        let text = kept.take(MAX_COMMITS).fold(String::new(), |mut text, (commit, group)| {
            let _ = writeln!(text, "{commit} refs/kept/{group}/{commit}");
            text
        });
        let new = self.path.join("packed-refs.lock");
        fs::write(&new, text)
            .and_then(|()| fs::rename(&new, self.path.join("packed-refs")))
            .map_err(disk_error)
    }

    /// Each kept commit and the hash of its ref's name, newest first.
    fn kept(&self) -> Vec<(String, String)> {
        let text = fs::read_to_string(self.path.join("packed-refs")).unwrap_or_default();
        let parse = |line: &str| {
            let (commit, name) = line.split_once(" refs/kept/").filter(|(id, _)| is_id(id))?;
            Some((commit.into(), name.split_once('/')?.0.into()))
        };
        text.lines().filter_map(parse).collect()
    }

    /// Each fetch adds a pack. Small packs are merged often, and the large pack only when the clone
    /// has grown by half.
    pub fn due_repack(&self) -> Option<Repack> {
        let size = |path: PathBuf| fs::metadata(path).map_or(0, |file| file.len());
        let packs: Vec<_> = children(&self.path.join("objects/pack"))
            .filter(|path| path.extension().is_some_and(|extension| extension == "pack"))
            .map(size)
            .collect();
        let (total, largest) = (packs.iter().sum::<u64>(), *packs.iter().max()?);
        let growth = total - largest;
        if growth > MIN_GROWTH_BYTES.max(largest / 2)
            || size(self.path.join("shallow")) > MAX_SHALLOW_BYTES
        {
            Some(Repack { is_full: true, bytes: total })
        } else {
            // The largest pack is merged too if it is less than twice the size of the others.
            let bytes = total.min(3 * growth);
            (packs.len() > MAX_PACKS).then_some(Repack { is_full: false, bytes })
        }
    }

    pub async fn repack(&self, repack: &Repack) -> Result<(), Error> {
        let which = if repack.is_full { "-a" } else { "--geometric=2" };
        let words = ["repack", "--quiet", "-d", "-n", which];
        let run = self.run_long(&words, b"", MAX_MESSAGE_BYTES);
        Span::child("git repack").try_run(run, |error| error.reason().as_str()).await.map(drop)
    }
}

pub fn unreadable() -> Error {
    Error::Protocol("git cannot read the objects that it has fetched".into())
}

/// Whether Git was stopped because its output passed the limit.
pub fn is_too_large(error: &Error) -> bool {
    matches!(error, Error::Program(RunError::Aborted(program::Error::TooLarge(..))))
}

/// Removes the characters that could move a terminal's cursor, or reverse the text after them.
fn printable(text: &str, max_chars: usize) -> String {
    let is_shown = |c: &char| {
        !c.is_control() && !matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.trim().replace('\t', " ").chars().filter(is_shown).take(max_chars).collect()
}
