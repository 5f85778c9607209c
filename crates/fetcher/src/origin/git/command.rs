//! The settings and the deadlines that every run of `git` has.

use std::time::Duration;

use freshet_service::program::{self, Program};

use crate::error::Error;

/// No run takes longer than this many times `--fetch-timeout`, even while data keeps arriving.
const TIMEOUT_FACTOR: u32 = 30;

const SETTINGS: [(&str, &str); 17] = [
    ("protocol.allow", "never"),
    ("protocol.https.allow", "always"),
    ("protocol.ssh.allow", "always"),
    // Freshet follows redirects itself, so that the address guard checks each hop.
    ("http.followRedirects", "false"),
    ("ssh.variant", "ssh"),
    ("core.hooksPath", "/dev/null"),
    // Keep each download as one pack, so that a clone has few files and is quick to measure.
    ("fetch.unpackLimit", "1"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("repack.writeBitmaps", "false"),
    // Git's processes count against the fetcher's memory. By default they map whole packs, cache
    // 96 MiB for each processor, and read files of up to 512 MiB in one piece.
    ("core.packedGitLimit", "32m"),
    ("core.packedGitWindowSize", "1m"),
    ("core.deltaBaseCacheLimit", "16m"),
    ("core.bigFileThreshold", "1m"),
    ("pack.threads", "1"),
    ("pack.window", "0"),
    // Freshet writes the refs of a clone itself, as the file `packed-refs`.
    ("init.defaultRefFormat", "files"),
];

/// `git`, with the longest deadline. Call [`configure`] before running it.
pub fn program(fetch_timeout: Duration) -> Result<Program, Error> {
    Ok(Program::find("git", fetch_timeout.saturating_mul(TIMEOUT_FACTOR))?)
}

/// Passes settings in the environment, because every user of the machine can read a command line,
/// and because no credential may be written into a clone.
pub fn configure(git: &mut Program, more: Vec<(&'static str, String)>) {
    git.set("GIT_CONFIG_COUNT", (SETTINGS.len() + more.len()).to_string());
    let common = SETTINGS.into_iter().map(|(key, value)| (key, value.to_owned()));
    for (number, (key, value)) in common.chain(more).enumerate() {
        git.set(&format!("GIT_CONFIG_KEY_{number}"), key);
        git.set(&format!("GIT_CONFIG_VALUE_{number}"), value);
    }
    git.set("GIT_CONFIG_NOSYSTEM", "1");
    git.set("GIT_TERMINAL_PROMPT", "0");
    git.set("PATH", std::env::var("PATH").unwrap_or_default());
}

/// Gives `run` a shorter deadline than its program has.
pub async fn within<T>(
    limit: Duration,
    run: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    tokio::time::timeout(limit, run).await.map_err(|_| program::Error::Timeout("git", limit))?
}
