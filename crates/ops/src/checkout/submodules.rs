//! Finds the submodules of a checkout, so that one that is not checked out is never an empty folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use freshet_manifest::join_path;

use super::git;

/// The submodules of one repository by path, each with its commit if that is known.
pub struct Submodules(BTreeMap<String, Option<String>>);

impl Submodules {
    /// Asks Git's index, because `.gitmodules` may name a folder that is no longer a submodule. For
    /// a folder that was exported from Git, there is only `.gitmodules`.
    pub async fn of(folder: &Path) -> Self {
        let file = folder.join(".gitmodules");
        if !file.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
            return Self(BTreeMap::new());
        }
        if let Some(found) = git::submodules(folder).await {
            return Self(found.into_iter().map(|(path, commit)| (path, Some(commit))).collect());
        }
        let text = fs::read(file).unwrap_or_default();
        Self(paths_in(&String::from_utf8_lossy(&text)).map(|path| (path, None)).collect())
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, Option<&String>)> {
        self.0.iter().map(|(path, commit)| (path, commit.as_ref()))
    }
}

/// Whether `path` is a folder with files, and no link leads there from `top`.
pub fn is_checked_out(top: &Path, path: &str) -> bool {
    let folder = top.join(path);
    let has_files =
        |entries: fs::ReadDir| entries.flatten().any(|entry| entry.file_name() != ".git");
    folder.canonicalize().is_ok_and(|real| real == folder)
        && fs::read_dir(folder).is_ok_and(has_files)
}

fn paths_in(gitmodules: &str) -> impl Iterator<Item = String> {
    gitmodules.lines().filter_map(|line| {
        let (_, value) = line.split_once('=').filter(|(key, _)| key.trim() == "path")?;
        join_path("", value.trim().trim_matches('"')).filter(|path| !path.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_submodule_is_never_outside_its_repository() {
        let text = "[submodule \"a\"]\n\tpath = app/more/\n\turl = ../more\n\
            path = \"a b\"\npath = ../out\npath = /etc\npath = .\n";
        assert_eq!(paths_in(text).collect::<Vec<_>>(), ["app/more", "a b"]);
    }
}
