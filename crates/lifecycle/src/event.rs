//! What a transition has to tell, beside the status.

use std::time::Duration;

use freshet_apply::Drift;
use freshet_manifest::ObjectId;
use freshet_reason::Reason;

use crate::text::list;

/// A pass that repairs more objects than this says so in one Event.
const MAX_SEPARATE_REPAIRS: usize = 10;

/// Something to pass on to people, to the metrics or to the trace.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Notice {
    /// Write this Kubernetes Event.
    Event(Event),
    /// The source or the spec asks for a new revision, so the trace of this pass is worth keeping.
    NewRevisionWanted,
    /// A new revision is completely written, this long after it was first wanted.
    RevisionApplied(Duration),
}

/// A Kubernetes Event about a Component.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// Whether its type is `Warning`, and not `Normal`.
    pub is_warning: bool,
    /// Its reason.
    pub reason: Reason,
    /// Its message.
    pub message: String,
}

impl Event {
    /// Says that a restored Component has found its record.
    pub fn for_restore() -> Self {
        Self::normal(Reason::Restored, "the Component was restored, and goes on from its record")
    }

    pub(crate) fn normal(reason: Reason, message: impl Into<String>) -> Self {
        Self { is_warning: false, reason, message: message.into() }
    }

    pub(crate) fn warning(reason: Reason, message: impl Into<String>) -> Self {
        Self { is_warning: true, reason, message: message.into() }
    }

    pub(crate) fn for_repairs(repairs: &[(ObjectId, Drift)]) -> Vec<Self> {
        let lines = repairs.iter().map(|(id, drift)| format!("{id}: {drift}"));
        let messages: Vec<_> = if repairs.len() > MAX_SEPARATE_REPAIRS {
            vec![with_pause_advice(&list(lines), None)]
        } else {
            lines.zip(repairs).map(|(line, (id, _))| with_pause_advice(&line, Some(id))).collect()
        };
        messages.into_iter().map(|message| Self::normal(Reason::Repaired, message)).collect()
    }

    /// For the objects of a chart's `crds/` folder that were left as they are, each with the reason.
    pub fn for_left_crds(left: &[(ObjectId, String)]) -> Option<Self> {
        let lines = left.iter().map(|(id, why)| format!("{id} is left as it is: {why}"));
        (!left.is_empty()).then(|| Self::normal(Reason::CrdNotWritten, list(lines)))
    }
}

/// Whoever changed the object may be in the middle of an incident, and need the change to stay.
fn with_pause_advice(message: &str, id: Option<&ObjectId>) -> String {
    let object = id.filter(|id| !id.concealed.0).map_or("KIND/NAME".into(), |id| {
        let kind = [&*id.kind.to_lowercase(), &id.group].join(".");
        let namespace = id.namespace.as_ref().map(|it| format!(" -n {it}")).unwrap_or_default();
        format!("{}/{}{namespace}", kind.trim_end_matches('.'), id.name)
    });
    format!("{message}. To keep a manual change, first run: freshet pause {object} --for 1h")
}
