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

pub fn build_release() -> Result<PathBuf> {
    build_with(command(), "release")
}

pub fn build_with(mut build: Command, profile: &str) -> Result<PathBuf> {
    build.args([
        "build",
        "--workspace",
        "--profile",
        profile,
        "--bin",
        "freshet",
        "--message-format=json-render-diagnostics",
    ]);
    let output = build.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "the build failed");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let mut built = messages.flatten().filter(|message| message["target"]["name"] == "freshet");
    built
        .find_map(|message| Some(message["executable"].as_str()?.into()))
        .context("cargo built no binary")
}
