//! Finds the objects that a Component had in a record that is lost. It only reads.

use std::collections::HashSet;

use freshet_apply::Owner;
use freshet_lifecycle::{ObservedComponent, Outcome, RenderedRevision};
use freshet_manifest::{Concealed, ObjectId};
use freshet_reason::Fault;
use serde_json::json;

use super::Executor;

/// Every object with an owner, because a Component that starts afresh after a restore has a new UID.
const HAS_OWNER: &str = "freshet.dev/owner";

impl Executor {
    pub(super) async fn find_orphans(
        &self,
        rendered: &RenderedRevision,
        component: &ObservedComponent,
    ) -> Result<Outcome, Fault> {
        let destination = self.destinations.of(&rendered.revision)?;
        let (cluster, owner) = (&destination.cluster, destination.owner(component));
        let Ok(mut kinds) = cluster.served_kinds().await else {
            return Ok(Outcome::OrphansFound(Vec::new(), false));
        };
        let mut seen = HashSet::new();
        kinds.retain(|it| {
            it.verbs.iter().any(|verb| verb == "list")
                && seen.insert((it.resource.group.clone(), it.kind.clone()))
        });
        let mut is_complete = true;
        let mut orphans = Vec::new();
        for served in kinds {
            let listed =
                cluster.client().list_metadata(&served.resource.collection(None), HAS_OWNER).await;
            is_complete &= listed.is_ok();
            for metadata in listed.unwrap_or_default() {
                let id = ObjectId {
                    group: served.resource.group.to_string(),
                    kind: served.kind.clone(),
                    namespace: metadata["namespace"].as_str().map(Into::into),
                    name: metadata["name"].as_str().unwrap_or_default().into(),
                    concealed: Concealed::default(),
                };
                let mark = Owner::of(&json!({"metadata": metadata}));
                if mark.is_some_and(|it| it.name == owner.name)
                    && !self.record.inventory.contains(&id)
                {
                    // The name of an earlier revision's object may have a decrypted value.
                    let is_secret = rendered.revision.inputs.can_decrypt();
                    orphans.push(if is_secret {
                        format!("{} ***", id.kind)
                    } else {
                        rendered.redactor.redact(&id.to_string())
                    });
                }
            }
        }
        Ok(Outcome::OrphansFound(orphans, is_complete))
    }
}
