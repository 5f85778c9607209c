//! The reconciler's metrics. The series of a Component end with its worker.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use freshet_api::{APPLIED, DRIFTED, FETCHED, HEALTHY, PRUNED, READY, UP_TO_DATE};
use freshet_apply::ChangeSet;
use freshet_lifecycle::ObservedComponent;
use freshet_service::metrics::catalog::{
    CHANGE_TO_APPLIED, COMPONENT_CONDITION, COMPONENT_READY, COMPONENT_SUSPENDED, OBJECTS_WRITTEN,
    REPAIRS, REPUBLISHED,
};
use freshet_service::metrics::{Metrics, Outcomes, Sample, Timings};
use freshet_service::sync::lock;

/// By UID.
type Readings = Arc<Mutex<BTreeMap<String, Reading>>>;

struct Reading {
    name: String,
    component: Arc<ObservedComponent>,
    repairs: u32,
    republished: u32,
}

impl Reading {
    fn is_true(&self, condition: &str) -> Option<bool> {
        Some(self.component.status.condition(condition)?.status == "True")
    }
}

pub struct ReconcilerMetrics {
    objects: Outcomes,
    change_to_applied: Timings,
    readings: Readings,
}

impl ReconcilerMetrics {
    pub fn new(metrics: &Metrics) -> Self {
        let readings = Readings::default();
        let each = |read: fn(&Reading) -> Vec<Sample>| {
            let readings = readings.clone();
            move || {
                // For a moment, a Component and its successor can have one name.
                let readings = lock(&readings);
                let by_name: BTreeMap<_, _> =
                    readings.values().map(|reading| (&reading.name, reading)).collect();
                by_name.into_values().flat_map(read).collect()
            }
        };
        metrics.gauges(
            COMPONENT_READY.name,
            COMPONENT_READY.help,
            each(|it| {
                vec![Sample::flag([("component", &it.name)], it.is_true(READY) == Some(true))]
            }),
        );
        metrics.gauges(
            COMPONENT_SUSPENDED.name,
            COMPONENT_SUSPENDED.help,
            each(|it| vec![Sample::flag([("component", &it.name)], it.component.is_suspended())]),
        );
        metrics.gauges(
            COMPONENT_CONDITION.name,
            COMPONENT_CONDITION.help,
            each(|it| {
                let sample = |name| {
                    Some(Sample::flag(
                        [("component", &it.name), ("condition", name)],
                        it.is_true(name)?,
                    ))
                };
                [FETCHED, APPLIED, HEALTHY, DRIFTED, PRUNED, UP_TO_DATE]
                    .into_iter()
                    .filter_map(sample)
                    .collect()
            }),
        );
        metrics.counters(
            REPAIRS.name,
            REPAIRS.help,
            each(|it| vec![Sample::new([("component", &it.name)], it.repairs.into())]),
        );
        metrics.counters(
            REPUBLISHED.name,
            REPUBLISHED.help,
            each(|it| vec![Sample::new([("component", &it.name)], it.republished.into())]),
        );
        Self {
            objects: metrics.outcomes(OBJECTS_WRITTEN.name, OBJECTS_WRITTEN.help),
            change_to_applied: metrics.timings(CHANGE_TO_APPLIED.name, CHANGE_TO_APPLIED.help),
            readings,
        }
    }

    pub fn of(&self, component: Arc<ObservedComponent>) -> ComponentMetrics {
        let uid = component.uid.clone();
        lock(&self.readings).insert(
            uid.clone(),
            Reading { name: component.owner().name, component, repairs: 0, republished: 0 },
        );
        ComponentMetrics {
            uid,
            objects: self.objects.clone(),
            change_to_applied: self.change_to_applied.clone(),
            readings: self.readings.clone(),
        }
    }
}

/// The metrics of one Component.
pub struct ComponentMetrics {
    uid: String,
    objects: Outcomes,
    pub change_to_applied: Timings,
    readings: Readings,
}

impl ComponentMetrics {
    pub fn update(&self, component: Arc<ObservedComponent>) {
        self.edit(|reading| reading.component = component);
    }

    pub fn count_writes(&self, changes: &ChangeSet) {
        self.objects.count("Created", changes.created);
        self.objects.count("Configured", changes.configured);
        self.objects.count("Repaired", changes.repairs);
        changes.refusals.iter().for_each(|reason| self.objects.count(reason, 1));
        // To Prometheus, a counter that wraps has been reset.
        self.edit(|reading| {
            reading.repairs =
                reading.repairs.wrapping_add(changes.repairs.try_into().unwrap_or_default());
        });
    }

    pub fn count_republication(&self) {
        self.edit(|reading| reading.republished = reading.republished.wrapping_add(1));
    }

    pub fn count_deletions(&self, objects: usize) {
        self.objects.count("Deleted", objects);
    }

    fn edit(&self, change: impl FnOnce(&mut Reading)) {
        lock(&self.readings).get_mut(&self.uid).map(change);
    }
}

impl Drop for ComponentMetrics {
    fn drop(&mut self) {
        lock(&self.readings).remove(&self.uid);
    }
}
