//! The health of the current revision, and its timeout.

use super::action::Action::*;
use super::table::{Case, check};

#[test]
fn a_revision_is_verified_until_it_is_healthy() {
    check(
        &[Publish("one")],
        &[
            Case {
                given: &[],
                when: &[Publish("two slow")],
                does: &["render two slow", "write app: two slow", "delete one"],
                shows: &["phase Verifying", "Ready Progressing", "timer"],
            },
            Case {
                given: &[Publish("two slow")],
                when: &[Healthy(true)],
                does: &[],
                shows: &["phase Settled", "Ready Ready", "no timer"],
            },
            Case {
                given: &[Publish("two slow")],
                when: &[Wait(59)],
                does: &[],
                shows: &["Ready Progressing", "no status write"],
            },
            Case {
                given: &[Publish("two slow")],
                when: &[Wait(61)],
                does: &[],
                shows: &["phase Verifying", "Ready Timeout", "events [Timeout]", "no timer"],
            },
            Case {
                given: &[Publish("two slow"), Wait(61)],
                when: &[Healthy(true)],
                does: &[],
                shows: &["phase Settled", "Ready Ready"],
            },
            Case {
                given: &[],
                when: &[Publish("two crashing")],
                does: &["render two crashing", "write app: two crashing", "delete one"],
                shows: &["phase Verifying", "Ready Unhealthy", "no timer"],
            },
            Case {
                given: &[Publish("two slow"), Healthy(true), Wait(100)],
                when: &[Healthy(false), Wait(59)],
                does: &[],
                shows: &["phase Settled", "Ready Progressing"],
            },
        ],
    );
}

#[test]
fn each_revision_gets_its_whole_timeout() {
    check(
        &[Publish("one slow")],
        &[
            Case {
                given: &[Wait(61)],
                when: &[Edit("a"), Wait(59)],
                does: &["render one slow a", "write app: one slow a"],
                shows: &["Ready Progressing"],
            },
            Case {
                given: &[Wait(50)],
                when: &[Publish("two slow"), Wait(59)],
                does: &["render two slow", "write app: two slow", "delete one"],
                shows: &["Ready Progressing"],
            },
            Case {
                given: &[Wait(50), Publish("two slow")],
                when: &[Wait(30), Restart, Wait(29)],
                does: &[],
                shows: &["Ready Progressing"],
            },
            Case {
                given: &[Wait(50), Publish("two slow")],
                when: &[Wait(61)],
                does: &[],
                shows: &["Ready Timeout"],
            },
        ],
    );
}

#[test]
fn nothing_but_a_new_revision_extends_the_timeout() {
    check(
        &[Publish("one slow")],
        &[
            Case {
                given: &[Wait(50)],
                when: &[Restart, Wait(11)],
                does: &[],
                shows: &["Ready Timeout"],
            },
            Case {
                given: &[Wait(61)],
                when: &[Restart],
                does: &[],
                shows: &["Ready Timeout", "no status write"],
            },
            Case {
                given: &[Wait(61)],
                when: &[Timeout(600)],
                does: &[],
                shows: &["Ready Timeout"],
            },
        ],
    );
}
