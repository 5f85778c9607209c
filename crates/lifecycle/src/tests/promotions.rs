//! `revision.follow`, and what a set promotes to a member.

use super::action::Action::*;
use super::action::Part;
use super::table::{Case, check};

#[test]
fn a_revision_is_promoted_once_it_has_been_healthy_without_a_break() {
    check(
        &[Publish("one"), Follow(Some(600))],
        &[
            Case {
                given: &[],
                when: &[Publish("two"), Wait(599)],
                does: &["render two"],
                shows: &[
                    "UpToDate AwaitingPromotion",
                    "Ready Ready",
                    "candidates new.",
                    "digest waiting two.",
                ],
            },
            Case {
                given: &[Publish("two")],
                when: &[Wait(602)],
                does: &["render two", "write app: two", "delete one"],
                shows: &["no UpToDate", "candidates .", "no timer"],
            },
            // The clock survives a restart of both.
            Case {
                given: &[Publish("two"), Wait(400), Restart, InLeader(&Restart)],
                when: &[Wait(202)],
                does: &["render two", "write app: two", "delete one"],
                shows: &["no UpToDate"],
            },
            Case {
                given: &[Publish("two"), Wait(400)],
                when: &[Restart],
                does: &["render two"],
                shows: &["no status write", "no saved"],
            },
            Case {
                given: &[Publish("two slow")],
                when: &[Wait(2000)],
                does: &[],
                shows: &["UpToDate AwaitingPromotion", "no timer"],
            },
            // A break starts the clock again.
            Case {
                given: &[
                    InLeader(&Healthy(true)),
                    Publish("two slow"),
                    Wait(500),
                    InLeader(&Healthy(false)),
                    Wait(1),
                ],
                when: &[InLeader(&Healthy(true)), Wait(590)],
                does: &[],
                shows: &["UpToDate AwaitingPromotion"],
            },
            Case {
                given: &[Publish("two"), Wait(500), InLeader(&Suspend(true)), Wait(500)],
                when: &[InLeader(&Suspend(false)), Wait(590)],
                does: &[],
                shows: &["UpToDate AwaitingPromotion"],
            },
            // The time in which a hook runs does not count.
            Case {
                given: &[Publish("two post"), Wait(500)],
                when: &[InLeader(&EndHook(true)), Wait(500)],
                does: &[],
                shows: &["UpToDate AwaitingPromotion"],
            },
            // What the leader refuses is no fault of the follower.
            Case {
                given: &[],
                when: &[Publish("two broken")],
                does: &["render two broken"],
                shows: &["UpToDate AwaitingPromotion", "Fetched Fetched"],
            },
            Case {
                given: &[],
                when: &[Publish("one #a")],
                does: &[],
                shows: &["digest applied one #a.", "no UpToDate", "no saved"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Drift],
                does: &["write app: one"],
                shows: &["UpToDate AwaitingPromotion"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Edit("a")],
                does: &["render one a", "render two a", "write app: one a"],
                shows: &["UpToDate AwaitingPromotion"],
            },
        ],
    );
}

#[test]
fn what_was_replaced_too_soon_or_rolled_back_is_never_promoted() {
    check(
        &[Publish("one"), Follow(Some(600)), Publish("two")],
        &[
            Case {
                given: &[Wait(590), Publish("three")],
                when: &[Wait(590)],
                does: &[],
                shows: &["digest waiting three.", "candidates new."],
            },
            Case {
                given: &[Wait(590), InLeader(&RollBack("previous"))],
                when: &[Wait(5000)],
                does: &[],
                shows: &["UpToDate AwaitingPromotion", "candidates .", "no timer"],
            },
            // It had earned promotion.
            Case {
                given: &[NeedApproval(true), Wait(700), InLeader(&RollBack("previous"))],
                when: &[Approve("two")],
                does: &[],
                shows: &["UpToDate AwaitingPromotion"],
            },
            // The rollback goes back past it.
            Case {
                given: &[NeedApproval(true), Wait(700), Publish("three"), InLeader(&RollBack("1"))],
                when: &[Approve("two")],
                does: &[],
                shows: &["candidates ."],
            },
            Case {
                given: &[Down(Part::LeaderCheck)],
                when: &[Wait(700)],
                does: &[],
                shows: &["UpToDate AwaitingPromotion"],
            },
            Case {
                given: &[NeedApproval(true), Wait(700), Down(Part::Leader)],
                when: &[Approve("two")],
                does: &[],
                shows: &["Applied Forbidden"],
            },
        ],
    );
}

