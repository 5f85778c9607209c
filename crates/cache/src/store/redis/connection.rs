//! One type for connections to a single server and to a Cluster, and the translation of their
//! errors.

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster_async::ClusterConnection;
use redis::{Cmd, ErrorKind, Pipeline, RedisError, RedisFuture, Value};

use crate::store::Error;

#[derive(Clone)]
pub enum Connection {
    One(MultiplexedConnection),
    Cluster(ClusterConnection),
}

pub fn classify(error: &RedisError) -> Error {
    let text = error.to_string();
    match error.code() {
        Some("FORMAT") => Error::Format(error.detail().unwrap_or_default().into()),
        // Before a login, Redis takes no command with more than ten arguments.
        code if code == Some("NOAUTH") || text.contains("unauthenticated multibulk") => {
            Error::Unavailable("Redis requires a password (--redis-password-file)".into())
        }
        Some("MOVED") => Error::Unavailable(
            "the server is a Redis Cluster, or its slots have moved: \
             the Redis URL must begin with redis+cluster://"
                .into(),
        ),
        // Match the text, because a script or a transaction wraps this error in another code.
        _ if text.contains("'maxmemory'") => Error::Full,
        _ if error.kind() == ErrorKind::ClusterConnectionNotFound => Error::Unavailable(
            "no node of the Redis Cluster can be used at the address that it announces; with TLS, \
             each node's certificate must include that address"
                .into(),
        ),
        _ if error.kind() == ErrorKind::AuthenticationFailed || text.contains("WRONGPASS") => {
            Error::Unavailable("Redis rejected the password".into())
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
