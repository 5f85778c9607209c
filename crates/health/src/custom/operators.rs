//! The rules for the kinds of well-known operators.
//!
//! A kind with a rule waits for its status, so list only kinds whose controller always writes one, or use
//! `status_optional`. Use `FailsIf` only for a state that needs a person. An error that is usual while
//! other objects are still being created must wait, because a failure ends `--wait` at once.

mod data;
mod delivery;
mod infrastructure;
mod network;
mod platform;
mod reporting;

use super::rule::Check::{self, Heeds, Needs};
use super::rule::{Rule, rule};
use crate::object::Object;

const READY: &[Check] = &[Needs("Ready")];

/// Crossplane's providers have thousands of kinds, which all have `spec.forProvider`.
static MANAGED_RESOURCE: Rule = rule("*", &[], &[Heeds("Synced"), Needs("Ready")]);

pub fn all() -> impl Iterator<Item = &'static Rule> {
    [
        data::RULES,
        delivery::RULES,
        infrastructure::RULES,
        network::RULES,
        platform::RULES,
        reporting::RULES,
    ]
    .into_iter()
    .flatten()
}

pub fn find(group: &str, kind: &str, object: Object) -> Option<&'static Rule> {
    let is_managed = || object.spec("forProvider").is_object();
    all()
        .find(|rule| rule.is_for(group, kind))
        .or_else(|| is_managed().then_some(&MANAGED_RESOURCE))
}