#[test]
fn what_has_earned_promotion_keeps_it() {
    check(
        &[Publish("one"), Follow(Some(600)), Publish("two")],
        &[
            Case {
                given: &[NeedApproval(true), Wait(700), Publish("three crashing")],
                when: &[Approve("two")],
                does: &["render two", "render three crashing", "write app: two", "delete one"],
                shows: &["UpToDate AwaitingPromotion"],
            },
            Case {
                given: &[NeedApproval(true), Wait(700), Publish("three"), Wait(700)],
                when: &[Approve("two")],
                does: &["render two", "render three", "write app: two", "delete one"],
                shows: &["UpToDate AwaitingApproval", "candidates earned."],
            },
            // It has the last digest that the leader had, as the other members of a set do.
            Case {
                given: &[NeedApproval(true), Wait(700), Publish("two #a"), Publish("three")],
                when: &[Restart],
                does: &["render two"],
                shows: &["digest waiting two #a.", "no status write", "no saved"],
            },
            // The record has the bytes.
            Case {
                given: &[Suspend(true), Wait(700), Publish("three"), Down(Part::Cache), Restart],
                when: &[Suspend(false), Wait(3)],
                does: &["render two", "render three", "write app: two", "delete one"],
                shows: &["digest applied two."],
            },
            // The follower did not see it happen.
            Case {
                given: &[Down(Part::Leader), Wait(700), Publish("three")],
                when: &[Up(Part::Leader)],
                does: &["render two", "render three", "write app: two", "delete one"],
                shows: &["digest applied two."],
            },
            Case {
                given: &[NeedApproval(true), Wait(700), Follow(Some(6000))],
                when: &[Approve("two")],
                does: &[],
                shows: &["UpToDate AwaitingPromotion"],
            },
            // An approval is no promotion.
            Case {
                given: &[Approve("two")],
                when: &[Wait(500)],
                does: &[],
                shows: &["UpToDate AwaitingPromotion"],
            },
            Case {
                given: &[Wait(700)],
                when: &[RollBack("previous"), Wait(700)],
                does: &["render one", "render two", "write app: one", "delete two"],
                shows: &["UpToDate RolledBack"],
            },
        ],
    );
}

#[test]
fn a_follower_begins_where_it_should() {
    check(
        &[Publish("one"), InLeader(&Wait(700))],
        &[
            // Its spec goes back to an earlier version, which the leader no longer runs.
            Case {
                given: &[
                    SwitchSource("one"),
                    Follow(Some(600)),
                    InLeader(&SwitchSource("two")),
                    SwitchSource("two"),
                    Wait(700),
                ],
                when: &[SwitchSource("one")],
                does: &["render one", "write app: one", "delete two"],
                shows: &["no UpToDate"],
            },
            // It is not taken back.
            Case {
                given: &[InLeader(&NeedApproval(true)), Publish("two")],
                when: &[Follow(Some(0)), Wait(700)],
                does: &[],
                shows: &["digest applied two.", "no UpToDate"],
            },
            Case {
                given: &[
                    Pin(Some("one")),
                    Publish("two"),
                    InLeader(&NeedApproval(true)),
                    Publish("three"),
                    Follow(Some(0)),
                ],
                when: &[Pin(None)],
                does: &["render two", "render three", "write app: two", "delete one"],
                shows: &["digest applied two."],
            },
            Case {
                given: &[Follow(Some(600)), Publish("two")],
                when: &[Follow(None)],
                does: &["render two", "write app: two", "delete one"],
                shows: &["no UpToDate", "candidates ."],
            },
        ],
    );
}

#[test]
fn a_member_takes_only_what_its_set_has_promoted() {
    check(
        &[],
        &[
            Case {
                given: &[Publish("one"), Promote(Some("one"))],
                when: &[Publish("two")],
                does: &["render two"],
                shows: &["UpToDate AwaitingPromotion", "Ready Ready", "events []"],
            },
            Case {
                given: &[Publish("one"), Promote(Some("one")), Publish("two")],
                when: &[Promote(Some("two"))],
                does: &["render two", "write app: two", "delete one"],
                shows: &["no UpToDate"],
            },
            Case {
                given: &[Publish("one"), Promote(Some("one +a")), Publish("one +a")],
                when: &[Publish("one +b")],
                does: &["render one +b"],
                shows: &["UpToDate AwaitingPromotion"],
            },
            Case {
                given: &[Publish("one"), Promote(Some("one")), Publish("two")],
                when: &[Edit("a")],
                does: &["render one a", "render two a", "write app: one a"],
                shows: &["UpToDate AwaitingPromotion"],
            },
            Case {
                given: &[
                    Suspend(true),
                    Publish("one"),
                    InLeader(&NeedApproval(true)),
                    Publish("two"),
                    Join,
                ],
                when: &[Suspend(false), Wait(3)],
                does: &["render one", "render two", "write app: one"],
                shows: &["digest applied one.", "UpToDate AwaitingPromotion"],
            },
        ],
    );
}
