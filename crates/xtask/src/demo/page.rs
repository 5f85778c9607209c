//! The web page shows what the other scenes have left.

use std::process::Command;

use anyhow::Result;
use freshet_testbed::Ui;

use super::{Demo, heading};

pub async fn play(demo: &Demo, opens_browser: bool) -> Result<Ui> {
    heading("The web page puts first what needs a person: here, the release that was rolled back");
    let mut command = Command::new(&demo.binary);
    command.arg("ui").args((!opens_browser).then_some("--no-open"));
    command.env("KUBECONFIG", demo.kube.kubeconfig());
    command
        .env("FRESHET_CACHE_URL", demo.stack.cache.url())
        .env("FRESHET_JAEGER_URL", demo.jaeger.url());
    let ui = Ui::start(command).await?;
    ui.shows("/", "Waiting shop").await?;
    println!("$ freshet ui\n{}", ui.url);
    Ok(ui)
}
