//! The API server refuses the writes of records. The revision in force must still be repaired.

use anyhow::{Context, Result, ensure};
use freshet_testbed::{Audit, Kube, wait_for};
use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::json;

use super::TIMEOUT;
use super::work::{self, Work};
use crate::ha_stack::{CONFIG_MAPS, HEAD, HaStack, NAMESPACE, converge};

const QUOTA: &str = "/api/v1/namespaces/detailed/resourcequotas/records";
const WEBHOOK: &str =
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/records";

/// Begins a refusal in a cluster that has converged, and checks that repair goes on while new
/// revisions cannot be recorded. The refusal stays until [`end`].
pub async fn begin(stack: &mut HaStack, work: &mut Work, random: &mut StdRng) -> Result<()> {
    let (is_quota, restarts) = (random.random_bool(0.5), random.random_bool(0.25));
    let in_force = stack.list(CONFIG_MAPS).await?;
    if is_quota {
        fill_quota(stack).await?;
    } else {
        add_dead_webhook(stack).await?;
    }
    wait_for_admission(stack, false).await?;

    let audits: Vec<_> = stack.fleet.audits.iter().map(Audit::from_now).collect();
    // A quota refuses only new Secrets.
    stack.pads_releases = is_quota;
    work.publish_all(stack)?;
    stack.pads_releases = false;
    wait_for("a refused write of a record", async || {
        let entries = audits.iter().map(Audit::entries).collect::<Result<Vec<_>>>()?;
        let mut writes = entries.iter().flatten().filter(|it| it.is_write());
        ensure!(writes.any(|it| it.resource == "secrets" && matches!(it.code, 403 | 500)), "none");
        Ok(())
    })
    .await?;
    if restarts {
        let leader = stack.fleet.leader().await?;
        stack.fleet.reconcilers[leader].service.process.restart()?;
    }

    for name in stack.live_components() {
        if random.random_bool(0.5) {
            work::edit_by_hand(stack, &name, HEAD).await?;
        } else {
            work::delete_by_hand(stack, &name, HEAD).await?;
        }
    }
    // Under a quota, a small revision needs no new Secret, and may be applied.
    let repaired = converge(TIMEOUT, async || {
        let found = stack.list(CONFIG_MAPS).await?;
        for (name, timeline) in &stack.timelines {
            let Some(wanted) = timeline.wanted() else { continue };
            let head = format!("{name}.{HEAD}");
            let data = &found.get(&head).with_context(|| format!("{head} is missing"))?["data"];
            let revision = wanted.objects[HEAD].to_string();
            let is_new = data["revision"] == revision;
            let is_repaired = *data == in_force[&head]["data"] || is_quota && is_new;
            ensure!(is_repaired, "{head} has {data}");
        }
        Ok(())
    });
    let cause = if is_quota { "a full quota" } else { "a dead webhook" };
    let leader = if restarts { "a new leader" } else { "the same leader" };
    repaired.await.with_context(|| format!("no repair under {cause}, with {leader}")).map(drop)
}

/// Ends any refusal, also one that a restore has brought back.
pub async fn end(stack: &HaStack) -> Result<()> {
    for path in [QUOTA, WEBHOOK] {
        if stack.kube.exists(path).await? {
            stack.kube.delete(path).await?;
        }
    }
    wait_for_admission(stack, true).await
}

/// No controller runs here, so the status is written too.
async fn fill_quota(stack: &HaStack) -> Result<()> {
    let none = json!({"secrets": "0"});
    let metadata = json!({"name": "records", "namespace": NAMESPACE});
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": none}});
    stack.kube.apply(&quota).await?;
    let status = json!({"status": {"hard": none, "used": none}});
    stack.kube.patch(&format!("{QUOTA}/status"), "test", &status).await.map(drop)
}

async fn add_dead_webhook(stack: &HaStack) -> Result<()> {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["CREATE", "UPDATE"]});
    let webhook = json!({
        "name": "records.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
        "clientConfig": {"url": format!("https://{}", stack.dead_port)},
        "rules": [rule],
    });
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "records"},
        "webhooks": [webhook],
    });
    stack.kube.apply(&configuration).await.map(drop)
}

/// Admission learns of a change a moment after it is stored.
async fn wait_for_admission(stack: &HaStack, admits: bool) -> Result<()> {
    let metadata = json!({"name": "probe", "namespace": NAMESPACE});
    let probe = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata});
    wait_for("admission to change", async || {
        let created = stack.kube.create(&probe, "test").await;
        if created.is_ok() {
            stack.kube.delete(&Kube::path_of(&probe)?).await?;
        }
        ensure!(created.is_ok() == admits, "a new Secret gets {created:?}");
        Ok(())
    })
    .await
}
