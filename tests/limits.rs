//! Each limit, just under and far over.
