//! The Components of one set: a watch of them, and the writes to them.
//!
//! The writes use the reconciler's own rights, and stay in the set's namespace.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};

use freshet_api::SET_LABEL;
use freshet_apply::watch::WatchEvent;
use freshet_apply::{ApiError, Cluster, FIELD_MANAGER};
use freshet_lifecycle::COMPONENTS;
use freshet_reason::{Fault, Reason};
use freshet_service::sync::lock;
use freshet_sets::{Change, LiveMember, SetIdentity, handed_over, needs_handover};
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::observed::version_of;

/// More than the writes that can be under way.
const REMEMBERED_DELETIONS: usize = 64;
const PATCH_MANAGER: &str = "freshet-set";

#[derive(Default)]
pub struct Known {
    pub is_listed: bool,
    pub by_name: BTreeMap<String, LiveMember>,
    listed: BTreeSet<String>,
    /// The UIDs of the last members that were deleted. The answer to a write must not bring one back.
    deleted: VecDeque<String>,
}

impl Known {
    /// The answer to a write may come before or after the watch has shown it.
    fn note(&mut self, object: &Value, is_own_write: bool) {
        let mut member = LiveMember::new(object);
        let component = &member.component;
        let known = self.by_name.get_mut(&component.name);
        member.is_as_written = is_own_write;
        member.needs_handover = needs_handover(object, FIELD_MANAGER);
        if let Some(known) = known.filter(|it| it.component.uid == component.uid) {
            let has_same_spec = known.component.generation == component.generation;
            member.is_as_written |= has_same_spec && known.is_as_written;
            if known.component.resource_version.parse().is_ok_and(|it: u64| it > version_of(object))
            {
                known.is_as_written |= has_same_spec && is_own_write;
                return;
            }
        }
        self.by_name.insert(member.component.name.clone(), member);
    }

    /// The set may already have made another member with that name.
    fn forget(&mut self, name: &str, uid: &Value) {
        if self.by_name.get(name).is_some_and(|it| *uid == *it.component.uid) {
            self.by_name.remove(name);
        }
    }
}

pub struct Members {
    cluster: Cluster,
    set: SetIdentity,
    pub known: Mutex<Known>,
}

impl Members {
    pub fn new(cluster: Cluster, set: SetIdentity) -> Self {
        Self { cluster, set, known: Mutex::default() }
    }

    pub fn has_unchecked(&self) -> bool {
        lock(&self.known).by_name.values().any(|it| !it.is_checked)
    }

    /// Never returns.
    pub async fn watch(&self, wake: &Arc<Notify>) {
        let name_of = |it: &Value| it["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        let on_event = |event: WatchEvent<'_>| {
            let known = &mut *lock(&self.known);
            match event {
                WatchEvent::Changed(object) => known.note(object, false),
                WatchEvent::Deleted(object) => {
                    let metadata = &object["metadata"];
                    known.forget(&name_of(object), &metadata["uid"]);
                    known.deleted.truncate(REMEMBERED_DELETIONS);
                    known.deleted.push_front(metadata["uid"].as_str().unwrap_or_default().into());
                }
                WatchEvent::Listing => (known.is_listed, known.listed) = (false, BTreeSet::new()),
                WatchEvent::Listed(object) => {
                    known.listed.insert(name_of(object));
                    known.note(object, false);
                }
                WatchEvent::ListDone(_) => {
                    let listed = std::mem::take(&mut known.listed);
                    known.by_name.retain(|name, _| listed.contains(name));
                    known.is_listed = true;
                }
                WatchEvent::Failed(_) => return,
            }
            wake.notify_one();
        };
        let selector = format!("{SET_LABEL}={}", self.set.name);
        self.cluster
            .watch_in(Some(&self.set.namespace), &COMPONENTS, &selector, false, on_event)
            .await;
    }

    /// An error says why, for the set's status. A member that has changed meanwhile is no error, because
    /// that change starts another pass.
    pub async fn write(&self, name: &str, change: Change) -> Result<(), Fault> {
        let client = self.cluster.client();
        let path = COMPONENTS.object(Some(&self.set.namespace), name);
        let is_spec = matches!(change, Change::Create(_) | Change::Apply(_));
        let written: Result<Value, ApiError> = match change {
            Change::Create(mut body) => {
                // No Component has this version, so the apply can only create.
                body["metadata"]["resourceVersion"] = "1".into();
                match client.apply(&path, &body).await {
                    Err(error) if error.code() == Some(409) => return self.on_taken(&path).await,
                    result => result.map(|(object, _)| object),
                }
            }
            Change::Apply(body) => match self.hand_over(name, &path).await {
                Err(error) if error.code() == Some(409) => return Ok(()),
                Err(error) => Err(error),
                Ok(()) => client.apply(&path, &body).await.map(|(object, _)| object),
            },
            Change::Patch(patch) => client.merge_patch_as(PATCH_MANAGER, &path, &patch).await,
            Change::Delete(preconditions) => {
                return match client.delete_if_unchanged(&path, &preconditions).await {
                    Err(error) if error.code() == Some(409) => Ok(()),
                    Err(error) => Err(error.into()),
                    Ok(()) => {
                        lock(&self.known).forget(name, &preconditions["uid"]);
                        Ok(())
                    }
                };
            }
        };
        match written {
            Ok(object) => {
                let mut known = lock(&self.known);
                if known.deleted.iter().all(|uid| object["metadata"]["uid"] != **uid) {
                    known.note(&object, is_spec);
                }
            }
            Err(error) if matches!(error.code(), Some(404 | 409)) && !is_spec => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    async fn hand_over(&self, name: &str, path: &str) -> Result<(), ApiError> {
        if !lock(&self.known).by_name.get(name).is_some_and(|it| it.needs_handover) {
            return Ok(());
        }
        let client = self.cluster.client();
        let found: Option<Value> = client.get(path).await?;
        let Some(member) = found.filter(|it| needs_handover(it, FIELD_MANAGER)) else {
            return Ok(());
        };
        let metadata = json!({
            "resourceVersion": member["metadata"]["resourceVersion"],
            "managedFields": handed_over(&member, FIELD_MANAGER),
        });
        client
            .merge_patch_as::<Value>(PATCH_MANAGER, path, &json!({"metadata": metadata}))
            .await
            .map(drop)
    }

    async fn on_taken(&self, path: &str) -> Result<(), Fault> {
        let found: Option<Value> = self.cluster.client().get(path).await?;
        match found.filter(|it| it["metadata"]["labels"][SET_LABEL] == *self.set.name) {
            Some(member) => {
                lock(&self.known).note(&member, false);
                Ok(())
            }
            None => Err(Fault::new(
                Reason::AlreadyExists,
                format!(
                    "a Component of that name exists, and is no member; to make it one, give it the label \
                 {SET_LABEL}={}",
                    self.set.name
                ),
            )),
        }
    }
}
