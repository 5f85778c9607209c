//! Runs the rows of a table. Each row is a [`Case`].

use super::action::Action;
use super::content;
use super::world::World;
use crate::stored::Rollout;

/// One transition.
pub struct Case {
    /// What happens first.
    pub given: &'static [Action],
    pub when: &'static [Action],
    /// All that Freshet does because of `when`, in order.
    pub does: &'static [&'static str],
    /// Some of what is true afterwards, in the words of [`facts`].
    pub shows: &'static [&'static str],
}

/// Runs each case in a new world, after `start`.
#[track_caller]
pub fn check(start: &[Action], cases: &[Case]) {
    for Case { given, when, does, shows } in cases {
        let mut world = World::new();
        start.iter().chain(*given).for_each(|action| world.act(*action));
        world.log.clear();
        world.events.clear();
        world.status_writes = 0;
        world.record_writes = 0;
        when.iter().for_each(|action| world.act(*action));

        let facts = facts(&world);
        let case = format!("given {given:?}, when {when:?}; it shows {facts:#?}");
        assert_eq!(world.log, *does, "{case}");
        for expected in *shows {
            let is_shown = match expected.strip_prefix("no ") {
                Some(absent) => !facts.iter().any(|fact| fact.starts_with(absent)),
                None => facts.iter().any(|fact| fact.starts_with(expected)),
            };
            assert!(is_shown, "expected {expected:?}: {case}");
        }
    }
}

/// A row gives the beginning of a fact, or `no` and such a beginning.
fn facts(world: &World) -> Vec<String> {
    let component = world.observed();
    let status = &component.status;
    let phase = world.process.state.stored().rollout().map(|rollout| match rollout {
        Rollout::Applying { .. } => "Applying",
        Rollout::PostHooks { .. } => "PostHooks",
        Rollout::Verifying => "Verifying",
        Rollout::Settled => "Settled",
    });
    let history =
        status.history.iter().map(|it| format!("{} {} {}", it.revision, it.cause, it.outcome));
    let conditions = status.conditions.iter();
    let mut facts: Vec<_> =
        conditions.map(|it| format!("{} {}: {}", it.type_, it.reason, it.message)).collect();
    facts.extend(phase.map(|phase| format!("phase {phase}")));
    facts.push(format!("history {}.", history.collect::<Vec<_>>().join(", ")));
    facts.push(format!("events {:?}", world.events));
    facts.extend(world.events.iter().map(|reason| format!("event {reason}")));
    facts.extend(
        status.pending_revision.as_ref().map(|it| format!("pending {}", it.describe_changes())),
    );
    let held_until = status.pending_revision.as_ref().and_then(|it| it.held_until.as_ref());
    facts.extend(held_until.map(|it| format!("held until {}", it.0)));
    let candidates = status.candidates.iter().map(|it| if it.earned { "earned" } else { "new" });
    facts.push(format!("candidates {}.", candidates.collect::<Vec<_>>().join(", ")));
    facts.extend(status.rollback_error.as_ref().map(|why| format!("rollback error: {why}")));
    facts.extend(world.cluster.hooks.keys().map(|name| format!("hook {name}")));
    facts.extend(component.has_finalizer().then(|| "finalizer".into()));
    facts.extend(world.record.as_ref().map(|_| "record".into()));
    facts.extend(world.process.wake_at.map(|_| "timer".into()));
    facts.extend((world.status_writes > 0).then(|| "status write".into()));
    facts.extend((world.record_writes > 0).then(|| "saved".into()));
    let source_of = |digest: &str| {
        let mut published = world.published.iter().map(|(_, content)| *content);
        published.rfind(|it| content::source_digest(it).to_string() == digest).unwrap_or("?")
    };
    let applied = status.applied_revision.as_ref().map(|it| ("applied", &it.digest));
    let newest = status.history.first().map(|it| ("newest", &it.digest));
    let waiting = status.pending_revision.as_ref().map(|it| ("waiting", &it.digest));
    let digests = [applied, newest, waiting].into_iter().flatten();
    facts.extend(digests.map(|(name, digest)| format!("digest {name} {}.", source_of(digest))));
    facts
}
