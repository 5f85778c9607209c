//! Turns a source's files and a Component's inputs into Kubernetes objects.
//!
//! A Component becomes objects in four steps:
//!
//! 1. Get the source's bytes. [`LocalSource`] has them for an inline or ConfigMap source. For any
//!    other source, [`remote_source`] tells the fetcher where they are.
//! 2. [`gather_inputs`] reads the spec, and the Secrets and ConfigMaps that it names, into
//!    [`Inputs`].
//! 3. [`read_set`] finds the files that those inputs read, and the [`Include`]s to fetch. The read
//!    set and the inputs together are a [`Revision`].
//! 4. [`render`] reads plain manifests or runs Helm or kustomize, and then applies the spec's
//!    variables, namespace, patches and images.
//!
//! This crate writes nothing to a cluster, and remembers nothing between calls. The hashes that
//! Freshet stores in a cluster are all in [`stable_hash`].

#![warn(missing_docs)]

mod age_keys;
mod chart;
mod cluster_reads;
#[doc(hidden)]
pub mod compat;
mod context;
mod files;
mod gather;
mod generated;
mod helm;
mod include;
mod inputs;
mod keys;
mod kustomize;
mod limits;
mod pipeline;
mod plan;
mod post_render;
mod program;
pub mod provider;
mod read_set;
mod reading;
mod release_revision;
mod rendered;
mod revision;
mod sops;
mod source;
mod source_files;
pub mod stable_hash;
pub mod stored_object;
#[cfg(test)]
mod testing;
mod values;
mod values_files;

pub use chart::{Chart, Hook, HookTiming};
pub use cluster_reads::{ClusterReads, ReadLog};
pub use context::RenderContext;
pub use gather::{ReferenceReader, gather_inputs};
pub use generated::GeneratedValues;
#[doc(hidden)]
pub use helm::storage as helm_storage;
pub use include::{Include, Includes};
pub use inputs::{Customization, Inputs, Provider, Release};
pub use keys::kubeconfig_in;
pub use limits::LimitArgs;
pub use pipeline::render;
#[doc(hidden)]
pub use plan::kustomization::NAMES as KUSTOMIZATION_NAMES;
pub use read_set::{Progress, ReadSet, read_set, refuse_lost_objects};
pub use release_revision::ReleaseRevision;
pub use rendered::{RenderWarnings, Rendered};
pub use revision::{IncludedSource, Revision, RevisionContent};
pub use sops::without_ciphertext;
pub use source::{LocalSource, credentials_of, remote_source, request_token};
pub use source_files::SourceFiles;
pub use values::{ValuesLayer, ValuesOrigin};
#[doc(hidden)]
pub use values::{large_integers, set_value};
