//! What a Notifier says, and how it is sent. This crate is not part of Freshet's API.
//!
//! | Step | Type | I/O |
//! |---|---|---|
//! | Reduce a Component to what a Notifier cares about | [`Reading`] | no |
//! | Compare that with what was told, and queue the changes | [`Ledger`], by its [`Rules`] | no |
//! | Take one change, or a summary of many | [`Message`] | no |
//! | Put the message into the receiver's format | [`Receiver`], [`Request`] | no |
//! | Post it through the address guard | [`send`] | yes |

#![doc(hidden)]

mod change;
mod format;
mod ledger;
mod outbox;
mod reading;
mod receiver;
mod repository;
mod response;
mod send;
mod status;
#[cfg(test)]
mod tests;
mod text;
mod told;

pub use change::Message;
pub use format::{Request, Sender};
pub use ledger::Ledger;
pub use reading::Reading;
pub use receiver::{Receiver, secret_of};
pub use response::{Failure, Retry};
pub use send::{check_address, send};
pub use status::with_shard;
pub use told::Rules;
