//! Starts the present build on a fixture, and checks what every upgrade must keep.
//!
//! The objects go straight into etcd, so they are what the released build left, UIDs included. Only
//! their resource versions are new. Redis starts empty: `tests/formats` covers its contents.

use anyhow::{Result, ensure};
use freshet_testbed::{Audit, Kube, wait_for};
use serde_json::{Value, json};

use super::fixture::{Entry, Fixture};
use super::sources::Sources;
use crate::support::{BINARY, World, condition, shared_plane};

/// The fields of the status that an upgrade must keep, besides the conditions.
const KEPT: [&str; 7] = [
    "appliedRevision",
    "availableRevision",
    "history",
    "lastHandledRollback",
    "objects",
    "pendingRevision",
    "rejectedRevision",
];

pub struct Upgraded {
    pub world: World,
    pub sources: Sources,
    /// Every request of the present build, from before its start.
    pub audit: Audit,
    /// As the released build left them.
    objects: Vec<Value>,
}

impl Upgraded {
    pub async fn start(fixture: Fixture) -> Self {
        let (plane, entries) = (shared_plane().await, fixture.load());
        let mut sources = Sources::start().await;
        sources.import(&entries).await;
        let (etcd, mut objects) = (plane.etcd().unwrap(), Vec::new());
        for entry in entries {
            if let Entry::Object { key, value } = entry {
                etcd.put(&key, &value).await.unwrap();
                objects.push(value);
            }
        }
        let user = plane.new_user().unwrap();
        let world =
            World::start(BINARY.as_ref(), &plane, &user, fixture.namespace(), sources.flags())
                .await;
        Self { world, sources, audit: user.audit, objects }
    }

    /// The first start and a restart write to no managed object, run no hook and keep the status.
    /// After them, each managed ConfigMap and Secret that is deleted comes back with the same data.
    pub async fn assert_nothing_changes(&mut self) {
        self.assert_status_is_kept().await;
        assert_eq!(self.writes(), [""; 0], "the first start wrote to managed objects");

        // With these fields gone, the status can come only from the record.
        self.world.stack.reconciler.process.kill();
        let erased: Value =
            KEPT.into_iter().chain(["conditions"]).map(|field| (field, Value::Null)).collect();
        let path = self.world.component_path("app") + "/status";
        self.world.kube.patch(&path, "test", &json!({"status": erased})).await.unwrap();
        self.world.stack.reconciler.restart().await.unwrap();
        self.assert_status_is_kept().await;
        assert_eq!(self.writes(), [""; 0], "the restart wrote to managed objects");

        self.assert_drift_is_repaired().await;
    }

    async fn assert_status_is_kept(&self) {
        let recorded = self
            .objects
            .iter()
            .find(|it| it["kind"] == "Component" && it["metadata"]["name"] == "app")
            .unwrap();
        // Until the reconciler has acted, the status is the released build's own.
        self.world.settle("app").await;
        let is_kept = async || compare_status(recorded, &self.world.get("app").await);
        wait_for("the recorded status", is_kept).await.unwrap();
    }

    async fn assert_drift_is_repaired(&self) {
        let is_managed = |it: &&Value| it["metadata"]["labels"]["freshet.dev/owner"].is_string();
        let mut repairs = Vec::new();
        for object in self.objects.iter().filter(is_managed).filter(|it| it["data"].is_object()) {
            let path = Kube::path_of(object).unwrap();
            self.world.kube.delete(&path).await.unwrap();
            let repaired = self.world.until(&path, |_| true).await;
            assert_eq!(repaired["data"], object["data"], "{path}");
            let mut words = path.rsplit('/');
            let (name, resource) = (words.next().unwrap(), words.next().unwrap());
            repairs.push(format!("{resource}/{name}"));
        }
        assert!(!repairs.is_empty(), "the case has no managed ConfigMap or Secret to repair");
        self.assert_status_is_kept().await;
        assert_eq!(self.writes(), repairs);
    }

    fn writes(&self) -> Vec<String> {
        self.audit.managed_writes().unwrap()
    }
}

fn compare_status(recorded: &Value, present: &Value) -> Result<()> {
    for field in KEPT {
        let (was, is) = (&recorded["status"][field], &present["status"][field]);
        ensure!(keeps(was, is), "{field} was {was}, and is {is}");
    }
    for was in recorded["status"]["conditions"].as_array().unwrap() {
        let is = condition(present, was["type"].as_str().unwrap());
        ensure!(
            was["status"] == is["status"] && was["reason"] == is["reason"],
            "a condition was {was}, and is {is}"
        );
    }
    Ok(())
}

/// Whether `is` equals `was`, apart from fields that a later build has added to a mapping.
fn keeps(was: &Value, is: &Value) -> bool {
    match (was, is) {
        (Value::Object(was), Value::Object(_)) => {
            was.iter().all(|(name, was)| keeps(was, &is[name]))
        }
        (Value::Array(was), Value::Array(is)) => {
            was.len() == is.len() && was.iter().zip(is).all(|(was, is)| keeps(was, is))
        }
        _ => was == is,
    }
}
