//! Translates `verify` and its Secret into the checks that the fetcher makes.

use std::collections::BTreeMap;

use bytes::Bytes;
use freshet_api::{SignedGitObject, Verify};
use freshet_proto::v1::{self, source::Origin};
use freshet_reason::{Fault, Reason};
use k8s_openapi::api::core::v1::Secret;

use crate::keys::Keys;

const TRUSTED_ROOT: &str = "trusted_root.json";
/// cosign puts the private key in the same Secret, under another name.
const COSIGN_KEYS: [&str; 1] = [".pub"];
const GIT_KEYS: [&str; 5] = [".pub", ".sshpub", ".asc", ".gpg", "allowed_signers"];

/// `secret` is that of [`Verify::secret_ref`].
pub fn verification(
    verify: Option<&Verify>,
    origin: &Origin,
    secret: Option<Secret>,
) -> Result<Option<v1::Verify>, Fault> {
    let Some(verify) = verify else { return Ok(None) };
    let signer = |it: &freshet_api::KeylessSigner| v1::KeylessSigner {
        issuer: it.issuer.clone(),
        subject: it.subject.clone(),
    };
    let mut checks = v1::Verify {
        checksums: verify.checksums.clone().unwrap_or_default(),
        keyless: verify.keyless.iter().map(signer).collect(),
        signed_commit: verify.signed.is_some_and(|it| it != SignedGitObject::Tag),
        signed_tag: verify.signed.is_some_and(|it| it != SignedGitObject::Commit),
        ..v1::Verify::default()
    };
    match (secret, origin) {
        (None, _) => {}
        (Some(secret), _) if !verify.keyless.is_empty() => {
            let root = secret.into_keys().remove(TRUSTED_ROOT).filter(|it| !it.is_empty());
            let absent = format!("the Secret of trustedRootSecretRef has no key {TRUSTED_ROOT}");
            checks.trusted_root = root.ok_or(Fault::new(Reason::InvalidSignature, absent))?;
        }
        (Some(secret), Origin::Git(_)) => checks.git_keys = public_keys_in(secret, &GIT_KEYS)?,
        (Some(secret), _) => {
            let keys: Vec<_> = public_keys_in(secret, &COSIGN_KEYS)?.into_values().collect();
            checks.public_keys = keys.join(&b'\n').into();
        }
    }
    Ok(Some(checks))
}

fn public_keys_in(secret: Secret, endings: &[&str]) -> Result<BTreeMap<String, Bytes>, Fault> {
    let is_wanted = |name: &str| endings.iter().any(|ending| name.ends_with(ending));
    let keys =
        secret.into_keys().into_iter().filter(|(name, key)| is_wanted(name) && !key.is_empty());
    let keys: BTreeMap<_, _> = keys.collect();
    if keys.is_empty() {
        let endings = endings.join(" or ");
        let message = format!("the Secret of publicKeySecretRef has no key that ends in {endings}");
        return Err(Fault::new(Reason::InvalidSignature, message));
    }
    Ok(keys)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn a_private_key_or_a_host_key_is_never_taken_for_a_public_key() {
        let keys = |data, endings| {
            public_keys_in(yaml(&format!("{{metadata: {{}}, stringData: {data}}}")), endings)
                .map(|keys| keys.into_values().collect::<Vec<_>>())
        };
        assert_eq!(
            keys("{cosign.key: private, cosign.pub: public}", &COSIGN_KEYS).unwrap(),
            ["public"]
        );
        assert_eq!(keys("{identity: a, known_hosts: b, c.asc: c}", &GIT_KEYS).unwrap(), ["c"]);
        let refusal = keys("{cosign.key: private}", &COSIGN_KEYS).unwrap_err();
        assert_eq!(refusal.reason, Reason::InvalidSignature);
    }
}
