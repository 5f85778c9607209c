//! The state in which a pass found the objects.

use freshet_health::Health;
use freshet_manifest::ObjectId;

use crate::{FailedObject, Failure};

/// The desired objects that need attention. Each list is sorted by identity, except that
/// [`Applier::explain`](crate::Applier::explain) puts the verdicts with a cause first.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ObjectStatuses {
    /// Objects whose new content could not be written.
    pub failed: Vec<FailedObject>,
    /// Objects whose drift is not repaired, each with the cause.
    pub drifted: Vec<(ObjectId, Failure)>,
    /// Objects that are not written, are still progressing, or have failed.
    pub unhealthy: Vec<(ObjectId, Health)>,
    /// Objects that count as healthy without having shown it, each with the reason.
    pub health_notes: Vec<(ObjectId, &'static str)>,
    /// What is wrong with each health rule that cannot be used, even if no object has its kind.
    pub invalid_rules: Vec<String>,
    /// Paused objects, each with the end of its pause.
    pub paused: Vec<(ObjectId, jiff::Timestamp)>,
    /// A watch has not finished its first list, or a health rule has not answered, so `drifted`,
    /// `unhealthy` and `paused` may be incomplete.
    pub is_partial: bool,
    /// After a restore, the missing objects are still left to the backup tool.
    pub awaits_restore: bool,
}
