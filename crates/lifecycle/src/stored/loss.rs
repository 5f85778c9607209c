//! What a new record remembers of one that was lost.

use serde::{Deserialize, Serialize};

/// What the status said when the record was found to be lost. A status can be forged, so none of this
/// may lead to a deletion. Records store it, so keep the field names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Loss {
    /// A revision was applied, so the next one is an upgrade.
    pub(crate) was_applied: bool,
}
