//! Revisions that a rule holds back: approvals and pins.

use super::action::Action::*;
use super::action::Part;
use super::table::{Case, check};

#[test]
fn the_first_revision_needs_approval_too() {
    check(
        &[NeedApproval(true)],
        &[
            Case {
                given: &[],
                when: &[Publish("one")],
                does: &["render one"],
                shows: &["Ready AwaitingApproval", "pending create 2", "events [AwaitingApproval]"],
            },
            Case {
                given: &[Publish("one")],
                when: &[Approve("one")],
                does: &["render one", "write app: one"],
                shows: &["Ready Ready", "no UpToDate", "no pending"],
            },
        ],
    );
}

#[test]
fn a_revision_awaits_approval() {
    check(
        &[Publish("one"), NeedApproval(true)],
        &[
            Case {
                given: &[],
                when: &[Publish("two")],
                does: &["render two"],
                shows: &[
                    "UpToDate AwaitingApproval",
                    "Ready Ready",
                    "pending create 1",
                    "no timer",
                ],
            },
            Case {
                given: &[],
                when: &[Publish("two broken")],
                does: &["render two broken"],
                shows: &["Fetched InvalidSyntax", "no UpToDate", "no pending"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Drift],
                does: &["write app: one"],
                shows: &["UpToDate AwaitingApproval"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Restart],
                does: &["render two"],
                shows: &["UpToDate AwaitingApproval", "no status write"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Down(Part::Cache), Restart, Wait(60)],
                does: &[],
                shows: &["UpToDate AwaitingApproval", "pending"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Publish("one")],
                does: &[],
                shows: &["no UpToDate", "no pending"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Edit("a")],
                does: &["render one a", "render two a", "write app: one a"],
                shows: &["UpToDate AwaitingApproval"],
            },
            Case {
                given: &[Publish("two")],
                when: &[NeedApproval(false)],
                does: &["render two", "write app: two", "delete one"],
                shows: &["no UpToDate"],
            },
        ],
    );
}

#[test]
fn an_approval_covers_one_digest_once() {
    check(
        &[Publish("one"), NeedApproval(true)],
        &[
            Case {
                given: &[Publish("two")],
                when: &[Approve("two")],
                does: &["render two", "write app: two", "delete one"],
                shows: &["no UpToDate"],
            },
            Case {
                given: &[Approve("two")],
                when: &[Publish("two")],
                does: &["render two", "write app: two", "delete one"],
                shows: &["no UpToDate"],
            },
            Case {
                given: &[Publish("two"), Publish("three")],
                when: &[Approve("two")],
                does: &[],
                shows: &["UpToDate AwaitingApproval"],
            },
            // A tool that applies the Component again brings an old approval back.
            Case {
                given: &[
                    ApplyApproval("two"),
                    Publish("two"),
                    ApplyApproval("three"),
                    Publish("three"),
                ],
                when: &[ApplyApproval("two"), Publish("two")],
                does: &["render two"],
                shows: &["UpToDate AwaitingApproval"],
            },
            Case {
                given: &[
                    ApplyApproval("two"),
                    Publish("two"),
                    ApplyApproval("three"),
                    Publish("three"),
                    Publish("two"),
                ],
                when: &[RemoveAnnotations, ApplyApproval("two")],
                does: &["render two", "write app: two", "delete three"],
                shows: &["no UpToDate"],
            },
        ],
    );
}

#[test]
fn a_pin_holds_all_other_bytes() {
    check(
        &[Publish("one")],
        &[
            Case {
                given: &[Pin(Some("one"))],
                when: &[Publish("two")],
                does: &["render two"],
                shows: &["UpToDate Pinned", "Ready Ready", "pending"],
            },
            Case {
                given: &[Pin(Some("one")), Publish("two")],
                when: &[Approve("two")],
                does: &[],
                shows: &["UpToDate Pinned"],
            },
            Case {
                given: &[Pin(Some("one")), Publish("two")],
                when: &[Pin(None)],
                does: &["render two", "write app: two", "delete one"],
                shows: &["no UpToDate"],
            },
            Case {
                given: &[NeedApproval(true), Publish("two")],
                when: &[Pin(Some("two"))],
                does: &["render two", "write app: two", "delete one"],
                shows: &["no UpToDate"],
            },
        ],
    );
}

#[test]
fn pinned_bytes_are_those_of_the_same_source() {
    check(
        &[Publish("one")],
        &[
            // They come from the history, or else from the cache.
            Case {
                given: &[Publish("two"), Down(Part::Cache)],
                when: &[Pin(Some("one")), Wait(3)],
                does: &["render one", "render two", "write app: one", "delete two"],
                shows: &["UpToDate Pinned"],
            },
            Case {
                given: &[Suspend(true), Publish("two"), Publish("three"), Pin(Some("two"))],
                when: &[Suspend(false)],
                does: &["render two", "render three", "write app: two", "delete one"],
                shows: &["UpToDate Pinned"],
            },
            Case {
                given: &[],
                when: &[Pin(Some("two"))],
                does: &["render one"],
                shows: &["Ready ContentUnavailable", "timer"],
            },
            Case {
                given: &[Pin(Some("two"))],
                when: &[Publish("two")],
                does: &["render two", "write app: two", "delete one"],
                shows: &["Ready Ready"],
            },
            Case {
                given: &[SwitchSource("two")],
                when: &[Pin(Some("one"))],
                does: &["render two"],
                shows: &["Ready ContentUnavailable"],
            },
        ],
    );
}
