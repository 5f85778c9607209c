//! How long one tenant waits while another has 1,000 Components at work.

use std::cell::Cell;
use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use freshet_testbed::Kube;
use serde_json::{Value, json};

use super::cluster::{Installation, quiet};
use super::figures::Tool::Freshet;
use super::figures::{Crowd, Metric, Run};

const COUNT: usize = 1000;
/// The busy tenant comes first in a list of all Components.
const CROWD: &str = "crowd";
const OTHER: &str = "other";
/// Each edit is to another object, because Freshet slows down in a fight over one object.
const EDITED: usize = 200;
/// Between two first applies, and between two edits.
const PAUSE: Duration = Duration::from_millis(250);

pub async fn measure(binary: &Path, run: &mut Run) -> Result<()> {
    let mut freshet = Installation::new(binary).await?;
    for object in [CROWD, OTHER].into_iter().flat_map(tenant) {
        freshet.cluster.kube.apply(&object).await?;
    }
    let to_edit = (0..EDITED).map(|n| manifest("edited").replace("${NAME}", &format!("edited{n}")));
    first_apply(&freshet, "edited", to_edit.collect::<Vec<_>>().join("---\n")).await?;
    let edits = Cell::new(0);
    let crowd: Vec<_> = (0..COUNT)
        .map(|index| component(&freshet, CROWD, &format!("app{index}"), "shared"))
        .collect();

    for phase in [Crowd::Created, Crowd::Changed, Crowd::Restarted] {
        quiet(&freshet.audit).await?;
        let mut watch = freshet.cluster.kube.watch(&components(CROWD)).await?;
        if phase == Crowd::Restarted {
            freshet.stack.reconciler.process.kill();
        }
        let digest = freshet.origin.put("/shared", manifest(&format!("{phase:?}")));
        if phase == Crowd::Restarted {
            freshet.stack.reconciler.process.restart()?;
        }
        let (began, took) = (Instant::now(), Cell::new(None));
        let create = async {
            if phase == Crowd::Created {
                freshet.cluster.apply_raw(&crowd).await?;
            }
            Ok(())
        };
        let applied = async {
            let mut applied = HashSet::new();
            while applied.len() < COUNT {
                let component = watch.next().await?;
                if component["status"]["appliedRevision"]["digest"] == digest {
                    applied.insert(component["metadata"]["name"].to_string());
                }
            }
            took.set(Some(began.elapsed()));
            Ok(())
        };
        let first_applies = slowest(&took, async |round| {
            let name = format!("{phase:?}{round}").to_lowercase();
            first_apply(&freshet, &name, manifest(&name)).await
        });
        let repairs = slowest(&took, async |_| {
            repair(&freshet.cluster.kube, edits.replace(edits.get() + 1) % EDITED).await
        });
        let ((), (), first_apply, repair) =
            tokio::try_join!(create, applied, first_applies, repairs)?;
        run.time(Freshet, Metric::Busy(phase), took.get().unwrap_or_default());
        run.time(Freshet, Metric::FirstApplyBeside(phase), first_apply);
        run.time(Freshet, Metric::RepairBeside(phase), repair);
    }
    Ok(())
}

/// Repeats `work` until `end` is set.
async fn slowest(
    end: &Cell<Option<Duration>>,
    work: impl AsyncFn(usize) -> Result<Duration>,
) -> Result<Duration> {
    let mut times = Vec::new();
    while end.get().is_none() {
        times.push(work(times.len()).await?);
        tokio::time::sleep(PAUSE).await;
    }
    Ok(times.into_iter().max().unwrap_or_default())
}

/// From the creation of a Component with a source of its own until a watch shows it as applied.
async fn first_apply(freshet: &Installation, name: &str, source: String) -> Result<Duration> {
    let kube = &freshet.cluster.kube;
    let digest = freshet.origin.put(&format!("/{name}"), source);
    let (mut watch, began) = (kube.watch(&components(OTHER)).await?, Instant::now());
    kube.apply(&component(freshet, OTHER, name, name)).await?;
    while watch.next().await?["status"]["appliedRevision"]["digest"] != digest {}
    Ok(began.elapsed())
}

/// From an edit until a watch shows that it is undone.
async fn repair(kube: &Kube, number: usize) -> Result<Duration> {
    let maps = format!("/api/v1/namespaces/{OTHER}/configmaps");
    let (mut watch, began) = (kube.watch(&maps).await?, Instant::now());
    kube.patch(&format!("{maps}/edited{number}"), "kubectl-edit", &json!({"data": {"value": ""}}))
        .await?;
    for value in ["", "edited"] {
        while watch.next().await?["data"]["value"] != value {}
    }
    Ok(began.elapsed())
}

fn components(namespace: &str) -> String {
    format!("/apis/freshet.dev/v1alpha1/namespaces/{namespace}/components")
}

fn manifest(value: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${{NAME}}\ndata:\n  value: {value}\n"
    )
}

fn component(freshet: &Installation, namespace: &str, name: &str, source: &str) -> Value {
    let url = freshet.origin.url(&format!("/{source}"));
    let interval = if namespace == CROWD { "1s" } else { "1h" };
    json!({
        "apiVersion": "freshet.dev/v1alpha1",
        "kind": "Component",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "source": {"http": {"url": url}, "interval": interval},
            "variables": {"values": {"NAME": name}},
        },
    })
}

/// A namespace whose default account may write ConfigMaps.
fn tenant(namespace: &str) -> [Value; 3] {
    let (metadata, rbac) =
        (json!({"name": "default", "namespace": namespace}), "rbac.authorization.k8s.io");
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]});
    [
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
        json!({"apiVersion": format!("{rbac}/v1"), "kind": "Role", "metadata": metadata, "rules": [rule]}),
        json!({
            "apiVersion": format!("{rbac}/v1"),
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "default"},
            "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": namespace}],
        }),
    ]
}
