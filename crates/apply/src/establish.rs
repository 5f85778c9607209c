//! Waits for a CRD to be established, so that objects of its kind can be written.
//!
//! `await_condition` of `kube-runtime` would list and watch the CRD. These GET requests need only
//! the `get` right, and are sent with the owner's identity.

use std::time::Duration;

use freshet_reason::Reason;
use freshet_service::Backoff;
use serde_json::Value;
use tokio::time::Instant;

use crate::{Client, Failure, Resource};

const ESTABLISH_TIMEOUT: Duration = Duration::from_secs(30);

impl Client {
    /// Waits until the server serves the kind that the CRD `name` defines, for up to 30 seconds.
    pub async fn await_established(&self, name: &str) -> Result<(), Failure> {
        let deadline = Instant::now() + ESTABLISH_TIMEOUT;
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(1));
        loop {
            let crd = self.get(&Resource::CRDS.object(None, name)).await?.unwrap_or_default();
            if is_established(&crd)? {
                return Ok(());
            }
            if Instant::now() > deadline {
                return Err(Failure::with_reason(
                    Reason::NotEstablished,
                    format!("the CRD is not established after {ESTABLISH_TIMEOUT:?}"),
                ));
            }
            backoff.wait().await;
        }
    }
}

/// An error means that the CRD's names conflict with those of another CRD.
pub(crate) fn is_established(crd: &Value) -> Result<bool, Failure> {
    let conditions = crd["status"]["conditions"].as_array().map_or(&[][..], Vec::as_slice);
    let condition = |name: &str, status: &str| {
        conditions.iter().find(|c| c["type"] == name && c["status"] == status)
    };
    if let Some(refusal) = condition("NamesAccepted", "False") {
        let why = refusal["message"].as_str().unwrap_or_default();
        return Err(Failure::with_reason(
            Reason::NotEstablished,
            format!("the CRD's names are not accepted: {why}"),
        ));
    }
    Ok(condition("Established", "True").is_some())
}
