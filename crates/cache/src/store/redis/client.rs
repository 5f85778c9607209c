//! A Redis connection that reconnects.

use std::sync::{Arc, Mutex, OnceLock};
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
    connection: tokio::sync::Mutex<Option<(Connection, Abandonment)>>,
    in_use: Mutex<Abandonment>,
}

/// Ends the calls in progress on one connection, and tells each of them why.
#[derive(Clone, Default)]
struct Abandonment {
    token: CancellationToken,
    /// Unset when the Sentinels cancel the token.
    cause: Arc<OnceLock<Error>>,
}

impl Abandonment {
    fn abandon(&self, cause: &Error) {
        self.cause.get_or_init(|| cause.clone());
        self.token.cancel();
    }

    fn cause(&self) -> Error {
        let replaced = || Error::Unavailable("the Redis primary has changed".into());
        self.cause.get().cloned().unwrap_or_else(replaced)
    }
}

impl ReconnectingClient {
    pub fn new(server: Server) -> Self {
        Self { server, connection: None.into(), in_use: Mutex::default() }
    }

    /// Fails the calls in progress with `cause`. The next call connects again.
    pub fn reset(&self, cause: &Error) {
        lock(&self.in_use).abandon(cause);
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
            let (connection, abandonment) = self.connect().await?;
            let abandonment = used.insert(abandonment);
            let answer = abandonment.token.run_until_cancelled(call(connection)).await;
            answer.ok_or_else(|| abandonment.cause())?.map_err(|error| classify(&error))
        };
        let (keeps_connection, error) = match tokio::time::timeout(timeout, attempt).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => (matches!(error, Error::Full), error),
            Err(_) => {
                (false, Error::Unavailable(format!("Redis did not answer within {timeout:?}")))
            }
        };
        used.filter(|_| !keeps_connection).inspect(|abandonment| abandonment.abandon(&error));
        Err(error)
    }

    async fn connect(&self) -> Result<(Connection, Abandonment), Error> {
        let mut slot = self.connection.lock().await;
        slot.take_if(|(_, abandonment)| abandonment.token.is_cancelled());
        if let Some(connection) = &*slot {
            return Ok(connection.clone());
        }
        let (connection, token) = self.server.connect().await?;
        let abandonment = Abandonment { token, cause: Arc::default() };
        lock(&self.in_use).clone_from(&abandonment);
        Ok(slot.insert((connection, abandonment)).clone())
    }
}
