//! Once the cluster has converged, the audit log must show no more requests.

use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use freshet_testbed::Audit;

/// The Events of the last pass follow its status, and a request that a fault had failed is retried.
const GRACE: Duration = Duration::from_secs(8);

/// Waits until the reconcilers have asked for nothing but watches and the Lease for `length`.
pub async fn check(audits: &[Audit], length: Duration) -> Result<()> {
    let audits: Vec<_> = audits.iter().map(Audit::from_now).collect();
    let began = SystemTime::now();
    let mut silent_since = began;
    loop {
        let until = silent_since + length;
        tokio::time::sleep(until.duration_since(SystemTime::now()).unwrap_or_default()).await;
        let mut requests = audits.iter().map(Audit::entries).collect::<Result<Vec<_>>>()?.concat();
        requests.retain(|it| it.verb != "watch" && it.resource != "leases");
        let last = requests.iter().max_by_key(|it| it.received);
        let Some(last) = last.filter(|it| it.received > silent_since) else { return Ok(()) };
        ensure!(
            last.received < began + GRACE,
            "it is not silent: {} requests, such as {} {}",
            requests.len(),
            last.verb,
            last.uri
        );
        silent_since = last.received;
    }
}
