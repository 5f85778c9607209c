use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, ErrorKind, RedisError, RedisResult};
use tokio::sync::Mutex;

use super::Server;
use crate::store::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// A connection that is made on demand, and made again after any error.
///
/// The library's own manager keeps one that times out or has become read-only.
pub struct Link {
    server: Server,
    connection: Mutex<Option<MultiplexedConnection>>,
}

impl Link {
    pub fn new(server: Server) -> Self {
        Self { server, connection: Mutex::new(None) }
    }

    /// Never repeats `call`: a write that timed out may have happened.
    pub async fn run<T, F>(&self, call: impl FnOnce(MultiplexedConnection) -> F) -> Result<T, Error>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let attempt = async { call(self.connect().await?).await };
        let error = match tokio::time::timeout(CALL_TIMEOUT, attempt).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => classify(&error),
            Err(_) => Error::Unavailable(format!("Redis did not answer within {CALL_TIMEOUT:?}")),
        };
        // Whoever holds the lock is connecting anew, or about to meet the same error.
        if let Ok(mut connection) = self.connection.try_lock() {
            *connection = None;
        }
        Err(error)
    }

    async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        let mut slot = self.connection.lock().await;
        if let Some(connection) = &*slot {
            return Ok(connection.clone());
        }
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(None);
        let connection =
            self.server.client()?.get_multiplexed_async_connection_with_config(&config).await?;
        Ok(slot.insert(connection).clone())
    }
}

fn classify(error: &RedisError) -> Error {
    match error.code() {
        Some("FORMAT") => Error::Format(error.detail().unwrap_or_default().into()),
        Some("NOAUTH") => {
            Error::Unavailable("Redis wants a password (--redis-password-file)".into())
        }
        _ if error.kind() == ErrorKind::AuthenticationFailed => {
            Error::Unavailable("Redis refuses the password".into())
        }
        _ => Error::Unavailable(format!("Redis: {error}")),
    }
}
