//! `freshet ui`. Its page shows every namespace, so each test looks only at its own.

mod access;
mod actions;
mod browser;
mod pages;

use freshet_testbed::Ui;
use serde_json::{Value, json};

use crate::support::World;

async fn start(world: &World, flags: &str) -> Ui {
    Ui::start(world.command(format!("ui --no-open {flags}").trim_end())).await.unwrap()
}

/// The path of a Component's page.
fn page_of(world: &World, name: &str) -> String {
    format!("/components/{}/{name}", world.namespace)
}

/// The path of the first page, with only the world's Components.
fn own_list(world: &World) -> String {
    format!("/?namespace={}", world.namespace)
}

/// A spec whose revisions need approval.
fn approved_by_hand(world: &World, path: &str) -> Value {
    let mut spec = world.http(path, "1h");
    spec["revision"] = json!({"policy": "Approve"});
    spec
}

/// Publishes `manifest`, and waits until its revision awaits approval. Returns its digest.
async fn offer(world: &World, name: &str, path: &str, manifest: String) -> String {
    let digest = world.origin.put(path, manifest);
    world.refresh(name).await;
    let is_pending = |it: &Value| it["status"]["pendingRevision"]["digest"] == *digest;
    world.until(&world.component_path(name), is_pending).await;
    digest
}
