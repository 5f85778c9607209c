use crate::Problem;

/// What a node costs, besides its text.
pub(crate) const NODE_BYTES: usize = 64;
/// What a mapping costs besides, however few keys it has.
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
    /// The memory that all files together take as trees, by an estimate. It can be a hundred times their size.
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

/// What has been used of the limits that several files share.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Spent {
    copied: usize,
    parsed: usize,
}

impl Spent {
    pub fn half_of_the_rest(self, limits: &Limits) -> Limits {
        Limits {
            alias_bytes: limits.alias_bytes.saturating_sub(self.copied) / 2,
            parsed_bytes: limits.parsed_bytes.saturating_sub(self.parsed) / 2,
            ..*limits
        }
    }

    pub fn add(&mut self, other: Self) {
        (self.copied, self.parsed) = (self.copied + other.copied, self.parsed + other.parsed);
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
