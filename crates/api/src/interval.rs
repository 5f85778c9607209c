//! Durations, which a spec keeps as the text that the user wrote.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A duration, such as 30s or 1h30m.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval(pub String);

impl Interval {
    /// The default of `spec.timeout`.
    pub fn default_timeout() -> Self {
        Self("5m".into())
    }

    /// The parsed duration. `None` if the text is not valid.
    pub fn duration(&self) -> Option<Duration> {
        humantime::parse_duration(&self.0).ok()
    }
}

impl Default for Interval {
    fn default() -> Self {
        Self("1m".into())
    }
}
