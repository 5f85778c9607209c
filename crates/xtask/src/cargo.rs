//! Calls of cargo.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::root;

/// Cargo at the top of the checkout.
pub fn command() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(root());
    // Build scripts watch the variables that `cargo run` gave this process, and would run again.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Builds `freshet`, with the features that `cargo test --workspace` gives its dependencies.
pub fn build_freshet() -> Result<PathBuf> {
    build_with(command(), "dev")
}

/// Builds `freshet` as a release does, with no feature that only tests need.
pub fn build_release() -> Result<PathBuf> {
    executable(&build(command(), &["--package=freshet-cli", "--release"])?)
}

pub fn build_with(cargo: Command, profile: &str) -> Result<PathBuf> {
    executable(&build(cargo, &["--workspace", "--profile", profile])?)
}

/// Builds `freshet`, and returns the sources and the build output of its third-party dependencies.
pub fn compiled_dependencies() -> Result<Vec<String>> {
    let mut paths = BTreeSet::new();
    for message in build(command(), &["--workspace"])? {
        if message["package_id"].as_str().is_some_and(|id| id.starts_with("registry+")) {
            let files = message["filenames"].as_array().into_iter().flatten();
            let named = files.chain([&message["out_dir"], &message["manifest_path"]]);
            paths.extend(named.filter_map(Value::as_str).map(str::to_owned));
        }
    }
    Ok(paths.into_iter().collect())
}

/// Returns cargo's JSON messages.
fn build(mut cargo: Command, flags: &[&str]) -> Result<Vec<Value>> {
    cargo.args(["build", "--bin=freshet", "--message-format=json-render-diagnostics"]).args(flags);
    let output = cargo.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "the build failed");
    Ok(serde_json::Deserializer::from_slice(&output.stdout).into_iter().flatten().collect())
}

fn executable(messages: &[Value]) -> Result<PathBuf> {
    let mut built = messages.iter().filter(|message| message["target"]["name"] == "freshet");
    built
        .find_map(|message| Some(message["executable"].as_str()?.into()))
        .context("cargo built no binary")
}
