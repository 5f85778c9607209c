//! All that a plan is made from.

use std::collections::BTreeMap;

use freshet_api::{ComponentSetSpec, ComponentSetStatus};
use jiff::Timestamp;

use crate::live::LiveMember;
use crate::member::SetIdentity;

/// A set and its members, at one moment.
#[derive(Clone, Copy)]
pub struct Fleet<'a> {
    pub set: &'a SetIdentity,
    pub uid: &'a str,
    pub generation: i64,
    pub spec: &'a ComponentSetSpec,
    /// The annotation `freshet.dev/approve-prune`.
    pub approved_prune: Option<&'a str>,
    /// The status that the API server has.
    pub shown: &'a ComponentSetStatus,
    /// By name.
    pub live: &'a BTreeMap<String, LiveMember>,
    /// Why the last write of each of these members failed. They get no other write now.
    pub refused: &'a BTreeMap<String, String>,
    pub now: Timestamp,
}
