/// Bounds on what one input may cost.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Objects in all files together.
    pub objects: usize,
    /// Nesting of mappings and sequences, after aliases are expanded.
    pub depth: usize,
    /// Bytes that anchors and aliases may copy in all files together.
    pub alias_bytes: usize,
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
            unpacked_bytes: 256 << 20,
            files: 20_000,
        }
    }
}
