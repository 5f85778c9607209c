//! Random sequences of actions. `promises.rs` checks each write, and this file that it all settles.
//!
//! The seed is fixed. `PROPTEST_RNG_SEED` sets another, and `PROPTEST_CASES` the number of sequences.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::action::{Action, Part};
use super::world::World;

const CONTENT: &[&str] = &[
    "one",
    "one #a",
    "base +a pre",
    "base +b pre",
    "base +b pre #a",
    "two",
    "three pre",
    "four post",
    "five pre post",
    "six slow",
    "seven slow post",
    "eight broken",
    "nine invalid",
    "ten crashing",
    "eleven pre-delete post-delete",
    "twelve slow late",
    "thirteen between late smoke",
];
const PARTS: &[Part] = &[
    Part::Origin,
    Part::Secret,
    Part::Watch,
    Part::Neighbour,
    Part::Cache,
    Part::Include,
    Part::Cluster,
    Part::Dependency,
    Part::Helm,
    Part::Record,
    Part::RecordWrites,
];

fn action() -> impl Strategy<Value = Action> {
    let content = || select(CONTENT);
    prop_oneof![
        10 => content().prop_map(Action::Publish),
        4 => select(&["", "a", "b", "slow", "pre"][..]).prop_map(Action::Edit),
        2 => any::<bool>().prop_map(Action::NeedApproval),
        1 => select(&["", "c"][..]).prop_map(Action::RotateSecret),
        3 => content().prop_map(Action::Approve),
        1 => proptest::option::of(content()).prop_map(Action::Pin),
        3 => select(&["previous", "1", "2"][..]).prop_map(Action::RollBack),
        2 => any::<bool>().prop_map(Action::RollBackOnFailure),
        1 => prop::bool::weighted(0.3).prop_map(Action::Suspend),
        2 => prop::bool::weighted(0.8).prop_map(Action::DeleteWithComponent),
        6 => prop::bool::weighted(0.8).prop_map(Action::EndHook),
        1 => any::<bool>().prop_map(Action::Healthy),
        3 => select(PARTS).prop_map(Action::Down),
        6 => select(PARTS).prop_map(Action::Up),
        5 => select(&[1, 30, 70][..]).prop_map(Action::Wait),
        5 => (0..8_usize).prop_map(Action::CrashAfter),
        2 => (0..8_usize).prop_map(Action::FailAfter),
        2 => (0..8_usize).prop_map(Action::LoseAnswerAfter),
        6 => select(&[Action::Restart, Action::Refresh, Action::Drift][..]),
        2 => select(&[Action::Delete, Action::RemoveAnnotations, Action::AgeRecord, Action::Interrupt, Action::LoseContent][..]),
    ]
}

/// The actions that matter to promotions, windows and sets.
fn action_with_holds() -> impl Strategy<Value = Action> {
    const IN_LEADER: &[Action] = &[
        Action::RollBack("previous"),
        Action::EndHook(true),
        Action::Healthy(true),
        Action::Healthy(false),
        Action::NeedApproval(true),
        Action::NeedApproval(false),
        Action::Restart,
    ];
    let leader_parts = || select(&[Part::Leader, Part::LeaderCheck][..]);
    prop_oneof![
        16 => action(),
        5 => select(CONTENT).prop_map(Action::Publish),
        5 => select(&[1, 30, 70][..]).prop_map(Action::Wait),
        5 => (0..IN_LEADER.len()).prop_map(|at| Action::InLeader(&IN_LEADER[at])),
        2 => select(&[None, Some(0), Some(45), Some(45)][..]).prop_map(Action::Follow),
        2 => any::<bool>().prop_map(Action::Windows),
        1 => proptest::option::of(select(CONTENT)).prop_map(Action::Promote),
        1 => select(CONTENT).prop_map(Action::ApproveInWindow),
        1 => leader_parts().prop_map(Action::Down),
        2 => leader_parts().prop_map(Action::Up),
    ]
}

fn config(cases: u32) -> Config {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = cases;
    }
    config
}

/// Ends all trouble, and lets every hook and every timer run out.
fn calm_down(world: &mut World) {
    (world.trouble, world.is_superseded) = (None, false);
    for part in PARTS.iter().chain(&[Part::Leader, Part::LeaderCheck]) {
        world.act(Action::Up(*part));
    }
    for _ in 0..8 {
        world.act(Action::Wait(31));
        world.act(Action::EndHook(true));
        if world.leader.is_some() {
            world.act(Action::InLeader(&Action::EndHook(true)));
        }
    }
}

fn assert_is_silent(world: &mut World) {
    // A pin that the source has never had is looked for until it comes.
    let is_pinned = world.observed().revisions().pin.is_some();
    assert!(world.process.wake_at.is_none() || is_pinned, "it does not come to rest");
    let stored = |world: &World| world.record.as_ref().map(|record| record.stored.clone());
    let (before, status_writes) = (stored(world), world.status_writes);
    world.log.clear();
    world.act(Action::Restart);
    world.act(Action::Wait(100));
    world.log.retain(|line| !line.starts_with("render"));
    assert_eq!(world.log, [""; 0], "a restart writes");
    assert_eq!(stored(world), before, "a restart changes the record");
    // A suspended Component renders nothing, so it forgets that its source was refused.
    if !world.observed().is_suspended() {
        assert_eq!(world.status_writes, status_writes, "a restart writes the status");
    }
}

fn assert_delivers(world: &mut World) {
    for action in [
        Action::Suspend(false),
        Action::Edit(""),
        Action::RotateSecret(""),
        Action::Pin(None),
        Action::InLeader(&Action::NeedApproval(false)),
        Action::Publish("last"),
        Action::Promote(world.observed().promoted.and(Some("last"))),
        Action::Wait(50),
        Action::Approve("last"),
    ] {
        world.act(action);
    }
    let objects: Vec<_> =
        world.cluster.objects.iter().map(|(name, words)| (&**name, &**words)).collect();
    assert_eq!(objects, [("app", "last"), ("last", "last")]);
    assert_eq!(world.observed().status.condition("Ready").unwrap().status, "True");
}

fn assert_settles(start: &[Action], actions: Vec<Action>) {
    let mut world = World::new();
    world.act(Action::Publish("one"));
    for action in start.iter().copied().chain(actions) {
        world.act(action);
    }
    calm_down(&mut world);
    // A restart allows one more automatic rollback of a revision that was given up.
    if world.process.state.gave_up_on.is_some() {
        world.act(Action::Restart);
        calm_down(&mut world);
    }
    // A revision that cannot begin is tried in each window, and held between them.
    if world.observed().status.condition("Applied").is_some_and(|it| it.status == "False")
        || world.observed().status.condition("Fetched").is_some_and(|it| it.status == "False")
    {
        world.act(Action::Windows(false));
        calm_down(&mut world);
    }
    assert_is_silent(&mut world);
    if world.observed().deleted_at.is_some() {
        assert!(!world.observed().has_finalizer(), "the finalizer stays");
    } else {
        assert_delivers(&mut world);
    }
}

proptest! {
    #![proptest_config(config(500))]

    #[test]
    fn any_sequence_keeps_the_promises_and_settles(actions in prop::collection::vec(action(), 1..40)) {
        assert_settles(&[], actions);
    }
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn so_does_any_sequence_with_promotions_windows_and_sets(
        start in select(&[Action::Follow(Some(45)), Action::Windows(true), Action::Promote(Some("two"))][..]),
        actions in prop::collection::vec(action_with_holds(), 1..40),
    ) {
        assert_settles(&[start], actions);
    }
}
