//! When a rollback begins, and when it ends.

use super::action::Action::*;
use super::action::Part;
use super::table::{Case, check};

#[test]
fn a_person_asks_for_a_rollback() {
    check(
        &[Publish("one"), Publish("two")],
        &[
            Case {
                given: &[],
                when: &[RollBack("previous")],
                does: &["render one", "render two", "write app: one", "delete two"],
                shows: &[
                    "UpToDate RolledBack",
                    "Ready Ready",
                    "history 3 Rollback Applied, 2 SourceChanged RolledBack, 1",
                    "event RolledBack",
                ],
            },
            Case {
                given: &[Publish("three")],
                when: &[RollBack("1")],
                does: &["render one", "render three", "write app: one", "delete three"],
                shows: &["UpToDate RolledBack"],
            },
            Case {
                given: &[Down(Part::Cache), Down(Part::Dependency), Restart],
                when: &[RollBack("previous")],
                does: &["render one", "write app: one", "delete two"],
                shows: &["history 3 Rollback Applied"],
            },
            Case {
                given: &[],
                when: &[RollBack("7")],
                does: &[],
                shows: &["rollback error", "events [RollbackRefused]"],
            },
            Case {
                given: &[RollBack("7")],
                when: &[Restart],
                does: &[],
                shows: &["rollback error", "no event "],
            },
            Case {
                given: &[RollBack("7")],
                when: &[RemoveAnnotations],
                does: &[],
                shows: &["no rollback error"],
            },
        ],
    );
}

#[test]
fn a_rollback_stays_until_the_source_or_the_spec_changes() {
    check(
        &[Publish("one"), Publish("two"), RollBack("previous")],
        &[
            Case {
                given: &[],
                when: &[RemoveAnnotations, Refresh, Timeout(5), Wait(600)],
                does: &[],
                shows: &["UpToDate RolledBack"],
            },
            Case {
                given: &[],
                when: &[Restart],
                does: &["render two"],
                shows: &["UpToDate RolledBack", "no status write"],
            },
            Case {
                given: &[],
                when: &[Drift],
                does: &["write app: one"],
                shows: &["UpToDate RolledBack"],
            },
            Case {
                given: &[],
                when: &[Publish("three")],
                does: &["render three", "write app: three", "delete one"],
                shows: &["no UpToDate"],
            },
            Case {
                given: &[],
                when: &[Edit("a")],
                does: &["render two a", "write app: two a", "delete one"],
                shows: &["no UpToDate"],
            },
            Case {
                given: &[],
                when: &[Approve("two")],
                does: &["render two", "write app: two", "delete one"],
                shows: &["no UpToDate"],
            },
        ],
    );
}

#[test]
fn only_a_revision_that_begins_ends_a_rollback() {
    check(
        &[Publish("one"), Edit("a"), NeedApproval(true), RollBack("previous")],
        &[
            Case {
                given: &[],
                when: &[Publish("two")],
                does: &["render two a"],
                shows: &["UpToDate AwaitingApproval"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Publish("one")],
                does: &["render one a"],
                shows: &["UpToDate RolledBack"],
            },
            Case {
                given: &[NeedApproval(false)],
                when: &[Publish("two broken")],
                does: &["render two broken a"],
                shows: &["Fetched InvalidSyntax", "history 3 Rollback"],
            },
            Case {
                given: &[NeedApproval(false), Publish("two broken")],
                when: &[Publish("one")],
                does: &["render one a"],
                shows: &["UpToDate RolledBack"],
            },
            // The digest is that of the rollback, and the edit comes back with it.
            Case {
                given: &[],
                when: &[Approve("one")],
                does: &["render one a", "write app: one a"],
                shows: &["no UpToDate"],
            },
        ],
    );
}

#[test]
fn an_approval_from_before_a_rollback_does_not_undo_it() {
    check(
        &[Publish("one"), Publish("two"), Approve("two")],
        &[Case {
            given: &[],
            when: &[RollBack("previous")],
            does: &["render one", "render two", "write app: one", "delete two"],
            shows: &["UpToDate RolledBack"],
        }],
    );
}

#[test]
fn a_rollback_runs_the_rollback_hooks() {
    check(
        &[Publish("one pre"), EndHook(true), Publish("two")],
        &[
            Case {
                given: &[],
                when: &[RollBack("previous")],
                does: &["render one pre", "run pre-rollback: one pre", "render two"],
                shows: &["Ready HookRunning"],
            },
            Case {
                given: &[RollBack("previous")],
                when: &[EndHook(true)],
                does: &["render two", "write app: one pre", "delete two"],
                shows: &["history 3 Rollback Applied"],
            },
        ],
    );
}

