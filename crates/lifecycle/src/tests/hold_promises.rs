//! What must hold when a revision begins under a promotion, a window or a set.
//!
//! As in `promises.rs`, the checks use what the clusters have had, and no state of the life cycle.

use std::collections::BTreeMap;
use std::time::Duration;

use freshet_health::Health;
use freshet_proto::Digest;

use super::content::read;
use super::world::World;
use crate::RenderedRevision;

/// `Action::Windows` opens for this many seconds, at the start of each `WINDOW_PERIOD`.
pub const WINDOW_LENGTH: u64 = 60;
pub const WINDOW_PERIOD: u64 = 120;

/// How healthy each content has been in the leader's cluster.
#[derive(Clone, Default)]
pub struct LeaderLog {
    /// The content that is healthy now, and since when.
    healthy: Option<(Digest, Duration)>,
    /// The longest time without a break, since the leader last rolled back from that content.
    longest: BTreeMap<Digest, Duration>,
}

impl LeaderLog {
    pub fn contents(&self) -> impl Iterator<Item = Digest> {
        self.longest.keys().copied()
    }

    fn note(&mut self, leader: &World) {
        if let Some((content, since)) = self.healthy {
            let longest = self.longest.entry(content).or_default();
            *longest = (*longest).max(leader.elapsed.saturating_sub(since));
        }
        let words = leader.cluster.objects.get("app");
        let words = words.filter(|_| leader.cluster.health_of("app") == Health::Current);
        let content = words.map(Digest::of);
        if self.healthy.map(|(it, _)| it) != content {
            // The action took some milliseconds of the simulated clock.
            let since = leader.elapsed.saturating_sub(Duration::from_millis(50));
            self.healthy = content.map(|it| (it, since));
            content.map(|it| self.longest.entry(it).or_default());
        }
        let rejected = leader.component["status"]["rejectedRevision"]["contentDigest"].as_str();
        let rejected = rejected.and_then(|it| it.parse::<Digest>().ok());
        self.longest.retain(|it, _| Some(*it) != rejected || Some(*it) == content);
    }
}

impl World {
    pub fn note_health(&mut self) {
        let mut log = std::mem::take(&mut self.health_log);
        log.note(self);
        self.health_log = log;
    }

    /// `rendered` is about to run its first hook, or to begin.
    pub fn check_holds(&self, rendered: &RenderedRevision) {
        let (component, revision) = (self.observed(), &rendered.revision);
        let (rules, content) = (component.revisions(), revision.content_digest());
        if self.promises.is_old_work(rendered) {
            return;
        }
        let is_open = self.elapsed.as_secs() % WINDOW_PERIOD < WINDOW_LENGTH;
        let approval = component.approval.as_deref().unwrap_or_default();
        let mut wholes = self.published.iter().filter(|(_, it)| Digest::of(read(it)) == content);
        let is_approved = approval.starts_with(&content.to_string())
            || wholes.any(|(_, it)| approval.starts_with(&Digest::of(it).to_string()));
        assert!(
            rules.windows.is_empty() || is_open || is_approved && !approval.contains("in-window"),
            "a revision begins outside its windows"
        );
        if self.promises.has_had(content) {
            return;
        }
        if let Some(promoted) =
            component.promoted.as_ref().filter(|_| component.start_from.is_none())
        {
            let mut wholes =
                self.published.iter().filter(|(_, it)| Digest::of(read(it)) == content);
            assert!(
                *promoted == content.to_string()
                    || wholes
                        .any(|(_, it)| super::content::source_digest(it).to_string() == *promoted),
                "content begins that the set has not promoted"
            );
        }
        if let Some(follow) = rules.follow.filter(|_| rules.pin.is_none()) {
            let needed = follow.healthy_for.and_then(|it| it.duration()).unwrap_or_default();
            let longest = self.promises.leader.longest.get(&content);
            assert!(
                longest.is_some_and(|it| *it >= needed),
                "content begins that has not earned it"
            );
        }
    }
}
