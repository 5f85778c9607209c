//! Waiting for a CRD to be served.

use std::time::Duration;

use freshet_reason::Reason;
use freshet_service::Backoff;
use serde_json::Value;
use tokio::time::Instant;

use crate::{Client, Failure, Resource};

const PATIENCE: Duration = Duration::from_secs(30);

impl Client {
    /// Returns once the server serves the kind that the CRD `name` defines.
    pub async fn await_established(&self, name: &str) -> Result<(), Failure> {
        let deadline = Instant::now() + PATIENCE;
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(1));
        loop {
            let crd = self.get(&Resource::CRDS.object(None, name)).await?.unwrap_or_default();
            if is_established(&crd)? {
                return Ok(());
            }
            if Instant::now() > deadline {
                return Err(Failure::with_reason(
                    Reason::NotEstablished,
                    format!("it is not established after {PATIENCE:?}"),
                ));
            }
            backoff.wait().await;
        }
    }
}

pub(crate) fn is_established(crd: &Value) -> Result<bool, Failure> {
    let conditions = crd["status"]["conditions"].as_array().map_or(&[][..], Vec::as_slice);
    let condition = |name: &str, status: &str| {
        conditions.iter().find(|c| c["type"] == name && c["status"] == status)
    };
    if let Some(refusal) = condition("NamesAccepted", "False") {
        let why = refusal["message"].as_str().unwrap_or_default();
        return Err(Failure::with_reason(
            Reason::NotEstablished,
            format!("its names are not accepted: {why}"),
        ));
    }
    Ok(condition("Established", "True").is_some())
}
