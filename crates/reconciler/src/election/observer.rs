//! Works out when a Lease is free to take, with no I/O and no wall clock.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use tokio::time::Instant;

#[derive(Default)]
pub struct LeaseObserver {
    /// The last resourceVersion at which another held the Lease, and when that hold runs out.
    held: Option<(Option<String>, Instant)>,
}

impl LeaseObserver {
    /// `now` is a time after `lease` was read. `usual` is for a Lease that names no duration.
    pub fn free_at(
        &mut self,
        lease: Option<&Lease>,
        own: &str,
        usual: Duration,
        now: Instant,
    ) -> Instant {
        // The holder of a deleted Lease does not know of the deletion, and may still write.
        if let Some(Lease { metadata, spec }) = lease {
            let spec = spec.clone().unwrap_or_default();
            if spec.holder_identity.is_none_or(|holder| holder.is_empty() || holder == own) {
                // Nor does a holder know that a restore of etcd has brought an earlier Lease back.
                let number = |version: &Option<String>| version.as_ref()?.parse::<u64>().ok();
                self.held.take_if(|(held, _)| number(held) <= number(&metadata.resource_version));
            } else if self
                .held
                .as_ref()
                .is_none_or(|(version, _)| *version != metadata.resource_version)
            {
                let named = spec.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok());
                self.held = Some((
                    metadata.resource_version.clone(),
                    now + named.map_or(usual, Duration::from_secs),
                ));
            }
        }
        self.held.as_ref().map_or(now, |(_, until)| *until)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn it_is_free_once_it_has_not_changed_for_its_duration_whatever_time_it_names() {
        let (mut observer, began) = (LeaseObserver::default(), Instant::now());
        let mut free_at = |second: u64, lease: Option<(&str, &str)>| {
            let lease = lease.map(|(version, holder)| {
                let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": "1999-01-01T00:00:00.000000Z"});
                serde_json::from_value(json!({"metadata": {"resourceVersion": version}, "spec": spec})).unwrap()
            });
            (observer.free_at(
                lease.as_ref(),
                "me",
                Duration::ZERO,
                began + Duration::from_secs(second),
            ) - began)
                .as_secs()
        };
        assert_eq!(free_at(0, None), 0);
        assert_eq!(free_at(1, Some(("1", "other"))), 16);
        assert_eq!(free_at(9, Some(("1", "other"))), 16);
        assert_eq!(free_at(10, Some(("2", "other"))), 25);
        assert_eq!(free_at(11, None), 25);
        assert_eq!(free_at(12, Some(("3", ""))), 12);
        assert_eq!(free_at(13, Some(("4", "me"))), 13);
        assert_eq!(free_at(14, Some(("9", "other"))), 29);
        assert_eq!(free_at(15, Some(("4", "me"))), 29, "etcd was restored");
        assert_eq!(free_at(16, Some(("3", ""))), 29);
    }
}
