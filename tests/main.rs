//! Black-box tests of the built binary, linked as one so that they can share a control plane.
//!
//! A failure is a panic rather than an error, so that each process shows its log as it is dropped.
#![cfg(test)]

mod adoption;
mod applying;
mod approval;
mod archives;
mod bad_input;
mod cache_api;
mod chart;
mod check;
mod commands;
mod corpus;
mod diff;
mod discovery;
mod drain;
mod drift;
mod git;
mod health;
mod helm;
mod helm_hooks;
mod http_origin;
mod import;
mod insight;
mod invalidate;
mod kubectl_parity;
mod kustomize;
mod local_sources;
mod logs;
mod lost_cache;
mod metrics;
mod oci;
mod otlp;
mod patches;
mod pinning;
mod polling;
mod providers;
mod pruning;
mod records;
mod releases;
mod restarts;
mod rollback;
mod schema;
mod security;
mod silence;
mod support;
mod tailoring_parity;
mod takeover;
mod tenants;
mod traces;
mod variables;
mod verify;
mod waiting;
mod watch;
mod webhooks;
