//! How digests and counts are written, in this crate's messages and in a front end.

/// The start of a digest, which is enough to tell revisions apart: `sha256:05c6d877c708`.
pub fn short_digest(digest: &str) -> &str {
    digest.get(..19).unwrap_or(digest)
}

/// A count with a comma between thousands: `12,000`.
pub fn with_commas(count: &impl ToString) -> String {
    let digits: Vec<_> = count.to_string().chars().collect();
    digits.rchunks(3).rev().map(String::from_iter).collect::<Vec<_>>().join(",")
}
