use freshet_proto::Digest;
use serde::{Deserialize, Serialize};

const LENGTH: usize = 16;

/// The last values of an annotation that were acted on. A tool that applies a Component again may
/// bring an older one back.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent(Vec<Digest>);

impl Spent {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, value: &str) -> bool {
        self.0.contains(&Digest::of(value))
    }

    pub fn add(&mut self, value: &str) {
        if !self.has(value) {
            self.0.insert(0, Digest::of(value));
            self.0.truncate(LENGTH);
        }
    }
}
