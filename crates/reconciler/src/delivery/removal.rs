//! The end of a Component whose objects go with it.

use freshet_apply::{Hidden, Scope};

use super::Delivery;
use crate::Inputs;
use crate::component::Observed;
use crate::neighbours::Standing;
use crate::status::{Event, events};

impl Delivery {
    /// Deletes what may be deleted. It needs neither the source nor the cache.
    pub async fn remove(&mut self, component: &Observed) -> Result<(), String> {
        self.neighbour.set(Standing::Decided);
        let Some(mut record) = self.take_record(component).await else {
            return Err(self
                .progress
                .obstacle
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default());
        };
        let source = record.header.latest().and_then(|revision| revision.source_id.parse().ok());
        // As the spec now says, which may have mended a lack of rights.
        let service_account_name =
            component.spec.as_ref().ok().and_then(|spec| spec.service_account_name.clone());
        let kube_config = record.header.latest().and_then(|it| it.inputs.kube_config.clone());
        let inputs = Inputs { service_account_name, kube_config, ..Inputs::default() };
        let places = self.guide.find(&component.namespace, &[&inputs]).await;
        let outcome = match places.of(&inputs) {
            _ if record.header.latest().is_none() => Ok(()),
            Err(problem) => Err(problem.message),
            Ok(place) if !record.header.is_about(&place.id) => {
                self.events.push(Event::new(
                    true,
                    "Orphaned",
                    "objects are left in the cluster that it delivered to before",
                ));
                Ok(())
            }
            Ok(place) if self.neighbour.may_delete(component, source.as_ref(), &self.wake) => {
                let pruning = self
                    .target(component, place, Hidden::default())
                    .prune(&mut record.inventory, Scope::Everything)
                    .await;
                self.meter.count_deleted(pruning.deleted.len());
                self.events.extend(events::pruned(&pruning));
                pruning
                    .refused
                    .first()
                    .map_or(Ok(()), |(id, failure)| Err(format!("{id}: {failure}")))
            }
            Ok(_) => Err("another Component, which may want them, has no revision yet".into()),
        };
        self.record = Some(record);
        outcome
    }
}
