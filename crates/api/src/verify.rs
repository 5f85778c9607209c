//! What the content of a source must match before Freshet uses it.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Reference;

const KEYS_OR_KEYLESS: &str = "set at most one of publicKeySecretRef and keyless";
const NEEDS_KEYLESS: &str = "trustedRootSecretRef needs keyless";

/// Checksums or a signature that the content must match.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(
    validation = Rule::new("!(has(self.publicKeySecretRef) && has(self.keyless))").message(KEYS_OR_KEYLESS),
    validation = Rule::new("!has(self.trustedRootSecretRef) || has(self.keyless)").message(NEEDS_KEYLESS)
)]
#[serde(rename_all = "camelCase")]
pub struct Verify {
    /// The name of a file of SHA-256 checksums, such as SHA256SUMS. The file must be next to the
    /// source's files, and must list each of them. For http, github and gitlab sources.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub checksums: Option<String>,

    /// A Secret with public keys. One of the keys must have signed the checksums file, the OCI
    /// artifact or chart, or the Git commit or tag. Freshet trusts every entry whose name ends in
    /// .pub, and for Git also in .sshpub, .asc, .gpg or `allowed_signers`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public_key_secret_ref: Option<Reference>,

    /// Who may sign with cosign and no key. One of these must have signed the checksums file, or the
    /// OCI artifact or chart.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 20))]
    pub keyless: Vec<KeylessSigner>,

    /// A Secret whose key `trusted_root.json` has the Sigstore trusted root for `keyless`. Defaults
    /// to the root of the public Sigstore service, which is built into Freshet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trusted_root_secret_ref: Option<Reference>,

    /// What must be signed in a Git source. By default, a signature on either the tag or the commit
    /// is enough.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signed: Option<SignedGitObject>,
}

/// The identity in the certificate of a keyless signature.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KeylessSigner {
    /// The OIDC issuer, such as `https://token.actions.githubusercontent.com`. A value that begins
    /// with ^ is a regular expression. Any other value must match exactly.
    #[schemars(length(min = 1, max = 1024))]
    pub issuer: String,

    /// The signer's email address or workflow URL, such as `^https://github.com/acme/`. A value that
    /// begins with ^ is a regular expression. Any other value must match exactly.
    #[schemars(length(min = 1, max = 1024))]
    pub subject: String,
}

/// The Git objects that must have a signature.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SignedGitObject {
    /// The commit.
    Commit,
    /// The annotated tag that `ref` or `semver` selects.
    Tag,
    /// Both the tag and its commit.
    TagAndCommit,
}

impl Verify {
    /// The Secret with the public keys, or with the trusted root.
    pub fn secret_ref(&self) -> Option<&Reference> {
        self.public_key_secret_ref.as_ref().or(self.trusted_root_secret_ref.as_ref())
    }

    /// The CRD's rule that these fields break, if any.
    pub(crate) fn broken_rule(&self) -> Option<&'static str> {
        if self.keyless.is_empty() {
            self.trusted_root_secret_ref.as_ref().map(|_| NEEDS_KEYLESS)
        } else {
            self.public_key_secret_ref.as_ref().map(|_| KEYS_OR_KEYLESS)
        }
    }
}
