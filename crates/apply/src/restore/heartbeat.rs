//! Watches the Lease that each API server renews for itself every ten seconds.
//!
//! That is the one write that every cluster has at rest. It raises a doubt if its watch breaks, if it
//! stays away, or if its resourceVersion is lower than one that was seen before. The last two show
//! a restore under an API server that kept running, or behind a proxy that keeps connections open.

use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

use crate::Cluster;
use crate::list_watch::{ListWatch, WatchEvent};
use crate::live::version_of;

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases\
                      ?labelSelector=apiserver.kubernetes.io%2Fidentity%3Dkube-apiserver";
/// Two renewals are missing.
const SILENCE: Duration = Duration::from_secs(22);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pulse {
    /// No renewal is awaited, so a Lease that nobody renews raises only one doubt.
    Absent,
    Beating,
    /// The Leases cannot be watched.
    Refused,
}

pub async fn follow(cluster: &Cluster) -> Infallible {
    let continuity = &cluster.client().continuity;
    let stream = ListWatch { is_heartbeat: true, ..cluster.list_watch(LEASES.into(), true) };
    let (mut is_first, mut ahead) = (true, 0);
    loop {
        let (pulse, mut pulses) = watch::channel(Pulse::Absent);
        // A witness from another etcd is always ahead, so only one more than before counts.
        let mut compare = |version| {
            let before = std::mem::replace(&mut ahead, continuity.witnesses_ahead_of(version));
            if ahead > before {
                continuity.doubt();
            }
        };
        let on_event = |event: WatchEvent<'_>| match event {
            WatchEvent::Listed(_) if is_first => drop(pulse.send(Pulse::Beating)),
            WatchEvent::ListDone(version) => {
                continuity.set_has_heartbeat(true);
                compare(version);
            }
            WatchEvent::Changed(lease) => {
                pulse.send_replace(Pulse::Beating);
                compare(version_of(lease));
            }
            WatchEvent::Failed(error) if matches!(error.code(), Some(400 | 403..=406)) => {
                pulse.send_replace(Pulse::Refused);
            }
            _ => {}
        };
        let until_it_stops = async {
            loop {
                let last = *pulses.borrow_and_update();
                if last == Pulse::Refused
                    || timeout(SILENCE, pulses.changed()).await.is_err() && last == Pulse::Beating
                {
                    return last;
                }
            }
        };
        let last = tokio::select! {
            never = stream.run(on_event) => match never {},
            last = until_it_stops => last,
        };
        is_first = last == Pulse::Refused;
        continuity.set_has_heartbeat(false);
        if last == Pulse::Refused {
            // The other watches raise the doubts now. After the next one, the rights may differ.
            continuity.until_doubted().await;
        } else {
            // The idle connections may be as dead as the watch.
            cluster.client().reconnect();
            continuity.doubt();
        }
    }
}
