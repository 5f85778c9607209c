//! JSON Web Tokens, as the servers of a test read and write them.

use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use freshet_testbed::tools;
use serde_json::Value;

/// Null for text that is no token.
pub fn claims_of(token: &str) -> Value {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap_or_default());
    serde_json::from_slice(&claims.unwrap_or_default()).unwrap_or_default()
}

pub fn unsigned_jwt(claims: &Value) -> String {
    format!("hunter2.{}.hunter2", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()))
}

#[derive(Clone)]
pub struct RsaKey {
    pub pem: String,
    public: Vec<u8>,
}

impl RsaKey {
    /// GitHub writes a key in PKCS #1, and Google in PKCS #8.
    pub async fn new(is_pkcs1: bool) -> Self {
        let mut openssl = std::process::Command::new(tools::path("openssl").unwrap());
        openssl.arg("genrsa").args(is_pkcs1.then_some("-traditional")).arg("2048");
        let pem = freshet_testbed::run(openssl, "").await.unwrap().success().unwrap();
        let der = BASE64_STANDARD
            .decode(pem.lines().filter(|it| !it.starts_with('-')).collect::<String>())
            .unwrap();
        let key = if is_pkcs1 { RsaKeyPair::from_der(&der) } else { RsaKeyPair::from_pkcs8(&der) };
        Self { pem, public: key.unwrap().public_key().as_ref().into() }
    }

    /// The claims of `token` if this key has signed it, and it is valid now and for at most ten minutes.
    pub fn verify(&self, token: &str) -> Option<Value> {
        let (message, signature) = token.rsplit_once('.')?;
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &self.public);
        key.verify(message.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
        let (claims, now) = (claims_of(token), jiff::Timestamp::now().as_second());
        (claims["iat"].as_i64()? <= now && (now..=now + 600).contains(&claims["exp"].as_i64()?))
            .then_some(claims)
    }
}
