//! What only Git knows about a checkout. A folder need not be a Git repository, and Git need not
//! be installed.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use freshet_manifest::{Listing, ListingEntry};
use tokio::process::Command;

const TIMEOUT: Duration = Duration::from_secs(30);
/// The mode of a submodule in Git's index.
const GITLINK: &str = "160000 ";

/// The URLs of the remotes, but not of those on this machine.
pub async fn remotes(folder: &Path) -> Vec<String> {
    let output = run(folder, &["config", "--local", "-z", "--get-regexp", r"^remote\..*\.url$"]);
    let output = output.await.unwrap_or_default();
    let urls = output.split('\0').filter_map(|entry| Some(entry.split_once('\n')?.1));
    urls.filter(|url| url.contains(':') && !url.starts_with("file:")).map(Into::into).collect()
}

/// The names of the local branches, and of those of the remotes.
pub async fn branches(folder: &Path) -> Vec<String> {
    let output =
        run(folder, &["for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes"]);
    let output = output.await.unwrap_or_default();
    let names = output.lines().filter_map(|name| match name.strip_prefix("refs/remotes/") {
        Some(rest) => Some(rest.split_once('/')?.1),
        None => name.strip_prefix("refs/heads/"),
    });
    names.map(Into::into).collect()
}

/// The files that are neither tracked nor to be tracked.
pub async fn ignored(folder: &Path) -> Vec<String> {
    let output =
        run(folder, &["ls-files", "--others", "--ignored", "--exclude-standard", "-z"]).await;
    output.unwrap_or_default().split_terminator('\0').map(Into::into).collect()
}

/// The commit of each submodule in the index, by path. `None` if the index cannot be read.
pub async fn submodules(folder: &Path) -> Option<BTreeMap<String, String>> {
    let output = run(folder, &["ls-files", "--stage", "-z"]).await?;
    let links = output.split('\0').filter_map(|entry| {
        let (fields, path) = entry.strip_prefix(GITLINK)?.split_once('\t')?;
        Some((path.into(), fields.split(' ').next()?.into()))
    });
    Some(links.collect())
}

/// The entries of the commit that is checked out, with Git's ids. `None` if a name is not UTF-8.
pub async fn head(folder: &Path) -> Option<Listing> {
    let output = run(folder, &["ls-tree", "-r", "-l", "-z", "--full-tree", "HEAD"]).await?;
    let entries = output.split_terminator('\0').map(|entry| {
        let (fields, path) = entry.split_once('\t').filter(|_| !entry.contains('\u{fffd}'))?;
        let entry = match fields.split_whitespace().collect::<Vec<_>>()[..] {
            ["160000", _, commit, _] => ListingEntry::Submodule(commit.into()),
            ["120000", ..] => {
                ListingEntry::Link(folder.join(path).read_link().ok()?.to_str()?.into())
            }
            [_, _, id, size] => ListingEntry::Deferred { id: id.into(), size: size.parse().ok()? },
            _ => return None,
        };
        Some((path.to_owned(), entry))
    });
    entries.collect()
}

/// The compressed size of the files of the commit that is checked out.
pub async fn stored_size(folder: &Path) -> Option<u64> {
    run(folder, &["rev-list", "--objects", "--disk-usage", "HEAD^{tree}"])
        .await?
        .trim()
        .parse()
        .ok()
}

async fn run(folder: &Path, arguments: &[&str]) -> Option<String> {
    // Otherwise Git would answer for a repository further up.
    if !folder.join(".git").exists() {
        return None;
    }
    let mut git = Command::new("git");
    git.args(["-c", "core.fsmonitor=false"]).args(arguments).current_dir(folder);
    // In a Git hook, these name the hook's repository.
    for variable in ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"] {
        git.env_remove(variable);
    }
    git.stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(TIMEOUT, git.output()).await.ok()?.ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into())
}
