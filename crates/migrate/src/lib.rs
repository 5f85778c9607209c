//! Migration to Freshet from Cluster API Operator, Crossplane's provider-kubernetes and Flux.
//!
//! An *old object* is the object that tells one of those tools what to install: a provider, a
//! Crossplane `Object` or a Flux `Kustomization`. A migration has two steps:
//!
//! 1. [`import()`] turns the old objects of an [`ImportInput`] into Components. It does no I/O.
//! 2. After a Component is applied, a [`Takeover`] deletes its old object, and keeps everything
//!    that the old object installed.

#![warn(missing_docs)]

mod compat;
mod import;
mod input;
mod live;
mod scan;
mod spec_reader;
mod takeover;
mod tool;

#[allow(deprecated)]
pub use compat::Stock;
pub use import::{Clusterctl, Imported, Options, import};
pub use input::ImportInput;
pub use live::read_cluster;
pub use spec_reader::Note;
pub use takeover::{Takeover, TakeoverError};
pub use tool::Tool;
