//! The values of a live object that a manifest can harm by leaving them out. No I/O.
//!
//! A watch keeps this summary, so that a write reads the object only in the rare case that needs it.

use std::sync::Arc;

use freshet_manifest::ObjectId;
use serde_json::Value;

use crate::field_path::FieldPath;
use crate::managed_fields::managers;
use crate::workload::{self, ACCOUNT_FIELDS};

#[derive(Debug, Default, PartialEq)]
pub struct AtRisk {
    /// The pointer of each field that may be a replica count, and whether we own the field. The
    /// values are left out, so that scaling starts no pass.
    counts: Box<[(Box<str>, bool)]>,
    /// The account of the pods, if we have set it.
    pub account: Option<Box<str>>,
}

impl AtRisk {
    /// `None` if nothing is at risk, as with most kinds.
    pub fn of(id: &ObjectId, live: &Value) -> Option<Arc<Self>> {
        let is_ours = |path: &FieldPath| managers(live).any(|it| it.is_ours() && it.owns(path));
        let counts = if workload::may_be_custom(id) {
            workload::integers(live)
        } else {
            workload::replicas(id).into_iter().filter(is_ours).collect()
        };
        let counts = counts.iter().filter_map(|it| Some((it.pointer(live)?.into(), is_ours(it))));
        let account = workload::pod_spec(id)
            .filter(|pod| ACCOUNT_FIELDS.iter().any(|name| is_ours(&pod.field(name))))
            .map(|pod| workload::account(&pod, live).into());
        let found = Self { counts: counts.collect(), account };
        (found != Self::default()).then(|| found.into())
    }

    /// Whether an apply of `body` would reset a field that may be a replica count.
    pub fn loses_count(&self, body: &Value) -> bool {
        let mut counts = self.counts.iter();
        counts.any(|(pointer, is_ours)| body.pointer(pointer).map_or(*is_ours, Value::is_null))
    }
}
