//! Hooks run in order, and once for a revision.

use super::action::Action::*;
use super::table::{Case, check};

#[test]
fn a_revision_goes_through_its_hooks() {
    check(
        &[Publish("one")],
        &[
            Case {
                given: &[],
                when: &[Publish("two pre post")],
                does: &["render two pre post", "run pre: two pre post"],
                shows: &["Ready HookRunning", "history 1 Installed Applied.", "timer"],
            },
            Case {
                given: &[Publish("two pre post")],
                when: &[Drift],
                does: &["write app: one"],
                shows: &["Applied HookRunning"],
            },
            Case {
                given: &[Publish("two pre post")],
                when: &[EndHook(true)],
                does: &["write app: two pre post", "run post: two pre post"],
                shows: &["phase PostHooks", "Ready HookRunning", "no hook pre"],
            },
            Case {
                given: &[Publish("two pre post"), EndHook(true)],
                when: &[EndHook(true)],
                does: &["delete one"],
                shows: &["phase Settled", "Ready Ready", "no hook", "no timer"],
            },
            // A post-hook waits for every write.
            Case {
                given: &[],
                when: &[Publish("two invalid post")],
                does: &["render two invalid post"],
                shows: &["phase Applying", "Ready ApplyFailed"],
            },
        ],
    );
}

#[test]
fn a_restart_repeats_no_hook() {
    check(
        &[Publish("one"), Publish("two pre post")],
        &[
            Case {
                given: &[],
                when: &[Restart],
                does: &["render two pre post"],
                shows: &["Ready HookRunning"],
            },
            Case {
                given: &[EndHook(true)],
                when: &[Restart],
                does: &[],
                shows: &["phase PostHooks", "no status write"],
            },
            Case {
                given: &[EndHook(true), EndHook(true)],
                when: &[Restart],
                does: &[],
                shows: &["Ready Ready"],
            },
        ],
    );
}

#[test]
fn new_bytes_with_new_values_run_their_hook_once_through_a_restart() {
    check(
        &[Publish("one"), Suspend(true), Publish("two"), Edit("pre"), Suspend(false)],
        &[
            // The old bytes with the new values are a revision too, and must not begin in between.
            Case {
                given: &[],
                when: &[Restart, EndHook(true)],
                does: &["render two pre", "write app: two pre", "delete one"],
                shows: &["Ready Ready"],
            },
        ],
    );
}

#[test]
fn only_a_refresh_runs_a_failed_hook_again() {
    check(
        &[Publish("one"), Publish("two pre post")],
        &[
            Case {
                given: &[],
                when: &[EndHook(false), Wait(200_000)],
                does: &[],
                shows: &["Ready HookFailed", "hook pre", "no timer"],
            },
            Case {
                given: &[EndHook(false)],
                when: &[Restart],
                does: &[],
                shows: &["Ready HookFailed", "no status write"],
            },
            Case {
                given: &[EndHook(false)],
                when: &[Restart, Drift],
                does: &["write app: one"],
                shows: &["Ready HookFailed"],
            },
            Case {
                given: &[EndHook(false)],
                when: &[Refresh],
                does: &["run pre: two pre post"],
                shows: &["Ready HookRunning"],
            },
            Case { given: &[], when: &[DeleteHooks], does: &[], shows: &["Ready HookFailed"] },
            Case {
                given: &[EndHook(true)],
                when: &[EndHook(false)],
                does: &[],
                shows: &[
                    "phase PostHooks",
                    "Ready HookFailed",
                    "history 2 SourceChanged Failed",
                    "no timer",
                ],
            },
            Case {
                given: &[EndHook(true), EndHook(false)],
                when: &[Refresh, EndHook(true)],
                does: &["run post: two pre post", "delete one"],
                shows: &["Ready Ready"],
            },
            Case { given: &[], when: &[Refresh], does: &[], shows: &["Ready HookRunning"] },
        ],
    );
}

#[test]
fn a_newer_revision_does_not_wait_for_an_older_one() {
    check(
        &[Publish("one"), Publish("two pre post")],
        &[
            Case {
                given: &[],
                when: &[Publish("three")],
                does: &["render three", "write app: three", "delete one"],
                shows: &["history 2 SourceChanged Applied, 1"],
            },
            Case {
                given: &[EndHook(false)],
                when: &[Publish("three pre")],
                does: &["render three pre", "run pre: three pre"],
                shows: &["Ready HookRunning"],
            },
            Case {
                given: &[EndHook(true)],
                when: &[Publish("three")],
                does: &["render three", "write app: three", "delete one", "delete two"],
                shows: &["history 3 SourceChanged Applied, 2 SourceChanged Superseded"],
            },
            // A Job that runs is not cut short.
            Case {
                given: &[],
                when: &[Publish("three pre")],
                does: &["render three pre"],
                shows: &["Ready HookRunning"],
            },
            Case {
                given: &[Publish("three pre")],
                when: &[EndHook(true)],
                does: &["run pre: three pre"],
                shows: &["Ready HookRunning"],
            },
        ],
    );
}

#[test]
fn a_hook_that_fails_in_another_cluster_stops_no_repair_in_this_one() {
    check(
        &[Publish("one pre"), EndHook(true), MoveCluster, EndHook(false), MoveCluster],
        &[Case {
            given: &[],
            when: &[Restart, Drift],
            does: &["write app: one pre"],
            shows: &["Ready Ready"],
        }],
    );
}

#[test]
fn a_failure_deletes_the_earlier_hooks_and_a_refresh_repeats_no_job_that_succeeded() {
    check(
        &[Publish("one pre prepared"), EndHook(true)],
        &[
            Case {
                given: &[],
                when: &[],
                does: &[],
                shows: &["hook account", "hook first", "hook pre"],
            },
            Case {
                given: &[],
                when: &[EndHook(false)],
                does: &[],
                shows: &["no hook account", "no hook first", "hook pre"],
            },
            Case {
                given: &[EndHook(false), Restart],
                when: &[Refresh],
                does: &["render one pre prepared", "create account", "run pre: one pre prepared"],
                shows: &["Ready HookRunning"],
            },
            Case {
                given: &[EndHook(false), Refresh, EndHook(false), Refresh],
                when: &[EndHook(true)],
                does: &["write app: one pre prepared"],
                shows: &["Ready Ready", "no hook"],
            },
        ],
    );
}
