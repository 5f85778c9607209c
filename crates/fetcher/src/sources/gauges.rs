//! The gauges that show how fresh each source is, with a series for each Component that uses it.

use std::collections::BTreeSet;
use std::time::Duration;

use freshet_service::metrics::{Metrics, Sample};

use super::Sources;
use crate::inbox::Inbox;

pub fn register_gauges(metrics: &Metrics, sources: Sources) {
    let shown = sources.clone();
    metrics.gauges(
        "freshet_source_age_seconds",
        "Time since the origin last confirmed the source, or since it is tracked",
        move || by_component(&shown, Inbox::age),
    );
    metrics.gauges(
        "freshet_source_interval_seconds",
        "How often the source is to be polled",
        move || by_component(&sources, Inbox::interval),
    );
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
