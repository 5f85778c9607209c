//! The finalizer, and the end of a Component that another finalizer keeps.

use super::action::Action::*;
use super::action::Part;
use super::table::{Case, check};

#[test]
fn the_finalizer_follows_the_deletion_policy() {
    check(
        &[Publish("one")],
        &[
            Case {
                given: &[],
                when: &[DeleteWithComponent(true)],
                does: &[],
                shows: &["finalizer"],
            },
            Case {
                given: &[DeleteWithComponent(true)],
                when: &[DeleteWithComponent(false)],
                does: &[],
                shows: &["no finalizer"],
            },
            Case {
                given: &[FailAfter(0)],
                when: &[DeleteWithComponent(true), Wait(1)],
                does: &[],
                shows: &["finalizer"],
            },
        ],
    );
}

#[test]
fn what_is_deleted_stays_deleted() {
    check(
        &[Publish("one"), DeleteWithComponent(true)],
        &[
            Case {
                given: &[],
                when: &[Delete],
                does: &["delete app", "delete one"],
                shows: &["no finalizer", "Ready Terminating", "no timer"],
            },
            Case {
                given: &[Delete],
                when: &[Restart, Refresh, Publish("two"), Wait(600)],
                does: &[],
                shows: &["Ready Terminating"],
            },
            Case {
                given: &[Down(Part::Cache), Restart],
                when: &[Delete],
                does: &["delete app", "delete one"],
                shows: &["no finalizer"],
            },
            Case {
                given: &[FailAfter(0)],
                when: &[Delete],
                does: &["delete one"],
                shows: &["finalizer", "timer"],
            },
            Case {
                given: &[FailAfter(0), Delete],
                when: &[Wait(3)],
                does: &["delete app"],
                shows: &["no finalizer"],
            },
        ],
    );
}

#[test]
fn objects_are_left_when_they_must_be() {
    check(
        &[Publish("one")],
        &[
            Case { given: &[], when: &[Delete, Drift], does: &[], shows: &["Ready Terminating"] },
            Case {
                given: &[DeleteWithComponent(true), Suspend(true)],
                when: &[Delete],
                does: &[],
                shows: &["no finalizer", "event Orphaned"],
            },
            Case {
                given: &[DeleteWithComponent(true), Down(Part::Cluster)],
                when: &[Delete, Wait(58)],
                does: &[],
                shows: &["finalizer"],
            },
            Case {
                given: &[DeleteWithComponent(true), Down(Part::Cluster)],
                when: &[Delete, Wait(61)],
                does: &[],
                shows: &["no finalizer", "event Orphaned"],
            },
            Case {
                given: &[DeleteWithComponent(true), Down(Part::Cluster), MoveCluster, Delete],
                when: &[Up(Part::Cluster)],
                does: &[],
                shows: &["no finalizer", "event Orphaned"],
            },
        ],
    );
}
