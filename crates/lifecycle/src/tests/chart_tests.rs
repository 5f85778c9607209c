//! A chart's tests.

use super::action::Action::*;
use super::table::{Case, check};

#[test]
fn a_revision_is_healthy_once_its_tests_have_passed() {
    check(
        &[Test(true), Publish("one")],
        &[
            Case {
                given: &[],
                when: &[Publish("two test")],
                does: &[
                    "render two test",
                    "write app: two test",
                    "delete one",
                    "run test: two test",
                ],
                shows: &[
                    "Applied Applied",
                    "Healthy HookRunning",
                    "Ready HookRunning",
                    "phase Verifying",
                ],
            },
            Case {
                given: &[Publish("two test"), Restart],
                when: &[EndHook(true)],
                does: &[],
                shows: &["Ready Ready", "phase Settled", "no hook", "no timer"],
            },
            Case {
                given: &[Publish("two test"), EndHook(true)],
                when: &[Restart, Drift, Wait(600)],
                does: &["write app: two test"],
                shows: &["Ready Ready", "no status write", "no saved"],
            },
            Case {
                given: &[Publish("two test slow")],
                when: &[],
                does: &[],
                shows: &["Healthy Progressing", "no hook"],
            },
            Case {
                given: &[Publish("two test slow")],
                when: &[Healthy(true)],
                does: &["run test: two test slow"],
                shows: &["Healthy HookRunning"],
            },
            Case {
                given: &[Publish("two test post")],
                when: &[],
                does: &[],
                shows: &["Healthy HookRunning", "no hook test"],
            },
            Case {
                given: &[Publish("two test"), EndHook(true)],
                when: &[Edit("a")],
                does: &["render two test a", "write app: two test a", "run test: two test a"],
                shows: &["Ready HookRunning"],
            },
        ],
    );
}

#[test]
fn a_failed_test_counts_as_an_unhealthy_object_does() {
    check(
        &[Test(true), Publish("one"), Publish("two test"), EndHook(false)],
        &[
            Case {
                given: &[],
                when: &[Restart, Wait(600)],
                does: &[],
                shows: &["Healthy TestFailed", "Ready TestFailed", "no timer", "no status write"],
            },
            Case {
                given: &[],
                when: &[Refresh, EndHook(true)],
                does: &["run test: two test"],
                shows: &["Ready Ready"],
            },
            Case { given: &[], when: &[Test(false)], does: &[], shows: &["Ready Ready"] },
            Case {
                given: &[],
                when: &[RollBackOnFailure(true), Wait(62)],
                does: &["render one", "render two test", "write app: one", "delete two"],
                shows: &["event RolledBack", "Ready Ready"],
            },
        ],
    );
}

#[test]
fn turning_tests_on_runs_them_without_a_new_revision() {
    check(
        &[Publish("one"), Publish("two test"), RollBackOnFailure(true)],
        &[
            Case { given: &[], when: &[], does: &[], shows: &["Ready Ready", "no hook"] },
            Case {
                given: &[],
                when: &[Test(true), EndHook(false), Wait(600)],
                does: &["run test: two test"],
                shows: &["Ready TestFailed", "history 2 SourceChanged Applied, 1"],
            },
        ],
    );
}
