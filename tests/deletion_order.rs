//! The order in which objects and Components are deleted.
