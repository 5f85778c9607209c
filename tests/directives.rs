//! The annotations that say how an object is written and kept.
