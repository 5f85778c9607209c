//! Commits that touch nothing that a Component reads, and includes that change by themselves.

use super::action::Action::*;
use super::action::Part;
use super::table::{Case, check};

#[test]
fn a_commit_elsewhere_changes_only_the_digests_in_the_status() {
    check(
        &[Publish("one pre"), EndHook(true)],
        &[
            Case {
                given: &[],
                when: &[Publish("one pre #a")],
                does: &[],
                shows: &[
                    "no saved",
                    "events []",
                    "history 1 Installed Applied.",
                    "digest applied one pre #a.",
                    "digest newest one pre #a.",
                ],
            },
            Case {
                given: &[Publish("one pre #a")],
                when: &[Restart],
                does: &[],
                shows: &["no saved", "events []", "no status write"],
            },
            Case {
                given: &[Publish("one pre #a")],
                when: &[Down(Part::Cache), Restart],
                does: &[],
                shows: &["no saved", "events []", "digest applied one pre #a."],
            },
            Case {
                given: &[Publish("two broken")],
                when: &[Publish("two broken #a")],
                does: &[],
                shows: &["no saved", "events []", "Fetched InvalidSyntax"],
            },
            Case {
                given: &[Publish("two pre")],
                when: &[Publish("two pre #a"), EndHook(true)],
                does: &["write app: two pre", "delete one"],
                shows: &["digest applied two pre #a."],
            },
        ],
    );
}

#[test]
fn a_rollback_restores_the_last_content_that_differed_and_outlasts_commits_elsewhere() {
    check(
        &[Publish("one"), Publish("one #a"), Publish("bad"), Publish("bad #a")],
        &[
            Case {
                given: &[],
                when: &[RollBack("previous")],
                does: &["render one", "render bad", "write app: one", "delete bad"],
                shows: &["digest applied one #a.", "UpToDate RolledBack"],
            },
            Case {
                given: &[RollBack("previous")],
                when: &[Publish("bad #b")],
                does: &[],
                shows: &["no saved", "events []", "UpToDate RolledBack", "digest waiting bad #b."],
            },
            Case {
                given: &[RollBack("previous")],
                when: &[Restart, Publish("bad #b")],
                does: &["render bad"],
                shows: &["UpToDate RolledBack"],
            },
            Case {
                given: &[RollBack("previous")],
                when: &[Publish("good #b")],
                does: &["render good", "write app: good", "delete one"],
                shows: &["no UpToDate"],
            },
        ],
    );
}

#[test]
fn an_approval_is_about_what_is_read() {
    check(
        &[Publish("one"), NeedApproval(true)],
        &[
            Case {
                given: &[],
                when: &[Publish("one #a")],
                does: &[],
                shows: &["no saved", "events []", "no UpToDate", "digest applied one #a."],
            },
            Case {
                given: &[Publish("two #a")],
                when: &[Publish("two #b")],
                does: &[],
                shows: &[
                    "no saved",
                    "events []",
                    "UpToDate AwaitingApproval",
                    "digest waiting two #b.",
                ],
            },
            Case {
                given: &[Publish("two #a"), Publish("two #b"), Publish("two #c")],
                when: &[Approve("two #b")],
                does: &["render two", "write app: two", "delete one"],
                shows: &["digest applied two #c."],
            },
            Case {
                given: &[Publish("two #a"), Publish("two #b"), Restart],
                when: &[Approve("two #a")],
                does: &["render two", "write app: two", "delete one"],
                shows: &["no UpToDate"],
            },
            Case {
                given: &[Publish("two #a")],
                when: &[Approve("two")],
                does: &["render two", "write app: two", "delete one"],
                shows: &["no UpToDate"],
            },
            Case {
                given: &[Publish("one #a")],
                when: &[Edit("x")],
                does: &["render one x", "write app: one x"],
                shows: &["no UpToDate"],
            },
        ],
    );
}

#[test]
fn an_approval_of_the_source_covers_no_later_change_to_an_include() {
    check(
        &[Publish("one +a"), NeedApproval(true)],
        &[
            Case {
                given: &[],
                when: &[Publish("one +b")],
                does: &["render one +b"],
                shows: &["UpToDate AwaitingApproval"],
            },
            Case {
                given: &[Publish("one +b")],
                when: &[Approve("one")],
                does: &["render one +b", "write app: one +b"],
                shows: &["no UpToDate"],
            },
            Case {
                given: &[Approve("one")],
                when: &[Publish("one +b")],
                does: &["render one +b"],
                shows: &["UpToDate AwaitingApproval"],
            },
            Case {
                given: &[Publish("two +a"), Down(Part::Dependency), Approve("two"), Restart],
                when: &[Publish("two +b"), Up(Part::Dependency), Wait(60)],
                does: &["render two +b"],
                shows: &["UpToDate AwaitingApproval"],
            },
            Case {
                given: &[Publish("one +b")],
                when: &[Edit("x")],
                does: &["render one +a x", "render one +b x", "write app: one +a x"],
                shows: &["UpToDate AwaitingApproval"],
            },
        ],
    );
}

#[test]
fn a_pin_takes_either_digest_and_keeps_its_includes() {
    check(
        &[Publish("one +a #a"), Publish("one +a #b")],
        &[
            Case {
                given: &[Pin(Some("one #b"))],
                when: &[Publish("one +b #b")],
                does: &["render one +b"],
                shows: &["UpToDate Pinned"],
            },
            Case {
                given: &[Pin(Some("one #b"))],
                when: &[Publish("one +a #c"), Restart],
                does: &[],
                shows: &["UpToDate Pinned", "digest applied one +a #b."],
            },
            Case {
                given: &[],
                when: &[Pin(Some("one #a"))],
                does: &[],
                shows: &["digest applied one +a #a.", "history 1 Installed Applied."],
            },
            Case {
                given: &[Pin(Some("one +a"))],
                when: &[Publish("one +a #c")],
                does: &[],
                shows: &["no saved", "events []", "no UpToDate", "digest applied one +a #c."],
            },
            Case {
                given: &[Publish("two")],
                when: &[Pin(Some("one +a"))],
                does: &["render one +a", "render two", "write app: one +a", "delete two"],
                shows: &["UpToDate Pinned"],
            },
        ],
    );
}

#[test]
fn a_rollback_holds_a_commit_whose_include_was_failing() {
    check(
        &[
            Publish("one"),
            Publish("bad"),
            Down(Part::Include),
            Publish("worse +a"),
            RollBack("previous"),
        ],
        &[
            Case {
                given: &[],
                when: &[Up(Part::Include)],
                does: &["render worse +a"],
                shows: &["UpToDate RolledBack"],
            },
            Case {
                given: &[Up(Part::Include)],
                when: &[Publish("worse +b")],
                does: &["render worse +b", "write app: worse +b", "delete one"],
                shows: &["no UpToDate"],
            },
        ],
    );
}
