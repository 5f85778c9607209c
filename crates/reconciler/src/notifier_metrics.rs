//! The metrics of Notifiers. The series of a Notifier end with its task.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use freshet_service::metrics::catalog::{NOTIFICATIONS, NOTIFIER_PENDING, NOTIFIER_READY};
use freshet_service::metrics::{Metrics, Outcomes, Sample};
use freshet_service::sync::lock;

#[derive(Clone, Copy)]
pub struct NotifierReading {
    pub is_ready: bool,
    pub pending: u32,
}

/// `None` while this shard has no Component for the Notifier.
type Gauges = Mutex<Option<NotifierReading>>;

pub struct NotifierMetrics {
    pub notifications: Outcomes,
    /// By `namespace/name`.
    gauges: Arc<Mutex<BTreeMap<String, Weak<Gauges>>>>,
}

impl NotifierMetrics {
    pub fn new(metrics: &Metrics) -> Self {
        let gauges = Arc::<Mutex<BTreeMap<String, Weak<Gauges>>>>::default();
        let each = |read: fn(NotifierReading) -> u32| {
            let gauges = gauges.clone();
            move || {
                let sample = |(name, gauges): (&String, &Weak<Gauges>)| {
                    let reading = (*lock(&*gauges.upgrade()?))?;
                    Some(Sample::new([("notifier", name)], read(reading).into()))
                };
                lock(&gauges).iter().filter_map(sample).collect()
            }
        };
        metrics.gauges(NOTIFIER_READY.name, NOTIFIER_READY.help, each(|it| it.is_ready.into()));
        metrics.gauges(NOTIFIER_PENDING.name, NOTIFIER_PENDING.help, each(|it| it.pending));
        Self { notifications: metrics.outcomes(NOTIFICATIONS.name, NOTIFICATIONS.help), gauges }
    }

    /// The gauges of the Notifier `namespace/name`, for as long as the result lives.
    pub fn gauges_of(&self, name: String) -> Arc<Gauges> {
        let own = Arc::default();
        let mut all = lock(&self.gauges);
        all.retain(|_, gauges| gauges.strong_count() > 0);
        all.insert(name, Arc::downgrade(&own));
        own
    }
}
