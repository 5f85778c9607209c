//! The hooks that run when a Component is deleted with its objects.

use super::action::Action::*;
use super::action::Part;
use super::table::{Case, check};
use super::world::World;

#[test]
fn the_objects_are_deleted_between_the_hooks() {
    check(
        &[Publish("one pre-delete post-delete"), DeleteWithComponent(true)],
        &[
            Case {
                given: &[],
                when: &[Delete],
                does: &["run pre-delete: one pre-delete post-delete"],
                shows: &["finalizer", "Ready HookRunning", "timer"],
            },
            Case {
                given: &[Delete],
                when: &[EndHook(true)],
                does: &["delete app", "delete one", "run post-delete: one pre-delete post-delete"],
                shows: &["finalizer", "no hook pre-delete"],
            },
            Case {
                given: &[Delete, EndHook(true)],
                when: &[EndHook(true)],
                does: &[],
                shows: &["no finalizer", "no hook", "no timer"],
            },
            Case {
                given: &[Down(Part::Cache), Restart],
                when: &[Delete, Restart, EndHook(true), Restart, EndHook(true)],
                does: &[
                    "run pre-delete: one pre-delete post-delete",
                    "delete app",
                    "delete one",
                    "run post-delete: one pre-delete post-delete",
                ],
                shows: &["no finalizer"],
            },
            // Each hook has the whole timeout.
            Case {
                given: &[Delete],
                when: &[Wait(50), EndHook(true), Wait(50)],
                does: &["delete app", "delete one", "run post-delete: one pre-delete post-delete"],
                shows: &["finalizer"],
            },
            // The objects were too large for the record.
            Case {
                given: &[Down(Part::Helm), AgeRecord, Delete],
                when: &[Up(Part::Helm), Wait(2)],
                does: &[
                    "render one pre-delete post-delete",
                    "run pre-delete: one pre-delete post-delete",
                ],
                shows: &["finalizer"],
            },
        ],
    );
}

#[test]
fn a_failed_pre_delete_hook_deletes_nothing_and_keeps_the_component_until_the_timeout() {
    check(
        &[Publish("one pre-delete post-delete"), DeleteWithComponent(true), Delete],
        &[
            Case {
                given: &[],
                when: &[EndHook(false), Restart, Wait(50)],
                does: &[],
                shows: &["finalizer", "Ready HookFailed", "events [HookFailed]"],
            },
            Case {
                given: &[EndHook(false)],
                when: &[Wait(61)],
                does: &[],
                shows: &["no finalizer", "event Orphaned"],
            },
            Case {
                given: &[],
                when: &[Wait(61)],
                does: &[],
                shows: &["no finalizer", "event Orphaned"],
            },
            Case {
                given: &[EndHook(false), Wait(50)],
                when: &[Refresh, Wait(50), EndHook(true)],
                does: &[
                    "run pre-delete: one pre-delete post-delete",
                    "delete app",
                    "delete one",
                    "run post-delete: one pre-delete post-delete",
                ],
                shows: &["finalizer"],
            },
            Case {
                given: &[EndHook(false)],
                when: &[SkipDeleteHooks],
                does: &["delete app", "delete one"],
                shows: &["no finalizer"],
            },
            Case {
                given: &[EndHook(false)],
                when: &[DeleteWithComponent(false)],
                does: &[],
                shows: &["no finalizer"],
            },
        ],
    );
}

#[test]
fn a_post_delete_hook_that_does_not_succeed_is_reported() {
    check(
        &[Publish("one pre-delete post-delete"), DeleteWithComponent(true), Delete, EndHook(true)],
        &[
            Case {
                given: &[],
                when: &[EndHook(false)],
                does: &[],
                shows: &["no finalizer", "events [HookFailed]"],
            },
            Case {
                given: &[],
                when: &[Wait(61)],
                does: &[],
                shows: &["no finalizer", "events [HookFailed]"],
            },
        ],
    );
}

#[test]
fn no_delete_hook_runs_where_it_must_not_or_cannot() {
    check(
        &[Publish("one pre-delete post-delete"), DeleteWithComponent(true)],
        &[
            Case {
                given: &[DeleteWithComponent(false)],
                when: &[Delete],
                does: &[],
                shows: &["no finalizer"],
            },
            Case { given: &[Suspend(true)], when: &[Delete], does: &[], shows: &["no finalizer"] },
            Case {
                given: &[Down(Part::Neighbour)],
                when: &[Delete, Wait(30)],
                does: &[],
                shows: &["finalizer"],
            },
            Case {
                given: &[AddSuccessor],
                when: &[Delete],
                does: &["delete app", "delete one"],
                shows: &["no finalizer", "event HooksSkipped"],
            },
            Case {
                given: &[Down(Part::Namespace)],
                when: &[Delete],
                does: &["delete app", "delete one"],
                shows: &["no finalizer", "event HooksSkipped"],
            },
        ],
    );
}

#[test]
fn trouble_at_any_request_repeats_no_delete_hook() {
    for trouble in [CrashAfter, FailAfter, LoseAnswerAfter] {
        for requests in 0..16 {
            let mut world = World::new();
            let start = [
                Publish("one pre-delete post-delete"),
                DeleteWithComponent(true),
                trouble(requests),
                Delete,
            ];
            for action in start.into_iter().chain([Wait(5), EndHook(true)].repeat(4)) {
                world.act(action);
            }
            assert_eq!(world.log.iter().filter(|line| line.starts_with("run")).count(), 2);
            assert!(world.cluster.objects.is_empty() && !world.observed().has_finalizer());
        }
    }
}
