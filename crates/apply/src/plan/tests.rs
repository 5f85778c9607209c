//! The decisions, against a model of a cluster with three objects.

use freshet_manifest::{Health, ObjectId};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::change::Drift;
use crate::prune::sorting::{Situation, Spare, needs_approval};
use crate::{Inventory, Policy, PrunePolicy, PruneScope};

const OBJECTS: usize = 3;

#[derive(Debug, Clone)]
enum Action {
    Revision([Option<u8>; OBJECTS]),
    Edit(usize, u8),
    Delete(usize),
    /// Another owner replaces the object with its own.
    Steal(usize),
    /// A pass that crashes after this many writes.
    Pass(usize),
}

#[derive(Default)]
struct Model {
    wanted: [Option<u8>; OBJECTS],
    /// Content, and whether it is ours.
    live: [Option<(u8, bool)>; OBJECTS],
    stored: Inventory,
}

fn id(index: usize) -> ObjectId {
    ObjectId {
        concealed: freshet_manifest::Concealed::default(),
        group: String::new(),
        kind: "Thing".into(),
        namespace: None,
        name: index.to_string(),
    }
}

fn hash(content: u8) -> Hash {
    Hash::of(&[content])
}

fn state((content, ours): (u8, bool)) -> State {
    State {
        uid: ours.to_string(),
        owner: Some(if ours { "us" } else { "them" }.into()),
        fingerprint: hash(content),
        people: None,
        health: Health::Current,
        deleting: false,
        finished: false,
        paused_until: None,
    }
}

impl Model {
    /// Returns how many writes it made.
    fn pass(&mut self, crash_after: usize) -> usize {
        let (mut entries, mut steps) = (self.stored.clone(), Vec::new());
        for index in 0..OBJECTS {
            let Some(content) = self.wanted[index] else {
                entries.0.entry(id(index)).and_modify(|entry| entry.sent = None);
                continue;
            };
            let entry = entries.0.entry(id(index)).or_default();
            let view =
                self.live[index].map_or(View::Absent(None), |live| View::Present(state(live)));
            let facts = Facts {
                hash: hash(content),
                expires: false,
                ignored: None,
                owner: "us",
                entry,
                view: &view,
                memo: &Memo::default(),
            };
            let decision = facts.decide(Instant::now(), Timestamp::UNIX_EPOCH);
            let is_theirs = self.live[index].is_some_and(|(_, ours)| !ours);
            assert!(
                !(is_theirs && matches!(decision, Decision::Send(Precondition::Uid(_)))),
                "it would overwrite another's"
            );
            if matches!(decision, Decision::Send(_)) {
                entry.sent = None;
            }
            if matches!(decision, Decision::Send(_) | Decision::Inspect) && !is_theirs {
                steps.push((index, content));
            }
        }
        self.stored = entries.clone();
        for &(index, content) in steps.iter().take(crash_after) {
            self.live[index] = Some((content, true));
            *entries.0.entry(id(index)).or_default() = Entry {
                uid: Some("true".into()),
                sent: Some(hash(content)),
                fingerprint: Some(hash(content)),
                ..Entry::default()
            };
        }
        let doomed = self.doomed(&entries);
        for &index in doomed.iter().take(crash_after.saturating_sub(steps.len())) {
            assert!(self.wanted[index].is_none(), "it would delete what is wanted");
            self.live[index] = None;
            entries.0.remove(&id(index));
        }
        if crash_after > steps.len() + doomed.len() {
            self.stored = entries;
        }
        steps.len() + doomed.len()
    }

    /// Wanted objects are among the judged, as they are when a revision brings one back.
    fn doomed(&self, inventory: &Inventory) -> Vec<usize> {
        let index = |id: &ObjectId| id.name.parse::<usize>().unwrap();
        let ours =
            inventory.0.keys().filter(|id| self.live[index(id)].is_some_and(|(_, ours)| ours));
        let is_whole = (0..OBJECTS)
            .all(|n| self.wanted[n].is_none() || self.live[n].is_some_and(|(_, ours)| ours));
        let situation = Situation {
            scope: if is_whole { PruneScope::Unwanted } else { PruneScope::Obstacles },
            policy: &Policy {
                prune: PrunePolicy { enabled: true, ..PrunePolicy::default() },
                ..Policy::default()
            },
            inventory,
            is_wanted: &|id| self.wanted[index(id)].is_some(),
            judged: &ours.map(|id| (id.clone(), Ok(Spare::default()))).collect(),
            claimed: &[].into(),
            successor: &|_, _| None,
        };
        situation.sort().doomed.iter().map(|(id, _)| index(id)).collect()
    }
}

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        3 => prop::array::uniform3(prop::option::of(0..3_u8)).prop_map(Action::Revision),
        2 => (0..OBJECTS, 0..3_u8).prop_map(|(index, content)| Action::Edit(index, content)),
        2 => (0..OBJECTS).prop_map(Action::Delete),
        1 => (0..OBJECTS).prop_map(Action::Steal),
        4 => (0..=OBJECTS + 1).prop_map(Action::Pass),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_order_of_revisions_edits_and_crashes_converges_and_deletes_nothing_wanted(actions in prop::collection::vec(action(), 0..30)) {
        let mut model = Model::default();
        for action in actions {
            match action {
                Action::Revision(wanted) => model.wanted = wanted,
                Action::Edit(index, content) => model.live[index].iter_mut().for_each(|live| live.0 = content),
                Action::Delete(index) => model.live[index] = None,
                Action::Steal(index) => model.live[index] = Some((9, false)),
                Action::Pass(crash_after) => drop(model.pass(crash_after)),
            }
        }
        model.pass(usize::MAX);
        for (wanted, live) in model.wanted.into_iter().zip(model.live) {
            prop_assert!(wanted.is_none() || live.is_some_and(|(content, ours)| !ours || Some(content) == wanted));
        }
        if model.live.iter().flatten().all(|(_, ours)| *ours) {
            prop_assert_eq!(model.live.map(|live| live.map(|(content, _)| content)), model.wanted);
        }
        prop_assert_eq!(model.pass(usize::MAX), 0);
    }
}

#[test]
fn ten_repairs_are_quick_and_a_truce_ends_the_fight() {
    let (mut memo, now) = (Memo::default(), Instant::now());
    for _ in 0..10 {
        assert!(!memo.is_waiting(hash(0), true, now) && memo.contest(now).is_none());
        memo.on_repaired(&Drift::Deleted, now);
    }
    assert!(memo.is_waiting(hash(0), true, now) && memo.contest(now).is_some());
    assert!(!memo.is_waiting(hash(0), false, now), "new content does not wait");
    assert!(memo.contest(now + std::time::Duration::from_mins(2)).is_none());
}

#[test]
fn approval_is_for_more_than_the_share_and_more_than_five() {
    let held =
        [(5, 5), (6, 12), (6, 11)].map(|(deletions, before)| needs_approval(deletions, before, 50));
    assert_eq!(held, [false, false, true]);
}