#[test]
fn a_revision_that_is_not_healthy_in_time_is_rolled_back_once() {
    check(
        &[Publish("one"), RollBackOnFailure(true)],
        &[
            Case {
                given: &[Publish("two slow")],
                when: &[Wait(59)],
                does: &[],
                shows: &["Ready Progressing"],
            },
            Case {
                given: &[Publish("two slow")],
                when: &[Wait(62)],
                does: &["render one", "render two slow", "write app: one", "delete two"],
                shows: &["UpToDate RolledBack", "Ready Ready", "no timer"],
            },
            Case {
                given: &[Publish("two invalid")],
                when: &[Wait(62)],
                does: &["render one", "render two invalid", "delete two"],
                shows: &["UpToDate RolledBack", "Ready Ready"],
            },
            Case {
                given: &[Publish("two slow"), Wait(50)],
                when: &[Restart, Wait(12)],
                does: &["render one", "render two slow", "write app: one", "delete two"],
                shows: &["UpToDate RolledBack"],
            },
            Case {
                given: &[Publish("two slow"), Healthy(true)],
                when: &[Healthy(false), Wait(600)],
                does: &[],
                shows: &["Ready Timeout", "no UpToDate"],
            },
            Case {
                given: &[Publish("two slow"), Wait(50), Down(Part::Cache)],
                when: &[Restart, Wait(31)],
                does: &["render one", "write app: one", "delete two"],
                shows: &["UpToDate RolledBack"],
            },
            // Going back is pointless while a newer revision is on its way.
            Case {
                given: &[Publish("two slow"), Publish("three pre"), Wait(100)],
                when: &[Restart],
                does: &["render three pre"],
                shows: &["Ready HookRunning"],
            },
            Case {
                given: &[Publish("two slow"), Publish("three pre")],
                when: &[Wait(100)],
                does: &[],
                shows: &["Ready HookRunning"],
            },
        ],
    );
}

#[test]
fn with_nothing_healthy_to_go_back_to_it_stays_and_says_so_once() {
    check(
        &[RollBackOnFailure(true), Publish("one slow")],
        &[Case {
            given: &[],
            when: &[Wait(600), Drift],
            does: &["write app: one slow"],
            shows: &[
                "events [Timeout, RollbackRefused]",
                "history 1 Installed Applied.",
                "no timer",
            ],
        }],
    );
}

#[test]
fn a_rollback_undoes_a_change_of_the_inputs_too() {
    check(
        &[Publish("one")],
        &[
            Case {
                given: &[SwitchSource("two")],
                when: &[RollBack("previous")],
                does: &["render one", "render two", "write app: one", "delete two"],
                shows: &["UpToDate RolledBack"],
            },
            Case {
                given: &[Edit("a"), Edit("b"), RollBack("previous")],
                when: &[RollBack("previous")],
                does: &["render one", "render one b", "write app: one"],
                shows: &["UpToDate RolledBack"],
            },
            // Forward again, to what the spec says.
            Case {
                given: &[Edit("a"), RollBack("previous")],
                when: &[RollBack("2")],
                does: &["render one a", "write app: one a"],
                shows: &["no UpToDate"],
            },
            Case {
                given: &[RotateSecret("a"), RollBack("previous")],
                when: &[RotateSecret("b")],
                does: &["render one b", "write app: one b"],
                shows: &["no UpToDate"],
            },
            // Only the bytes went back, so a new Secret does not bring the rejected ones back.
            Case {
                given: &[Publish("two"), RollBack("previous")],
                when: &[RotateSecret("a")],
                does: &["render one a", "render two a", "write app: one a"],
                shows: &["UpToDate RolledBack"],
            },
        ],
    );
}

#[test]
fn an_approval_calls_off_an_automatic_rollback_that_has_not_begun() {
    check(
        &[Publish("one"), RollBackOnFailure(true), Publish("two slow"), Down(Part::Helm), Wait(62)],
        &[Case {
            given: &[],
            when: &[Approve("two slow"), Up(Part::Helm), Wait(100)],
            does: &[],
            shows: &["Ready Timeout", "no UpToDate"],
        }],
    );
}
