//! Bytes to Kubernetes objects, with no I/O.
//!
//! [`read`] takes what kubectl takes and gives the same values. It is all or nothing: one bad
//! document fails the whole input, because half of a release is not a release.

mod archive;
mod compat;
mod content;
mod error;
mod health;
mod identity;
mod images;
mod json;
mod labels;
mod limits;
mod list;
mod object;
mod order;
mod patch;
mod read;
mod relocate;
mod scope;
mod text;
mod tree;
mod variables;
mod yaml;

pub use archive::is_archive;
pub use compat::*;
pub use content::Content;
pub use error::{Error, Location, Problem};
pub use health::{Health, job_has_finished};
pub use identity::{Concealed, ObjectId};
pub use images::{ImageRule, rewrite_images};
pub use json::cost as json_cost;
pub use labels::LabelSelector;
pub use limits::Limits;
pub use object::Object;
pub use order::Stage;
pub use patch::{ListStrategy, ObjectSelector, Patch};
pub use read::{File, parse, read, read_files, read_partial};
pub use relocate::{RelocationScope, only_namespace, relocate};
pub use scope::{CrdSummary, assign_namespaces, assign_namespaces_checked};
pub use tree::{Tree, is_manifest, join_path};
pub use variables::{Substitution, Variable, is_variable_name};
pub use yaml::print::to_yaml;
