//! What Freshet stores in a cluster about each Component: its *record*.
//!
//! A record is a *root* Secret in Freshet's own namespace, and *parts* for what does not fit there.
//! The root has the header, `record.json`. Everything else is an *item*, compressed with zstd:
//!
//! | Item | Content |
//! |---|---|
//! | `inventory` | The objects that were written |
//! | `revisions` | The inputs of each revision in the history, and of the held one |
//! | `rendered` | The objects and hooks of the current revision |
//! | `content-<digest>` | The source's bytes |
//! | `overflow` | The large fields of a header that would not fit |
//!
//! Large content and objects are in parts that all records share (`shared.rs`). A [`RecordIndex`] knows
//! who uses those, and how much each namespace stores.
//!
//! The reconciler uses a [`RecordStore`]. Everything else reads through a [`RecordReader`].
//!
//! Every release must open what an earlier one stored. `header.rs` and `format.rs` say how to add to the
//! format.

#![warn(missing_docs)]

mod compression;
mod difference;
mod finalizer;
mod format;
mod header;
mod index;
mod items;
mod layout;
mod listing;
mod marker;
mod names;
mod packing;
mod provenance;
mod reader;
mod rendered;
mod secrets;
mod shared;
mod store;
mod usage;

pub use finalizer::set_finalizer;
pub use index::{RecordIndex, StorageBudget};
pub use listing::{FoundRecord, list_with_roots};
pub use marker::mark_component;
pub use provenance::restored_without_holder;
pub use reader::RecordReader;
pub use secrets::{discard_record, discard_record_unless_awaited, list_records, record_namespaces};
pub use shared::{discard_unused_parts, sweep_shared_parts};
pub use store::RecordStore;
