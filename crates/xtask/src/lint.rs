use std::process::Command;

use anyhow::{Result, ensure};
use freshet_testbed::tools;

use crate::{CHART, cargo, generate, root};

const SCRIPTS: [&str; 4] = [
    ".ci/run",
    "crates/testbed/src/node.sh",
    "crates/xtask/src/e2e/images.sh",
    "deploy/compose/pki.sh",
];

pub fn run() -> Result<()> {
    check("rustfmt", cargo::command().args(["fmt", "--all", "--check"]))?;
    eprintln!("== generated files");
    generate::check()?;
    check("buf lint", Command::new(tools::path("buf")?).arg("lint"))?;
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
    )
}

fn check(name: &str, command: &mut Command) -> Result<()> {
    eprintln!("== {name}");
    ensure!(command.current_dir(root()).status()?.success(), "{name} failed");
    Ok(())
}
