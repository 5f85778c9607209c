//! Remembers which values of an annotation were acted on, so that each acts once.

use freshet_proto::Digest;
use serde::{Deserialize, Serialize};

const LENGTH: usize = 16;

/// The last values of an annotation that were acted on. More than one is kept, because a tool that
/// applies a Component again may bring an older value back.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct HandledTokens(Vec<Digest>);

impl HandledTokens {
    /// Whether no value was acted on.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn contains(&self, value: &str) -> bool {
        self.0.contains(&Digest::of(value))
    }

    pub(crate) fn insert(&mut self, value: &str) {
        if !self.contains(value) {
            self.0.insert(0, Digest::of(value));
            self.0.truncate(LENGTH);
        }
    }
}

/// The content that an approval of a whole source's digest stands for. Records store it, so keep the
/// field names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoundApproval {
    /// The digest of the annotation's value.
    pub(crate) token: Digest,
    pub(crate) content: Digest,
}
