//! Waves, the hooks between and after them, and what a deletion waits for.

use super::action::Action::*;
use super::action::Part;
use super::table::{Case, check};

#[test]
fn a_wave_waits_for_the_lower_waves_and_pruning_waits_for_the_last() {
    check(
        &[Publish("one"), Publish("two slow late")],
        &[
            Case {
                given: &[],
                when: &[Restart],
                does: &[],
                shows: &[
                    "Applied AwaitingHealth: wave 1 waits",
                    "Ready Progressing",
                    "phase Applying",
                    "no status write",
                ],
            },
            Case {
                given: &[],
                when: &[Healthy(true)],
                does: &["write late: two slow late", "delete one"],
                shows: &["Ready Ready", "phase Settled"],
            },
            Case { given: &[], when: &[Wait(70)], does: &[], shows: &["Ready Timeout"] },
            Case {
                given: &[],
                when: &[Drift],
                does: &["write app: two slow late"],
                shows: &["Applied AwaitingHealth"],
            },
            Case {
                given: &[RollBackOnFailure(true)],
                when: &[Wait(70)],
                does: &["render one", "render two slow late", "write app: one", "delete two"],
                shows: &["UpToDate RolledBack", "Ready Ready"],
            },
        ],
    );
}

#[test]
fn a_hook_in_a_wave_holds_back_the_later_waves() {
    check(
        &[Publish("one"), Publish("two between late")],
        &[
            Case {
                given: &[],
                when: &[Restart],
                does: &[],
                shows: &["Ready HookRunning", "Healthy Progressing: wave 1", "hook between"],
            },
            Case {
                given: &[],
                when: &[EndHook(true)],
                does: &["write late: two between late", "delete one"],
                shows: &["Ready Ready"],
            },
            Case {
                given: &[],
                when: &[EndHook(false), Restart],
                does: &[],
                shows: &["Applied HookFailed", "Ready HookFailed"],
            },
            Case {
                given: &[EndHook(false)],
                when: &[Refresh, EndHook(true)],
                does: &[
                    "run between: two between late",
                    "write late: two between late",
                    "delete one",
                ],
                shows: &["Ready Ready"],
            },
        ],
    );
}

#[test]
fn a_hook_after_the_objects_waits_for_their_health() {
    check(
        &[Publish("one"), Publish("two slow smoke")],
        &[
            Case {
                given: &[],
                when: &[Wait(1)],
                does: &[],
                shows: &["Applied AwaitingHealth: the hook Job smoke", "Ready Progressing"],
            },
            Case {
                given: &[],
                when: &[Healthy(true)],
                does: &["run smoke: two slow smoke"],
                shows: &["Ready HookRunning"],
            },
            Case {
                given: &[],
                when: &[Wait(70)],
                does: &["delete one"],
                shows: &["Ready Timeout", "no hook"],
            },
            Case {
                given: &[Healthy(true), Healthy(false)],
                when: &[EndHook(true)],
                does: &["delete one"],
                shows: &["Applied Applied", "Ready Progressing"],
            },
        ],
    );
}

#[test]
fn a_deletion_waits_for_dependents_and_finalizers_and_then_goes_on() {
    const ALL: &[&str] = &["delete app", "delete one"];
    check(
        &[DeleteWithComponent(true), Publish("one")],
        &[
            Case {
                given: &[Down(Part::Dependent)],
                when: &[Delete, Wait(50)],
                does: &[],
                shows: &["Ready Terminating: waiting for the deletion", "finalizer"],
            },
            Case {
                given: &[Down(Part::Dependent), Delete],
                when: &[Up(Part::Dependent), Wait(2)],
                does: ALL,
                shows: &["no finalizer", "no event DeletionOverdue"],
            },
            Case {
                given: &[Down(Part::Dependent), Delete],
                when: &[Wait(70)],
                does: ALL,
                shows: &["no finalizer", "event DeletionOverdue", "no event Orphaned"],
            },
            Case { given: &[Down(Part::LiveDependent)], when: &[Delete], does: &[], shows: &[] },
            Case {
                given: &[Down(Part::LiveDependent), Delete],
                when: &[Wait(5)],
                does: ALL,
                shows: &["no finalizer", "no event DeletionOverdue"],
            },
            Case {
                given: &[Down(Part::Finalizer)],
                when: &[Delete, Wait(70)],
                does: &[],
                shows: &["Ready Finalizing", "finalizer"],
            },
            Case {
                given: &[Down(Part::Finalizer), Delete, Wait(70), Down(Part::Neighbour)],
                when: &[Restart],
                does: &[],
                shows: &["finalizer", "no event Orphaned"],
            },
            Case {
                given: &[Down(Part::Finalizer), Delete, Wait(70)],
                when: &[FailAfter(0), Up(Part::Finalizer), Wait(5)],
                does: &["delete one", "delete app"],
                shows: &["no finalizer", "no event Orphaned"],
            },
        ],
    );
}
