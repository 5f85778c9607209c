//! Checks the SSH or PGP signature of a commit or a tag, with `git verify-commit` and `git verify-tag`.
//!
//! Git runs `ssh-keygen` or `gpg`, which know only the source's keys and use no network.

use std::ffi::OsStr;
use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use freshet_proto::v1;
use freshet_service::program::{self, Program, RunError};

use super::command;
use crate::error::Error;

const TIMEOUT: Duration = Duration::from_mins(1);
const MAX_OUTPUT_BYTES: usize = 1 << 20;
const GPG_SETTINGS: &str =
    "batch\nno-autostart\ndisable-dirmngr\nno-auto-key-retrieve\nno-auto-check-trustdb\n";
const SIGNERS_FILE: &str = "allowed_signers";

/// The public keys of a source, as the two programs read them.
#[derive(Default)]
struct SigningKeys {
    allowed_signers: String,
    pgp_files: Vec<Vec<u8>>,
}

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

fn unusable(what: &str) -> Error {
    Error::Unsigned(format!("the Secret of publicKeySecretRef has {what}"))
}

impl SigningKeys {
    fn of(files: &[bytes::Bytes]) -> Result<Self, Error> {
        if files.is_empty() {
            return Err(Error::Source("verify needs publicKeySecretRef for a Git source".into()));
        }
        let mut keys = Self::default();
        for file in files {
            // `gpg --export` without `--armor` writes no text.
            let Ok(text) = freshet_manifest::decode_text(file) else {
                keys.pgp_files.push(file.to_vec());
                continue;
            };
            if text.contains("PRIVATE KEY") {
                return Err(unusable("a private key; it needs only the public key"));
            } else if text.contains("BEGIN PGP PUBLIC KEY BLOCK") {
                keys.pgp_files.push(text.as_bytes().into());
            } else {
                let lines = text.lines().map(str::trim);
                for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
                    keys.allow(line)?;
                }
            }
        }
        Ok(keys)
    }

    /// `line` is that of a `.pub` file, or of an `allowed_signers` file.
    fn allow(&mut self, line: &str) -> Result<(), Error> {
        // Every SSH key begins with the length of its type's name.
        let key = line.split_whitespace().position(|word| word.starts_with("AAAA"));
        let principal = match key {
            Some(1) => "signer ",
            Some(2..) => "",
            _ => return Err(unusable("an entry that is neither an SSH nor a PGP public key")),
        };
        let _ = writeln!(self.allowed_signers, "{principal}{line}");
        Ok(())
    }

    /// A `git` that trusts these keys and no others.
    async fn install(self) -> Result<Program, Error> {
        let mut git = command::program(TIMEOUT)?;
        git.write(SIGNERS_FILE, self.allowed_signers.as_bytes())?;
        git.write(".gnupg/gpg.conf", GPG_SETTINGS.as_bytes())?;
        if !self.allowed_signers.is_empty() {
            program::locate("ssh-keygen")?;
        }
        for file in &self.pgp_files {
            let mut gpg = Program::find("gpg", TIMEOUT)?;
            gpg.set("GNUPGHOME", git.folder().join(".gnupg").display().to_string());
            match gpg.output(&["--import"], file, MAX_OUTPUT_BYTES).await {
                Err(RunError::Failed(_)) => {
                    return Err(unusable("a PGP key that gpg cannot import"));
                }
                outcome => outcome?,
            };
        }
        let signers = git.folder().join(SIGNERS_FILE).display().to_string();
        let settings =
            [("gpg.ssh.allowedSignersFile", signers), ("gpg.x509.program", "false".into())];
        command::configure(&mut git, settings.into());
        Ok(git)
    }
}
