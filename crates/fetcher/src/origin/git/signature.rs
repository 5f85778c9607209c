//! Checks the SSH or PGP signature of a commit or a tag, with `git verify-commit` and `git verify-tag`.
//!
//! Git runs `ssh-keygen` or `gpg`, which know only the source's keys and use no network.

use std::ffi::OsStr;
use std::path::Path;

use freshet_proto::v1;
use freshet_service::program::{Program, RunError};

use super::signing_keys::SigningKeys;
use crate::error::Error;

const MAX_OUTPUT_BYTES: usize = 1 << 20;

/// `tag` is the id of the annotated tag that selected `commit`, if there is one.
pub async fn check(
    verify: &v1::Verify,
    clone: &Path,
    commit: &str,
    tag: Option<&str>,
) -> Result<(), Error> {
    let git = SigningKeys::of(&verify.git_keys)?.install().await?;
    let of_tag = match tag {
        Some(id) => {
            fault_of(&git, clone, "verify-tag", id).await?.map(|why| format!("its tag {why}"))
        }
        None => Some("it was not selected by an annotated tag of the ref's own name".into()),
    };
    let of_commit = fault_of(&git, clone, "verify-commit", commit).await?;
    let why = match (of_commit, of_tag) {
        (_, Some(why)) if verify.signed_tag => format!("needs a signed tag, but {why}"),
        (Some(why), None) if verify.signed_commit => why.into(),
        (Some(why), Some(of_tag)) if tag.is_some() => format!("{why}, and {of_tag}"),
        (Some(why), Some(_)) => why.into(),
        _ => return Ok(()),
    };
    Err(Error::Unsigned(format!("commit {commit} {why}")))
}

/// What is wrong with the signature of the object `id`, if anything.
async fn fault_of(
    git: &Program,
    clone: &Path,
    verb: &str,
    id: &str,
) -> Result<Option<&'static str>, Error> {
    let [git_dir, verb, raw, id] = ["--git-dir", verb, "--raw", id].map(OsStr::new);
    let run = git.output(&[git_dir, clone.as_os_str(), verb, raw, id], b"", MAX_OUTPUT_BYTES).await;
    let Err(RunError::Failed(exit)) = run else { return Ok(run.map(|_| None)?) };
    let says = |words: &[&str]| words.iter().any(|words| exit.message().contains(words));
    Ok(Some(if says(&["with no message", "no signature found"]) {
        "is not signed"
    } else if says(&["REVKEYSIG"]) {
        "is signed by a key that is revoked"
    } else if says(&["EXPKEYSIG", "EXPSIG", "has expired"]) {
        "is signed by a key that has expired"
    } else {
        "has no valid signature by any key in publicKeySecretRef"
    }))
}
