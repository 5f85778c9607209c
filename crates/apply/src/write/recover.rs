//! Recovers from a failed apply that another write can fix.

use freshet_manifest::ObjectId;
use serde_json::Value;

use super::correction::Correction;
use super::search::{Refused, Remedy};
use super::{WriteStep, Writer};
use crate::{ApiError, Failure, pointer, workload};

/// Phrases with which the server says that `managedFields` names a version that is no longer
/// served.
const STALE_VERSION: [&str; 3] = ["invalid group/version", "no corresponding type for", "no kind"];

impl Writer<'_> {
    /// Tries to remove the cause of `error`. `Ok` means that the apply should be tried again, with
    /// those corrections. If the object was deleted, `manifest` gets its replica count.
    /// `was_unread` says that no read came before the apply.
    pub(super) async fn recover(
        &self,
        step: &WriteStep,
        manifest: &mut Value,
        error: ApiError,
        was_unread: bool,
    ) -> Result<Vec<Correction>, Failure> {
        let is_stale = error.code() == Some(500)
            && STALE_VERSION.iter().any(|words| error.to_string().contains(words));
        if !is_stale && !error.is_refusal() {
            return Err(error.into());
        }
        let live = match self.context.client.get::<Value>(&step.path()).await {
            Ok(Some(live)) => live,
            Ok(None) => return Ok(Vec::new()),
            Err(unread) if unread.is_refusal() => return Err(error.into()),
            Err(unread) => return Err(unread.into()),
        };
        // A chart's CRD may be written although it is someone else's.
        if step.crd.is_none() {
            self.check_may_write(&live, manifest).await?;
        }
        if is_stale {
            return self.renew_versions(step, &live).await.map(|()| Vec::new());
        }
        let mut body = manifest.clone();
        step.ignored.iter().for_each(|ignored| pointer::carry_over(&mut body, &live, ignored));
        let probe = self.probe(step);
        let foreseen = probe.foresee(&live, &body).await?;
        if was_unread && probe.taken_over(&live, &body, &foreseen) != live {
            // The next attempt removes the fields that were added by hand, which may be enough.
            return Ok(Vec::new());
        }
        let refused = Refused {
            live: &live,
            is_assumed: false,
            body: &body,
            foreseen: &foreseen,
            error: &error,
        };
        match probe.remedy(&refused).await? {
            Remedy::Correct(corrections, _) => Ok(corrections),
            Remedy::Replace => {
                // What is created lacks the live values of the ignored fields, so it is tried too.
                if body != *manifest {
                    probe.create(&live, manifest).await?;
                }
                match self.context.client.delete_if_unchanged(&step.path(), &live["metadata"]).await
                {
                    Ok(()) => keep_replicas(&step.id, &live, manifest),
                    Err(error) if error.code() == Some(409) => {}
                    Err(error) => return Err(error.into()),
                }
                Ok(Vec::new())
            }
        }
    }

    async fn renew_versions(&self, step: &WriteStep, live: &Value) -> Result<(), Failure> {
        let metadata = &live["metadata"];
        let mut entries = metadata["managedFields"].as_array().cloned().unwrap_or_default();
        for entry in &mut entries {
            entry["apiVersion"] = live["apiVersion"].clone();
        }
        self.set(step, &metadata["resourceVersion"], "/metadata/managedFields", entries.into())
            .await?;
        Ok(())
    }
}

/// A workload whose manifest has no count comes back at the size that it had.
fn keep_replicas(id: &ObjectId, live: &Value, manifest: &mut Value) {
    if let Some(path) = workload::replicas(id).filter(|path| path.get(manifest).is_none())
        && let Some(count) = path.get(live).filter(|count| count.as_u64() > Some(1))
    {
        path.set(manifest, count.clone());
    }
}
