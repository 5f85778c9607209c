use crate::Invalid;
use crate::v1::Position;

impl Position {
    pub fn new(epoch: impl Into<String>, sequence: u64) -> Self {
        Self { epoch: epoch.into(), sequence }
    }

    pub fn to_cursor(&self) -> String {
        format!("{}:{}", self.epoch, self.sequence)
    }

    pub fn from_cursor(cursor: &str) -> Result<Self, Invalid> {
        cursor
            .split_once(':')
            .and_then(|(epoch, sequence)| Some(Self::new(epoch, sequence.parse().ok()?)))
            .ok_or(Invalid("the cursor is not one that Watch gave"))
    }
}
