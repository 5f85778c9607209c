//! What this crate takes from the reconciler.

pub use freshet_reconciler::{
    Archive as RecordReader, COMPONENTS, Observed as ObservedComponent, discard_record,
    has_finalizer, policy_of, record_namespaces, set_finalizer, survey_records, usually_protected,
};
