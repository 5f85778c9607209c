//! Verifies downloaded files against a checksums file, and that against its cosign signature.

mod keyless;
mod keys;
mod signature;
mod signers;

use freshet_proto::{Digest, v1};
use serde_json::Value;

pub use self::signature::{Detached, Verdict};
pub use self::signers::Signers;
use crate::error::Error;
use crate::web::Body;

/// The suffixes that turn the name of the checksums file into the name of its signature.
const SIGNATURES: [&str; 3] = [".sig", ".bundle", ".sigstore.json"];

/// Reads the checksums and signatures that are published beside a source's files.
pub trait ProofFiles: Sync {
    /// `None` if there is no such file.
    fn read(&self, name: &str) -> impl Future<Output = Result<Option<Body>, Error>> + Send;
}

/// The names of the checksums and signatures that [`files`] may read.
pub fn names(source: &v1::Source) -> Vec<String> {
    let checksums = source.verify.iter().map(|verify| &verify.checksums);
    checksums
        .flat_map(|name| [""].into_iter().chain(SIGNATURES).map(move |end| format!("{name}{end}")))
        .collect()
}

/// Checks `files` as the source's `verify` says. Does nothing if `verify` is not set.
pub async fn files(
    source: &v1::Source,
    files: &[(&str, Digest)],
    folder: &impl ProofFiles,
) -> Result<(), Error> {
    let Some(v1::Verify { checksums: name, .. }) = &source.verify else { return Ok(()) };
    let sums = folder
        .read(name)
        .await?
        .ok_or_else(|| Error::Missing(format!("the checksum file {name} was not found")))?;
    if let Some(signers) = Signers::of(source)? {
        let digest = Digest::of(sums.read().await?);
        check_signature(&signers, name, (&sums, digest), folder).await?;
    }
    let sums = sums.read().await?;
    let sums = String::from_utf8_lossy(&sums);
    for (file, digest) in files {
        let (listed, actual) = (listed(&sums, file, files.len() == 1), digest.hex());
        if listed.is_empty() {
            return Err(Error::Mismatch(format!("{name} has no SHA-256 for {file}")));
        } else if !listed.iter().all(|sum| sum.eq_ignore_ascii_case(&actual)) {
            return Err(Error::Mismatch(format!(
                "{file} has the digest sha256:{actual}, which does not match the checksum in {name}"
            )));
        }
    }
    Ok(())
}

async fn check_signature(
    signers: &Signers,
    name: &str,
    (sums, digest): (&Body, Digest),
    folder: &impl ProofFiles,
) -> Result<(), Error> {
    let mut why = format!("{name} has no signature: there is no {name}{}", SIGNATURES.join(" or "));
    for end in SIGNATURES {
        let Some(file) = folder.read(&format!("{name}{end}")).await? else { continue };
        let file = file.read().await?;
        let verdict = match signers {
            Signers::Keyless(keyless) if is_bundle(&file) => keyless.of_bundle(&file, digest),
            _ => {
                let signature = Detached::in_file(&file);
                drop(file);
                signers.of_detached(&sums.read().await?, &signature)
            }
        };
        let Some(by) = signers.refusal(verdict) else { return Ok(()) };
        why = format!("{name}{end} is not a signature of {name} {by}");
    }
    Err(Error::Unsigned(why))
}

fn is_bundle(file: &[u8]) -> bool {
    let text = freshet_manifest::decode_text(file).unwrap_or_default();
    serde_json::from_str::<Value>(&text).is_ok_and(|it| it["mediaType"].is_string())
}

/// The checksums of `file`, in the format of `sha256sum` with or without `--tag`. A line may have a
/// folder before the name. If the source has only one file, a line may have no name.
fn listed<'a>(sums: &'a str, file: &str, is_only: bool) -> Vec<&'a str> {
    let entries = sums.trim_start_matches('\u{feff}').lines().map(str::trim).map(|line| match line
        .strip_prefix("SHA256 (")
        .and_then(|rest| rest.rsplit_once(") = "))
    {
        Some(tagged) => tagged,
        None => line
            .split_once([' ', '\t'])
            .map_or(("", line), |(sum, name)| (name.trim_start().trim_start_matches('*'), sum)),
    });
    let entries: Vec<_> = entries.filter(|(_, sum)| sum.len() == 64).collect();
    let those = |is_it: &dyn Fn(&str) -> bool| {
        entries.iter().filter(|(name, _)| is_it(name)).map(|entry| entry.1).collect::<Vec<_>>()
    };
    let exact = those(&|name| name.trim_start_matches("./") == file);
    if exact.is_empty() {
        those(&|name| name.rsplit('/').next() == Some(file) || name.is_empty() && is_only)
    } else {
        exact
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_are_found_in_every_common_form() {
        let (sum, other) = ("a".repeat(64), "b".repeat(64));
        let forms = [
            format!("{other}  b.yaml\n{sum}  a b.yaml\n"),
            format!("\u{feff}{sum} *./a b.yaml\r\n"),
            format!("SHA256 (a b.yaml) = {sum}"),
            format!("{sum}  dist/a b.yaml"),
            format!("{other}  old/a b.yaml\n{sum}  a b.yaml"),
            format!("{sum}\n"),
        ];
        for sums in forms {
            assert_eq!(listed(&sums, "a b.yaml", true), [&sum], "{sums}");
        }
        assert!(
            listed(&sum, "a.yaml", false).is_empty()
                && listed(&format!("{sum}  not-a.yaml"), "a.yaml", true).is_empty()
        );
    }
}
