//! Which Redis to use, and how to prove who is who.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use freshet_service::reload::{self, Reloaded};
use freshet_service::tls;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, RedisConnectionInfo,
    RedisResult, TlsCertificates,
};
use tokio_util::sync::CancellationToken;

use super::link::{Connection, classify};
use super::location::{Location, Topology};
use super::sentinel::Sentinels;
use crate::store::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// Enough to follow a slot that is being moved. After a failure the link connects anew.
const CLUSTER_RETRIES: u32 = 2;

#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "redis")]
pub struct RedisArgs {
    /// A file whose first line is the password of Redis, in place of one in the URL
    #[arg(long, env = "FRESHET_REDIS_PASSWORD_FILE", value_name = "FILE", requires = "redis_url")]
    pub redis_password_file: Option<PathBuf>,

    /// The same for the Sentinels, if they have one
    #[arg(
        long,
        env = "FRESHET_REDIS_SENTINEL_PASSWORD_FILE",
        value_name = "FILE",
        requires = "redis_url"
    )]
    pub redis_sentinel_password_file: Option<PathBuf>,

    /// The authorities to trust for a rediss URL, in PEM [default: those of the system]
    #[arg(long, env = "FRESHET_REDIS_CA_FILE", value_name = "FILE", requires = "redis_url")]
    pub redis_ca_file: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    /// The URL may hold a password, so this quotes nothing.
    #[error(
        "the Redis URL must be redis://[USER:PASSWORD@]HOST[:PORT][/DB], redis+sentinel://HOST,HOST/NAME[/DB] \
         or redis+cluster://HOST,HOST, each with rediss for TLS"
    )]
    Url,
    #[error("--redis-ca-file needs a Redis URL that begins with rediss://")]
    NotTls,
    #[error(transparent)]
    File(#[from] reload::Error),
}

#[derive(Clone)]
pub enum Server {
    Alone(Dialer),
    /// With how to call the primary, less its address.
    Sentinel(Arc<Sentinels>, Dialer),
    Cluster(Vec<Dialer>),
}

/// Each new connection has the password and the authorities of its moment.
#[derive(Clone)]
pub struct Dialer {
    info: ConnectionInfo,
    password: Option<Arc<Reloaded<String>>>,
    authorities: Option<Arc<Reloaded<Vec<u8>>>>,
}

impl Server {
    pub fn new(url: &str, args: &RedisArgs) -> Result<Self, ConfigError> {
        let location = Location::parse(url).ok_or(ConfigError::Url)?;
        if args.redis_ca_file.is_some() && !location.is_encrypted() {
            return Err(ConfigError::NotTls);
        }
        let secret = |file: &Option<PathBuf>| {
            file.clone()
                .map(|path| Reloaded::open(vec![path], reload::first_line).map(Arc::new))
                .transpose()
        };
        let authorities = args
            .redis_ca_file
            .clone()
            .map(|path| Reloaded::open(vec![path], tls::bundle).map(Arc::new));
        let (password, authorities) =
            (secret(&args.redis_password_file)?, authorities.transpose()?);
        let dialer =
            |info| Dialer { info, password: password.clone(), authorities: authorities.clone() };
        let dialers: Vec<_> = location.servers.into_iter().map(dialer).collect();
        let first = dialers.first().cloned().ok_or(ConfigError::Url)?;
        Ok(match location.topology {
            Topology::Alone => Self::Alone(first),
            Topology::Cluster => Self::Cluster(dialers),
            Topology::Sentinel(name) => {
                let password = secret(&args.redis_sentinel_password_file)?;
                let sentinels = dialers.into_iter().map(|it| Dialer {
                    info: it.info.set_redis_settings(RedisConnectionInfo::default()),
                    password: password.clone(),
                    ..it
                });
                Self::Sentinel(Sentinels::follow(name, sentinels.collect()).into(), first)
            }
        })
    }

    /// With what is cancelled once the connection is known to lead to the wrong server.
    pub async fn connect(&self) -> Result<(Connection, CancellationToken), Error> {
        let mut replaced = CancellationToken::new();
        let connection = match self {
            Self::Alone(dialer) => dialer.connect().await.map(Connection::One),
            Self::Sentinel(sentinels, dialer) => {
                let primary = sentinels.primary().await?;
                replaced = primary.replaced.child_token();
                dialer.at(primary.address).connect().await.map(Connection::One)
            }
            Self::Cluster(nodes) => connect_to_cluster(nodes).await,
        };
        Ok((connection.map_err(|error| classify(&error))?, replaced))
    }
}

async fn connect_to_cluster(nodes: &[Dialer]) -> RedisResult<Connection> {
    let mut builder = ClusterClient::builder(nodes.iter().map(Dialer::info))
        .connection_timeout(CONNECT_TIMEOUT)
        .overall_response_timeout(None)
        .min_retry_wait(10)
        .max_retry_wait(100)
        .retries(CLUSTER_RETRIES);
    if let Some(certificates) = nodes.first().and_then(Dialer::certificates) {
        builder = builder.certs(certificates);
    }
    builder.build()?.get_async_connection().await.map(Connection::Cluster)
}

impl Dialer {
    fn at(&self, (host, port): (String, u16)) -> Self {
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
