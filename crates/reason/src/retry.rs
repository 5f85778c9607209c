//! Whether and when work that has failed is tried again.

use std::time::Duration;

/// When the same work is tried again. New bytes or a new spec are new work, and never wait.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Retry {
    /// Nothing is wrong yet. Freshet waits for something that it does not watch, and asks often.
    Poll,
    /// The fault is likely to pass by itself.
    Soon,
    /// A person must fix something outside the Component, and Freshet notices that soon after.
    UntilMended,
    /// The API server is likely to refuse the same object again.
    Seldom,
    /// Trying again would give the same result, or would do harm. Only the `freshet.dev/refresh`
    /// annotation has the work done again.
    OnRefresh,
    /// The reason reports a state, and no work has failed.
    NotNeeded,
}

impl Retry {
    /// The first delay and the longest. The delay doubles in between. `None` if no timer runs.
    pub fn delays(self) -> Option<(Duration, Duration)> {
        match self {
            Self::Poll => Some((Duration::from_millis(250), Duration::from_secs(5))),
            Self::Soon | Self::UntilMended => {
                Some((Duration::from_secs(1), Duration::from_secs(30)))
            }
            Self::Seldom => Some((Duration::from_secs(1), Duration::from_mins(10))),
            Self::OnRefresh | Self::NotNeeded => None,
        }
    }

    /// Whether waiting alone is unlikely to help.
    pub fn needs_a_person(self) -> bool {
        matches!(self, Self::UntilMended | Self::Seldom | Self::OnRefresh)
    }
}
