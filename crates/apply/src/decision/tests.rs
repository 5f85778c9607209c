//! Tests the decisions against a model of a cluster with three objects.

use freshet_health::Health;
use freshet_manifest::ObjectId;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::prune::{PruneCandidate, PruneInput};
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
    desired: [Option<u8>; OBJECTS],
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

fn state((content, ours): (u8, bool)) -> LiveState {
    LiveState {
        uid: ours.to_string(),
        owner: Some(if ours { "us" } else { "them" }.into()),
        fingerprint: hash(content),
        manual_fields: None,
        health: Health::Current,
        inconclusive: None,
        has_rolled_out: true,
        deleting: false,
        at_risk: None,
        finished: false,
        paused_until: None,
    }
}

impl Model {
    /// Returns how many writes it made.
    fn pass(&mut self, crash_after: usize) -> usize {
        let mut entries = self.stored.clone();
        let mut steps = Vec::new();
        for index in 0..OBJECTS {
            let Some(content) = self.desired[index] else {
                entries.0.entry(id(index)).and_modify(|entry| entry.sent = None);
                continue;
            };
            let entry = entries.0.entry(id(index)).or_default();
            let view = self.live[index]
                .map_or(LiveView::Absent(None), |live| LiveView::Present(state(live).into()));
            let input = DecisionInput {
                hash: hash(content),
                expires: false,
                ignored: None,
                owner: "us",
                entry,
                view: &view,
                memory: &ObjectMemory::default(),
            };
            let decision = input.decide(Instant::now(), Timestamp::UNIX_EPOCH);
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
        let to_delete = self.to_delete(&entries);
        for &index in to_delete.iter().take(crash_after.saturating_sub(steps.len())) {
            assert!(self.desired[index].is_none(), "it would delete what is wanted");
            self.live[index] = None;
            entries.0.remove(&id(index));
        }
        if crash_after > steps.len() + to_delete.len() {
            self.stored = entries;
        }
        steps.len() + to_delete.len()
    }

    /// The objects that a prune would delete. Desired objects are among the candidates, as happens
    /// when a revision brings an object back.
    fn to_delete(&self, inventory: &Inventory) -> Vec<usize> {
        let index = |id: &ObjectId| id.name.parse::<usize>().unwrap();
        let ours =
            inventory.0.keys().filter(|id| self.live[index(id)].is_some_and(|(_, ours)| ours));
        let is_whole = (0..OBJECTS)
            .all(|n| self.desired[n].is_none() || self.live[n].is_some_and(|(_, ours)| ours));
        let input = PruneInput {
            is_finalizing: &|_| false,
            scope: if is_whole { PruneScope::Unwanted } else { PruneScope::Obstacles },
            policy: &Policy {
                prune: PrunePolicy { enabled: true, ..PrunePolicy::default() },
                ..Policy::default()
            },
            inventory,
            is_desired: &|id| self.desired[index(id)].is_some(),
            candidates: &ours.map(|id| (id.clone(), Ok(PruneCandidate::default()))).collect(),
            claimed: &[].into(),
            blocking_message: &|_, _| None,
        };
        input.decide().to_delete.iter().map(|(id, _)| index(id)).collect()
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
                Action::Revision(desired) => model.desired = desired,
                Action::Edit(index, content) => model.live[index].iter_mut().for_each(|live| live.0 = content),
                Action::Delete(index) => model.live[index] = None,
                Action::Steal(index) => model.live[index] = Some((9, false)),
                Action::Pass(crash_after) => drop(model.pass(crash_after)),
            }
        }
        model.pass(usize::MAX);
        for (desired, live) in model.desired.into_iter().zip(model.live) {
            prop_assert!(desired.is_none() || live.is_some_and(|(content, ours)| !ours || Some(content) == desired));
        }
        if model.live.iter().flatten().all(|(_, ours)| *ours) {
            prop_assert_eq!(model.live.map(|live| live.map(|(content, _)| content)), model.desired);
        }
        prop_assert_eq!(model.pass(usize::MAX), 0);
    }
}
