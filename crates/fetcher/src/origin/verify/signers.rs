//! Who may have signed a source with cosign: the holders of keys, or the identities of certificates.

use freshet_proto::{Digest, v1};

use super::keyless::Keyless;
use super::keys::Keys;
use super::signature::{Detached, Verdict};
use crate::error::Error;

pub enum Signers {
    Keys(Keys),
    Keyless(Box<Keyless>),
}

impl Signers {
    /// `None` if the source asks for no signature.
    pub fn of(source: &v1::Source) -> Result<Option<Self>, Error> {
        Ok(match &source.verify {
            Some(it) if !it.public_keys.is_empty() => Some(Self::Keys(Keys::new(&it.public_keys)?)),
            Some(it) if !it.keyless.is_empty() => Some(Self::Keyless(Keyless::new(it)?.into())),
            _ => None,
        })
    }

    /// Checks a Sigstore bundle that should sign the manifest `digest`.
    pub fn of_bundle(&self, bundle: &[u8], digest: Digest) -> Verdict {
        match self {
            Self::Keys(keys) if keys.signed_in_bundle(bundle, digest) => Verdict::Signed,
            Self::Keys(_) => Verdict::Unsigned,
            Self::Keyless(keyless) => keyless.of_bundle(bundle, digest),
        }
    }

    pub fn of_detached(&self, message: &[u8], signature: &Detached) -> Verdict {
        match self {
            Self::Keys(keys) if keys.signed(message, &signature.signature) => Verdict::Signed,
            Self::Keys(_) => Verdict::Unsigned,
            Self::Keyless(keyless) => keyless.of_detached(message, signature),
        }
    }

    /// Completes "… is not signed". `None` if it is signed.
    pub fn refusal(&self, verdict: Verdict) -> Option<String> {
        let by = match self {
            Self::Keys(_) => "by any key in publicKeySecretRef",
            Self::Keyless(_) => "by any signer in verify.keyless",
        };
        match verdict {
            Verdict::Signed => None,
            Verdict::Unsigned => Some(by.into()),
            Verdict::OtherKind(why) | Verdict::Invalid(why) => Some(format!("{by}: {why}")),
            Verdict::OtherSigner(issuer, subject) => {
                Some(format!("{by}, but by the subject {subject:?} of the issuer {issuer:?}"))
            }
        }
    }
}
