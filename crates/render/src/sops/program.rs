//! Runs `sops decrypt`, confined as Helm is.
//!
//! The folder of sops holds the keys and nothing of the source, so no `.sops.yaml` has any effect.
//! Standard error can quote a decrypted value, and is never read: the exit code gives the cause.

use freshet_reason::Fault;
use freshet_service::program::{Program, RunError};
use tokio::sync::Semaphore;

use super::ciphertext::Ciphertext;
use super::file::refusal;
use crate::age_keys::AgeKeys;
use crate::limits::LimitArgs;

/// How many runs of sops one render has at once.
const MAX_RUNS: u8 = 4;
/// A larger file is decrypted alone, so that a render needs no more memory than one program may.
const SMALL_FILE_BYTES: usize = 256 << 10;
const KEYS_FILE: &str = "keys.txt";
const CONFIG_FILE: &str = "empty-config.yaml";

/// The exit codes of sops.
const CANNOT_DECRYPT_MAC: i32 = 24;
const CANNOT_DECRYPT_VALUE: i32 = 25;
const MAC_MISMATCH: i32 = 51;
const MAC_NOT_FOUND: i32 = 52;
const NO_KEY_FITS: i32 = 128;

/// The program, with a Component's keys.
pub struct Sops {
    program: Program,
    runs: Semaphore,
    max_output: usize,
}

impl Sops {
    pub fn new(keys: &AgeKeys, args: &LimitArgs) -> Result<Self, Fault> {
        let mut program =
            Program::find("sops", args.render_timeout)?.confined(args.max_render_memory);
        program.write(KEYS_FILE, keys.keys.join("\n").as_bytes())?;
        program.write(CONFIG_FILE, b"")?;
        program.set("SOPS_AGE_KEY_FILE", KEYS_FILE);
        let runs = Semaphore::new(MAX_RUNS.into());
        Ok(Self { program, runs, max_output: args.unpack.max_unpacked_size })
    }

    /// Decrypts `ciphertext`, and checks its MAC. `name` is for messages.
    pub async fn decrypt(&self, name: &str, ciphertext: &Ciphertext) -> Result<Vec<u8>, Fault> {
        if !ciphertext.metadata.has_enough_age_groups() {
            let cause = "needs a key that is not an age key, such as KMS, Vault or PGP; \
                Freshet decrypts with age only";
            return Err(refusal(name, cause));
        }
        let share = if ciphertext.body.len() > SMALL_FILE_BYTES { MAX_RUNS } else { 1 };
        let _permit = self.runs.acquire_many(share.into()).await;
        let format = ciphertext.format.name();
        let arguments =
            ["--config", CONFIG_FILE, "decrypt", "--input-type", format, "--output-type", format];
        let input = ciphertext.to_input();
        match self.program.output(&arguments, input.as_bytes(), self.max_output).await {
            Ok(plaintext) => Ok(plaintext),
            Err(RunError::Failed(exit)) => Err(refusal(name, &cause(exit.code(), ciphertext))),
            Err(error) => Err(Fault::new(error.reason(), format!("{name}: {error}"))),
        }
    }
}

fn cause(exit_code: i32, ciphertext: &Ciphertext) -> String {
    let changed = "the file was changed after it was encrypted; edit it only with sops";
    match exit_code {
        NO_KEY_FITS => format!(
            "no key in the Secret of spec.decryption opens it; the file's recipients are {}",
            ciphertext.metadata.recipients()
        ),
        CANNOT_DECRYPT_MAC | MAC_MISMATCH | MAC_NOT_FOUND => {
            format!("its MAC does not match: {changed}")
        }
        CANNOT_DECRYPT_VALUE => format!("a value fails authentication, and so the MAC: {changed}"),
        code => format!(
            "sops cannot read it as {} (exit code {code}); run sops decrypt on the file to see \
             why. Freshet needs sops 3.10 or later",
            ciphertext.format.name()
        ),
    }
}
