//! The writes of a takeover. Each has the last resourceVersion as a precondition.

use freshet_apply::Client;
use freshet_manifest::ObjectId;
use serde_json::Value;

use super::error::TakeoverError;
use crate::fields::difference;

/// How many times a step is tried while its object keeps changing.
const ATTEMPTS: usize = 5;

#[derive(Clone, Copy)]
pub struct Editor<'a> {
    pub client: &'a Client,
    pub is_dry_run: bool,
}

impl Editor<'_> {
    /// An object that does not exist is left so.
    pub async fn edit(
        self,
        path: &str,
        id: &ObjectId,
        edit: impl Fn(&mut Value),
    ) -> Result<(), TakeoverError> {
        self.write(path, id, edit, false).await
    }

    /// Deletes the object as `edit` leaves it, and never in a state that someone has changed since.
    pub async fn delete(
        self,
        path: &str,
        id: &ObjectId,
        edit: impl Fn(&mut Value),
    ) -> Result<(), TakeoverError> {
        self.write(path, id, edit, true).await
    }

    async fn write(
        self,
        path: &str,
        id: &ObjectId,
        edit: impl Fn(&mut Value),
        deletes: bool,
    ) -> Result<(), TakeoverError> {
        let client = self.client;
        let attempt = async || {
            let Some(live) = client.get::<Value>(path).await? else { return Ok(()) };
            let mut edited = live.clone();
            edit(&mut edited);
            if edited != live {
                // A Component would take a replacement for its own write, or for drift.
                let mut patch = difference(&live, &edited);
                patch["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
                edited = client.merge_patch(path, &patch).await?;
            }
            if deletes {
                client.delete_if_unchanged(path, &edited["metadata"]).await
            } else {
                Ok(())
            }
        };
        if self.is_dry_run {
            return Ok(());
        }
        for _ in 0..ATTEMPTS {
            match attempt().await {
                Err(error) if error.code() == Some(409) => {}
                Err(error)
                    if id.kind.ends_with("Provider")
                        && error.to_string().contains("failed calling webhook") =>
                {
                    return Err(TakeoverError::OperatorWebhook(error));
                }
                outcome => return Ok(outcome?),
            }
        }
        Err(TakeoverError::Contested(id.to_string()))
    }
}

/// Keeps the items of a list in an object's metadata for which `stays` is true.
pub fn retain(object: &mut Value, list: &str, stays: impl Fn(&Value) -> bool) {
    if let Some(Value::Array(all)) = object["metadata"].get_mut(list) {
        all.retain(stays);
    }
}

/// Removes labels and annotations.
pub fn remove_marks(object: &mut Value, keys: &[&str]) {
    for map in ["labels", "annotations"] {
        if let Some(Value::Object(all)) = object["metadata"].get_mut(map) {
            all.retain(|key, _| !keys.contains(&&**key));
        }
    }
}
