//! The members of a ComponentSet, and what to do next with them. This crate does no I/O and reads no
//! clock. It is shared among Freshet's own crates, and is not a stable API.
//!
//! | Question | File |
//! |---|---|
//! | Which entries does a generator give? | `entry.rs` |
//! | Which Component does an entry give? | `member.rs`, and `template.rs` for the placeholders |
//! | Which member gets a change now? | `plan.rs`, and `earlier.rs` for what has passed the earlier waves |
//! | Is a member deleted? | `prune.rs` |
//! | What does the status say? | `progress.rs` for a wave, and `report.rs` |

#![doc(hidden)]

mod earlier;
mod entry;
mod fleet;
mod handover;
mod live;
mod member;
mod plan;
mod progress;
mod prune;
mod report;
mod template;

pub use entry::{Entry, MAX_ENTRIES, NO_BOOKKEEPING};
pub use fleet::Fleet;
pub use handover::{handed_over, needs_handover};
pub use live::LiveMember;
pub use member::{Member, MemberError, SetIdentity, members};
pub use plan::{Change, Plan, plan};
pub use report::failed_status;
