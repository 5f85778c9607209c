//! A private Sigstore for the real cosign to sign with: a certificate authority (Fulcio), a
//! transparency log (Rekor) and a timestamp authority, each answering as its API is documented to.

mod fulcio;
mod log;
mod rekor;

use std::process::Command;
use std::sync::Arc;

use anyhow::{Result, ensure};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use self::fulcio::Fulcio;
use self::log::LogKey;
use crate::{Origin, Reply, Request, Scratch, tools};

type Answer = Box<dyn Fn(&Request) -> Result<Reply> + Send + Sync>;

pub struct Sigstore {
    origin: Origin,
    /// The content of `trusted_root.json`.
    pub trusted_root: Value,
}

impl Sigstore {
    pub async fn start() -> Result<Self> {
        let (origin, scratch) = (Origin::start().await?, Scratch::new()?);
        let (fulcio, rekor) = (Arc::new(Fulcio::new()?), LogKey::new()?);
        let authority = |chain: &[&[u8]]| {
            let chain: Vec<_> =
                chain.iter().map(|der| json!({"rawBytes": BASE64_STANDARD.encode(der)})).collect();
            json!([{"uri": origin.url(""), "certChain": {"certificates": chain}, "validFor": {"start": log::SINCE}}])
        };
        let trusted_root = json!({
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "certificateAuthorities": authority(&[fulcio.root()]),
            "timestampAuthorities": authority(&[&fulcio.issue_for_timestamps(&scratch)?, fulcio.root()]),
            "ctlogs": [fulcio.log.describe(&origin.url(""))],
            "tlogs": [rekor.describe(&origin.url(""))],
        });
        let serve = |path, answer: Answer| {
            origin.handle(path, move |request| {
                answer(request)
                    .unwrap_or_else(|error| Reply { status: 400, ..Reply::ok(error.to_string()) })
            });
        };
        for path in ["/api/v1/signingCert", "/api/v2/signingCert"] {
            let fulcio = fulcio.clone();
            serve(path, Box::new(move |request| fulcio.answer(request)));
        }
        serve("/api/v1/log/entries", Box::new(move |request| rekor::answer(&rekor, request)));
        serve("/api/v1/timestamp", Box::new(move |request| timestamp(&scratch, request)));
        Ok(Self { origin, trusted_root })
    }

    pub fn url(&self) -> String {
        self.origin.url("")
    }

    /// An OIDC token, which this certificate authority believes without a check.
    pub fn identity_token(issuer: &str, subject: &str) -> String {
        let claims = json!({"iss": issuer, "sub": subject, "aud": "sigstore", "exp": u32::MAX});
        [r#"{"alg":"RS256"}"#, &claims.to_string(), "unsigned"]
            .map(|it| BASE64_URL_SAFE_NO_PAD.encode(it))
            .join(".")
    }
}

fn timestamp(scratch: &Scratch, request: &Request) -> Result<Reply> {
    let settings = "[tsa]\ndefault_tsa = own\n[own]\nserial = serial\nsigner_cert = tsa.crt\nsigner_key = tsa.key\n\
        signer_digest = sha256\ndefault_policy = 1.3.6.1.4.1.57264.2\ndigests = sha256\ness_cert_id_alg = sha256\n";
    scratch.write("tsa.cnf", settings)?;
    scratch.write("query", &request.body)?;
    let mut openssl = Command::new(tools::path("openssl")?);
    openssl
        .args(["ts", "-reply", "-config", "tsa.cnf", "-queryfile", "query"])
        .current_dir(scratch.path());
    let output = openssl.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(Reply::ok(output.stdout).header("Content-Type", "application/timestamp-reply"))
}
