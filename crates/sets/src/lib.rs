//! The members of a ComponentSet, and what to do next with them. This crate does no I/O and reads no
//! clock. It is shared among Freshet's own crates, and is not a stable API.
//!
//! | Question | File |
//! |---|---|
//! | Which entries does a generator give? | `entry.rs` |
//! | Which Component does an entry give? | `member.rs`, and `template.rs` for the placeholders |

#![doc(hidden)]

mod entry;
mod member;
mod template;

pub use entry::{Entry, MAX_ENTRIES};
pub use member::{Member, MemberError, SetIdentity, members};
