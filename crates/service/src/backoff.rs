//! Exponential backoff with jitter.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// An endless series of delays that double. Each delay is shortened at random by up to half, so
/// that peers do not retry at the same moment.
#[derive(Debug)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
    /// Only after a failure, because each Component has many of these.
    delays: Option<Box<ExponentialBackoff>>,
}

impl Backoff {
    /// Delays that begin at `first` and grow to `longest`.
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, delays: None }
    }

    /// The delays for reconnecting to another Freshet service, or to the store.
    pub fn reconnect() -> Self {
        Self::new(Duration::from_millis(100), Duration::from_secs(2))
    }

    /// Takes the next delay.
    pub fn next_delay(&mut self) -> Duration {
        // The library's jitter adds up to 100%, so both bounds are halved.
        let builder = ExponentialBuilder::new()
            .with_min_delay(self.first / 2)
            .with_max_delay(self.longest / 2)
            .with_jitter()
            .without_max_times();
        self.delays.get_or_insert_with(|| builder.build().into()).next().unwrap_or_default()
    }

    /// Sleeps for the next delay.
    pub async fn wait(&mut self) {
        tokio::time::sleep(self.next_delay()).await;
    }

    /// Starts again from the first delay. Call this after a success.
    pub fn reset(&mut self) {
        self.delays = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_longest_and_start_over() {
        let mut backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(8));
        for ceiling in [2, 4, 8, 8, 8].map(Duration::from_secs) {
            assert!((ceiling / 2..=ceiling).contains(&backoff.next_delay()));
        }
        backoff.reset();
        assert!(backoff.next_delay() <= Duration::from_secs(2));
    }
}
