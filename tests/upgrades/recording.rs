//! Plays a case with a released binary, and saves what that binary left in the cluster.

use std::path::{Path, PathBuf};
use std::process::Command;

use freshet_proto::Digest;
use freshet_testbed::ControlPlane;

use super::fixture::{Entry, Fixture};
use super::sources::Sources;
use crate::support::{CLUSTER_ID, World};

/// Objects that expire, and that an upgrade does not depend on.
const LEFT_OUT: [&str; 2] = ["Event", "Lease"];

/// The released build, on a control plane of its own with that release's CRD.
pub struct Recording {
    pub world: World,
    pub sources: Sources,
}

/// Acts on `FRESHET_RECORD=<release>=<binary>`. A fixture that exists is never replaced.
pub async fn record_if_asked(case: &str, play: impl AsyncFnOnce(&mut Recording)) {
    let Ok(request) = std::env::var("FRESHET_RECORD") else { return };
    let (release, binary) = request.split_once('=').expect("FRESHET_RECORD is <release>=<binary>");
    let (fixture, binary) = (Fixture::new(release, case), PathBuf::from(binary));
    assert!(binary.is_absolute(), "FRESHET_RECORD needs the binary's absolute path");
    if !fixture.exists() {
        fixture.save(&record(&binary, &fixture.namespace(), play).await);
    }
}

async fn record(
    binary: &Path,
    namespace: &str,
    play: impl AsyncFnOnce(&mut Recording),
) -> Vec<Entry> {
    let (plane, sources) = (start_plane(binary).await, Sources::start().await);
    let user = plane.new_user().unwrap();
    let world = World::start(binary, &plane, &user, namespace.into(), sources.flags()).await;
    let mut recording = Recording { world, sources };
    play(&mut recording).await;
    let Recording { mut world, sources } = recording;
    world.condition("app", "Fetched", "Fetched").await;
    world.settle("app").await;
    assert!(world.stack.reconciler.process.terminate().await.unwrap().success());

    let mut entries = vec![Entry::RecordedWith {
        version: output(binary, "--version").await.trim().into(),
        digest: Digest::of(std::fs::read(binary).unwrap()).to_string(),
    }];
    for (key, value) in plane.etcd().unwrap().objects().await.unwrap() {
        // A managed object outside the namespace names it too, in its owner mark.
        let is_of_case = value["metadata"].to_string().contains(namespace);
        if is_of_case && !LEFT_OUT.iter().any(|kind| value["kind"] == *kind) {
            entries.push(Entry::Object { key, value });
        }
    }
    entries.extend(sources.export().await);
    entries
}

async fn start_plane(binary: &Path) -> ControlPlane {
    let plane = ControlPlane::start_storing_json().await.unwrap();
    plane.set_cluster_id(CLUSTER_ID).await.unwrap();
    let (kube, crds) = (plane.admin().unwrap(), output(binary, "crds").await);
    for words in ["create -f -", "wait --for=condition=Established -f -"] {
        let args: Vec<_> = words.split(' ').collect();
        kube.kubectl(&args, &crds).await.unwrap().success().unwrap();
    }
    plane
}

async fn output(binary: &Path, argument: &str) -> String {
    let mut command = Command::new(binary);
    command.arg(argument);
    freshet_testbed::run(command, "").await.unwrap().success().unwrap()
}
