//! Recognises generated certificates and their keys. No I/O.
//!
//! A new certificate is signed by this render's CA, and does not fit a CA that is kept. So a render
//! keeps either all of its generated certificates or none.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use memchr::memmem;

use super::encoding::reveal;

const CERTIFICATE: &str = "CERTIFICATE-----";
const KEY: &str = "PRIVATE KEY-----";
/// A private key has its public key in it, and so at least this many bytes of its certificate.
const SHARED_BYTES: usize = 32;
/// How DER names Ed25519. Such a private key does not have its public key in it.
const ED25519: &[u8] = &[6, 3, 43, 101, 112];
/// How DER begins the extension that names the key of the issuer. Its length follows.
const AUTHORITY_KEY: &[u8] = &[6, 3, 85, 29, 35, 4];

/// The DER of each certificate in `text`, however that is indented, quoted or encoded.
pub fn all_in(text: &str) -> Vec<Vec<u8>> {
    blocks(text, CERTIFICATE)
}

fn blocks(text: &str, label: &str) -> Vec<Vec<u8>> {
    let revealed = reveal(text).replace("\\n", "");
    let bodies = revealed.split("-----BEGIN ").skip(1).filter_map(|rest| {
        let (kind, body) = rest.split_once(label)?;
        body.split('-').next().filter(|_| !kind.contains('-'))
    });
    let decode = |body: &str| BASE64_STANDARD.decode(body.split_whitespace().collect::<String>());
    bodies.filter_map(|body| decode(body).ok()).collect()
}

/// Whether `text` has a certificate or a private key.
pub fn has_pem(text: &str) -> bool {
    let revealed = reveal(text);
    revealed.contains(CERTIFICATE) || revealed.contains(KEY)
}

/// Whether `text` has a certificate, or the key of one of `certificates`.
pub fn belongs_to(text: &str, certificates: &[Vec<u8>]) -> bool {
    let is_used = |part: &[u8]| certificates.iter().any(|it| memmem::find(it, part).is_some());
    let is_theirs = |key: &Vec<u8>| {
        key.windows(SHARED_BYTES).any(is_used)
            || memmem::find(key, ED25519).is_some() && is_used(ED25519)
    };
    !all_in(text).is_empty() || blocks(text, KEY).iter().any(is_theirs)
}

/// Whether both renders have used one CA, such as one from the values, that has signed nothing in `old`.
pub fn lacks_issuer(old: &str, renders: [&str; 2]) -> bool {
    let [first, second] = renders.map(issuers);
    !first.intersection(&second).all(|issuer| issuers(old).contains(issuer))
}

/// The authority key identifier of each certificate that has one.
fn issuers(text: &str) -> BTreeSet<Vec<u8>> {
    let issuer = |der: &Vec<u8>| {
        let at = memmem::find(der, AUTHORITY_KEY)? + AUTHORITY_KEY.len();
        let (length, rest) = der[at..].split_first()?;
        Some(rest.get(..usize::from(*length))?.to_vec())
    };
    all_in(text).iter().filter_map(issuer).collect()
}

/// Whether `old` lacks a name that both renders have put into their certificates.
pub fn lacks_names(old: &str, renders: [&str; 2]) -> bool {
    let [first, second] = renders.map(names);
    let old = names(old);
    first.intersection(&second).any(|name| !old.iter().any(|it| it.contains(name)))
}

/// The runs of bytes that look like host names. DER has names as plain text.
fn names(text: &str) -> BTreeSet<String> {
    let is_in_name = |byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-' | b'*');
    let all = all_in(text).concat();
    let runs = all.split(|byte| !is_in_name(byte));
    let names = runs.filter(|run| run.len() >= 4 && run.iter().any(u8::is_ascii_lowercase));
    // The byte after a name may be the tag of a sequence, which reads as a zero.
    names.map(|run| String::from_utf8_lossy(run).trim_end_matches('0').into()).collect()
}
