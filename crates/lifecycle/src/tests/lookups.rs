//! A change to what a chart has looked up, and the numbers of a release.

use super::action::Action::{self, *};
use super::action::Part;
use super::table::{Case, check};

#[test]
fn a_changed_lookup_is_a_revision_only_if_the_render_differs() {
    check(
        &[Publish("one lookup")],
        &[
            Case {
                given: &[],
                when: &[ChangeLookup("")],
                does: &["render one lookup as 1"],
                shows: &["history 1 Installed Applied.", "no status write", "no saved"],
            },
            // Like a change of values, it needs no approval.
            Case {
                given: &[NeedApproval(true)],
                when: &[ChangeLookup("a"), Restart, Wait(60)],
                does: &[
                    "render one lookup a as 1",
                    "render one lookup a as 2",
                    "write app: one lookup a",
                ],
                shows: &["history 2 LookupChanged Applied, 1 Installed Applied.", "Ready Ready"],
            },
            Case {
                given: &[ChangeLookup("broken")],
                when: &[Drift],
                does: &["write app: one lookup"],
                shows: &["Fetched InvalidSyntax", "history 1 Installed Applied."],
            },
            Case {
                given: &[ChangeLookup("broken")],
                when: &[ChangeLookup("")],
                does: &["render one lookup as 1"],
                shows: &["Ready Ready", "history 1 Installed Applied."],
            },
            // A check that has failed is no reason for a revision.
            Case {
                given: &[Down(Part::Helm), ChangeLookup(""), Up(Part::Helm)],
                when: &[Wait(60)],
                does: &["render one lookup as 1"],
                shows: &["Ready Ready", "history 1 Installed Applied."],
            },
            Case {
                given: &[Suspend(true)],
                when: &[ChangeLookup("a")],
                does: &[],
                shows: &["history 1 Installed Applied."],
            },
        ],
    );
}

#[test]
fn a_changed_lookup_may_mend_a_render_or_a_hook() {
    check(
        &[Publish("one")],
        &[
            Case {
                given: &[ChangeLookup("broken"), Publish("one lookup")],
                when: &[ChangeLookup("")],
                does: &["render one lookup as 2", "write app: one lookup"],
                shows: &["Ready Ready"],
            },
            Case {
                given: &[Publish("two lookup pre"), EndHook(false)],
                when: &[ChangeLookup("")],
                does: &["render two lookup pre as 2"],
                shows: &["Ready HookFailed"],
            },
            Case {
                given: &[Publish("two lookup pre"), EndHook(false)],
                when: &[ChangeLookup("a")],
                does: &[
                    "render two lookup pre a as 2",
                    "render two lookup pre a as 2",
                    "run pre: two lookup pre a",
                ],
                shows: &["Ready HookRunning"],
            },
        ],
    );
}

#[test]
fn a_rollback_renders_the_number_of_its_target_and_takes_one_itself() {
    check(
        &[Publish("one lookup"), Edit("a"), Restart],
        &[Case {
            given: &[],
            when: &[RollBack("1"), Edit("b")],
            does: &[
                "render one lookup as 1",
                "render one lookup a as 4",
                "write app: one lookup",
                "render one lookup b as 4",
                "write app: one lookup b",
            ],
            shows: &["Ready Ready"],
        }],
    );
}

#[test]
fn a_chart_whose_hook_keeps_changing_its_lookup_is_stopped() {
    const LOOP: &[Action] = &[
        ChangeLookup("a"),
        EndHook(true),
        ChangeLookup("b"),
        EndHook(true),
        ChangeLookup("c"),
        EndHook(true),
        ChangeLookup("d"),
        EndHook(true),
        ChangeLookup("e"),
        EndHook(true),
        ChangeLookup("f"),
    ];
    check(
        &[&[Publish("one lookup post"), EndHook(true)], LOOP].concat(),
        &[
            Case { given: &[], when: &[Wait(600)], does: &[], shows: &["Fetched LimitExceeded"] },
            Case {
                given: &[],
                when: &[Refresh],
                does: &[
                    "render one lookup post f as 7",
                    "write app: one lookup post f",
                    "run post: one lookup post f",
                ],
                shows: &["Fetched Fetched"],
            },
        ],
    );
}
