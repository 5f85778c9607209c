//! The id by which the reconciler, the fetcher and the cache refer to a source.

use std::fmt::{self, Write};
use std::str::FromStr;
use std::sync::Arc;

use crate::{Digest, Invalid};

/// Identifies a source. The id is safe to use in a store's key, a log line and a label.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceId(Arc<str>);

impl SourceId {
    /// Computes `<kind>-<hash of the parts>`. Records store these ids, so the result must never
    /// change.
    pub fn derive(kind: &'static str, parts: &[&str]) -> Self {
        let framed = parts.iter().fold(String::new(), |mut text, part| {
            let _ = write!(text, "{}:{part}", part.len());
            text
        });
        Self(format!("{kind}-{}", &Digest::of(framed).hex()[..32]).into())
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for SourceId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let allowed = |b: u8| b.is_ascii_alphanumeric() || b"-_.".contains(&b);
        if (1..=63).contains(&text.len()) && text.bytes().all(allowed) {
            Ok(Self(text.into()))
        } else {
            Err(Invalid("a source id must be 1 to 63 letters, digits, '-', '_' or '.'"))
        }
    }
}

impl fmt::Display for SourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_cannot_run_together() {
        assert_ne!(SourceId::derive("http", &["ab", "c"]), SourceId::derive("http", &["a", "bc"]));
    }

    #[test]
    fn the_recipe_is_stable() {
        let id = SourceId::derive("http", &["ab", "c"]);
        assert_eq!(id.as_str(), "http-430fb1b4ac43316eca81fab27a1930ab");
    }
}
