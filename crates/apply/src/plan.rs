//! From what is wanted and what is known to what must be sent. No I/O.

use std::collections::HashSet;
use std::sync::Arc;

use freshet_manifest::ObjectId;

use crate::bundle::Wanted;
use crate::{ChangeSet, Failed, Failure, Inventory, Resource};

/// One object to send.
pub(crate) struct Step {
    pub id: ObjectId,
    pub wanted: Arc<Wanted>,
    pub resource: Resource,
    /// Of the object that this owner is known to have written.
    pub uid: Option<String>,
}

pub struct Plan {
    /// By stage.
    pub(crate) steps: Vec<Step>,
    /// What is settled with no request.
    pub(crate) changes: ChangeSet,
}

impl Step {
    pub fn path(&self) -> String {
        self.resource.object(self.id.namespace.as_deref(), &self.id.name)
    }
}

impl Wanted {
    pub(crate) fn failed(&self, id: ObjectId, failure: Failure) -> Failed {
        Failed { id, api_version: self.api_version(), failure }
    }
}

impl Plan {
    pub fn has_writes(&self) -> bool {
        !self.steps.is_empty()
    }

    /// Also notes in `inventory` each object that is about to be written.
    pub(crate) fn new(
        resolved: Vec<(Arc<Wanted>, Result<Resource, Failure>)>,
        inventory: &mut Inventory,
    ) -> Self {
        let mut plan = Self { steps: Vec::new(), changes: ChangeSet::default() };
        let mut seen = HashSet::new();
        for (wanted, resource) in resolved {
            let mut id = wanted.id.clone();
            let resource = resource.and_then(|resource| {
                id.namespace.take_if(|_| !resource.namespaced);
                if seen.insert(id.clone()) {
                    Ok(resource)
                } else {
                    Err(Failure::new(
                        "DuplicateObject",
                        "it is defined twice: its kind has no namespaces",
                    ))
                }
            });
            match resource {
                Err(failure) => {
                    seen.insert(id.clone());
                    plan.changes.failed.push(wanted.failed(id, failure));
                }
                Ok(resource) => {
                    let entry = inventory.0.entry(id.clone()).or_default();
                    if entry.sent == Some(wanted.hash) {
                        plan.changes.unchanged += 1;
                    } else {
                        entry.sent = None;
                        entry.version.clone_from(&wanted.version);
                        plan.steps.push(Step { id, wanted, resource, uid: entry.uid.clone() });
                    }
                }
            }
        }
        // What has left the source is not looked after, so it may hold anything when it returns.
        for (_, entry) in inventory.0.iter_mut().filter(|(id, _)| !seen.contains(id)) {
            entry.sent = None;
        }
        plan.steps.sort_by_key(|step| step.wanted.stage);
        plan
    }
}

#[cfg(test)]
mod tests {
    use freshet_manifest::{Limits, read};

    use super::*;
    use crate::{Bundle, Owner};

    fn plan(data: &str, inventory: &mut Inventory) -> Plan {
        let text =
            format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {data}}}");
        let owner = Owner { uid: "1".into(), name: "n/c".into() };
        let bundle = Bundle::new(read(text.as_bytes(), &Limits::default()).unwrap(), &owner);
        Plan::new(
            bundle.objects.into_iter().map(|o| (o, Ok(Resource::CONFIG_MAPS))).collect(),
            inventory,
        )
    }

    fn carry_out(plan: Plan, inventory: &mut Inventory) {
        for step in plan.steps {
            inventory.0.get_mut(&step.id).unwrap().sent = Some(step.wanted.hash);
        }
    }

    #[test]
    fn layout_is_no_change() {
        let mut inventory = Inventory::default();
        carry_out(plan("{a: x, b: z}", &mut inventory), &mut inventory);
        assert!(plan("{b: 'z', a: \"x\"}", &mut inventory).steps.is_empty());
    }

    #[test]
    fn going_back_after_an_interrupted_pass_sends_again() {
        let mut inventory = Inventory::default();
        carry_out(plan("{a: old}", &mut inventory), &mut inventory);
        drop(plan("{a: new}", &mut inventory));
        assert_eq!(plan("{a: old}", &mut inventory).steps.len(), 1);
    }
}
