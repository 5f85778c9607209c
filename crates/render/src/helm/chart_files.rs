//! Changes the text files of a chart, also those inside packaged subcharts.
//!
//! A subchart stays packaged, because the parent's `.helmignore` would apply to an unpacked one.

use std::io::{self, Read};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use freshet_manifest::Tree;

const MAX_SUBCHART_DEPTH: usize = 8;

/// Gives the new text of the file at a path, or `None` to leave the file as it is.
pub type Edit = fn(&str, &str) -> Option<String>;

/// The files of the chart in `root` that `edit` changes, with their new bytes.
///
/// Subcharts are unpacked up to `max_bytes` in total. One that cannot be read is left for Helm to
/// refuse.
pub fn edited(tree: &Tree, root: &str, edit: Edit, max_bytes: usize) -> Vec<(String, Vec<u8>)> {
    let mut editor = Editor { edit, remaining_bytes: max_bytes as u64 };
    let files = tree.files_under(root).filter_map(|(path, bytes)| {
        let inside = path.strip_prefix(root)?.trim_start_matches('/');
        Some((path.clone(), editor.file(inside, bytes, 0)?))
    });
    files.collect()
}

/// The path of a file in the chart or subchart that has the file, such as `templates/a.yaml`.
pub fn own_path(mut path: &str) -> &str {
    while let Some((_, inside)) = path.strip_prefix("charts/").and_then(|it| it.split_once('/')) {
        path = inside;
    }
    path
}

struct Editor {
    edit: Edit,
    remaining_bytes: u64,
}

impl Editor {
    fn file(&mut self, path: &str, bytes: &[u8], depth: usize) -> Option<Vec<u8>> {
        let path = own_path(path);
        if path.starts_with("charts/") && freshet_manifest::is_archive(bytes) {
            return (depth < MAX_SUBCHART_DEPTH).then(|| self.archive(bytes, depth + 1).ok())??;
        }
        (self.edit)(path, str::from_utf8(bytes).ok()?).map(String::into_bytes)
    }

    fn archive(&mut self, packed: &[u8], depth: usize) -> io::Result<Option<Vec<u8>>> {
        let mut unpacked = Vec::new();
        let read = GzDecoder::new(packed).take(self.remaining_bytes).read_to_end(&mut unpacked);
        self.remaining_bytes -= unpacked.len() as u64;
        if read.is_err() || self.remaining_bytes == 0 {
            return Ok(None);
        }
        let mut files = Vec::new();
        let mut has_changed = false;
        for entry in tar::Archive::new(&unpacked[..]).entries()? {
            let mut entry = entry?;
            if !entry.header().entry_type().is_file() {
                continue;
            }
            let path = entry.path()?.to_string_lossy().into_owned();
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            let new = path.split_once('/').and_then(|(_, inside)| self.file(inside, &bytes, depth));
            has_changed |= new.is_some();
            files.push((path, new.unwrap_or(bytes)));
        }
        has_changed.then(|| pack(&files)).transpose()
    }
}

pub(super) fn pack(files: &[(String, Vec<u8>)]) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, path, &bytes[..])?;
    }
    archive.into_inner()?.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::tree;

    #[test]
    fn a_template_is_changed_in_a_subchart_of_a_packaged_subchart() {
        let packed = |text: &str| {
            let file = |path: &str| (path.to_owned(), text.as_bytes().to_vec());
            let inner = pack(&[file("b/templates/a.yaml")]).unwrap();
            pack(&[("a/README.md".into(), b"old".into()), ("a/charts/b.tgz".into(), inner)])
                .unwrap()
        };
        let chart = tree(&[("app/charts/c/templates/a.yaml", "old"), ("app/values.yaml", "old")])
            .with("app/charts/a.tgz".into(), packed("old").into());
        let edit: Edit = |path, _| path.starts_with("templates/").then(|| "new".into());
        let plain = ("app/charts/c/templates/a.yaml".to_owned(), b"new".to_vec());
        let expected = [("app/charts/a.tgz".to_owned(), packed("new")), plain.clone()];
        assert_eq!(edited(&chart, "app", edit, 1 << 20), expected);
        assert_eq!(edited(&chart, "app", edit, 100), [plain]);
    }
}
