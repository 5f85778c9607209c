//! What earlier builds stored.
