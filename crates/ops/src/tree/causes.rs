//! Names the pod and its cause in the verdict on a workload that is not healthy.

use clap::{Args, Command, FromArgMatches};
use freshet_apply::{Cluster, Redactor, causes};
use freshet_health::Health;
use freshet_health::pod::Workload;
use freshet_manifest::ObjectId;
use freshet_record::RecordReader;
use freshet_render::LimitArgs;
use serde_json::Value;

/// Finds the causes for one Component.
pub struct CauseFinder<'a> {
    record: RecordReader,
    cluster: &'a Cluster,
    /// Made for the first cause, because it reads more of the record.
    redactor: Option<Redactor>,
}

impl<'a> CauseFinder<'a> {
    pub fn new(record: RecordReader, cluster: &'a Cluster) -> Self {
        Self { record, cluster, redactor: None }
    }

    /// A cause can quote the manifest, so none is given if a secret value could not be masked.
    pub async fn explain(&mut self, id: &ObjectId, live: &Value, verdict: Health) -> Health {
        if verdict == Health::Current || !Workload::is_kind(&id.group, &id.kind) {
            return verdict;
        }
        if self.redactor.is_none()
            && let Some(limits) = default_limits()
        {
            self.redactor = Some(self.record.redactor(self.cluster, &limits).await);
        }
        match self.redactor.as_ref().filter(|it| !it.is_incomplete()) {
            Some(redactor) => {
                causes::explain(self.cluster.client(), id, live, redactor, verdict).await
            }
            None => verdict,
        }
    }
}

/// The limits that `freshet diff` has if it is given no flag.
fn default_limits() -> Option<LimitArgs> {
    let matches = LimitArgs::augment_args(Command::new("tree")).try_get_matches_from(["tree"]);
    LimitArgs::from_arg_matches(&matches.ok()?).ok()
}
