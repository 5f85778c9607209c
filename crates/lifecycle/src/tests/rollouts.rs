//! How a revision is chosen, written and pruned.

use super::action::Action::*;
use super::action::Part;
use super::table::{Case, check};

#[test]
fn the_first_revision() {
    check(
        &[],
        &[
            Case {
                given: &[],
                when: &[Restart],
                does: &[],
                shows: &["no status write", "no record", "timer"],
            },
            Case {
                given: &[],
                when: &[Restart, Wait(3)],
                does: &[],
                shows: &["Fetched Fetching", "Ready NoRevision", "no event ", "no record"],
            },
            Case {
                given: &[],
                when: &[Publish("one")],
                does: &["render one", "write app: one"],
                shows: &[
                    "phase Settled",
                    "Ready Ready",
                    "history 1 Installed Applied.",
                    "events [Applied]",
                    "no timer",
                ],
            },
            Case {
                given: &[],
                when: &[Publish("one broken")],
                does: &["render one broken"],
                shows: &["Fetched InvalidSyntax", "Ready NoRevision", "no phase", "no timer"],
            },
        ],
    );
}

#[test]
fn a_later_revision() {
    check(
        &[Publish("one")],
        &[
            Case {
                given: &[],
                when: &[Publish("two")],
                does: &["render two", "write app: two", "delete one"],
                shows: &[
                    "phase Settled",
                    "history 2 SourceChanged Applied, 1 Installed Applied.",
                    "event Deleted",
                ],
            },
            Case {
                given: &[],
                when: &[Edit("a")],
                does: &["render one a", "write app: one a"],
                shows: &["history 2 SpecChanged Applied"],
            },
            Case {
                given: &[],
                when: &[SwitchSource("two")],
                does: &["render two", "write app: two", "delete one"],
                shows: &["history 2 SpecChanged Applied"],
            },
            Case {
                given: &[],
                when: &[Publish("two invalid")],
                does: &["render two invalid"],
                shows: &["phase Applying", "Ready ApplyFailed", "history 2 SourceChanged Failed"],
            },
            Case {
                given: &[Publish("two invalid")],
                when: &[Publish("three")],
                does: &["render three", "write app: three", "delete one", "delete two"],
                shows: &["phase Settled"],
            },
            Case {
                given: &[],
                when: &[MoveCluster],
                does: &["render one", "write app: one"],
                shows: &["history 2 ClusterChanged Applied", "event Orphaned"],
            },
        ],
    );
}

#[test]
fn no_change_writes_nothing() {
    check(
        &[Publish("one")],
        &[
            Case {
                given: &[],
                when: &[Publish("one")],
                does: &[],
                shows: &["no status write", "no event "],
            },
            Case {
                given: &[],
                when: &[Restart, Wait(600)],
                does: &[],
                shows: &["no status write", "no event ", "no timer"],
            },
            Case { given: &[], when: &[Refresh], does: &[], shows: &["no status write"] },
            Case {
                given: &[],
                when: &[Timeout(5)],
                does: &[],
                shows: &["history 1 Installed Applied."],
            },
            // A record of the first release is rendered once more, and then never again.
            Case {
                given: &[],
                when: &[AgeRecord, Restart],
                does: &["render one"],
                shows: &["no status write"],
            },
        ],
    );
}

#[test]
fn a_bad_revision_stops_neither_repair_nor_a_change_of_the_spec() {
    check(
        &[Publish("one"), Publish("two broken")],
        &[
            Case {
                given: &[],
                when: &[Wait(600)],
                does: &[],
                shows: &["Fetched InvalidSyntax", "Ready Ready", "no timer"],
            },
            Case {
                given: &[],
                when: &[Drift],
                does: &["write app: one"],
                shows: &["history 1 Installed Applied."],
            },
            Case {
                given: &[],
                when: &[Edit("a")],
                does: &["render two broken a", "render one a", "write app: one a"],
                shows: &["Fetched InvalidSyntax"],
            },
            Case {
                given: &[],
                when: &[Refresh],
                does: &["render two broken"],
                shows: &["no status write"],
            },
            Case {
                given: &[],
                when: &[Publish("two")],
                does: &["render two", "write app: two", "delete one"],
                shows: &["Fetched Fetched", "event Fetched"],
            },
        ],
    );
}

#[test]
fn a_suspended_component_writes_nothing() {
    check(
        &[Publish("one"), Suspend(true)],
        &[
            Case {
                given: &[],
                when: &[Publish("two"), Drift, Restart, RollBack("previous")],
                does: &[],
                shows: &["history 1 Installed Applied.", "no timer"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Suspend(false)],
                does: &["render two", "write app: two", "delete one"],
                shows: &["Ready Ready"],
            },
        ],
    );
}

#[test]
fn a_new_revision_waits_for_its_dependencies() {
    check(
        &[Publish("one"), Down(Part::Dependency)],
        &[
            Case {
                given: &[],
                when: &[Publish("two")],
                does: &[],
                shows: &["Ready DependencyNotReady"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Drift],
                does: &["write app: one"],
                shows: &["Applied DependencyNotReady"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Up(Part::Dependency)],
                does: &["render two", "write app: two", "delete one"],
                shows: &["Ready Ready"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Publish("one")],
                does: &[],
                shows: &["Ready Ready"],
            },
        ],
    );
}

#[test]
fn a_provider_needs_cert_manager_and_never_goes_back_a_minor_version() {
    check(
        &[BeProvider, Publish("one v1.5.0")],
        &[
            Case {
                given: &[Down(Part::CertManager)],
                when: &[Publish("two certificate"), Wait(20)],
                does: &["render two certificate"],
                shows: &["Ready CertManagerMissing"],
            },
            Case {
                given: &[Down(Part::CertManager), Publish("two certificate")],
                when: &[Up(Part::CertManager), Wait(1)],
                does: &["write app: two certificate", "delete one"],
                shows: &["Ready Ready"],
            },
            Case {
                given: &[],
                when: &[Publish("two v1.4.0")],
                does: &[],
                shows: &["Fetched Downgrade", "Ready Ready"],
            },
            Case {
                given: &[Publish("two v1.6.0")],
                when: &[RollBack("previous")],
                does: &[
                    "render one v1.5.0",
                    "render two v1.6.0",
                    "write app: one v1.5.0",
                    "delete two",
                ],
                shows: &["UpToDate RolledBack"],
            },
        ],
    );
}

#[test]
fn new_bytes_under_an_old_version_are_applied_with_a_warning() {
    check(
        &[Publish("one v1.5.0")],
        &[
            Case {
                given: &[],
                when: &[Publish("two v1.5.0")],
                does: &["render two v1.5.0", "write app: two v1.5.0", "delete one"],
                shows: &["event Republished"],
            },
            Case {
                given: &[],
                when: &[Publish("two v1.6.0")],
                does: &["render two v1.6.0", "write app: two v1.6.0", "delete one"],
                shows: &["no event Republished"],
            },
        ],
    );
}

#[test]
fn an_apply_that_gives_way_prunes_nothing_and_goes_on_at_once() {
    check(
        &[Publish("one"), Interrupt],
        &[
            Case {
                given: &[],
                when: &[Publish("two")],
                does: &["render two"],
                shows: &["phase Applying", "no status write", "timer"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Wait(1)],
                does: &["write app: two", "delete one"],
                shows: &["Ready Ready"],
            },
            Case {
                given: &[Publish("two")],
                when: &[Publish("three")],
                does: &["render three", "write app: three", "delete one"],
                shows: &["history 3 SourceChanged Applied, 2 SourceChanged Superseded"],
            },
        ],
    );
}
