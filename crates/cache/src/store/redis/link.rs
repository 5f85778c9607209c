use std::sync::Mutex;
use std::time::Duration;

use freshet_service::sync::lock;
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster_async::ClusterConnection;
use redis::{Cmd, ErrorKind, Pipeline, RedisError, RedisFuture, RedisResult, Value};
use tokio_util::sync::CancellationToken;

use super::Server;
use crate::store::Error;

#[derive(Clone)]
pub enum Connection {
    One(MultiplexedConnection),
    Cluster(ClusterConnection),
}

/// A connection that is made on demand, and made again after any error.
///
/// The library's own manager keeps one that times out or has become read-only.
pub struct Link {
    server: Server,
    /// With what is cancelled when it is given up.
    connection: tokio::sync::Mutex<Option<(Connection, CancellationToken)>>,
    in_use: Mutex<CancellationToken>,
}

impl Link {
    pub fn new(server: Server) -> Self {
        Self { server, connection: None.into(), in_use: Mutex::default() }
    }

    /// Fails the calls under way, and has the next connect anew.
    pub fn reset(&self) {
        lock(&self.in_use).cancel();
    }

    /// Never repeats `call`: a write that timed out may have happened.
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
            let (connection, given_up) = self.connect().await?;
            let answer = used.insert(given_up).run_until_cancelled(call(connection)).await;
            answer
                .ok_or(Error::Unavailable("Redis has failed, or has another primary".into()))?
                .map_err(|error| classify(&error))
        };
        let (is_sound, error) = match tokio::time::timeout(timeout, attempt).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => (matches!(error, Error::Full), error),
            Err(_) => {
                (false, Error::Unavailable(format!("Redis did not answer within {timeout:?}")))
            }
        };
        used.filter(|_| !is_sound).inspect(CancellationToken::cancel);
        Err(error)
    }

    async fn connect(&self) -> Result<(Connection, CancellationToken), Error> {
        let mut slot = self.connection.lock().await;
        slot.take_if(|(_, given_up)| given_up.is_cancelled());
        if let Some(connection) = &*slot {
            return Ok(connection.clone());
        }
        let connection = self.server.connect().await?;
        lock(&self.in_use).clone_from(&connection.1);
        Ok(slot.insert(connection).clone())
    }
}

pub fn classify(error: &RedisError) -> Error {
    let text = error.to_string();
    match error.code() {
        Some("FORMAT") => Error::Format(error.detail().unwrap_or_default().into()),
        Some("NOAUTH") => {
            Error::Unavailable("Redis wants a password (--redis-password-file)".into())
        }
        Some("MOVED") => Error::Unavailable(
            "Redis is a Cluster, or its slots have moved: its URL must begin with redis+cluster://"
                .into(),
        ),
        // Also from within a script or a transaction.
        _ if text.contains("'maxmemory'") => Error::Full,
        _ if error.kind() == ErrorKind::ClusterConnectionNotFound => Error::Unavailable("no node of the Redis Cluster can be used at the address that it announces; with TLS, its certificate must name that".into()),
_ if error.kind() == ErrorKind::AuthenticationFailed || text.contains("WRONGPASS") => {
            Error::Unavailable("Redis refuses the password".into())
        }
        _ => Error::Unavailable(format!("Redis: {text}")),
    }
}

impl ConnectionLike for Connection {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        match self {
            Self::One(one) => one.req_packed_command(command),
            Self::Cluster(cluster) => cluster.req_packed_command(command),
        }
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        commands: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        match self {
            Self::One(one) => one.req_packed_commands(commands, offset, count),
            Self::Cluster(cluster) => cluster.req_packed_commands(commands, offset, count),
        }
    }

    fn get_db(&self) -> i64 {
        match self {
            Self::One(one) => one.get_db(),
            Self::Cluster(cluster) => cluster.get_db(),
        }
    }
}
