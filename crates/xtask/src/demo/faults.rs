//! Three faults of other delivery tools, each of which Freshet does not have.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Demo, NAMESPACE, heading};

const PATH: &str = "/gateway.yaml";
const COMPONENT: &str = "/apis/freshet.dev/v1alpha1/namespaces/freshet-system/components/gateway";
const SECRET: &str = "/api/v1/namespaces/freshet-system/secrets/login";

fn release(plural: &str) -> String {
    include_str!("gateway.yaml").replace("PLURAL", plural)
}

fn plugin(plural: &str) -> String {
    format!("/apis/demo.freshet.dev/v1/{plural}/metrics")
}

pub async fn play(demo: &Demo) -> Result<()> {
    let source = json!({"http": {"url": demo.origin.url(PATH)}, "interval": "1s"});
    let metadata = json!({"name": "gateway", "namespace": NAMESPACE});
    let digest = demo.origin.put(PATH, release("plugins"));
    demo.kube.apply(&json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": metadata, "spec": {"source": source}})).await?;
    applied(demo, &digest).await?;
    removed_key(demo).await?;
    no_spec(demo).await?;
    new_plural(demo).await
}

async fn applied(demo: &Demo, digest: &str) -> Result<()> {
    demo.wait_until(COMPONENT, |component| {
        component["status"]["appliedRevision"]["digest"] == digest
    })
    .await
}

async fn removed_key(demo: &Demo) -> Result<()> {
    heading("Someone removes one of a Secret's two keys");
    demo.kubectl(
        &["-n", NAMESPACE, "patch", "secret", "login", "-p", r#"{"data":{"password":null}}"#],
        "",
    )
    .await?;
    demo.wait_until(SECRET, |secret| secret["data"]["password"].is_string()).await?;
    let events = format!("/api/v1/namespaces/{NAMESPACE}/events?fieldSelector=reason=Repaired");
    demo.wait_until(&events, |list| !list["items"][0].is_null()).await?;
    demo.kubectl(&["-n", NAMESPACE, "get", "events", "--field-selector=reason=Repaired"], "").await
}

async fn no_spec(demo: &Demo) -> Result<()> {
    heading("An object has no spec, only a top-level field, and its file gets a new comment");
    let version = async || {
        Ok::<Value, anyhow::Error>(
            demo.kube.get(&plugin("plugins")).await?["metadata"]["resourceVersion"].take(),
        )
    };
    let (before, audit) = (version().await?, demo.audit.from_now());
    applied(demo, &demo.origin.put(PATH, release("plugins") + "# a comment\n")).await?;
    let (after, writes) = (version().await?, audit.managed_writes()?);
    println!("Its resourceVersion was {before}, and is {after}. Objects written: {}", writes.len());
    ensure!(before == after && writes.is_empty(), "it was not silent: {writes:?}");
    Ok(())
}

async fn new_plural(demo: &Demo) -> Result<()> {
    heading("The release replaces a CRD by one with the same kind and another plural");
    let digest = demo.origin.put(PATH, release("clusterplugins"));
    demo.wait_until(COMPONENT, |component| component["status"]["heldPrune"].is_object()).await?;
    let message = r#"jsonpath={.status.conditions[?(@.type=="Pruned")].message}"#;
    demo.kubectl(&["-n", NAMESPACE, "get", "component", "gateway", "-o", message], "").await?;
    let id = demo.kube.get(COMPONENT).await?["status"]["heldPrune"]["id"].take();
    let approval = format!("freshet.dev/approve-prune={}", id.as_str().unwrap_or_default());
    demo.kubectl(&["-n", NAMESPACE, "annotate", "component", "gateway", &approval], "").await?;
    applied(demo, &digest).await?;
    demo.wait_until(&plugin("clusterplugins"), |plugin| plugin["plugin"] == "prometheus").await?;
    demo.kubectl(&["get", "clusterplugins.demo.freshet.dev"], "").await
}
