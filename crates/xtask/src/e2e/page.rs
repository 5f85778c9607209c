//! With nothing but a kubeconfig, the web page reaches the chart's cache and its Jaeger.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use freshet_testbed::{Jaeger, Ui};

use super::NAMESPACE;

/// The Component `app` must have a remote source, and a Deployment that its last revision changed.
pub async fn reaches_the_chart(kubeconfig: &Path) -> Result<()> {
    let mut command = Command::new(std::env::current_exe()?.with_file_name("freshet"));
    command.args(["ui", "--no-open"]).env("KUBECONFIG", kubeconfig);
    let ui = Ui::start(command).await?;
    let page = ui.shows(&format!("/components/{NAMESPACE}/app"), "ago , polled every").await?;

    let link = ui.client.get(format!("{}{}", ui.origin, page.link(&["/trace/"])?));
    let response = link.header("cookie", &ui.cookie).send().await?;
    let location =
        response.headers().get("location").context("the link leads nowhere")?.to_str()?;
    let (jaeger, trace) = location.split_once("/trace/").context("the link names no trace")?;
    let spans = Jaeger::read_back(jaeger, trace, "configure Deployment").await?;
    println!(
        "The web page links to that revision's trace of {spans} spans, through a port-forward"
    );
    Ok(())
}
