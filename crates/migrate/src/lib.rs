//! Migration to Freshet from Helm, Flux, Argo CD, Cluster API Operator and Crossplane.
//!
//! An *old object* tells one of those tools what to install: a Helm release, a `Kustomization`, a
//! `HelmRelease`, an `Application`, a provider or a Crossplane `Object`. A migration has two steps:
//!
//! 1. A [`Migration`] turns the old objects of a cluster, of files or of a repository into
//!    Components, and checks with a dry run that those would restart and delete nothing.
//! 2. After the Components are applied, a [`Takeover`] deletes their old objects, and keeps
//!    everything that the old objects installed.

#![warn(missing_docs)]

mod check;
mod compat;
mod conversion;
mod estate;
mod fields;
mod import;
mod import_error;
mod input;
mod kind;
mod live;
mod migration;
mod probe;
mod relations;
mod release;
mod repository;
mod rewrite;
mod scan;
mod sets;
mod spec_reader;
mod takeover;
mod tool;

#[allow(deprecated)]
pub use compat::Stock;
pub use conversion::Conversion;
pub use import::{Clusterctl, Imported, Options, import};
pub use import_error::ImportError;
pub use input::ImportInput;
pub use live::read_cluster;
pub use migration::{ClusterImport, Migration, Report};
pub use sets::ImportedSet;
pub use spec_reader::Note;
pub use takeover::{Takeover, TakeoverError, TakeoverFailure, TakeoverOptions};
pub use tool::Tool;
