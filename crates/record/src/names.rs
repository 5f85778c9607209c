//! The sizes of parts, and the names of shared parts. No I/O.

use freshet_proto::Digest;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::provenance::Provenance;

/// How much of a Secret's 1 MiB is used.
pub const SECRET_BYTES: usize = 960 << 10;
/// A part has at least this much, or its item would be inline.
pub const SMALLEST_PART_BYTES: usize = 32 << 10;
/// The type of every Secret of a record.
pub const SECRET_TYPE: &str = "freshet.dev/record";
/// The key of a part's data.
pub const PART_KEY: &str = "part";
/// The value of the label `freshet.dev/record-of` on a shared part. It must not be the second word of the
/// part's name, or an earlier release would take the parts for the record of a Component that is gone.
pub const SHARED: &str = "shared";
/// The annotation on a shared part that is about to be deleted. Each attempt gives it a new value.
pub const DELETING: &str = "freshet.dev/deleting";

const PREFIX: &str = "freshet-part-";
/// How long a restored part waits for the roots that name it.
const RESTORE_PATIENCE: SignedDuration = SignedDuration::from_hours(1);

/// An item that records share. Headers store it, so keep the field names.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct SharedItem {
    /// Of the compressed bytes.
    pub digest: Digest,
    pub bytes: usize,
}

impl SharedItem {
    pub fn of(compressed: &[u8]) -> Self {
        Self { digest: Digest::of(compressed), bytes: compressed.len() }
    }

    pub fn count(&self) -> usize {
        self.bytes.div_ceil(SECRET_BYTES)
    }

    pub fn names(&self) -> impl Iterator<Item = String> + use<> {
        let hex = self.digest.hex();
        (0..self.count()).map(move |index| format!("{PREFIX}{hex}-{index}"))
    }
}

/// A shared part, as its metadata shows it.
#[derive(Debug, Clone)]
pub struct SharedPart {
    pub name: String,
    pub item: Digest,
    /// A restored part must not be deleted before this time, because more roots may follow.
    pub kept_until: Option<Timestamp>,
}

impl SharedPart {
    /// `None` for any other Secret.
    pub fn of(metadata: &Value) -> Option<Self> {
        let name = metadata["name"].as_str()?;
        let (hex, index) = name.strip_prefix(PREFIX)?.split_once('-')?;
        index.parse::<u32>().ok()?;
        let restored_at = Provenance::of(metadata).restored_at;
        Some(Self {
            name: name.into(),
            item: format!("sha256:{hex}").parse().ok()?,
            kept_until: restored_at.and_then(|at| at.checked_add(RESTORE_PATIENCE).ok()),
        })
    }

    pub fn is_kept(&self, now: Timestamp) -> bool {
        self.kept_until.is_some_and(|until| now < until)
    }
}
