//! The web page shows a real pod under its Deployment, and follows the pod's log.

use anyhow::{Result, ensure};
use serde_json::json;

use super::harness::{Harness, container};
use crate::e2e::NAMESPACE;

const SCRIPT: &str = r#"echo "<b>with $KEY"; until [ -e /gates/logs ]; do sleep 0.2; done; echo later; exec sleep 3600"#;

pub async fn logs(harness: &Harness) -> Result<()> {
    let mut web = harness.workload("Deployment", "web", SCRIPT);
    container(&mut web)["envFrom"] = json!([{"secretRef": {"name": "db"}}]);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"KEY": "swordfish"}});
    harness.deliver("logs", &[web, secret]).await?;
    harness.ready("logs").await?;

    let ui = harness.ui().await?;
    let page = ui.shows(&format!("/components/{NAMESPACE}/logs"), "Logs Healthy").await?;
    let path = page.link(&["/logs?"])?;
    let first = ui.shows(&path, "<b>with ***").await?;
    ensure!(
        !first.html.contains("swordfish") && !first.html.contains("<b>"),
        "it has {}",
        first.html
    );
    let mut stream = ui.stream(&path).await?;
    stream.until("with ***").await?;
    harness.open_gate("logs")?;
    stream.until("later").await.map(drop)
}
