//! Asks the API server about one object, with reads and dry runs alone.

use std::collections::BTreeSet;

use freshet_manifest::{ApplyMode, Directives, ObjectId};
use serde_json::{Value, json};

use super::adopt;
use super::correction::Correction;
use super::merge::merged;
use crate::managed_fields::{self, FieldManager};
use crate::{ApiError, Client, Policy, Resource, pointer};

/// As a resourceVersion, this makes an apply create-only: the server ignores it on creation, and no
/// existing object has it.
pub const ONLY_IF_ABSENT: &str = "1";

/// One object, and what decides how it is written.
pub struct Probe<'a> {
    /// Has the owner's rights.
    pub client: &'a Client,
    /// Has the process's own rights. It only reads how a kind is defined.
    pub discovery: &'a Client,
    pub policy: &'a Policy,
    pub id: &'a ObjectId,
    pub resource: &'a Resource,
    pub directives: &'a Directives,
    /// A repair takes no field from a former tool, and replaces no custom resource.
    pub is_repair: bool,
}

impl Probe<'_> {
    pub(super) fn path(&self) -> String {
        self.resource.object(self.id.namespace.as_deref(), &self.id.name)
    }

    /// The pointers of the fields that someone has added by hand, and that a write removes.
    pub(super) fn additions(
        &self,
        live: &Value,
        body: &Value,
        corrections: &[Correction],
    ) -> Vec<String> {
        if self.policy.drift.keep_added || self.directives.apply == ApplyMode::Merge {
            return Vec::new();
        }
        let mut added = managed_fields::additions(live, body);
        for correction in corrections {
            if let Correction::HandOver(kept) = correction {
                added.retain(|pointer| Some(pointer) != kept.pointer(live).as_ref());
            }
        }
        added
    }

    /// `live`, once we have taken the fields of a former tool, or those that were written by hand.
    pub(super) fn taken_over(
        &self,
        live: &Value,
        body: &Value,
        corrections: &[Correction],
    ) -> Value {
        let entries = if !self.is_repair && adopt::is_new_to_us(live) {
            managed_fields::take_over(live, |manager| {
                adopt::is_former_manager(manager, self.policy.adopt_from)
            })
        } else if self.additions(live, body, corrections).is_empty() {
            None
        } else {
            managed_fields::take_over(live, FieldManager::is_manual)
        };
        let mut owned = live.clone();
        if let Some(entries) = entries {
            owned["metadata"]["managedFields"] = entries;
        }
        owned
    }

    /// Dry-runs an apply with `corrections`. `is_assumed` says that the `managedFields` of `live`
    /// are not those on the server yet.
    pub(super) async fn trial(
        &self,
        live: &Value,
        body: &Value,
        corrections: &[Correction],
        is_assumed: bool,
    ) -> Result<Value, ApiError> {
        let mut body = body.clone();
        for correction in corrections {
            match correction {
                Correction::HandOver(path) => {
                    path.set(&mut body, path.get(live).cloned().unwrap_or_default());
                }
                _ => correction.edit(&mut body),
            }
        }
        if !is_assumed && !corrections.iter().any(Correction::needs_simulation) {
            return self.client.dry_run_apply(&self.path(), &body).await;
        }
        let mut after = merged(live, &body);
        for correction in corrections {
            if let Correction::Clear(path) = correction {
                path.remove(&mut after);
            }
        }
        self.client.dry_run_patch(&self.path(), &patch_between(live, &after)).await
    }

    /// Dry-runs a write with `corrections`. An adoption also removes the fields that only a former
    /// tool has, which the dry run of an apply leaves. The server then sets the defaults again.
    pub(super) async fn outcome(
        &self,
        live: &Value,
        body: &Value,
        corrections: &[Correction],
    ) -> Result<Value, ApiError> {
        if self.is_repair || !adopt::is_new_to_us(live) {
            return self.trial(live, body, corrections, false).await;
        }
        if corrections.iter().any(Correction::needs_simulation) {
            return self
                .trial(&self.taken_over(live, body, corrections), body, corrections, true)
                .await;
        }
        let applied = self.trial(live, body, corrections, false).await?;
        let mut after = managed_fields::without_fields_of(&applied, |manager| {
            adopt::is_former_manager(manager, self.policy.adopt_from)
        });
        if after == applied {
            return Ok(applied);
        }
        pointer::carry_over(&mut after, live, "/metadata/managedFields");
        self.client.dry_run_patch(&self.path(), &patch_between(live, &after)).await
    }

    /// Dry-runs an update that changes nothing.
    pub(super) async fn touch(&self) -> Result<(), ApiError> {
        self.client.dry_run_patch(&self.path(), &json!([])).await.map(drop)
    }

    /// Dry-runs the creation of the object. The server looks for an existing object last, so
    /// `AlreadyExists` means that validation and admission have passed.
    pub(super) async fn create(&self, live: &Value, body: &Value) -> Result<(), ApiError> {
        let collection = self.resource.collection(self.id.namespace.as_deref());
        match self.client.dry_run_create(&collection, &self.beside(live, body)).await {
            Err(error) if error.status().is_some_and(|it| it.reason == "AlreadyExists") => Ok(()),
            result => result,
        }
    }

    /// The object that the manifest would create now, with today's defaults. The server shows it
    /// only under a name that is free.
    pub(super) async fn fresh(&self, live: &Value, body: &Value) -> Result<Value, ApiError> {
        let name = other_name(&self.id.name, live["metadata"]["uid"].as_str().unwrap_or_default());
        let mut body = self.beside(live, body);
        body["metadata"]["name"] = name.as_str().into();
        body["metadata"]["resourceVersion"] = ONLY_IF_ABSENT.into();
        let path = self.resource.object(self.id.namespace.as_deref(), &name);
        self.client.dry_run_apply(&path, &body).await
    }

    /// The manifest without what only one object can have, and `live` has until it is deleted.
    fn beside(&self, live: &Value, body: &Value) -> Value {
        fn remove(holder: &mut Value, name: &str, is_held: impl Fn(&Value) -> bool) {
            if let Some(fields) = holder.as_object_mut() {
                fields.retain(|key, value| key != name || !is_held(value));
            }
        }
        let mut body = body.clone();
        if self.id.is("scheduling.k8s.io", "PriorityClass") {
            remove(&mut body, "globalDefault", |_| live["globalDefault"] == true);
        } else if let Some(spec) = body.get_mut("spec").filter(|_| self.id.is("", "Service")) {
            let had = &live["spec"];
            let ports = had["ports"].as_array().into_iter().flatten().map(|it| &it["nodePort"]);
            let ports: Vec<_> = ports.chain([&had["healthCheckNodePort"]]).collect();
            remove(spec, "healthCheckNodePort", |port| ports.contains(&port));
            for port in spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten() {
                remove(port, "nodePort", |port| ports.contains(&port));
            }
            for name in ["clusterIP", "clusterIPs"] {
                remove(spec, name, |address| *address == had[name] && had["clusterIP"] != "None");
            }
        }
        body
    }
}

fn patch_between(before: &Value, after: &Value) -> Value {
    fn compare(parent: &str, before: &Value, after: &Value, patch: &mut Vec<Value>) {
        let fields = [before, after].into_iter().filter_map(Value::as_object).flatten();
        for name in fields.map(|(name, _)| name).collect::<BTreeSet<_>>() {
            let path = pointer::child(parent, name);
            match after.get(name) {
                value if value == before.get(name) => {}
                Some(value) if path == "/metadata" => compare(&path, &before[name], value, patch),
                Some(value) => patch.push(json!({"op": "add", "path": path, "value": value})),
                None => patch.push(json!({"op": "remove", "path": path})),
            }
        }
    }
    let mut patch = Vec::new();
    compare("", before, after, &mut patch);
    patch.into()
}

/// A name of the same length and form, with its last letters taken from `uid`.
fn other_name(name: &str, uid: &str) -> String {
    let count = name.chars().rev().take_while(char::is_ascii_alphanumeric).take(5).count();
    let letters = uid.bytes().rev().map(|byte| char::from(b'g' + byte % 20));
    name[..name.len() - count].chars().chain(letters.take(count)).collect()
}
