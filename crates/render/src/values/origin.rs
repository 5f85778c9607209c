//! Where a values file from another source is. Records store this type.

use std::cmp::Ordering;

use freshet_api::{GitSource, Source, ValuesFileSource};
use serde::{Deserialize, Serialize};

use crate::stable_hash::json::StableJson;

/// Where a values file is fetched from. `Display` leaves out what may be a credential.
#[derive(Clone, Serialize, Deserialize)]
pub struct ValuesOrigin(Box<Source>);

impl ValuesOrigin {
    pub(crate) fn of(source: &ValuesFileSource) -> Self {
        Self(source.location().into())
    }

    /// The repository, if this is a Git source.
    pub fn git(&self) -> Option<&GitSource> {
        self.0.git.as_ref()
    }

    /// The chart's name, if this is a Helm source.
    pub(crate) fn chart(&self) -> Option<&str> {
        self.0.helm.as_ref().map(|helm| &*helm.chart)
    }

    pub(crate) fn location(&self) -> &Source {
        &self.0
    }

    /// Stored hashes depend on this text.
    pub(crate) fn identity(&self) -> String {
        self.0.stable_json()
    }
}

impl Ord for ValuesOrigin {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl PartialOrd for ValuesOrigin {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ValuesOrigin {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for ValuesOrigin {}
