use std::process::Command;

use anyhow::{Result, ensure};
use freshet_testbed::tools;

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
    check(
        "clippy",
        cargo::command().args([
            "clippy",
            "--locked",
            "--workspace",
            "--all-targets",
            "--",
            "-D",
            "warnings",
        ]),
    )?;
    // As fuzz/run does, to have the product's versions of the dependencies.
    std::fs::copy(root().join("Cargo.lock"), root().join("fuzz/Cargo.lock"))?;
    check(
        "clippy of fuzz",
        cargo::command().args(["clippy", FUZZ, "--target-dir=target", "--", "-D", "warnings"]),
    )
}

fn check(name: &str, command: &mut Command) -> Result<()> {
    eprintln!("== {name}");
    ensure!(command.current_dir(root()).status()?.success(), "{name} failed");
    Ok(())
}
