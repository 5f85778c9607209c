//! Polling with a deadline, which tests use in place of fixed sleeps.

use std::time::{Duration, Instant};

use anyhow::Result;

/// Long enough for a loaded machine. Nothing that passes waits for it.
const DEADLINE: Duration = Duration::from_secs(90);

/// Tries `check` until it succeeds. At the deadline, its last error says what was seen instead.
pub async fn wait_for<T>(what: &str, mut check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let began = Instant::now();
    loop {
        match check().await {
            Ok(value) => return Ok(value),
            Err(error) if began.elapsed() > DEADLINE => {
                return Err(error.context(format!("waited {DEADLINE:?} for {what}")));
            }
            Err(_) => {
                let pause = (began.elapsed() / 8)
                    .clamp(Duration::from_millis(10), Duration::from_millis(250));
                tokio::time::sleep(pause).await;
            }
        }
    }
}
