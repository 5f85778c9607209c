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
            .rsplit_once(':')
            .and_then(|(epoch, sequence)| Some(Self::new(epoch, sequence.parse().ok()?)))
            // Rust would take `+1` and `01` for 1.
            .filter(|position| position.to_cursor() == cursor)
            .ok_or(Invalid("the cursor is not one that Watch gave"))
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
