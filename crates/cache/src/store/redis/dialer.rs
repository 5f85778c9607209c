//! Opens connections to Redis, with a password and TLS.

use std::sync::Arc;
use std::time::Duration;

use freshet_service::reload::Reloaded;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, RedisResult, TlsCertificates,
};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::connection::Connection;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// Enough retries to follow a slot that is being moved. After that, the client reconnects.
const CLUSTER_RETRIES: u32 = 2;

/// The address and credentials of one server. Each new connection uses the current password and CA
/// file.
#[derive(Clone)]
pub struct RedisDialer {
    pub info: ConnectionInfo,
    pub password: Option<Arc<Reloaded<String>>>,
    pub authorities: Option<Arc<Reloaded<Vec<u8>>>>,
}

pub async fn connect_to_cluster(nodes: &[RedisDialer]) -> RedisResult<Connection> {
    let mut builder = ClusterClient::builder(nodes.iter().map(RedisDialer::info))
        .connection_timeout(CONNECT_TIMEOUT)
        .overall_response_timeout(None)
        .min_retry_wait(10)
        .max_retry_wait(100)
        .retries(CLUSTER_RETRIES);
    if let Some(certificates) = nodes.first().and_then(RedisDialer::certificates) {
        builder = builder.certs(certificates);
    }
    builder.build()?.get_async_connection().await.map(Connection::Cluster)
}

impl RedisDialer {
    pub fn at(&self, (host, port): (String, u16)) -> Self {
        let address = match self.info.addr() {
            ConnectionAddr::TcpTls { .. } => {
                ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None }
            }
            _ => ConnectionAddr::Tcp(host, port),
        };
        Self { info: self.info.clone().set_addr(address), ..self.clone() }
    }

    fn info(&self) -> ConnectionInfo {
        let Some(password) = &self.password else { return self.info.clone() };
        self.info
            .clone()
            .set_redis_settings(self.info.redis_settings().clone().set_password(&*password.get()))
    }

    fn certificates(&self) -> Option<TlsCertificates> {
        Some(TlsCertificates {
            client_tls: None,
            root_cert: Some(self.authorities.as_ref()?.get().to_vec()),
        })
    }

    pub async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        let client = match self.certificates() {
            None => Client::open(self.info()),
            Some(certificates) => Client::build_with_tls(self.info(), certificates),
        };
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(None);
        client?.get_multiplexed_async_connection_with_config(&config).await
    }
}

/// Parses `--redis-ca-file`: checks that the file holds certificates, and returns it as it is.
pub fn parse_ca_file(contents: &[Vec<u8>]) -> Result<Vec<u8>, String> {
    let pem = contents.concat();
    match CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(pem),
        _ => Err("the file has no PEM certificate".into()),
    }
}
