//! Names the pod and its cause in the verdict on a workload that is not healthy.

use freshet_apply::{Cluster, Redactor, causes};
use freshet_health::Health;
use freshet_health::pod::Workload;
use freshet_manifest::ObjectId;
use freshet_record::RecordReader;
use serde_json::Value;

use crate::redactors::Redactors;

/// Finds the causes for one Component.
pub struct CauseFinder<'a> {
    record: RecordReader,
    cluster: &'a Cluster,
    redactors: &'a Redactors,
    /// Made for the first cause, because it reads more of the record.
    redactor: Option<Redactor>,
}

impl<'a> CauseFinder<'a> {
    pub fn new(record: RecordReader, cluster: &'a Cluster, redactors: &'a Redactors) -> Self {
        Self { record, cluster, redactors, redactor: None }
    }

    /// A cause can quote the manifest, so none is given if a secret value could not be masked.
    pub async fn explain(&mut self, id: &ObjectId, live: &Value, verdict: Health) -> Health {
        if verdict == Health::Current || !Workload::is_kind(&id.group, &id.kind) {
            return verdict;
        }
        let client = self.cluster.client();
        match self.redactor().await {
            redactor if redactor.is_incomplete() => verdict,
            redactor => causes::explain(client, id, live, redactor, verdict).await,
        }
    }

    /// Masks what the Component's objects may have from Secrets.
    pub async fn redactor(&mut self) -> &Redactor {
        match &mut self.redactor {
            Some(known) => known,
            unknown => unknown.insert(self.redactors.of(&mut self.record, self.cluster).await),
        }
    }
}
