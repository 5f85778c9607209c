//! The JSON Web Tokens with which a GitHub App or a Google service account proves that it has its key.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

/// Signs `claims` with RS256, and makes them valid for nine minutes. `None` if `pem` is no RSA key.
pub fn sign(pem: &str, mut claims: Value) -> Option<String> {
    let key = match PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()? {
        PrivateKeyDer::Pkcs1(der) => RsaKeyPair::from_der(der.secret_pkcs1_der()).ok()?,
        other => RsaKeyPair::from_pkcs8(other.secret_der()).ok()?,
    };
    // GitHub allows ten minutes. The issuer's clock may be behind.
    let issued = jiff::Timestamp::now().as_second() - 60;
    (claims["iat"], claims["exp"]) = (issued.into(), (issued + 540).into());
    let parts = [r#"{"alg":"RS256","typ":"JWT"}"#, &claims.to_string()];
    let message = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".");
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature).ok()?;
    Some(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}

/// When `token` expires, by its own word.
pub fn expiry(token: &str) -> Option<jiff::Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    jiff::Timestamp::from_second(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()?)
        .ok()
}
