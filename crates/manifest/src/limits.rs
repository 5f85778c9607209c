//! Limits that keep a hostile or broken input from using up memory, and the running totals that are
//! checked against them.

use crate::Problem;

/// The estimated memory of a parsed node, without its text.
pub(crate) const NODE_BYTES: usize = 64;
/// The additional memory of a mapping, even one with few keys.
pub(crate) const MAPPING_BYTES: usize = 640;

/// Bounds on what one input may cost.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Objects in all files together.
    pub objects: usize,
    /// Nesting of mappings and sequences, after aliases are expanded.
    pub depth: usize,
    /// Bytes that anchors and aliases may copy in all files together.
    pub alias_bytes: usize,
    /// The estimated memory of all files once parsed. It can be a hundred times their size.
    pub parsed_bytes: usize,
    /// Size of a gzip file, or of all archives, once unpacked.
    pub unpacked_bytes: usize,
    /// Files in a source.
    pub files: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            objects: 20_000,
            depth: 200,
            alias_bytes: 16 << 20,
            parsed_bytes: 384 << 20,
            unpacked_bytes: 256 << 20,
            files: 20_000,
        }
    }
}

/// How much has been used of the limits that several files share.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Usage {
    copied: usize,
    parsed: usize,
}

impl Usage {
    pub fn half_of_remaining(self, limits: &Limits) -> Limits {
        Limits {
            alias_bytes: limits.alias_bytes.saturating_sub(self.copied) / 2,
            parsed_bytes: limits.parsed_bytes.saturating_sub(self.parsed) / 2,
            ..*limits
        }
    }

    pub fn add(&mut self, other: Self) {
        self.copied += other.copied;
        self.parsed += other.parsed;
    }

    pub fn copy(&mut self, bytes: usize, limits: &Limits) -> Result<(), Problem> {
        self.copied = self.copied.saturating_add(bytes);
        if self.copied > limits.alias_bytes {
            Err(Problem::TooManyAliases(limits.alias_bytes))
        } else {
            Ok(())
        }
    }

    pub fn parse(&mut self, bytes: usize, limits: &Limits) -> Result<(), Problem> {
        self.parsed = self.parsed.saturating_add(bytes);
        if self.parsed > limits.parsed_bytes {
            Err(Problem::TooDense(limits.parsed_bytes))
        } else {
            Ok(())
        }
    }
}
