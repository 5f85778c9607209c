//! The gauges that show how fresh each source is, with a series for each Component that uses it.

use std::collections::BTreeSet;
use std::time::Duration;

use freshet_service::metrics::catalog::{SOURCE_AGE, SOURCE_INTERVAL};
use freshet_service::metrics::{Metrics, Sample};

use super::Sources;
use crate::inbox::Inbox;

pub fn register_gauges(metrics: &Metrics, sources: Sources) {
    let shown = sources.clone();
    metrics.gauges(SOURCE_AGE.name, SOURCE_AGE.help, move || by_component(&shown, Inbox::age));
    metrics.gauges(SOURCE_INTERVAL.name, SOURCE_INTERVAL.help, move || {
        by_component(&sources, Inbox::interval)
    });
}

fn by_component(sources: &Sources, read: fn(&Inbox) -> Duration) -> Vec<Sample> {
    let mut samples = Vec::new();
    for inbox in sources.inboxes().into_iter().filter(|inbox| !inbox.is_standby()) {
        let (subscriptions, value) = (inbox.subscriptions(), read(&inbox).as_secs_f64());
        let users = subscriptions
            .iter()
            .flat_map(|source| source.components.iter().map(|name| (name, &source.source_id)));
        let sample = |(name, id): (&String, &String)| {
            Sample::new([("component", name), ("source_id", id)], value)
        };
        samples.extend(users.collect::<BTreeSet<_>>().into_iter().map(sample));
    }
    samples
}
