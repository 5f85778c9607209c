//! Finds out why the pods of a workload are not ready.
