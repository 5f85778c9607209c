//! Black-box tests of the built binary, linked as one so that they can share a control plane.
//!
//! A failure is a panic rather than an error, so that each process shows its log as it is dropped.
#![cfg(test)]

mod applying;
mod bad_input;
mod cache_api;
mod commands;
mod corpus;
mod http_origin;
mod invalidate;
mod kubectl_parity;
mod local_sources;
mod lost_cache;
mod polling;
mod records;
mod restarts;
mod schema;
mod support;
mod tenants;
mod traces;
mod watch;
