//! Files that the real sops has encrypted, with keys that each test generates.

mod delivery;
mod interrupted;
mod pull_request;
mod rendering;

use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_testbed::{Scratch, tools};
use serde_json::{Value, json};

/// The flags with which Flux's guide encrypts a Secret.
const ONLY_DATA: &str = "--encrypted-regex=^(data|stringData)$";
const CHART: (&str, &str) = ("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");

/// An age key.
struct Key {
    /// The file that age-keygen writes, with its comments.
    private: String,
    public: String,
}

impl Key {
    async fn new() -> Self {
        let private = run("age-keygen", &[], "").await;
        let public = run("age-keygen", &["-y"], &private).await.trim().into();
        Self { private, public }
    }

    /// `format` is what sops calls it.
    async fn encrypt(&self, format: &str, flags: &[&str], plaintext: impl AsRef<[u8]>) -> String {
        let scratch = Scratch::new().unwrap();
        let file = scratch.write("plain", plaintext).unwrap();
        let types = ["--input-type", format, "--output-type", format];
        let arguments = ["encrypt", "--age", &self.public];
        run("sops", &[&arguments, &types[..], flags, &[file.to_str().unwrap()]].concat(), "").await
    }

    /// An encrypted Secret with the key `password`.
    async fn secret(&self, name: &str, password: &str) -> String {
        self.encrypt("yaml", &[ONLY_DATA], secret(name, password)).await
    }

    /// The entries of the Secret `sops-age`.
    fn entries(&self) -> Value {
        json!({"identity.agekey": self.private})
    }
}

async fn run(program: &str, arguments: &[&str], input: &str) -> String {
    let mut command = Command::new(tools::path(program).unwrap());
    command.args(arguments);
    freshet_testbed::run(command, input).await.unwrap().success().unwrap()
}

fn secret(name: &str, password: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\nstringData:\n  password: {}\n",
        json!(password)
    )
}

fn with_decryption(mut spec: Value) -> Value {
    spec["decryption"] = json!({"sops": {"secretRef": {"name": "sops-age"}}});
    spec
}

fn decoded(base64: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(base64.as_str().unwrap().replace('\n', "")).unwrap()
}

/// Every password of these tests begins with `hunter2`.
#[track_caller]
fn assert_no_secret(text: &str) {
    for secret in ["hunter2", "ahvudgvy", "age-secret-key"] {
        let lower = text.to_lowercase();
        let before = lower
            .find(secret)
            .map(|at| &lower[lower.floor_char_boundary(at.saturating_sub(300))..at]);
        assert_eq!(before, None, "{secret} is shown");
    }
}
