//! The shape of a generated value: what is left of it when the random parts are set aside.

use std::collections::{BTreeSet, HashMap};
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_testbed::tools;
use regex::{Captures, Regex};

static PEM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"-----BEGIN ([A-Z ]+)-----[A-Za-z0-9+/=\s\\]*-----END [A-Z ]+-----"));
static PEM_IN_BASE64: LazyLock<Regex> = LazyLock::new(|| pattern("LS0tLS1CRUdJTi[A-Za-z0-9+/=]+"));
static KEY_ID: LazyLock<Regex> = LazyLock::new(|| pattern("([0-9A-F]{2}:){19}[0-9A-F]{2}"));
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?( \+0000 UTC m=\+[\d.]+)?")
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

/// Decodes each PEM block that is in base64, as in a webhook's `caBundle`.
pub fn decoded(text: &str) -> String {
    let decode = |found: &Captures<'_>| match BASE64_STANDARD.decode(&found[0]) {
        Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        Err(_) => found[0].to_owned(),
    };
    PEM_IN_BASE64.replace_all(text, decode).into()
}

/// Replaces each time and key by its kind, and each certificate by its names.
pub fn masked(text: &str) -> String {
    let describe = |block: &Captures<'_>| match &block[1] {
        "CERTIFICATE" => format!("<certificate {}>", names_in(&block[0])),
        kind => format!("<{kind}>"),
    };
    TIME.replace_all(&PEM.replace_all(&decoded(text), describe), "<time>").into()
}

/// The keys and certificates in `text`.
pub fn pem_blocks(text: &str) -> BTreeSet<String> {
    PEM.find_iter(&decoded(text)).map(|block| block.as_str().to_owned()).collect()
}

pub fn has_time(text: &str) -> bool {
    TIME.is_match(text)
}

/// The runs of letters and digits, in their order.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// Whether the texts have the same words, in any order.
pub fn is_shuffle(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|text| {
        let mut words: Vec<_> = words(text).collect();
        words.sort_unstable();
        (text.len(), words)
    });
    a == b
}

/// Whether `freshet` has the shape of `helm`, given pairs of renders that show what is random: it
/// is as long, and has every word of `helm` that is not random.
pub fn is_same(helm: &str, freshet: &str, samples: &[[String; 2]]) -> bool {
    let [helm, freshet] = [helm, freshet].map(masked);
    let present: BTreeSet<_> = words(&freshet).collect();
    let mut length_varies = helm.parse::<i64>().is_ok() && freshet.parse::<i64>().is_ok();
    for sample in samples {
        let [a, b] = sample.each_ref().map(|text| masked(text));
        length_varies |= a.len() != b.len();
        let [a, b] = [&a, &b].map(|text| words(text).collect::<BTreeSet<_>>());
        let is_fixed = |word: &&str| a.contains(word) && b.contains(word);
        if !words(&helm).filter(is_fixed).all(|word| present.contains(word)) {
            return false;
        }
    }
    length_varies || helm.len() == freshet.len()
}

/// What ties the keys and certificates in `text` to others: each public key, and the key ids of
/// each certificate and of its issuer.
pub fn key_ids(text: &str) -> Vec<String> {
    let mut ids = Vec::new();
    for block in PEM.captures_iter(&decoded(text)) {
        if &block[1] == "CERTIFICATE" {
            let read = read_certificate(&block[0]);
            let found = KEY_ID.find_iter(&read).chain(PEM.find_iter(&read));
            ids.extend(found.map(|id| id.as_str().to_owned()));
        } else if block[1].ends_with("PRIVATE KEY") {
            ids.push(openssl("pkey -pubout -passin pass:", &block[0]).trim().into());
        }
    }
    ids
}

/// The subject, the issuer and the alternative names of a certificate.
fn names_in(certificate: &str) -> String {
    let read = read_certificate(certificate);
    crate::one_line(&KEY_ID.replace_all(&PEM.replace_all(&read, ""), ""))
}

fn read_certificate(certificate: &str) -> String {
    let extensions = "subjectAltName,subjectKeyIdentifier,authorityKeyIdentifier";
    openssl(&format!("x509 -noout -subject -issuer -pubkey -ext {extensions}"), certificate)
}

/// What OpenSSL prints about a PEM block, which may be indented or escaped.
fn openssl(arguments: &str, block: &str) -> String {
    static KNOWN: LazyLock<Mutex<HashMap<String, String>>> = LazyLock::new(Mutex::default);
    let run = || -> Result<String> {
        let lines: Vec<_> = block.split("\\n").flat_map(str::lines).map(str::trim).collect();
        let mut openssl = Command::new(tools::path("openssl")?)
            .args(arguments.split(' '))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        writeln!(openssl.stdin.take().context("no standard input")?, "{}", lines.join("\n"))?;
        Ok(String::from_utf8(openssl.wait_with_output()?.stdout)?)
    };
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    // A block that cannot be read stands for itself.
    let read = || run().ok().filter(|text| !text.is_empty()).unwrap_or_else(|| unread(block));
    known.entry(block.into()).or_insert_with(read).clone()
}

fn unread(block: &str) -> String {
    format!("that OpenSSL cannot read, {}", freshet_proto::Digest::of(block))
}
