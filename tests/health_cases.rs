//! The health of built-in kinds, and of custom resources with a known health.
