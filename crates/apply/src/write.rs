//! Writing one object, without ever taking it from another owner.

use std::collections::HashMap;

use serde_json::Value;
use tokio::sync::Mutex;

use crate::plan::Step;
use crate::{Action, ApiError, Failure, Owner, Target, redact};

/// The server ignores this precondition when it creates, and no existing object meets it.
const ONLY_IF_ABSENT: &str = "1";
/// How often a write that lost a race with another writer starts over.
const ATTEMPTS: usize = 5;

/// The writes of one pass.
pub struct Writer<'a> {
    target: &'a Target,
    /// Whether each other owner exists, asked once.
    rivals: Mutex<HashMap<Owner, bool>>,
}

pub struct Written {
    pub action: Action,
    pub live: Value,
}

impl<'a> Writer<'a> {
    pub fn new(target: &'a Target) -> Self {
        Self { target, rivals: Mutex::default() }
    }

    pub async fn write(&self, step: &Step) -> Result<Written, Failure> {
        let body = step.wanted.body();
        let write = |body| self.claim_and_apply(step, body);
        let written = if step.id.is("", "Secret") {
            redact::guard(&step.id, &body, write(body.clone())).await?
        } else {
            write(body).await?
        };
        if written.live["metadata"]["deletionTimestamp"].is_string() {
            return Err(Failure::new(
                "Terminating",
                "it is being deleted, and will be created again once it is gone",
            ));
        }
        Ok(written)
    }

    async fn claim_and_apply(&self, step: &Step, mut body: Value) -> Result<Written, Failure> {
        let (client, path) = (&self.target.client, step.path());
        // Either this is the object that we wrote before, or there is none.
        let mut precondition = match &step.uid {
            Some(uid) => ("uid", Value::from(uid.as_str())),
            None => ("resourceVersion", ONLY_IF_ABSENT.into()),
        };
        let mut attempts = 1..ATTEMPTS;
        loop {
            let (field, value) = precondition;
            body["metadata"][field] = value;
            let answer = client.apply(&path, &body).await;
            body["metadata"].as_object_mut().and_then(|metadata| metadata.remove(field));
            match answer {
                Ok((live, true)) => return Ok(Written { action: Action::Created, live }),
                Ok((live, false)) => return Ok(Written { action: Action::Configured, live }),
                Err(error) if is_unmet_precondition(&error) && attempts.next().is_some() => {}
                Err(error) => return Err(self.explain(step, error)),
            }
            precondition = match client.get::<Value>(&path).await? {
                Some(live) => {
                    self.check_free(&live).await?;
                    ("resourceVersion", live["metadata"]["resourceVersion"].clone())
                }
                None => ("resourceVersion", ONLY_IF_ABSENT.into()),
            };
        }
    }

    async fn check_free(&self, live: &Value) -> Result<(), Failure> {
        let Some(rival) = Owner::of(live).filter(|owner| owner.uid != self.target.owner.uid) else {
            return Ok(());
        };
        let mut rivals = self.rivals.lock().await;
        let exists = match rivals.get(&rival) {
            Some(&exists) => exists,
            None => self.target.owners.exists(&rival).await?,
        };
        rivals.insert(rival.clone(), exists);
        if exists {
            return Err(Failure::new(
                "OwnedByAnother",
                format!("it belongs to Component {}", rival.name),
            ));
        }
        Ok(())
    }

    fn explain(&self, step: &Step, error: ApiError) -> Failure {
        if error.is_unknown_path() {
            self.target.cluster.discovery.forget(&step.resource);
            return step.wanted.unknown_kind();
        }
        error.into()
    }
}

/// A wrong resourceVersion, or a UID for an absent object, is a conflict. A wrong UID is invalid.
fn is_unmet_precondition(error: &ApiError) -> bool {
    error.status().is_some_and(|status| {
        let mut causes = status.details.iter().flat_map(|details| &details.causes);
        status.code == 409 || causes.any(|cause| cause.field == "metadata.uid")
    })
}
