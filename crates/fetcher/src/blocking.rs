//! Runs work that would block the async runtime.

use crate::error::Error;

pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    // A panic's own message might quote the input.
    let failed = |_| {
        Error::Protocol(
            "the fetcher had an internal error on this content; please report this as a bug".into(),
        )
    };
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}
