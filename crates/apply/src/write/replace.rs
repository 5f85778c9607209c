//! Decides whether an object is deleted and created again, and says why not.
//!
//! A change counts as one of an immutable field if the server refuses it as an update, and accepts
//! it as a new object. The words of the refusal do not matter.

use freshet_manifest::ObjectId;
use freshet_reason::Reason;
use itertools::Itertools;
use serde_json::Value;

use super::probe::Probe;
use super::search::Refused;
use crate::{ApiError, Failure, Owner, Policy, workload};

/// Phrases with which Kubernetes says that a field cannot change. They only choose the reason of a
/// failure when a quota or a missing right keeps the server from judging a new object.
const IMMUTABLE: [&str; 6] = [
    "immutable",
    "may not change",
    "may not be changed",
    "cannot change",
    "updates to statefulset spec",
    "updates to parameters",
];
/// A longer refusal quotes a whole pod. It is left out, because a part of a secret value would not
/// be masked.
const MAX_QUOTED_BYTES: usize = 500;
const OFFER: &str = "to let Freshet delete and recreate the object, \
                     annotate its manifest with freshet.dev/replace: \"true\"";

impl Probe<'_> {
    /// `creation` is the refusal of a new object, if there is one.
    pub(super) async fn check_may_replace(
        &self,
        &Refused { live, body, error, .. }: &Refused<'_>,
        creation: Option<&ApiError>,
    ) -> Result<(), Failure> {
        let is_built_in = workload::is_built_in(self.id);
        let is_asked =
            if is_built_in { self.directives.replace_built_in } else { self.directives.replace };
        let is_binding =
            self.id.group == "rbac.authorization.k8s.io" && live["subjects"].is_array();
        let is_own_binding = is_binding && is_asked && binds(live, &self.client.user().await?);
        let obstacle = obstacle(self.id, live, self.policy)
            // Such as a volume that someone has enlarged.
            .or((self.is_repair && !is_built_in).then_some(
                "Freshet does not delete and recreate a custom resource to undo a manual change",
            ))
            .or((!is_asked).then_some(OFFER))
            .or(is_own_binding.then_some(
                "it binds this Component's own account, which might then lack the right to create it \
                 again; give the binding a new name",
            ))
            .or(is_foreign(live, body).then_some(
                "the object does not belong to this Component yet, \
                 so Freshet does not delete and recreate it",
            ));
        verdict(error, creation, obstacle)
    }
}

pub fn verdict(
    error: &ApiError,
    creation: Option<&ApiError>,
    obstacle: Option<&str>,
) -> Result<(), Failure> {
    let said = error.to_string();
    let says_immutable = IMMUTABLE.iter().any(|words| said.contains(words));
    let why = match (creation, obstacle) {
        (None, None) => return Ok(()),
        (Some(_), _) if !says_immutable => return Err(error.clone().into()),
        (Some(creation), _) if creation.code() != Some(403) => return Err(creation.clone().into()),
        (_, Some(why)) => why.into(),
        (Some(creation), None) => {
            format!("Freshet does not delete the object, because a new one is refused: {creation}")
        }
    };
    let fields = error.causes().map(|(field, _)| field);
    let fields = fields.filter(|field| !matches!(*field, "" | "<nil>")).unique().join(", ");
    let what = if fields.is_empty() { "a field" } else { &fields };
    let mut message = format!("{what} cannot be changed; {why}");
    if said.len() <= MAX_QUOTED_BYTES {
        message = format!("{message} (the server says: {said})");
    }
    Err(Failure::with_reason(Reason::Immutable, message))
}

/// What forbids the deletion, whatever the manifest says.
fn obstacle(id: &ObjectId, live: &Value, policy: &Policy) -> Option<&'static str> {
    let claims =
        ObjectId { group: String::new(), kind: "PersistentVolumeClaim".into(), ..id.clone() };
    let owns_claims = id.is("apps", "StatefulSet")
        && live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
    if policy.protects(id) {
        Some("the object's kind is protected, so Freshet never deletes and recreates it")
    } else if owns_claims && policy.protects(&claims) {
        Some(
            "its claims would be deleted with it, so Freshet does not delete and recreate it; \
             set persistentVolumeClaimRetentionPolicy.whenDeleted to Retain first",
        )
    } else {
        None
    }
}

/// Whether the binding is for `user`, which is a `UserInfo`. A binding for everyone does not count.
pub fn binds(binding: &Value, user: &Value) -> bool {
    binding["subjects"].as_array().into_iter().flatten().any(|subject| {
        let name = subject["name"].as_str().unwrap_or_default();
        let home = subject.get("namespace").unwrap_or(&binding["metadata"]["namespace"]);
        match subject["kind"].as_str() {
            Some("ServiceAccount") => {
                let home = home.as_str().unwrap_or_default();
                user["username"] == format!("system:serviceaccount:{home}:{name}")
            }
            Some("Group") => {
                let mut groups = user["groups"].as_array().into_iter().flatten();
                name != "system:authenticated" && groups.any(|group| group == name)
            }
            _ => user["username"] == name,
        }
    })
}

fn is_foreign(live: &Value, body: &Value) -> bool {
    Owner::of(live).zip(Owner::of(body)).is_none_or(|(has, wants)| has.uid != wants.uid)
}
