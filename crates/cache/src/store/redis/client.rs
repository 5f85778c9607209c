//! A Redis connection that reconnects.

use std::sync::Mutex;
use std::time::Duration;

use freshet_service::sync::lock;
use redis::RedisResult;
use tokio_util::sync::CancellationToken;

use super::connection::{Connection, classify};
use super::server::Server;
use crate::store::Error;

/// Connects on demand, and connects again after an error.
///
/// The library's `ConnectionManager` is not used, because it keeps a connection that times out or
/// that has become read-only.
pub struct ReconnectingClient {
    server: Server,
    /// The connection, and the token that is cancelled when it is abandoned.
    connection: tokio::sync::Mutex<Option<(Connection, CancellationToken)>>,
    in_use: Mutex<CancellationToken>,
}

impl ReconnectingClient {
    pub fn new(server: Server) -> Self {
        Self { server, connection: None.into(), in_use: Mutex::default() }
    }

    /// Fails the calls in progress. The next call connects again.
    pub fn reset(&self) {
        lock(&self.in_use).cancel();
    }

    /// Runs `call` once. It is never repeated, because a write that timed out may have succeeded.
    pub async fn run<T, F>(
        &self,
        timeout: Duration,
        call: impl FnOnce(Connection) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let mut used = None;
        let attempt = async {
            let (connection, abandoned) = self.connect().await?;
            let answer = used.insert(abandoned).run_until_cancelled(call(connection)).await;
            answer
                .ok_or(Error::Unavailable("Redis has failed, or has another primary".into()))?
                .map_err(|error| classify(&error))
        };
        let (keeps_connection, error) = match tokio::time::timeout(timeout, attempt).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => (matches!(error, Error::Full), error),
            Err(_) => {
                (false, Error::Unavailable(format!("Redis did not answer within {timeout:?}")))
            }
        };
        used.filter(|_| !keeps_connection).inspect(CancellationToken::cancel);
        Err(error)
    }

    async fn connect(&self) -> Result<(Connection, CancellationToken), Error> {
        let mut slot = self.connection.lock().await;
        slot.take_if(|(_, abandoned)| abandoned.is_cancelled());
        if let Some(connection) = &*slot {
            return Ok(connection.clone());
        }
        let connection = self.server.connect().await?;
        lock(&self.in_use).clone_from(&connection.1);
        Ok(slot.insert(connection).clone())
    }
}
