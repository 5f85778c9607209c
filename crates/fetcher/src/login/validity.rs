//! How long a token is valid, and when it is renewed.

use std::time::Duration;

use tokio::time::Instant;

/// No token is kept for longer, whatever its issuer says.
const MAX_LIFETIME: Duration = Duration::from_hours(12);

#[derive(Clone, Copy)]
pub struct Validity {
    pub issued: Instant,
    lifetime: Duration,
}

impl Validity {
    pub fn new(issued: Instant, lifetime: Duration) -> Self {
        Self { issued, lifetime: lifetime.min(MAX_LIFETIME) }
    }

    pub fn needs_renewal(self) -> bool {
        self.issued.elapsed() >= self.lifetime * 4 / 5
    }

    pub fn has_expired(self) -> bool {
        self.issued.elapsed() >= self.lifetime
    }
}
