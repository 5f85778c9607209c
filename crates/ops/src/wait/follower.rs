//! Reading one Component again and again, until its status says what the caller waits for.

use std::time::Duration;

use freshet_api::FETCHED;
use freshet_lifecycle::ObservedComponent;
use tokio::time::Instant;

use super::verdict::{WaitVerdict, judge};
use super::{Awaited, Healthy, Progress, RolloutFailure, RolloutStep, WaitError};
use crate::component::ComponentName;
use crate::digests::Digests;
use crate::session::{Changes, Session};

/// A status may report a fault that was fixed a moment ago, so a failure must last this long.
const FAILURE_GRACE: Duration = Duration::from_secs(1);
/// How long the status may lack a fetched include. After that the fetch is repeated, because a new
/// commit may have an include that the first fetch did not know.
const INCLUDE_GRACE: Duration = Duration::from_secs(10);
/// How long a running reconciler may take to answer a new spec or a request.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(90);

/// Watches one Component, and keeps its latest state.
pub struct Follower<'a> {
    session: &'a Session,
    changes: Changes,
    deadline: Instant,
    /// The Component as it was last read.
    pub component: ObservedComponent,
    /// The last step that was reported.
    step: Option<RolloutStep>,
}

impl<'a> Follower<'a> {
    /// Starts the watch. No wait goes past `deadline`.
    pub fn new(session: &'a Session, component: ObservedComponent, deadline: Instant) -> Self {
        let changes = session.watch(Some(&component.namespace), Some(&component.name));
        Self { session, changes, deadline, component, step: None }
    }

    /// The Component's name.
    pub fn name(&self) -> ComponentName {
        ComponentName::of(&self.component)
    }

    /// Reads the Component now. Fails if it was deleted and created again.
    pub async fn read_again(&mut self) -> Result<(), WaitError> {
        let now = self.session.component(&self.name().to_string()).await?;
        if now.uid != self.component.uid {
            return Err(WaitError::Recreated(self.name()));
        }
        self.component = now;
        Ok(())
    }

    async fn next_change(&mut self, deadline: Instant) -> Result<(), WaitError> {
        if tokio::time::timeout_at(deadline, self.changes.next()).await.is_ok() {
            return self.read_again().await;
        }
        Err(match self.step.clone() {
            Some(step) => WaitError::TimedOut { component: self.name(), step },
            None => WaitError::NotAnswered(self.name()),
        })
    }

    /// Waits for an answer that the reconciler gives at once, unless it is busy writing.
    pub async fn until(
        &mut self,
        holds: impl Fn(&ObservedComponent) -> bool,
    ) -> Result<(), WaitError> {
        let answer_deadline = self.deadline.min(Instant::now() + ANSWER_TIMEOUT);
        while !holds(&self.component) {
            let is_writing = self.component.status.progress.is_some();
            self.next_change(if is_writing { self.deadline } else { answer_deadline }).await?;
        }
        Ok(())
    }

    /// Waits until the source of the present spec has been asked, with any result.
    pub async fn until_fetched(&mut self) -> Result<(), WaitError> {
        self.until(|component| {
            component.status.condition(FETCHED).is_some_and(|fetched| {
                fetched.observed_generation == Some(component.generation)
                    && fetched.status != "Unknown"
            })
        })
        .await
    }

