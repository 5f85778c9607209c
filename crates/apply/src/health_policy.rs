//! The rules that an owner sets for the health of its objects.

/// How an owner's objects are judged.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct HealthPolicy {}
