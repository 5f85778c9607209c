//! What must hold at every write, whatever has happened before. A broken promise is a panic.
//!
//! The checks use what people did and what the cluster has, and not the life cycle's state.

use std::collections::BTreeSet;
use std::time::Instant;

use freshet_api::{HEALTHY, READY, RevisionPolicy};
use freshet_apply::HookState;
use freshet_health::Health;
use freshet_proto::Digest;
use freshet_reason::Reason;

use super::action::{Action, Part};
use super::content::{first_word, read, source_digest, words_in};
use super::hold_promises::LeaderLog;
use super::world::World;
use crate::{HookRequest, ObservedComponent, ObservedSource, RenderedRevision};

/// A revision in a cluster.
type RevisionKey = (Digest, String);

#[derive(Default)]
pub struct Promises {
    /// The digests that were approved, were pinned, or were offered while none needed approval.
    allowed: BTreeSet<String>,
    /// The revision that Freshet last began, or last prepared hooks for.
    worked_on: Option<RevisionKey>,
    /// Whether, since the last hook started, anything has called for another revision.
    has_cause_to_switch: bool,
    /// The hooks of `worked_on` that have started.
    started: BTreeSet<String>,
    /// Those of them that have failed.
    failed: BTreeSet<String>,
    /// The post-hooks that have succeeded.
    succeeded: BTreeSet<(RevisionKey, String)>,
    /// The revision whose objects were last written, and when the first of them was.
    written: Option<(RevisionKey, Instant)>,
    /// The shortest timeout that the spec has had, in seconds.
    shortest_timeout: Option<u64>,
    /// Every revision that has begun or has had hooks prepared, with its content.
    begun: BTreeSet<(Digest, Digest)>,
    pub leader: LeaderLog,
}

fn key_of(rendered: &RenderedRevision) -> RevisionKey {
    (rendered.revision.key(), rendered.cluster.clone())
}

impl Promises {
    pub fn on_action(&mut self, action: Action) {
        use Action::{
            AgeRecord, ApplyApproval, Approve, CrashAfter, Drift, EndHook, FailAfter, Healthy,
            LoseAnswerAfter, Refresh, Restart, Wait,
        };
        match action {
            Approve(content) | ApplyApproval(content) | Action::ApproveInWindow(content) => {
                self.allowed.insert(Digest::of(content).to_string());
                self.has_cause_to_switch = true;
            }
            Refresh => self.started.retain(|hook| !self.failed.remove(hook)),
            AgeRecord | CrashAfter(_) | Drift | EndHook(_) | FailAfter(_) | Healthy(_)
            | LoseAnswerAfter(_) | Restart | Wait(_) => {}
            _ => self.has_cause_to_switch = true,
        }
    }

    pub fn on_observation(&mut self, component: &ObservedComponent, source: &ObservedSource) {
        let rules = component.revisions();
        let head = source.head.as_ref().filter(|_| rules.policy == RevisionPolicy::Follow);
        let content = head.and_then(|head| head.content.as_ref());
        // A follower takes only what its leader has had, which `hold_promises.rs` checks.
        if rules.follow.is_some() && rules.policy == RevisionPolicy::Follow {
            self.allowed.extend(self.leader.contents().map(|it| it.to_string()));
        }
        self.allowed.extend(rules.pin.or(content.map(|it| it.digest.to_string())));
        let timeout = component.timeout().as_secs();
        self.shortest_timeout = Some(self.shortest_timeout.map_or(timeout, |it| it.min(timeout)));
    }

    /// Whether `rendered` goes on, or comes back by a rollback.
    pub fn is_old_work(&self, rendered: &RenderedRevision) -> bool {
        self.begun.iter().any(|(key, _)| *key == rendered.revision.key())
    }

    pub fn has_had(&self, content: Digest) -> bool {
        self.begun.iter().any(|(_, known)| *known == content)
    }

    pub fn on_rollback(&mut self) {
        self.has_cause_to_switch = true;
    }

    /// Hooks run again for a revision that comes back after another one, if someone asked for that.
    pub fn on_work(&mut self, rendered: &RenderedRevision) {
        self.begun.insert((rendered.revision.key(), rendered.revision.content_digest()));
        let key = Some(key_of(rendered));
        if std::mem::replace(&mut self.worked_on, key.clone()) != key && self.has_cause_to_switch {
            self.started.clear();
            self.failed.clear();
        }
    }

    pub fn on_hook_state(&mut self, request: &HookRequest, state: Option<&HookState>) {
        match state {
            Some(HookState::Failed(_)) => drop(self.failed.insert(hook_name(request))),
            Some(HookState::Succeeded) => {
                self.succeeded.insert((key_of(&request.rendered), request.hook.id().name.clone()));
            }
            _ => {}
        }
    }
}

fn hook_name(request: &HookRequest) -> String {
    format!("{} of {}", request.hook.id().name, words_in(request.hook.body()))
}

