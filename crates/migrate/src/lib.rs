//! Moving from Cluster API Operator, Crossplane's provider-kubernetes and Flux.
//!
//! [`import`] is pure: it turns the *old objects* of a [`Stock`] into Components. A [`Takeover`] then
//! removes an old object without the deletions that would follow.

mod census;
mod draft;
mod import;
mod live;
mod stock;
mod takeover;
mod tool;

pub use draft::Note;
pub use import::{Clusterctl, Imported, Options, import};
pub use live::read_cluster;
pub use stock::Stock;
pub use takeover::{Takeover, TakeoverError};
pub use tool::Tool;
