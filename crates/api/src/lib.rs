//! The Component resource, and its CRD.
//!
//! The doc comments of the types are the text of `kubectl explain`.

mod crd;
mod spec;
mod status;

pub use crd::{CRD_NAME, crd};
pub use spec::{
    Component, ComponentSpec, ConfigMapSource, HttpSource, Interval, Reference, Source,
};
pub use status::{APPLIED, ComponentStatus, FETCHED, ObjectFailure, RevisionStatus};

/// On a Component: any new value has its source fetched again, with no validators.
pub const REFRESH_ANNOTATION: &str = "freshet.dev/refresh";
