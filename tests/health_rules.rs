//! A Component's own health rules.