    /// `None` if the source or an include moves on first. See [`judge`] for `released_after`.
    pub async fn until_healthy(
        &mut self,
        awaited: &mut Awaited,
        released_after: Option<i64>,
        on_progress: &mut impl FnMut(Progress),
    ) -> Result<Option<Healthy>, WaitError> {
        let mut offered_before = self.offered();
        let mut failing_since = None;
        let mut lagging_since = None;
        loop {
            awaited.learn_from(&self.component.status);
            let mut look_again_at = None;
            match judge(&self.component, awaited, released_after) {
                WaitVerdict::Healthy => return Ok(Some(self.healthy())),
                WaitVerdict::AwaitsApproval(message) => {
                    let (component, digest) = (self.name(), self.digest_to_approve(awaited));
                    return Err(WaitError::AwaitsApproval { component, digest, message });
                }
                WaitVerdict::OutsideWindow(message) if self.window_opens_in_time() => {
                    self.report(RolloutStep::Blocked(message), on_progress);
                }
                WaitVerdict::OutsideWindow(message) => {
                    let (component, digest) = (self.name(), self.digest_to_approve(awaited));
                    return Err(WaitError::OutsideWindow { component, digest, message });
                }
                WaitVerdict::Failed(failure) => {
                    if failing_since.get_or_insert_with(Instant::now).elapsed() >= FAILURE_GRACE {
                        return Err(WaitError::Failed { name: self.name().name, failure });
                    }
                    tokio::time::sleep(FAILURE_GRACE).await;
                    self.read_again().await?;
                    continue;
                }
                WaitVerdict::IncludeLags => {
                    let end = *lagging_since.get_or_insert_with(Instant::now) + INCLUDE_GRACE;
                    if Instant::now() >= end {
                        return self.refuse_if_unusable().map(|()| None);
                    }
                    look_again_at = Some(end).filter(|end| *end < self.deadline);
                }
                WaitVerdict::At(step) => self.report(step, on_progress),
                WaitVerdict::NoNews => {}
            }
            let status = &self.component.status;
            let is_still_wanted =
                status.available_revision.as_ref().is_some_and(|it| awaited.is(it))
                    || self.component.revisions().follow.is_some() && awaited.is_pending_in(status);
            if self.offered() != offered_before && !is_still_wanted {
                return Ok(None);
            }
            offered_before = self.offered();
            failing_since = None;
            match self.next_change(look_again_at.unwrap_or(self.deadline)).await {
                Err(WaitError::TimedOut { .. } | WaitError::NotAnswered(_))
                    if look_again_at.is_some() => {}
                result => result?,
            }
        }
    }

    /// For a revision that an approval or a rollback released while `before` was the number of the
    /// newest revision. Once that revision has begun, a change of the source does not end the wait.
    pub async fn until_released_is_healthy(
        &mut self,
        mut awaited: Awaited,
        before: i64,
        on_progress: &mut impl FnMut(Progress),
    ) -> Result<Healthy, WaitError> {
        loop {
            let healthy = self.until_healthy(&mut awaited, Some(before), on_progress).await?;
            if let Some(healthy) = healthy {
                return Ok(healthy);
            }
            if !self.component.status.history.first().is_some_and(|it| awaited.is_entry(it)) {
                return Err(WaitError::Superseded(awaited.digest().into()));
            }
        }
    }

    fn report(&mut self, step: RolloutStep, on_progress: &mut impl FnMut(Progress)) {
        if self.step.as_ref() != Some(&step) {
            self.step = Some(step.clone());
            on_progress(Progress::Step(step));
        }
    }

    fn digest_to_approve(&self, awaited: &Awaited) -> String {
        let pending = self.component.status.pending_revision.as_ref().map(Digests::from);
        pending.as_ref().map_or(awaited.digest(), Digests::exact).into()
    }

    fn window_opens_in_time(&self) -> bool {
        let pending = self.component.status.pending_revision.as_ref();
        let left = self.deadline.saturating_duration_since(Instant::now());
        pending.and_then(|it| it.held_until.as_ref()).is_some_and(|opens| {
            jiff::Timestamp::now().checked_add(left).ok().is_none_or(|end| opens.0 < end)
        })
    }

    fn refuse_if_unusable(&self) -> Result<(), WaitError> {
        let fetched = self.component.status.condition(FETCHED);
        let Some(unusable) = fetched.filter(|it| it.status == "False") else { return Ok(()) };
        let failure = RolloutFailure::Reported(unusable.message.clone());
        Err(WaitError::Failed { name: self.name().name, failure })
    }

    fn offered(&self) -> Option<Digests> {
        self.component.status.available_revision.as_ref().map(Digests::from)
    }

    /// The digest that the source has, according to the status.
    pub fn offered_digest(&self) -> Option<String> {
        self.component.status.available_revision.as_ref().map(|offered| offered.digest.clone())
    }

    fn healthy(&self) -> Healthy {
        let applied = self.component.status.applied_revision.as_ref();
        Healthy {
            component: self.name(),
            digest: applied.map(|applied| applied.digest.clone()).unwrap_or_default(),
            objects: self.component.status.objects.unwrap_or(0),
            held_deletions: self.component.status.held_prune.clone(),
        }
    }
}
