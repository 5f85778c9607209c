//! Why something is as it is, in the one word that a condition, an Event or a metric shows.
//!
//! Every crate reports a fault as a [`Reason`] and a message. Code decides by the reason, and never
//! by the message. The reason also says when the work is tried again: see [`Retry`].

#![warn(missing_docs)]

#[doc(hidden)]
pub mod catalog;
mod fault;
mod reason;
mod retry;

pub use fault::Fault;
pub use reason::Reason;
pub use retry::Retry;
