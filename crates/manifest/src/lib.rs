//! Turns bytes into Kubernetes objects, and edits those objects. No I/O.
//!
//! - [`Content`] unpacks a source's archives into a [`Tree`] of files.
//! - [`read`] parses YAML or JSON into [`Object`]s, with the same values that kubectl would send.
//!   [`Substitution`] does the same after replacing `${…}`.
//! - [`Patch`], [`rewrite_images`] and [`relocate`] edit the objects.
//! - [`Stage`] orders the objects for applying, and [`Directives`] reads their annotations.
//!
//! Input is not trusted: [`Limits`] bound its cost, and no [`Error`] quotes a value. One bad
//! document fails the whole input, because applying part of a source would prune the rest.

#![warn(missing_docs)]

mod archive;
mod blob;
mod buffer;
mod chart_archive;
mod compat;
mod content;
mod directives;
mod error;
mod identity;
mod images;
mod json;
mod labels;
mod limits;
mod list;
mod listing;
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
pub use chart_archive::unpack_chart;
pub use compat::*;
pub use content::Content;
pub use directives::{ApplyMode, Directives, ForeignAnnotations};
pub use error::{Error, Location, Problem};
pub use identity::{Concealed, ObjectId};
pub use images::{ImageRule, rewrite_images};
pub use json::cost as json_cost;
pub use labels::LabelSelector;
pub use limits::Limits;
pub use listing::{Listing, ListingEntry};
pub use object::Object;
pub use order::Stage;
pub use patch::{ListStrategy, ObjectSelector, Patch};
pub use read::{File, parse, parse_documents, read, read_files, read_partial};
pub use relocate::{RelocationScope, only_namespace, relocate};
pub use scope::{CrdSummary, assign_namespaces, assign_namespaces_checked};
pub use text::decode as decode_text;
pub use tree::{Tree, is_manifest, join_path};
pub use variables::{Substitution, Variable, is_variable_name};
pub use yaml::print::to_yaml;
