//! Notices that a cluster's storage has gone back, as it does when etcd is restored from a snapshot.
//!
//! No watch reports a restore. A watch from a resourceVersion that the server has not reached is
//! accepted and stays silent, and once the counter has passed that version, the watch looks sound.
//! So the client remembers the latest writes that it has seen. When the [`heartbeat`] gives a reason
//! for doubt, the server is asked whether it still has those writes.

mod heartbeat;

use std::convert::Infallible;
use std::time::Duration;

use freshet_service::Backoff;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::time::{Instant, sleep, timeout};

use crate::client::{Continuity, Phase, Role, Stamp, Witness};
use crate::live::version_of;
use crate::resource::escape;
use crate::{ApiError, Client, Cluster};

/// The first deadline of a check. It doubles after each timeout, so that a slow server can pass.
const FIRST_DEADLINE: Duration = Duration::from_secs(5);
/// How long a server may refuse a check. One that has just started refuses everything for a moment.
const PATIENCE: Duration = Duration::from_secs(10);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Intact,
    Restored,
    /// The server cannot show its past, as after a compaction. This is treated as a restore.
    Unknown,
}

/// Why a check has no verdict.
enum CheckError {
    /// The server is away, or serves nobody.
    Unavailable(ApiError),
    /// The server works, but does not answer for one witness.
    Refused(ApiError),
}

/// Lets requests pass once nobody checks any more.
struct Observing<'a>(&'a Continuity);

impl Drop for Observing<'_> {
    fn drop(&mut self) {
        self.0.enter(Phase::Unobserved);
    }
}

impl Cluster {
    /// Calls `stop` whenever the cluster's storage may have gone back. Makes no request at rest.
    ///
    /// `stop` must end all work that remembers something of the cluster. Until it has, every request
    /// fails. Then discovery is forgotten, every watch lists again, and the result of `stop` is dropped.
    pub async fn follow_restores<F: Future>(&self, mut stop: impl FnMut() -> F) -> Infallible {
        let client = self.client().unfenced();
        let continuity = Observing(&client.continuity);
        continuity.0.enter(Phase::Trusted);
        let mut pauses = Backoff::new(Duration::from_millis(500), Duration::from_mins(1));
        loop {
            let verdict = tokio::select! {
                never = heartbeat::follow(self) => match never {},
                verdict = settle_doubts(&client) => verdict,
            };
            continuity.0.enter(Phase::Restored);
            let (outcome, what) = match verdict {
                Verdict::Restored => ("Restored", "has gone back to an earlier state"),
                _ => ("Unknown", "may have gone back while it was not watched"),
            };
            tracing::warn!(
                cluster = self.url(),
                "the cluster's storage {what}; reading everything again"
            );
            let _stopped = stop().await;
            if client.account.tenant().is_some() {
                // A tenant's server can go back as often as it likes.
                pauses.wait().await;
            } else {
                client.request_metrics.restores.count(outcome, 1);
            }
            client.reconnect();
            self.forget_discovery();
            continuity.0.start_afresh();
        }
    }
}

/// Checks after each doubt. Returns the first verdict that is not [`Verdict::Intact`].
async fn settle_doubts(client: &Client) -> Verdict {
    let continuity = &client.continuity;
    let (mut retries, mut deadline, mut refused_since) =
        (Backoff::reconnect(), FIRST_DEADLINE, None);
    loop {
        continuity.until_doubted().await;
        continuity.enter(Phase::Checking);
        let error = match check_all(client, deadline).await {
            Ok(Verdict::Intact) => {
                continuity.on_check_passed();
                (retries, deadline, refused_since) = (Backoff::reconnect(), FIRST_DEADLINE, None);
                continue;
            }
            Ok(verdict) => return verdict,
            Err(CheckError::Unavailable(error)) => {
                refused_since = None;
                error
            }
            Err(CheckError::Refused(error)) => {
                if refused_since.get_or_insert_with(Instant::now).elapsed() >= PATIENCE {
                    return Verdict::Unknown;
                }
                error
            }
        };
        if matches!(error, ApiError::Timeout(_)) {
            deadline = (deadline * 2).min(Duration::from_mins(1));
        }
        continuity.on_check_failed(error);
        sleep(SHORTEST_PAUSE).await;
        drop(timeout(retries.next_delay(), continuity.check_wanted.notified()).await);
    }
}

async fn check_all(client: &Client, deadline: Duration) -> Result<Verdict, CheckError> {
    for (answered, witness) in client.continuity.to_check().iter().enumerate() {
        let verdict = timeout(deadline, check(client, witness)).await;
        let error = match verdict.unwrap_or_else(|_| Err(client.on_timeout(deadline))) {
            Ok(Verdict::Intact) => continue,
            Ok(verdict) => return Ok(verdict),
            Err(error) => error,
        };
        // A load balancer answers 5xx for a server that is away, and so does a broken extension.
        let is_built_in = matches!(witness.role, Role::Heartbeat | Role::BuiltIn);
        let is_refusal = |code| code != 401 && (code < 500 || !is_built_in);
        // A CRD can have a group of Kubernetes, and a conversion webhook that is down.
        let serves_others = async || {
            let version = timeout(deadline, client.get::<IgnoredAny>("/version"));
            witness.role != Role::Heartbeat && version.await.is_ok_and(|it| it.is_ok())
        };
        return Err(
            if answered > 0 || error.code().is_some_and(is_refusal) || serves_others().await {
                CheckError::Refused(error)
            } else {
                CheckError::Unavailable(error)
            },
        );
    }
    Ok(Verdict::Intact)
}

/// One request if the object has not changed since, and otherwise three.
async fn check(client: &Client, witness: &Witness) -> Result<Verdict, ApiError> {
    let Witness { collection, name, version, .. } = witness;
    let verdict = |is_kept| if is_kept { Verdict::Intact } else { Verdict::Restored };
    // A read of one object always reaches etcd. A list may come from the server's watch cache.
    match client.get_metadata(&format!("{collection}/{}", escape(name))).await {
        Ok(live) => {
            let live = live.and_then(|metadata| Stamp::deserialize(metadata).ok());
            if let Some(is_kept) = witness.is_confirmed_by(live.as_ref()) {
                return Ok(verdict(is_kept));
            }
        }
        // Some kinds are only listed and watched.
        Err(error) if error.code() == Some(403) => {}
        Err(error) => return Err(error),
    }

    let named = format!("{collection}?fieldSelector=metadata.name%3D{}", escape(name));
    let present = match client.metadata_page(&named).await {
        // The kind's CRD is gone. If a restore took the CRD, another witness shows that.
        Err(error) if error.code() == Some(404) => return Ok(Verdict::Intact),
        present => present?,
    };
    if version_of(&present) < *version {
        return Ok(Verdict::Restored);
    }
    if let Some(is_kept) = witness.is_confirmed_by(Stamp::of(&present["items"][0]).as_ref()) {
        return Ok(verdict(is_kept));
    }

    drop(present);
    let then = format!("{named}&resourceVersion={version}&resourceVersionMatch=Exact");
    match client.metadata_page(&then).await {
        Ok(then) => Ok(verdict(
            witness.is_confirmed_by(Stamp::of(&then["items"][0]).as_ref()) == Some(true),
        )),
        Err(error) if error.code() == Some(410) => Ok(Verdict::Unknown),
        Err(error) => Err(error),
    }
}
