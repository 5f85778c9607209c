//! Whether what was read from a cluster earlier still holds, or its storage may have gone back.
//!
//! Anything that could hide a restore, such as a broken watch, raises a *doubt*. Requests then wait
//! until [`crate::restore`] has checked the [witnesses](super::witness). So nothing that was decided
//! before a restore is sent after the restore is suspected.

use std::sync::Mutex;

use freshet_service::sync::lock;
use serde::Deserialize;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use super::ApiError;
use super::witness::{Role, Stamp, Witness, Witnesses};

#[derive(Default)]
pub struct Continuity {
    state: watch::Sender<State>,
    witnesses: Mutex<Witnesses>,
    /// Notified when a request waits for a check.
    pub check_wanted: Notify,
    /// How often everything was read again.
    pub fresh_starts: watch::Sender<u64>,
}

#[derive(Default)]
struct State {
    phase: Phase,
    /// Whether the API server's own Lease is watched. No other watch needs to raise a doubt then.
    has_heartbeat: bool,
    /// The number of checks that have failed, and the last error.
    failures: Option<(u64, ApiError)>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Nobody looks for restores, as in a command.
    #[default]
    Unobserved,
    Trusted,
    Doubted,
    Checking,
    /// The storage has gone back. Requests fail until all that was remembered is dropped.
    Restored,
}

impl Continuity {
    pub fn enter(&self, phase: Phase) {
        self.state.send_modify(|state| state.phase = phase);
    }

    /// Waits until there is a doubt that is not settled.
    pub async fn until_doubted(&self) {
        let is_doubted = |state: &State| matches!(state.phase, Phase::Doubted | Phase::Checking);
        // The sender lives as long as `self`.
        drop(self.state.subscribe().wait_for(is_doubted).await);
    }

    fn change(&self, from: &[Phase], to: Phase) {
        self.state.send_if_modified(|state| {
            let applies = from.contains(&state.phase);
            if applies {
                state.phase = to;
            }
            applies
        });
    }

    /// A check that is under way does not settle this doubt: it may have reached the earlier server.
    pub fn doubt(&self) {
        self.change(&[Phase::Trusted, Phase::Checking], Phase::Doubted);
    }

    /// A watch has ended before its time.
    pub fn on_broken_watch(&self, is_heartbeat: bool) {
        if is_heartbeat || !self.state.borrow().has_heartbeat {
            self.doubt();
        }
    }

    pub fn set_has_heartbeat(&self, has_heartbeat: bool) {
        self.state.send_modify(|state| state.has_heartbeat = has_heartbeat);
    }

    pub fn on_check_passed(&self) {
        self.change(&[Phase::Checking], Phase::Trusted);
    }

    /// The requests that wait fail with `error`.
    pub fn on_check_failed(&self, error: ApiError) {
        // Callers take a status, such as 404, for an answer about their own object.
        let error = match error.code() {
            None | Some(401) => error,
            Some(_) => ApiError::Transport(error.to_string()),
        };
        self.state.send_modify(|state| {
            state.phase = Phase::Doubted;
            state.failures = Some((state.failure_count() + 1, error));
        });
    }

    /// Forgets the witnesses, and has every watch list again.
    pub fn start_afresh(&self) {
        *lock(&self.witnesses) = Witnesses::default();
        self.fresh_starts.send_modify(|count| *count += 1);
        self.enter(Phase::Trusted);
    }

    /// Waits until a request may be sent.
    pub(super) async fn admit(&self) -> Result<(), ApiError> {
        let is_open = |state: &State| matches!(state.phase, Phase::Unobserved | Phase::Trusted);
        if is_open(&self.state.borrow()) {
            return Ok(());
        }
        let mut changes = self.state.subscribe();
        let failed_before = changes.borrow().failure_count();
        self.check_wanted.notify_one();
        let is_decided = |state: &State| {
            is_open(state)
                || state.phase == Phase::Restored
                || state.failure_count() > failed_before
        };
        let Ok(state) = changes.wait_for(is_decided).await else { return Ok(()) };
        match &state.failures {
            _ if is_open(&state) => Ok(()),
            Some((_, error)) if state.phase != Phase::Restored => Err(error.clone()),
            _ => Err(ApiError::Transport("its storage has gone back to an earlier state".into())),
        }
    }

    /// Takes an object from the answer to a request for `path`. During a doubt nothing is taken,
    /// because a write from after a restore would replace the witness that shows the restore.
    pub fn witness(&self, path: &str, role: Option<Role>, stamp: impl FnOnce() -> Option<Stamp>) {
        if self.state.borrow().phase == Phase::Trusted
            && let Some(witness) =
                stamp().and_then(|it| Witness::new(path, &it, role, Instant::now()))
        {
            lock(&self.witnesses).add(witness);
        }
    }

    /// Takes the answer to a write, which a watch may never get to show.
    pub(super) fn witness_write(&self, path: &str, answer: &[u8]) {
        #[derive(Deserialize)]
        struct Written {
            metadata: Stamp,
        }
        if !path.contains("dryRun=") {
            // The write that removes the last finalizer is answered, and never stored.
            self.witness(path, None, || {
                let stamp = serde_json::from_slice::<Written>(answer).ok()?.metadata;
                stamp.deletion_timestamp.is_none().then_some(stamp)
            });
        }
    }

    pub fn to_check(&self) -> Vec<Witness> {
        lock(&self.witnesses).to_check()
    }

    pub fn witnesses_ahead_of(&self, version: u64) -> usize {
        lock(&self.witnesses).ahead_of(version, Instant::now())
    }
}

impl State {
    fn failure_count(&self) -> u64 {
        self.failures.as_ref().map_or(0, |(count, _)| *count)
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_request_waits_for_a_check_that_began_after_the_last_doubt() {
        let continuity = Continuity::default();
        continuity.doubt();
        assert!(continuity.admit().await.is_ok(), "nobody would check");

        continuity.enter(Phase::Checking);
        let mut request = pin!(continuity.admit());
        continuity.doubt();
        continuity.on_check_passed();
        assert!(request.as_mut().now_or_never().is_none());
        continuity.enter(Phase::Checking);
        continuity.on_check_passed();
        assert!(request.await.is_ok());

        continuity.doubt();
        let mut request = pin!(continuity.admit());
        assert!(request.as_mut().now_or_never().is_none());
        continuity.on_check_failed(ApiError::from_response(http::StatusCode::NOT_FOUND, b""));
        assert_eq!(request.await.unwrap_err().code(), None, "the object is not known to be absent");

        continuity.enter(Phase::Restored);
        assert!(continuity.admit().await.is_err());
        continuity.start_afresh();
        assert!(continuity.admit().await.is_ok());
    }
}
