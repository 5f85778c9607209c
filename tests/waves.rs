//! Waves and hooks in any kind of source.
