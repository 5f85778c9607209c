//! Reads a source's SSH and PGP public keys, and makes a `git` that trusts them and no others.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use bytes::Bytes;
use freshet_service::program::{self, Program, RunError};

use super::command;
use crate::error::Error;

const TIMEOUT: Duration = Duration::from_mins(1);
const MAX_OUTPUT_BYTES: usize = 1 << 20;
const GPG_SETTINGS: &str =
    "batch\nno-autostart\ndisable-dirmngr\nno-auto-key-retrieve\nno-auto-check-trustdb\n";
const SIGNERS_FILE: &str = "allowed_signers";

#[derive(Default)]
pub struct SigningKeys<'a> {
    allowed_signers: String,
    /// Each with the name of its entry in the Secret.
    pgp_files: Vec<(&'a str, Vec<u8>)>,
}

fn unusable(name: &str, why: &str) -> Error {
    Error::Unsigned(format!("{name} in the Secret of publicKeySecretRef {why}"))
}

impl<'a> SigningKeys<'a> {
    pub fn of(files: &'a BTreeMap<String, Bytes>) -> Result<Self, Error> {
        if files.is_empty() {
            return Err(Error::Source("verify needs publicKeySecretRef for a Git source".into()));
        }
        let mut keys = Self::default();
        for (name, file) in files {
            match freshet_manifest::decode_text(file) {
                Ok(text) => keys.add_text(name, &text)?,
                // `gpg --export` without `--armor` writes no text.
                Err(_) => keys.pgp_files.push((name, file.to_vec())),
            }
        }
        Ok(keys)
    }

    fn add_text(&mut self, name: &'a str, text: &str) -> Result<(), Error> {
        if text.contains("PRIVATE KEY") {
            return Err(unusable(name, "has a private key; it needs only the public key"));
        }
        // gpg would skip a block that was joined to the one before it without a line break.
        let text = text.replace("----------BEGIN", "-----\n-----BEGIN");
        let lines: Vec<_> = text.lines().map(str::trim).collect();
        let has_pgp = text.contains("BEGIN PGP PUBLIC KEY BLOCK");
        if has_pgp {
            self.pgp_files.push((name, (lines.join("\n") + "\n").into()));
        }
        for line in lines.into_iter().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            // Every SSH key begins with the length of its type's name. In an `allowed_signers` file, a
            // principal comes before the type.
            let principal = match line.split_whitespace().position(|word| word.starts_with("AAAA"))
            {
                Some(1) => "signer ",
                Some(2..) => "",
                _ if has_pgp => continue,
                _ => return Err(unusable(name, "is neither an OpenSSH nor a PGP public key")),
            };
            let _ = writeln!(self.allowed_signers, "{principal}{line}");
        }
        Ok(())
    }

    pub async fn install(self) -> Result<Program, Error> {
        let mut git = command::program(TIMEOUT)?;
        git.write(SIGNERS_FILE, self.allowed_signers.as_bytes())?;
        git.write(".gnupg/gpg.conf", GPG_SETTINGS.as_bytes())?;
        if !self.allowed_signers.is_empty() {
            program::locate("ssh-keygen")?;
        }
        let mut pending = self.pgp_files;
        // A revocation can be imported only after its key.
        for _ in 0..2 {
            for (name, file) in std::mem::take(&mut pending) {
                let mut gpg = Program::find("gpg", TIMEOUT)?;
                gpg.set("GNUPGHOME", git.folder().join(".gnupg").display().to_string());
                match gpg.output(&["--import"], &file, MAX_OUTPUT_BYTES).await {
                    Err(RunError::Failed(_)) => pending.push((name, file)),
                    outcome => drop(outcome?),
                }
            }
        }
        if let Some((name, _)) = pending.first() {
            return Err(unusable(name, "has a PGP key that gpg cannot import"));
        }
        let signers = git.folder().join(SIGNERS_FILE).display().to_string();
        let settings =
            [("gpg.ssh.allowedSignersFile", signers), ("gpg.x509.program", "false".into())];
        command::configure(&mut git, settings.into());
        Ok(git)
    }
}
