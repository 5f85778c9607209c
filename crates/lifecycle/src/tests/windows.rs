//! `revision.windows`. The window is open in the first minute of every two, and the clock starts at 0.

use super::action::Action::*;
use super::action::Part;
use super::table::{Case, check};

#[test]
fn a_new_revision_waits_for_the_window() {
    check(
        &[Publish("one"), Windows(true), Wait(70)],
        &[
            Case {
                given: &[],
                when: &[Publish("two")],
                does: &["render two"],
                shows: &[
                    "UpToDate OutsideWindow",
                    "Ready Ready",
                    "held until 1970-01-01T00:02:00Z",
                ],
            },
            Case {
                given: &[Publish("two")],
                when: &[Wait(49)],
                does: &[],
                shows: &["no status write"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Wait(51)],
                does: &["render two", "write app: two", "delete one"],
                shows: &["no UpToDate", "no timer"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Restart],
                does: &["render two"],
                shows: &["no status write", "no saved"],
            },
            Case {
                given: &[],
                when: &[Wait(1000)],
                does: &[],
                shows: &["no status write", "no timer"],
            },
            Case {
                given: &[],
                when: &[Edit("a")],
                does: &["render one a"],
                shows: &["UpToDate OutsideWindow"],
            },
            Case {
                given: &[Edit("a"), Down(Part::Origin), Restart],
                when: &[Wait(51)],
                does: &["render one a", "write app: one a"],
                shows: &["no UpToDate"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Windows(false)],
                does: &["render two", "write app: two", "delete one"],
                shows: &["no UpToDate"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Drift],
                does: &["write app: one"],
                shows: &["UpToDate OutsideWindow"],
            },
        ],
    );
}

#[test]
fn an_approval_lets_one_revision_through() {
    check(
        &[Publish("one"), Windows(true), Wait(70), Publish("two")],
        &[
            Case {
                given: &[],
                when: &[Approve("two")],
                does: &["render two", "write app: two", "delete one"],
                shows: &["no UpToDate"],
            },
            Case {
                given: &[Approve("two")],
                when: &[Edit("a")],
                does: &["render two a"],
                shows: &["UpToDate OutsideWindow"],
            },
            Case {
                given: &[Approve("two")],
                when: &[Publish("three")],
                does: &["render three"],
                shows: &["UpToDate OutsideWindow"],
            },
            Case {
                given: &[NeedApproval(true)],
                when: &[Wait(1000)],
                does: &[],
                shows: &["UpToDate AwaitingApproval", "no status write", "no timer"],
            },
            Case {
                given: &[NeedApproval(true)],
                when: &[ApproveInWindow("two")],
                does: &[],
                shows: &["UpToDate OutsideWindow"],
            },
            Case {
                given: &[NeedApproval(true), ApproveInWindow("two")],
                when: &[Wait(51)],
                does: &["render two", "write app: two", "delete one"],
                shows: &["no UpToDate"],
            },
        ],
    );
}

#[test]
fn what_has_begun_finishes_and_a_rollback_goes_on() {
    check(
        &[Publish("one"), Windows(true), Wait(50)],
        &[
            Case {
                given: &[Publish("two pre"), Wait(20)],
                when: &[EndHook(true)],
                does: &["write app: two pre", "delete one"],
                shows: &["Ready Ready"],
            },
            Case {
                given: &[Publish("two slow late"), Wait(20)],
                when: &[Healthy(true)],
                does: &["write late: two slow late", "delete one"],
                shows: &["Ready Ready"],
            },
            Case {
                given: &[Publish("two"), Wait(20)],
                when: &[RollBack("previous")],
                does: &["render one", "render two", "write app: one", "delete two"],
                shows: &["UpToDate RolledBack"],
            },
            // The cure was already waiting when Freshet rolled back.
            Case {
                given: &[
                    RollBackOnFailure(true),
                    Publish("two crashing"),
                    Wait(20),
                    Publish("three"),
                    Wait(45),
                ],
                when: &[Wait(10)],
                does: &["render three", "write app: three", "delete one"],
                shows: &["digest applied three."],
            },
            Case {
                given: &[Follow(Some(20)), Publish("two")],
                when: &[Wait(60)],
                does: &[],
                shows: &["UpToDate OutsideWindow", "candidates earned."],
            },
        ],
    );
}
