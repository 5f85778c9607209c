use std::process::Command;

use anyhow::{Result, ensure};
use freshet_testbed::tools;

use crate::{cargo, generate, root};

pub fn run() -> Result<()> {
    check("rustfmt", cargo::command().args(["fmt", "--all", "--check"]))?;
    eprintln!("== generated files");
    generate::check()?;
    check("buf lint", Command::new(tools::path("buf")?).arg("lint"))?;
    check("shellcheck", Command::new(tools::path("shellcheck")?).arg(".ci/run"))?;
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
