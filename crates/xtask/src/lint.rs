//! `cargo xtask lint`: every check that starts no server.

mod imports;
mod links;

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use freshet_testbed::tools;
use serde_json::Value;

use crate::{CHART, cargo, generate, root};

const SCRIPTS: [&str; 5] = [
    ".ci/run",
    "crates/testbed/src/node.sh",
    "crates/xtask/src/e2e/images.sh",
    "deploy/compose/pki.sh",
    "fuzz/run",
];
/// The API of the last release, as a file, since a clone may have no history. At a release:
/// `buf build --exclude-source-info -o proto/released.binpb`.
const RELEASED_API: &str = "proto/released.binpb";
/// A workspace of its own.
const FUZZ: &str = "--manifest-path=fuzz/Cargo.toml";

pub fn run() -> Result<()> {
    check("rustfmt", cargo::command().args(["fmt", "--all", "--check"]))?;
    check("rustfmt of fuzz", cargo::command().args(["fmt", FUZZ, "--check"]))?;
    eprintln!("== generated files");
    generate::check()?;
    eprintln!("== links");
    links::check(&root())?;
    eprintln!("== features");
    check_features()?;
    eprintln!("== imports");
    imports::check(&root().join("crates"))?;
    let buf = tools::path("buf")?;
    check("buf lint", Command::new(&buf).arg("lint"))?;
    check("buf breaking", Command::new(buf).args(["breaking", "--against", RELEASED_API]))?;
    check(
        "cargo deny",
        Command::new(tools::path("cargo-deny")?)
            .args(["--locked", "check", "bans", "licenses", "sources"]),
    )?;
    let shellcheck = tools::path("shellcheck")?;
    check("shellcheck", Command::new(&shellcheck).args(SCRIPTS))?;
    check(
        "actionlint",
        Command::new(tools::path("actionlint")?)
            .arg("-shellcheck")
            .arg(shellcheck)
            .arg(".github/workflows/release.yml"),
    )?;
    check(
        "helm lint",
        Command::new(tools::path("helm")?).args(["lint", "--strict", "--quiet", CHART]),
    )?;
    let promtool = tools::path("promtool")?;
    check(
        "promtool check",
        Command::new(&promtool).args(["check", "rules"]).arg(format!("{CHART}/files/alerts.yaml")),
    )?;
    check("promtool test", Command::new(promtool).args(["test", "rules", "tests/alerts.yaml"]))?;
    eprintln!("== clippy");
    clippy()?;
    // As fuzz/run does, to have the product's versions of the dependencies.
    std::fs::copy(root().join("Cargo.lock"), root().join("fuzz/Cargo.lock"))?;
    check(
        "clippy of fuzz",
        cargo::command().args(["clippy", FUZZ, "--target-dir=target", "--", "-D", "warnings"]),
    )
}

/// Builds every target with clippy in place of rustc. `cargo clippy` would check all dependencies again,
/// although they are built. `.ci/run` builds in this way too, so there cargo only repeats the warnings.
fn clippy() -> Result<()> {
    let mut build = cargo::command();
    build.env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver");
    build.args(["build", "--locked", "--workspace", "--all-targets", "--message-format=json"]);
    let output = build.stderr(Stdio::inherit()).output()?;
    let mut findings = BTreeSet::new();
    for message in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
        findings.extend(message?["message"]["rendered"].as_str().map(str::to_owned));
    }
    for finding in &findings {
        eprintln!("{finding}");
    }
    ensure!(output.status.success() && findings.is_empty(), "clippy failed");
    Ok(())
}

/// A feature that only tests turn on would make cargo build that crate twice, with all its dependents.
fn check_features() -> Result<()> {
    let (built, tested) =
        (crates_with_features("normal,build")?, crates_with_features("normal,build,dev")?);
    let twice: Vec<_> = built.difference(&tested).collect();
    ensure!(
        twice.is_empty(),
        "tests turn on more features of {twice:?}: turn those on in crates/xtask/Cargo.toml too"
    );
    Ok(())
}

fn crates_with_features(edges: &str) -> Result<BTreeSet<String>> {
    let mut tree = cargo::command();
    tree.args(["tree", "--locked", "--workspace", "--prefix=none", "--format={p} {f}"]);
    let output = tree.args(["--edges", edges]).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "cargo tree failed");
    let lines = str::from_utf8(&output.stdout)?.lines();
    Ok(lines.map(|line| line.trim_end_matches(" (*)").to_owned()).collect())
}

fn check(name: &str, command: &mut Command) -> Result<()> {
    eprintln!("== {name}");
    ensure!(command.current_dir(root()).status()?.success(), "{name} failed");
    Ok(())
}
