//! Prometheus metrics.
//!
//! The number of series stays bounded: a label value is either static text, or is read at each
//! scrape from something that exists then.

#[doc(hidden)]
pub mod catalog;

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use crate::sync::lock;

const SECONDS: [f64; 14] =
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0];

/// The registry of one process. Clones share it.
#[derive(Clone, Default)]
pub struct Metrics(Arc<Mutex<Registry>>);

impl Metrics {
    /// Registers any metric of `prometheus_client`.
    pub fn register(&self, name: &str, help: &str, metric: impl Metric) {
        lock(&self.0).register(name, help, metric);
    }

    /// Registers the counter `<name>_total`, with the label `outcome`.
    pub fn outcomes(&self, name: &str, help: &str) -> Outcomes {
        let outcomes = Outcomes::default();
        self.register(name, help, outcomes.0.clone());
        outcomes
    }

    /// Registers the histogram `name`, which should end in `_seconds`.
    pub fn timings(&self, name: &str, help: &str) -> Timings {
        let timings = Timings::default();
        timings.register(self, name, help);
        timings
    }

    /// Registers gauges that `read` gives at each scrape. A series then disappears together with
    /// the thing that it describes.
    pub fn gauges(&self, name: &'static str, help: &'static str, read: impl Reader) {
        let sampled = Sampled { name, help, kind: MetricType::Gauge, read: Box::new(read) };
        lock(&self.0).register_collector(Box::new(sampled));
    }

    /// As [`Self::gauges`], for the counter `<name>_total`.
    pub fn counters(&self, name: &'static str, help: &'static str, read: impl Reader) {
        let sampled = Sampled { name, help, kind: MetricType::Counter, read: Box::new(read) };
        lock(&self.0).register_collector(Box::new(sampled));
    }

    pub(crate) fn encode(&self) -> Result<String, fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &lock(&self.0))?;
        Ok(text)
    }
}

/// A counter with the label `outcome`.
#[derive(Debug, Clone, Default)]
pub struct Outcomes(Family<[(&'static str, &'static str); 1], Counter>);

impl Outcomes {
    /// Adds `times` to the series of `outcome`.
    pub fn count(&self, outcome: &'static str, times: usize) {
        self.0.get_or_create(&[("outcome", outcome)]).inc_by(times as u64);
    }

    /// Registers a counter that was created before the registry was available.
    pub fn register(&self, metrics: &Metrics, name: &str, help: &str) {
        metrics.register(name, help, self.0.clone());
    }
}

/// A histogram of durations, with buckets from 5 ms to 5 minutes.
#[derive(Clone)]
pub struct Timings(Histogram);

impl Default for Timings {
    fn default() -> Self {
        Self(Histogram::new(SECONDS))
    }
}

impl Timings {
    /// Records one duration.
    pub fn observe(&self, time: Duration) {
        self.0.observe(time.as_secs_f64());
    }

    /// Registers a histogram that was created before the registry was available.
    pub fn register(&self, metrics: &Metrics, name: &str, help: &str) {
        metrics.register(name, help, self.0.clone());
    }
}

/// A function that gives the current samples of a metric at each scrape.
pub trait Reader: Fn() -> Vec<Sample> + Send + Sync + 'static {}

impl<F: Fn() -> Vec<Sample> + Send + Sync + 'static> Reader for F {}

/// The labels and the current value of one series.
pub struct Sample {
    labels: Vec<(&'static str, String)>,
    value: f64,
}

impl Sample {
    /// A sample with these labels and this value.
    pub fn new<const N: usize>(labels: [(&'static str, &str); N], value: f64) -> Self {
        Self { labels: labels.map(|(name, text)| (name, text.into())).into(), value }
    }

    /// A sample that is 1 if `is_set`, and otherwise 0.
    pub fn flag<const N: usize>(labels: [(&'static str, &str); N], is_set: bool) -> Self {
        Self::new(labels, u8::from(is_set).into())
    }
}

struct Sampled {
    name: &'static str,
    help: &'static str,
    kind: MetricType,
    read: Box<dyn Reader>,
}

impl fmt::Debug for Sampled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl Collector for Sampled {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let help = format!("{}.", self.help);
        let mut family = encoder.encode_descriptor(self.name, &help, None, self.kind)?;
        for Sample { labels, value } in (self.read)() {
            if labels.is_empty() {
                family.encode_gauge(&value)?;
                continue;
            }
            let mut series = family.encode_family(&labels)?;
            match self.kind {
                MetricType::Counter => series.encode_counter::<NoLabelSet, _, u64>(&value, None)?,
                _ => series.encode_gauge(&value)?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_cannot_forge_a_series() {
        let metrics = Metrics::default();
        metrics.gauges("age", "Age", || vec![Sample::new([("of", "a\"} 1\nother{b=\"\\")], 2.0)]);
        let text = metrics.encode().unwrap();
        let series: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
        assert_eq!(series, [r#"age{of="a\"} 1\nother{b=\"\\"} 2.0"#]);
    }
}
