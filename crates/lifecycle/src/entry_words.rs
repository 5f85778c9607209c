//! The outcomes and causes that the entries of a history have.

// The outcomes of an entry.
pub const APPLYING: &str = "Applying";
pub const APPLIED: &str = "Applied";
pub const FAILED: &str = "Failed";
pub const ROLLED_BACK: &str = "RolledBack";
pub const SUPERSEDED: &str = "Superseded";
/// The cause of an entry that a rollback began.
pub const ROLLBACK: &str = "Rollback";
/// The cause of an entry that repeats the one before it.
pub const LOOKUP_CHANGED: &str = "LookupChanged";
