//! Tells operators that a limit keeps sources from being polled at their interval.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::metrics::Sample;
use crate::sync::lock;

/// A limit that comes and goes is logged again only after it has slowed nothing for this long.
const QUIET_TIME: Duration = Duration::from_mins(10);

/// Counts the sources that one flag slows, and logs one line when the first is slowed. Clones share the count.
#[derive(Clone)]
pub struct SlowedSources {
    flag: &'static str,
    remedy: &'static str,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    count: u32,
    last_released_at: Option<Instant>,
}

/// One source counts as slowed until this is dropped.
pub struct Slowed(Arc<Mutex<State>>);

impl SlowedSources {
    /// `remedy` ends the log line.
    pub fn new(flag: &'static str, remedy: &'static str) -> Self {
        Self { flag, remedy, state: Arc::default() }
    }

    /// Says whether the source that keeps `mark` is slowed now.
    pub fn set(&self, mark: &mut Option<Slowed>, is_slowed: bool) {
        if is_slowed != mark.is_some() {
            *mark = is_slowed.then(|| self.add());
        }
    }

    fn add(&self) -> Slowed {
        let mut state = lock(&self.state);
        if state.count == 0 && state.last_released_at.is_none_or(|at| at.elapsed() > QUIET_TIME) {
            let Self { flag, remedy, .. } = self;
            tracing::warn!("{flag} keeps sources from being polled at their interval; {remedy}");
        }
        state.count += 1;
        Slowed(self.state.clone())
    }

    /// The series of this flag.
    pub fn sample(&self) -> Sample {
        Sample::new([("flag", self.flag)], lock(&self.state).count.into())
    }
}

impl Drop for Slowed {
    fn drop(&mut self) {
        let mut state = lock(&self.0);
        state.count -= 1;
        state.last_released_at = Some(Instant::now());
    }
}
