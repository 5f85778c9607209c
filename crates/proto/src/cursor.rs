//! The cursor of `Watch`: a position in the change log, written `<epoch>:<sequence>`.

use crate::Invalid;
use crate::v1::Position;

impl Position {
    /// The position of entry `sequence` in the log of `epoch`.
    pub fn new(epoch: impl Into<String>, sequence: u64) -> Self {
        Self { epoch: epoch.into(), sequence }
    }

    /// The cursor that resumes after this position.
    pub fn to_cursor(&self) -> String {
        format!("{}:{}", self.epoch, self.sequence)
    }

    /// Parses a cursor. Each position has exactly one cursor.
    pub fn from_cursor(cursor: &str) -> Result<Self, Invalid> {
        cursor
            .rsplit_once(':')
            .and_then(|(epoch, sequence)| Some(Self::new(epoch, sequence.parse().ok()?)))
            // `parse` alone would accept `+1` and `01` as 1.
            .filter(|position| position.to_cursor() == cursor)
            .ok_or(Invalid("the cursor is not valid; use a cursor that Watch returned"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_epoch_comes_back() {
        let position = Position::new("a:1", 2);
        assert_eq!(Position::from_cursor(&position.to_cursor()), Ok(position));
    }

    #[test]
    fn a_sequence_has_one_spelling() {
        for cursor in ["a:+1", "a:01"] {
            assert!(Position::from_cursor(cursor).is_err(), "{cursor}");
        }
    }
}
