//! Stops a process from writing once its leader Lease may have expired.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use freshet_service::sync::lock;
use tokio::time::Instant;

use super::ApiError;

/// The time until which a process may write. A new fence has no limit.
#[derive(Clone, Default)]
pub struct Fence(Arc<Mutex<Option<Instant>>>);

impl Fence {
    /// Allows writes until `until`, for every client that shares this fence.
    pub fn set(&self, until: Instant) {
        *lock(&self.0) = Some(until);
    }

    /// Runs `write`, and checks the time before each poll, because the process may have been frozen
    /// between two polls.
    pub(super) async fn guard<T>(
        &self,
        write: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        let mut write = pin!(write);
        std::future::poll_fn(|context| {
            let is_over = lock(&self.0).is_some_and(|until| Instant::now() >= until);
            if is_over { Poll::Ready(Err(ApiError::Fenced)) } else { write.as_mut().poll(context) }
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_write_that_is_still_connecting_at_the_end_goes_no_further() {
        let fence = Fence::default();
        let second = Duration::from_secs(1);
        let write = async || {
            tokio::time::sleep(second).await;
            Ok(())
        };
        assert!(fence.guard(write()).await.is_ok());
        fence.set(Instant::now() + second * 3 / 2);
        assert!(fence.guard(write()).await.is_ok());
        assert!(matches!(fence.guard(write()).await, Err(ApiError::Fenced)));
    }
}
