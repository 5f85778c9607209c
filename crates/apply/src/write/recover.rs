//! Recovers from refused applies that another write can fix.
//!
//! There are three: a switch to the `Recreate` strategy, `managedFields` that name a removed API
//! version, and a change to an immutable field.

use freshet_reason::Reason;
use serde_json::{Value, json};

use super::{WriteStep, Writer};
use crate::{ApiError, Failure, Owner};

/// Phrases with which the server says that a field cannot change.
const IMMUTABLE: [&str; 5] = [
    "immutable",
    "may not change once set",
    "cannot change roleRef",
    "updates to statefulset spec",
    "may not be changed in an update",
];
/// Phrases with which the server says that `managedFields` names a version that is no longer
/// served.
const STALE_VERSION: [&str; 3] = ["invalid group/version", "no corresponding type for", "no kind"];

impl Writer<'_> {
    /// Tries to remove the cause of `error`. `Ok` means that the apply should be tried again.
    pub(super) async fn recover(
        &self,
        step: &WriteStep,
        manifest: &Value,
        error: ApiError,
    ) -> Result<(), Failure> {
        let strategy = &manifest["spec"]["strategy"];
        // The server defaulted `rollingUpdate`, so no manager owns it and no apply removes it.
        let blocks_recreate = strategy["type"] == "Recreate"
            && strategy["rollingUpdate"].is_null()
            && error.causes().any(|(field, _)| field == "spec.strategy.rollingUpdate");
        let is_stale = error.code() == Some(500)
            && STALE_VERSION.iter().any(|words| error.to_string().contains(words));
        let is_immutable = error.causes().next().is_some()
            && error
                .causes()
                .all(|(_, message)| IMMUTABLE.iter().any(|words| message.contains(words)));
        // A Job's selector is generated, so a changed template also fails other validations.
        let is_immutable = is_immutable
            || step.id.is("batch", "Job") && error.to_string().contains("field is immutable");
        if !(blocks_recreate || is_stale || is_immutable) {
            return Err(error.into());
        }
        let Some(live) = self.context.client.get::<Value>(&step.path()).await? else {
            return Ok(());
        };
        self.check_may_write(&live, manifest).await?;
        if blocks_recreate {
            self.set(step, &live, "/spec/strategy", json!({"type": "Recreate"})).await?;
        } else if is_stale {
            let mut entries =
                live["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
            for entry in &mut entries {
                entry["apiVersion"] = live["apiVersion"].clone();
            }
            self.set(step, &live, "/metadata/managedFields", entries.into()).await?;
        } else {
            self.replace(step, manifest, &live, &error).await?;
        }
        Ok(())
    }

    /// Deletes the object so that the next apply creates it, if the manifest and the policy allow
    /// that.
    async fn replace(
        &self,
        step: &WriteStep,
        manifest: &Value,
        live: &Value,
        error: &ApiError,
    ) -> Result<(), Failure> {
        let mut fields: Vec<_> = error.causes().map(|(field, _)| field).collect();
        fields.dedup();
        let refuse = |why: &str| {
            Err(Failure::with_reason(
                Reason::Immutable,
                format!("{} cannot be changed; {why}", fields.join(", ")),
            ))
        };
        if self.context.policy.protects(&step.id) {
            return refuse(
                "the object's kind is protected, so Freshet never deletes and recreates it",
            );
        } else if !step.desired.directives.replace {
            return refuse(
                "to let Freshet delete and recreate the object, \
                 annotate its manifest with freshet.dev/replace: \"true\"",
            );
        } else if Owner::of(live).is_none_or(|owner| owner.uid != self.context.owner.uid) {
            return refuse(
                "the object does not belong to this Component yet, \
                 so Freshet does not delete and recreate it",
            );
        }
        // Dry-run the creation first. The server checks for an existing object last, so a 409 means
        // that the manifest is valid.
        let collection = step.resource.collection(step.id.namespace.as_deref());
        match self.context.client.dry_run_create(&collection, manifest).await {
            Err(error) if error.code() != Some(409) => Err(error.into()),
            _ => {
                match self.context.client.delete_if_unchanged(&step.path(), &live["metadata"]).await
                {
                    Err(error) if error.code() != Some(409) => Err(error.into()),
                    _ => Ok(()),
                }
            }
        }
    }
}
