//! The transitions that need no I/O. They run at the start of a pass and after every step, and a
//! second run changes nothing.

use freshet_render::RevisionContent;

use crate::chart_tests;
use crate::component::ObservedComponent;
use crate::event::Notice;
use crate::hold::may_hold;
use crate::hooks::{self, Hooks};
use crate::observation::{Now, Observation};
use crate::rollback;
use crate::select::{Selection, select_revision};
use crate::situation::Situation;
use crate::state::{CurrentObjects, RecordState, Stage, State};
use crate::step::HookPhase;
use crate::stored::{HandledTokens, Progress, PublishedVersion, Rollout};

impl State {
    pub(crate) fn settle(&mut self, observation: &Observation, now: Now) -> Vec<Notice> {
        let component = &observation.component;
        self.settle_loss(observation);
        if self.record != RecordState::Open {
            return Vec::new();
        }
        if std::mem::take(&mut self.must_retry_hooks) {
            self.retry_hooks(component.deleted_at.is_some(), now);
        }
        if component.deleted_at.is_some() {
            return Vec::new();
        }
        let mut notices = Vec::from_iter(self.note_published_version(observation));
        self.check_windows(component, now);
        self.track_leader(observation, now);
        if component.is_suspended() {
            return notices;
        }
        self.forget_removed_annotations(observation);
        self.bind_approval(observation);
        self.migrate_from_source(observation);
        if let Some((rollback, offered)) =
            self.stored.rollback.as_mut().zip(observation.source.offered.as_ref())
        {
            rollback.note_content(offered);
        }
        // The chart's tests run after pruning.
        let may_be_tested = self.pass.stage == Stage::Pruned && self.stored.attempted().is_none();
        if self.pass.stage == Stage::Applied || may_be_tested {
            notices.extend(self.advance_rollout(component, now));
        }

        let situation = Situation::new(self, observation, now);
        let mut selection = select_revision(situation);
        if rollback::is_over(&selection, situation) {
            self.set_rollback(None);
            selection = select_revision(Situation::new(self, observation, now));
        }
        self.follow_source(&selection, observation);
        self.forget_other_revisions(&selection, observation, now);
        notices.extend(self.note_wanted(&selection, observation, now));
        notices
    }

    /// Moves the current revision on to `Verifying` and to `Settled`.
    fn advance_rollout(&mut self, component: &ObservedComponent, now: Now) -> Option<Notice> {
        let rendered = self.loaded()?.clone();
        let statuses = self.live.statuses.as_ref()?;
        let has_failed_writes = !statuses.failed.is_empty();
        let is_healthy = statuses.unhealthy.is_empty();
        let mut notice = None;

        if self.stored.attempted().is_some() {
            let post_hooks = hooks::progress(HookPhase::Post, &rendered, self);
            let failure = hooks::failure(HookPhase::Post, &rendered.revision, &self.stored);
            let progress = if has_failed_writes || failure.is_some() {
                Progress::Failed
            } else if self.is_written() && matches!(post_hooks, Hooks::Done) {
                Progress::Applied
            } else {
                Progress::Applying
            };
            self.stored.history.set_progress(progress);
            if progress != Progress::Applied {
                return None;
            }
            self.stored.set_rollout(Rollout::Verifying);
            let wanted = self.wanted_since.as_ref().filter(|(it, _)| *it == rendered.revision);
            notice = wanted.map(|(_, since)| Notice::RevisionApplied(now.since(*since)));
        }
        let is_tested = matches!(chart_tests::progress(&rendered, component, self), Hooks::Done);
        if self.is_written() && is_healthy && is_tested {
            self.stored.set_rollout(Rollout::Settled);
            self.stored.history.set_healthy();
        }
        notice
    }

    /// If the record lacked the source of a revision of the first release, the source itself may
    /// still have it.
    fn migrate_from_source(&mut self, observation: &Observation) {
        let Some(offered) = &observation.source.offered else { return };
        self.stored.note_submodules(offered);
        let whole = self.stored.current().filter(|it| {
            it.content == RevisionContent::WholeSource
                && it.digest == offered.digest
                && it.follows(offered)
        });
        if let Some(whole) = whole.cloned() {
            self.stored.migrate(&whole, offered.content_digest());
            self.current_objects = CurrentObjects::Unread;
        }
    }

    fn note_published_version(&mut self, observation: &Observation) -> Option<Notice> {
        let spec = observation.component.spec.as_ref().ok()?;
        let published = PublishedVersion::of(&spec.source, observation.source.offered.as_ref()?);
        let before = std::mem::replace(&mut self.stored.published, published);
        self.stored.published.as_ref()?.republication_of(&before?).map(Notice::Event)
    }

    /// Once an annotation has been removed, the same value is a new command.
    fn forget_removed_annotations(&mut self, observation: &Observation) {
        if observation.component.approval.is_none() {
            self.stored.handled_approvals = HandledTokens::default();
        }
        if observation.component.rollback_to.is_none() {
            self.stored.handled_rollbacks = HandledTokens::default();
            self.stored.last_rollback_request = None;
        }
    }

    /// Drops what is known about revisions that are neither candidates nor held.
    fn forget_other_revisions(
        &mut self,
        selection: &Selection,
        observation: &Observation,
        now: Now,
    ) {
        let Observation { component, source, .. } = observation;
        let situation = Situation::new(self, observation, now);
        let unread = selection.held.clone().filter(|it| situation.lacks_read_set(it));
        let held = selection.held.clone().filter(|_| unread.is_none());
        self.setbacks.revisions.retain(|(revision, _)| {
            selection.candidates.contains(revision) || unread.as_ref() == Some(revision)
        });
        self.staged.take_if(|output| !selection.candidates.contains(&output.rendered.revision));
        self.unblocked_for
            .take_if(|it| !selection.candidates.contains(it) || self.stored.is_current(it));
        self.preview.take_if(|preview| Some(&preview.revision) != held.as_ref());
        if component.revisions().pin.is_none() {
            self.pin = None;
        }
        // While the source has not answered, a revision that was held may still be.
        let may_be_held = may_hold(component) || self.stored.rollback.is_some();
        let is_known = source.offered.is_some() || held.is_some();
        if (is_known || !may_be_held) && self.stored.pending != held {
            self.stored.pending = held;
        }
    }

    /// New bytes are wanted from when the cache took them, and any other change from now.
    fn note_wanted(
        &mut self,
        selection: &Selection,
        observation: &Observation,
        now: Now,
    ) -> Option<Notice> {
        let first = selection.first()?;
        if self.wanted_since.as_ref().is_some_and(|(known, _)| known == first) {
            return None;
        }
        let has_only_new_bytes =
            self.stored.current().is_some_and(|it| first.follows(it) && !first.repeats(it));
        let published_at = observation.source.head.as_ref().and_then(|head| head.changed_at);
        let since = published_at.filter(|_| has_only_new_bytes).unwrap_or(now.timestamp);
        self.wanted_since = Some((first.clone(), since));
        (!self.stored.is_current(first)).then_some(Notice::NewRevisionWanted)
    }
}
