//! What is tried again, and when. No fault deletes anything.

use super::action::Action::*;
use super::action::Part;
use super::table::{Case, check};

#[test]
fn a_killed_program_is_run_again() {
    check(
        &[Publish("one"), Down(Part::Helm)],
        &[
            Case {
                given: &[],
                when: &[Publish("two")],
                does: &["render two"],
                shows: &["Applied ProgramKilled", "timer"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Up(Part::Helm), Wait(1)],
                does: &["render two", "write app: two", "delete one"],
                shows: &["Ready Ready"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Up(Part::Helm), Refresh],
                does: &["render two", "write app: two", "delete one"],
                shows: &["Ready Ready"],
            },
        ],
    );
}

#[test]
fn the_cache_is_down() {
    check(
        &[Publish("one"), Down(Part::Cache)],
        &[
            Case {
                given: &[],
                when: &[Wait(29), Up(Part::Cache)],
                does: &[],
                shows: &["no status write"],
            },
            Case {
                given: &[],
                when: &[Wait(31)],
                does: &[],
                shows: &["Fetched CacheUnavailable", "Ready Ready"],
            },
            Case {
                given: &[],
                when: &[Restart, Drift],
                does: &["write app: one"],
                shows: &["Ready Ready"],
            },
            Case {
                given: &[],
                when: &[Restart, Edit("a"), Wait(3)],
                does: &["render one a", "write app: one a"],
                shows: &["history 2 SpecChanged Applied"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Up(Part::Cache)],
                does: &["render two", "write app: two", "delete one"],
                shows: &["Ready Ready"],
            },
        ],
    );
}

#[test]
fn the_cluster_is_down() {
    check(
        &[Publish("one"), Down(Part::Cluster)],
        &[
            Case {
                given: &[],
                when: &[Publish("two")],
                does: &[],
                shows: &["Ready ClusterUnreachable"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Up(Part::Cluster)],
                does: &["render two", "write app: two", "delete one"],
                shows: &["Ready Ready"],
            },
        ],
    );
}

#[test]
fn nothing_new_is_written_without_the_record() {
    check(
        &[Publish("one")],
        &[
            Case {
                given: &[Down(Part::Record)],
                when: &[Publish("two")],
                does: &["render two"],
                shows: &["Ready RecordUnavailable", "timer"],
            },
            Case {
                given: &[Down(Part::Record)],
                when: &[Publish("two pre")],
                does: &["render two pre"],
                shows: &["Ready RecordUnavailable"],
            },
            Case {
                given: &[Down(Part::Record), Publish("two")],
                when: &[Up(Part::Record), Wait(1)],
                does: &["render two", "write app: two", "delete one"],
                shows: &["history 2 SourceChanged Applied, 1 Installed Applied."],
            },
            Case {
                given: &[],
                when: &[DeleteRecord],
                does: &[],
                shows: &["record", "no status write"],
            },
        ],
    );
}

#[test]
fn a_write_that_fails_holds_pruning_back() {
    check(
        &[Publish("one")],
        &[
            Case {
                given: &[FailAfter(1)],
                when: &[Publish("two")],
                does: &["render two"],
                shows: &["phase Applying", "Ready ApplyFailed"],
            },
            Case {
                given: &[FailAfter(1), Publish("two")],
                when: &[Wait(2)],
                does: &["write app: two", "delete one"],
                shows: &["phase Settled", "history 2 SourceChanged Applied"],
            },
            Case {
                given: &[CrashAfter(2)],
                when: &[Publish("two")],
                does: &["render two", "write app: two", "delete one"],
                shows: &["history 2 SourceChanged Applied, 1 Installed Applied."],
            },
        ],
    );
}

#[test]
fn what_cannot_be_read_is_unknown_and_never_empty() {
    check(
        &[Publish("one")],
        &[
            Case {
                given: &[Down(Part::Origin)],
                when: &[Restart, Drift],
                does: &["write app: one"],
                shows: &["Fetched OriginError", "Ready Ready"],
            },
            Case {
                given: &[Down(Part::Secret)],
                when: &[Publish("two"), Edit("a"), Restart, Drift],
                does: &["write app: one"],
                shows: &["Fetched ServerError"],
            },
            Case {
                given: &[Down(Part::Watch)],
                when: &[Publish("two")],
                does: &["render two", "write app: two", "delete one"],
                shows: &["no status write"],
            },
            Case {
                given: &[Down(Part::Neighbour)],
                when: &[Publish("two")],
                does: &["render two", "write app: two"],
                shows: &["Ready Ready"],
            },
            Case {
                given: &[Down(Part::Neighbour), Publish("two")],
                when: &[Up(Part::Neighbour)],
                does: &["delete one"],
                shows: &["Ready Ready"],
            },
        ],
    );
}

#[test]
fn lost_content_is_copied_again_once_the_cache_is_back() {
    check(
        &[Publish("one"), Down(Part::Cache), LoseContent],
        &[
            Case { given: &[], when: &[Drift], does: &["write app: one"], shows: &["Ready Ready"] },
            Case {
                given: &[Up(Part::Cache), Down(Part::Cache)],
                when: &[Edit("a")],
                does: &["render one a", "write app: one a"],
                shows: &["phase Settled"],
            },
        ],
    );
}

#[test]
fn a_refresh_of_a_suspended_component_hides_no_fault() {
    check(
        &[Publish("one"), Publish("two broken"), Suspend(true)],
        &[Case { given: &[], when: &[Refresh], does: &[], shows: &["Fetched InvalidSyntax"] }],
    );
}
