//! What people do with Components, as functions that return data.
//!
//! Each module is one operation, such as [`status`], [`diff`] or [`approve`]. An operation reads the
//! cluster through a [`Session`], with the user's own rights. It decides in pure functions, and
//! returns plain data or a typed error. Nothing here prints, so the command line and any other front
//! end give the same answers. An operation that takes long reports its steps to a callback.
//!
//! Three rules hold for every operation:
//!
//! - Decisions come from fields and from [`freshet_reason::Reason`], and never from a message
//!   that Freshet wrote.
//! - No result and no error holds the value of a Secret. The exception is [`render`], whose result
//!   is the objects themselves.
//! - Names and messages come from sources and clusters. A front end must escape them.

#![warn(missing_docs)]

#[doc(hidden)]
pub mod action;
pub mod approve;
pub mod cache;
pub mod check;
pub mod checkout;
mod component;
mod component_files;
pub mod create;
pub mod diff;
mod digests;
#[cfg(test)]
mod fixture;
pub mod health;
pub mod history;
#[doc(hidden)]
pub mod inspect;
pub mod invalidate;
#[doc(hidden)]
pub mod overview;
pub mod pause;
#[doc(hidden)]
pub mod preview;
mod record;
mod redactors;
pub mod render;
pub mod rollback;
mod session;
pub mod spec;
pub mod status;
pub mod suspend;
mod text;
#[doc(hidden)]
pub mod traces;
pub mod tree;
#[doc(hidden)]
pub mod trigger;
pub mod wait;

pub use component::{ComponentName, Suspended};
pub use component_files::ComponentFiles;
pub use freshet_lifecycle::COMPONENTS;
pub use record::{DestinationError, RecordError};
pub use session::{Changes, Session, SessionError};
pub use text::{age, escape_unsafe, is_unsafe, short_digest, shorten, with_commas};