impl World {
    pub fn check_hook(&mut self, request: &HookRequest) {
        if request.is_for_deletion() {
            assert!(self.observed().deleted_at.is_some(), "a delete hook runs with no deletion");
            assert_eq!(self.component["spec"]["deletionPolicy"], "Delete");
        } else {
            self.check_is_allowed(&request.rendered);
        }
        let name = hook_name(request);
        assert!(self.promises.started.insert(name.clone()), "the hook {name} runs twice");
        self.promises.has_cause_to_switch = false;
    }

    pub fn check_write(&mut self, rendered: &RenderedRevision) {
        self.check_is_allowed(rendered);
        let key = key_of(rendered);
        for hook in &rendered.chart.pre_hooks {
            let hook = (key.clone(), hook.object.id().name.clone());
            assert!(self.promises.succeeded.contains(&hook), "a write comes before the pre-hook");
        }
        if self.promises.written.as_ref().is_none_or(|(written, _)| *written != key) {
            self.promises.written = Some((key, self.now().instant));
        }
    }

    fn check_is_allowed(&self, rendered: &RenderedRevision) {
        let component = self.observed();
        assert!(component.deleted_at.is_none(), "a Component that is being deleted writes");
        assert!(!component.is_suspended(), "a suspended Component writes");
        let is_allowed = |digest: Digest| self.promises.allowed.contains(&digest.to_string());
        let content = rendered.revision.content_digest();
        let mut wholes = self.published.iter().filter(|(_, it)| Digest::of(read(it)) == content);
        assert!(
            is_allowed(content) || wholes.any(|(_, it)| is_allowed(source_digest(it))),
            "bytes are written that nobody approved"
        );
    }

    /// `rendered` is the revision that was last sent to the cluster.
    pub fn check_deletion(&self, name: &str, rendered: Option<&RenderedRevision>) {
        let component = self.observed();
        assert!(!component.is_suspended(), "a suspended Component deletes");
        if component.deleted_at.is_some() {
            let is_skipped = component.skips_delete_hooks
                || self.has_successor
                || self.down.contains(&Part::Namespace);
            for rendered in rendered.iter().filter(|_| !is_skipped) {
                for hook in &rendered.chart.pre_delete_hooks {
                    let hook = (key_of(rendered), hook.object.id().name.clone());
                    assert!(self.promises.succeeded.contains(&hook), "{name} goes before its hook");
                }
            }
            let policy = &self.component["spec"]["deletionPolicy"];
            return assert_eq!(policy, "Delete", "{name} is deleted with its Component");
        }
        let rendered = rendered.expect("an object is pruned with no revision");
        for (id, body) in rendered.bundle.bodies() {
            let live = self.cluster.objects.get(&id.name).map(String::as_str);
            assert_eq!(live, Some(words_in(&body)), "{name} is pruned before {id} is written");
            assert_ne!(id.name, name, "a wanted object is pruned");
        }
        let is_overdue = self.promises.written.as_ref().is_some_and(|(_, since)| {
            Some((self.now().instant - *since).as_secs() + 1) >= self.promises.shortest_timeout
        });
        for hook in &rendered.chart.post_hooks {
            if is_overdue && hook.timing == freshet_render::HookTiming::WhenHealthy {
                continue;
            }
            let hook = (key_of(rendered), hook.object.id().name.clone());
            assert!(
                self.promises.succeeded.contains(&hook),
                "{name} is pruned before the post-hook"
            );
        }
    }

    /// Checks a status that was just written.
    pub fn check_status(&self) {
        let component = self.observed();
        let status = &component.status;
        let shows =
            |name, reason: Reason| status.condition(name).is_some_and(|it| it.reason == reason);
        if component.is_suspended() {
            return;
        }
        if shows(READY, Reason::Timeout) && shows(HEALTHY, Reason::Timeout) {
            let (_, since) = self.promises.written.as_ref().unwrap();
            // A time in the status is rounded down to the second.
            let seconds = (self.now().instant - *since).as_secs() + 1;
            let timeout = self.promises.shortest_timeout.unwrap();
            assert!(seconds >= timeout, "a revision has timed out after {seconds}s of {timeout}s");
        }
        if shows(READY, Reason::Ready) {
            let applied =
                status.applied_revision.as_ref().unwrap().content_digest.as_ref().unwrap();
            let mut published = self.published.iter().map(|(_, content)| read(content));
            let content = published.find(|it| Digest::of(it).to_string() == *applied).unwrap();
            for name in ["app", first_word(content)] {
                let live = self.cluster.objects.get(name);
                assert!(
                    live.is_some_and(|it| it.starts_with(content)),
                    "Ready, and {name} is {live:?}"
                );
                assert_eq!(self.cluster.health_of(name), Health::Current, "Ready, and not healthy");
            }
        }
    }
}
