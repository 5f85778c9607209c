//! A record that is lost, or cannot be written.

use super::action::Action::*;
use super::action::Part;
use super::table::{Case, check};

#[test]
fn a_record_that_cannot_be_written_stops_new_revisions_and_no_repair() {
    check(
        &[Publish("one"), Down(Part::RecordWrites), Publish("two")],
        &[
            Case {
                given: &[],
                when: &[Drift],
                does: &["write app: one"],
                shows: &["Applied RecordUnavailable", "Drifted InSync", "history 1 ", "timer"],
            },
            Case {
                given: &[],
                when: &[Up(Part::RecordWrites), Wait(1)],
                does: &["write app: two", "delete one"],
                shows: &["Ready Ready", "no timer"],
            },
            Case {
                given: &[],
                when: &[Down(Part::Record), Restart, Drift],
                does: &[],
                shows: &["Drifted NotChecked", "Healthy NotChecked"],
            },
        ],
    );
}

#[test]
fn a_lost_record_waits_where_a_hold_may_have_been_in_force() {
    const WAITS: &[&str] = &["Applied RecordLost", "event RecordLost", "no record", "no timer"];
    const LOSE: &[super::action::Action] = &[LoseRecord, Wait(60)];
    check(
        &[Publish("one"), Publish("two")],
        &[
            Case { given: &[RollBack("previous")], when: LOSE, does: &[], shows: WAITS },
            Case { given: &[Pin(Some("one"))], when: LOSE, does: &[], shows: WAITS },
            Case {
                given: &[NeedApproval(true), Approve("two")],
                when: LOSE,
                does: &[],
                shows: WAITS,
            },
            Case {
                given: &[RollBack("previous"), LoseRecord],
                when: &[Approve("one"), RemoveAnnotations, Restart],
                does: &[],
                shows: &["Applied RecordLost"],
            },
            Case {
                given: &[RollBack("previous"), LoseRecord],
                when: &[Approve("two")],
                does: &["render two", "write app: two"],
                shows: &["Ready Ready", "event Orphaned", "no event RollbackRefused"],
            },
            Case {
                given: &[],
                when: LOSE,
                does: &["render two"],
                shows: &["Ready Ready", "event RecordLost", "no event Orphaned"],
            },
            Case {
                given: &[DeleteWithComponent(true), Down(Part::Cache), LoseRecord],
                when: &[Restart, Delete],
                does: &[],
                shows: &["no finalizer", "event Orphaned"],
            },
        ],
    );
}
