//! The encrypted files of a chart, other than its values and its templates.
//!
//! A template can read any of them with `.Files`, and nothing tells which. A chart also often has
//! files for another environment, whose keys the Component must not have. So each file that the
//! keys open is decrypted. Any other file is refused only if its ciphertext is in Helm's output.
//! The same goes for the files and the values of a packaged subchart, which are never decrypted.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use freshet_manifest::{Content, Limits, Tree, is_archive};
use freshet_reason::{Fault, Reason};
use freshet_service::sync::lock;
use memchr::memmem;

use super::Decryptor;
use super::ciphertext::may_be_encrypted;
use super::file::{EncryptedFile, File, refusal};
use super::policy::Usage;
use crate::program::blocking;

/// How much of a value's random IV identifies the value. A multiple of 3, for base64.
const MARKER_BYTES: usize = 24;
/// Each value of a file costs four searches of the output.
const MAX_MARKED_VALUES: usize = 1000;
const MAX_PACKAGES: usize = 100;
const MAX_PACKAGE_BYTES: usize = 16 << 20;

impl Decryptor {
    /// Returns `tree` with the files of its charts decrypted, as far as the keys allow.
    pub async fn decrypt_chart_files(&self, mut tree: Tree) -> Result<Tree, Fault> {
        if self.0.is_off {
            return Ok(tree);
        }
        let (files, packaged);
        (files, packaged, tree) =
            blocking(move || Ok((candidates(&tree), encrypted_in_packages(&tree), tree))).await?;
        lock(&self.0.unreadable).extend(packaged);
        let outcomes = self.decrypt_each(files.clone()).await?;
        for (file, outcome) in files.into_iter().zip(outcomes) {
            match outcome {
                Ok(Some(plaintext)) => tree = tree.with(file.name, plaintext),
                Ok(None) => {}
                Err(fault) if fault.reason == Reason::DecryptionFailed => {
                    lock(&self.0.unreadable).push((file.bytes, fault));
                }
                Err(fault) => return Err(fault),
            }
        }
        Ok(tree)
    }

    /// Fails if `output` has a value of a file that could not be decrypted, as it is or in base64.
    pub fn refuse_unreadable_in(&self, output: &[u8]) -> Result<(), Fault> {
        let unreadable = lock(&self.0.unreadable);
        if unreadable.is_empty() {
            return Ok(());
        }
        // kustomize breaks long base64 into lines.
        let output: Vec<_> =
            output.iter().copied().filter(|it| !it.is_ascii_whitespace()).collect();
        let is_printed =
            |file| markers(file).any(|marker| memmem::find(&output, &marker).is_some());
        let printed = unreadable.iter().find(|(file, _)| is_printed(file));
        printed.map_or(Ok(()), |(_, fault)| Err(fault.clone()))
    }
}

/// The files of the charts in `tree` that may be encrypted, other than templates.
fn candidates(tree: &Tree) -> Vec<File> {
    let files = tree.files_under("").filter(|(name, bytes)| {
        path_in_chart(tree, name).is_some_and(|path| !path.starts_with("templates/"))
            && may_be_encrypted(bytes)
    });
    let usage = Usage::ChartFile;
    files.map(|(name, bytes)| File { name: name.clone(), bytes: bytes.clone(), usage }).collect()
}

/// The encrypted files of the packaged subcharts, each with the fault for a chart that prints it.
fn encrypted_in_packages(tree: &Tree) -> Vec<(Bytes, Fault)> {
    let packages_in = |tree: &Tree, outer: &str| -> Vec<_> {
        let packages = tree.files_under("").filter(|(name, bytes)| {
            path_in_chart(tree, name).is_some_and(|it| it.starts_with("charts/"))
                && is_archive(bytes)
        });
        packages.map(|(name, bytes)| (format!("{outer}{name}/"), bytes.clone())).collect()
    };
    let limits = Limits { unpacked_bytes: MAX_PACKAGE_BYTES, ..Limits::default() };
    let (mut pending, mut found) = (packages_in(tree, ""), Vec::new());
    for _ in 0..MAX_PACKAGES {
        let Some((package, bytes)) = pending.pop() else { break };
        let Ok(Content::Tree(tree)) = Content::from_blob(bytes, &limits) else { continue };
        pending.extend(packages_in(&tree, &package));
        for file in candidates(&tree) {
            if !matches!(EncryptedFile::of(&file, false, &limits), Ok(None)) {
                let cause = "Freshet does not decrypt inside a package; unpack the subchart";
                found.push((file.bytes, refusal(&format!("{package}{}", file.name), cause)));
            }
        }
    }
    found
}

/// The path of the file `name` from the innermost chart that has the file.
fn path_in_chart<'a>(tree: &Tree, name: &'a str) -> Option<&'a str> {
    let mut starts = name.rmatch_indices('/').map(|(at, _)| at + 1).chain([0]);
    let is_chart = |start: &usize| tree.get(&format!("{}Chart.yaml", &name[..*start])).is_some();
    starts.find(is_chart).map(|start| &name[start..])
}

/// For each encrypted value: the start of its IV, and the base64 of that at each alignment.
fn markers(file: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let field = b",iv:";
    let starts = memmem::find_iter(file, field).map(|at| at + field.len());
    starts.take(MAX_MARKED_VALUES).filter_map(|at| file.get(at..at + MARKER_BYTES + 2)).flat_map(
        |iv| {
            let encoded =
                iv.windows(MARKER_BYTES).map(|it| BASE64_STANDARD.encode(it).into_bytes());
            encoded.chain([iv.to_vec()])
        },
    )
}
