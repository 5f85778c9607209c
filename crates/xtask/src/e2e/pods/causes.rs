//! Each cause is shown in the conditions, in `freshet status` and in `freshet tree`, until it is mended.

use anyhow::{Context, Result, ensure};
use freshet_testbed::{Origin, wait_for};
use serde_json::json;

use super::harness::{Harness, config_map, container, pod_spec, probe};

pub async fn wrong_image(harness: &Harness) -> Result<()> {
    // A registry that has no image.
    let registry = Origin::start().await?;
    let image = registry.url("/web:2").replace("http://", "");
    let mut web = harness.deployment("web");
    container(&mut web)["image"] = image.clone().into();
    harness.deliver("image", &[web]).await?;
    shows_for_pod(harness, "image", &format!("cannot pull image {image}: not found")).await?;

    harness.deliver("image", &[harness.deployment("web")]).await?;
    recovers(harness, "image").await
}

pub async fn crash(harness: &Harness) -> Result<()> {
    let mut web = harness.workload("Deployment", "web", "exit 3");
    // Without a probe, the pod would be ready for a moment at each start.
    container(&mut web)["readinessProbe"] = probe("false");
    harness.deliver("crash", &[web]).await?;
    shows_for_pod(harness, "crash", "crashed with exit code 3 in container main").await?;

    harness.deliver("crash", &[harness.deployment("web")]).await?;
    recovers(harness, "crash").await
}

pub async fn missing_secret(harness: &Harness) -> Result<()> {
    let mut web = harness.workload("DaemonSet", "web", "exec sleep 3600");
    container(&mut web)["envFrom"] = json!([{"secretRef": {"name": "db"}}]);
    harness.deliver("secret", &[web]).await?;
    shows_for_pod(harness, "secret", r#"cannot start: secret "db" not found"#).await?;

    let metadata = json!({"name": "db", "namespace": "secret"});
    harness
        .kube
        .apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}))
        .await?;
    recovers(harness, "secret").await
}

pub async fn missing_volume(harness: &Harness) -> Result<()> {
    let mut web = harness.deployment("web");
    pod_spec(&mut web)["volumes"] = json!([{"name": "gates", "configMap": {"name": "files"}}]);
    harness.deliver("volume", &[web.clone()]).await?;
    let cause = r#"cannot start: configmap "files" not found for volume "gates""#;
    shows_for_pod(harness, "volume", cause).await?;

    harness.deliver("volume", &[web, config_map("files", &json!({}))]).await?;
    recovers(harness, "volume").await
}

pub async fn unschedulable(harness: &Harness) -> Result<()> {
    let mut web = harness.deployment("web");
    container(&mut web)["resources"] = json!({"requests": {"cpu": "4000"}});
    harness.deliver("scheduling", &[web]).await?;
    shows_for_pod(harness, "scheduling", "cannot be scheduled: Insufficient cpu (").await?;

    harness.deliver("scheduling", &[harness.deployment("web")]).await?;
    recovers(harness, "scheduling").await
}

pub async fn quota(harness: &Harness) -> Result<()> {
    let quota = |pods: &str| {
        let (metadata, spec) = (json!({"name": "small"}), json!({"hard": {"pods": pods}}));
        json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": spec})
    };
    let db = harness.workload("StatefulSet", "db", "exec sleep 3600");
    harness.deliver("quota", &[quota("0")]).await?;
    let is_in_force = async || {
        let quota = harness.kube.get("/api/v1/namespaces/quota/resourcequotas/small").await?;
        ensure!(quota["status"]["used"].is_object(), "it has no status");
        Ok(())
    };
    wait_for("the quota", is_in_force).await?;
    harness.deliver("quota", &[quota("0"), db.clone()]).await?;
    shows(harness, "quota", "a pod cannot be created: exceeded quota: small").await?;

    harness.deliver("quota", &[quota("1"), db]).await?;
    recovers(harness, "quota").await
}

async fn shows_for_pod(harness: &Harness, name: &str, cause: &str) -> Result<()> {
    let first_pod = async || {
        let pods = harness.pods(name).await?;
        let pod = pods.first().and_then(|pod| pod["metadata"]["name"].as_str());
        Ok(pod.context("there is none")?.to_owned())
    };
    let pod = wait_for("a pod", first_pod).await?;
    shows(harness, name, &format!("pod {pod} {cause}")).await
}

async fn shows(harness: &Harness, name: &str, cause: &str) -> Result<()> {
    for kind in ["Healthy", "Ready"] {
        let check = async || {
            let message = harness.condition(name, kind).await?["message"].take();
            ensure!(message.as_str().is_some_and(|it| it.contains(cause)), "it says {message}");
            Ok(())
        };
        wait_for(&format!("{kind} to say {cause}"), check).await?;
    }
    for args in [&["status"][..], &["status", name], &["tree", name]] {
        let printed = harness.freshet(args).await?;
        let line = printed.lines().find(|line| line.contains(cause));
        let line = line.with_context(|| format!("freshet {args:?} lacks {cause}:\n{printed}"))?;
        if args[0] == "tree" {
            println!("{}", line.trim());
        }
    }
    Ok(())
}

async fn recovers(harness: &Harness, name: &str) -> Result<()> {
    harness.ready(name).await?;
    let tree = harness.freshet(&["tree", name]).await?;
    ensure!(tree.contains("Healthy") && !tree.contains("Progressing"), "the tree is:\n{tree}");
    Ok(())
}
