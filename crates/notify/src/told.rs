//! Decides what is news: the difference between a [`Reading`] and what the receiver was told.
//!
//! The same reading twice is never news, so a restart or a missed signal repeats nothing.

use freshet_api::{LabelSelector, NotifierEvent, NotifierSpec};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::change::Finding;
use crate::reading::{Milestone, Reading, State};

/// A Component that enters a selector or a shard brings its history along. Only this much of it is news.
const RECENT: SignedDuration = SignedDuration::from_mins(10);

/// What one Notifier reports.
#[derive(Debug, Clone, PartialEq)]
pub struct Rules {
    selector: LabelSelector,
    events: Vec<NotifierEvent>,
    /// A commit status belongs to one commit, so it has no summaries, and each failed commit is news.
    pub(crate) is_per_commit: bool,
    created: Timestamp,
}

impl Rules {
    /// The rules of a Notifier that was `created` at that time.
    pub fn new(spec: &NotifierSpec, created: Timestamp) -> Self {
        let is_per_commit = spec.github.is_some() || spec.gitlab.is_some();
        let mut events = spec.events.clone();
        if events.is_empty() {
            events.extend([NotifierEvent::Failed, NotifierEvent::Recovered]);
            events.extend(is_per_commit.then_some(NotifierEvent::Applied));
        }
        Self { selector: spec.selector.clone().unwrap_or_default(), events, is_per_commit, created }
    }

    /// Whether the Notifier reports on this Component.
    pub fn selects(&self, reading: &Reading) -> bool {
        self.selector.matches(&reading.labels)
    }

    /// Whether changes may be sent together.
    pub fn has_summaries(&self) -> bool {
        !self.is_per_commit
    }

    pub(crate) fn wants(&self, event: NotifierEvent) -> bool {
        self.events.contains(&event)
    }

    fn is_recent(&self, milestone: &Milestone, now: Timestamp) -> bool {
        milestone.time > self.created && now.duration_since(milestone.time) < RECENT
    }
}

/// What the receiver knows about one Component. With the default events, a healthy Component has the
/// default value, which is not stored.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Told {
    /// The commit that has failed, or an empty string for a source without commits.
    #[serde(skip_serializing_if = "Option::is_none")]
    failed: Option<String>,
    /// The number of the last applied revision, or 0 before the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    applied: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rolled_back: Option<i64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub drifted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    awaited: Option<String>,
}

type News = Vec<(NotifierEvent, Finding)>;

impl Told {
    /// Takes in `state`, and returns what to report, in order.
    pub fn advance(&mut self, state: &State, rules: &Rules, now: Timestamp) -> News {
        let mut news = News::new();
        if state.is_frozen {
            return news;
        }
        if rules.wants(NotifierEvent::Failed) || rules.wants(NotifierEvent::Recovered) {
            self.note_rollback(state, rules, now, &mut news);
        }
        self.note_applied(state, rules, now, &mut news);
        self.note_health(state, rules, &mut news);

        let drift = state.drift.as_ref().filter(|_| rules.wants(NotifierEvent::Drifted));
        news.extend(drift.filter(|_| !self.drifted).map(|it| (NotifierEvent::Drifted, it.clone())));
        self.drifted = drift.is_some();

        let approval =
            state.approval.as_ref().filter(|_| rules.wants(NotifierEvent::AwaitingApproval));
        if let Some((digest, finding)) = approval {
            let is_new = self.awaited.replace(digest.clone()).as_ref() != Some(digest);
            news.extend(is_new.then(|| (NotifierEvent::AwaitingApproval, finding.clone())));
        } else if state.health.is_some() {
            self.awaited = None;
        }

        news.retain(|(event, _)| rules.wants(*event));
        if rules.is_per_commit {
            // A revision that mends a failure is both applied and recovered. Its commit needs one status.
            news.dedup_by(|(event, finding), (earlier_event, earlier)| {
                (*earlier_event, *event) == (NotifierEvent::Applied, NotifierEvent::Recovered)
                    && finding.commit_id() == earlier.commit_id()
            });
        }
        news
    }

    fn note_rollback(&mut self, state: &State, rules: &Rules, now: Timestamp, news: &mut News) {
        let number = state.rollback.as_ref().map(|it| it.number);
        let is_new = std::mem::replace(&mut self.rolled_back, number) != number;
        if let Some(rollback) = &state.rollback
            && is_new
            && rules.is_recent(rollback, now)
        {
            self.fail(&rollback.finding, rules, news);
        }
    }

    fn note_applied(&mut self, state: &State, rules: &Rules, now: Timestamp, news: &mut News) {
        if !rules.wants(NotifierEvent::Applied) {
            self.applied = None;
            return;
        }
        if !state.has_history {
            // A Component that was created again counts its revisions from 1.
            self.applied = Some(0);
        }
        let past = state.applied.as_ref().filter(|it| !rules.is_recent(it, now));
        // A commit status says that the commit works, so the commit of the present revision gets one too.
        let past = past.filter(|_| !rules.is_per_commit);
        let told = self.applied.get_or_insert(past.map_or(0, |it| it.number));
        if let Some(applied) = &state.applied
            && applied.number != *told
            && (state.health.is_some() || !rules.is_per_commit)
        {
            *told = applied.number;
            news.push((NotifierEvent::Applied, applied.finding.clone()));
        }
    }

    fn note_health(&mut self, state: &State, rules: &Rules, news: &mut News) {
        let failure = if rules.is_per_commit { &state.revision_failure } else { &state.failure };
        if let Some(failure) = failure {
            self.fail(failure, rules, news);
        } else if let Some(health) = &state.health
            && let Some(failed) = self.failed.take()
        {
            // The source may have moved on by commits that change nothing for this Component.
            let current = state.applied.as_ref().map(|it| &it.finding);
            let same = current.filter(|it| it.commit_id() == Some(&failed));
            let revision = same.unwrap_or(health).revision.clone();
            news.push((NotifierEvent::Recovered, Finding { revision, ..health.clone() }));
        }
    }

    fn fail(&mut self, finding: &Finding, rules: &Rules, news: &mut News) {
        let commit = finding.commit_id().unwrap_or_default();
        if self.failed.as_ref().is_none_or(|told| rules.is_per_commit && told != commit) {
            self.failed = Some(commit.into());
            news.push((NotifierEvent::Failed, finding.clone()));
        }
    }
}
