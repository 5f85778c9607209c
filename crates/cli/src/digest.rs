//! `freshet digest`: prints the digest that a source with the given files will have.
//!
//! The files are packed in the same way as the fetcher packs them, so both get the same digest.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use freshet_manifest::{Content, Limits};
use freshet_ops::checkout::index_if_too_large;
use freshet_proto::Digest;
use freshet_service::flag::UnpackArgs;

use crate::output;

/// The flags of `freshet digest`.
#[derive(clap::Args)]
pub struct Args {
    /// The files and archives of a release or an OCI artifact, or one folder with the content of a
    /// Git repository
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    unpack: UnpackArgs,
}

impl Args {
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        let limits = Limits {
            unpacked_bytes: self.unpack.max_unpacked_size,
            files: self.unpack.max_files,
            ..Limits::default()
        };
        if let [folder] = &self.files[..]
            && let Some(index) = index_if_too_large(folder, &limits).await
        {
            return output::print(&format!("{}\n", Digest::of(index)));
        }
        let content = match &self.files[..] {
            [folder] if folder.is_dir() => {
                let is_checkout = [".git", ".gitmodules"].iter().any(|it| folder.join(it).exists());
                let mut found = FolderContent { is_checkout, ..FolderContent::default() };
                found
                    .walk(folder, "")
                    .with_context(|| format!("cannot read {}", folder.display()))?;
                Content::of_folder(found.files, &found.links, &limits)?
            }
            files => Content::from_files(
                files.iter().map(|path| read(path)).collect::<Result<_>>()?,
                &limits,
            )?,
        };
        output::print(&format!("{}\n", Digest::of(content.into_blob())))
    }
}

fn read(path: &Path) -> Result<(String, Bytes)> {
    if path.is_dir() {
        bail!("{} is a folder; pass either one folder, or only files", path.display());
    }
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok((path.file_name().unwrap_or_default().to_string_lossy().into(), bytes.into()))
}

/// The files and the symbolic links under a folder, by relative path. `.git` is left out.
#[derive(Default)]
struct FolderContent {
    /// Whether the folder is a Git checkout. Its submodules are then left out, as in a fetch.
    is_checkout: bool,
    files: Vec<(String, Bytes)>,
    links: Vec<(String, String)>,
}

impl FolderContent {
    fn walk(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
            let kind = entry.file_type()?;
            if entry.file_name() == ".git" {
                continue;
            }
            if kind.is_dir() && self.is_checkout && entry.path().join(".git").exists() {
                continue;
            }
            if kind.is_dir() {
                self.walk(&entry.path(), &format!("{name}/"))?;
            } else if kind.is_symlink() {
                self.links.push((name, fs::read_link(entry.path())?.to_string_lossy().into()));
            } else if kind.is_file() {
                self.files.push((name, read(&entry.path())?.1));
            }
        }
        Ok(())
    }
}
