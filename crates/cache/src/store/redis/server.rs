//! Turns the Redis URL and flags into the server to connect to.

use std::path::PathBuf;
use std::sync::Arc;

use freshet_service::reload::{self, Reloaded};
use redis::RedisConnectionInfo;
use tokio_util::sync::CancellationToken;

use super::connection::{Connection, classify};
use super::dialer::{RedisDialer, connect_to_cluster, parse_ca_file};
use super::redis_url::{RedisUrl, Topology};
use super::sentinel::Sentinels;
use crate::store::Error;

/// The flags for connecting to Redis, other than its URL.
#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "redis")]
pub struct RedisArgs {
    /// A file whose first line is the Redis password. Replaces a password in --redis-url
    #[arg(long, env = "FRESHET_REDIS_PASSWORD_FILE", value_name = "FILE", requires = "redis_url")]
    pub redis_password_file: Option<PathBuf>,

    /// A file whose first line is the password of the Redis Sentinels, if they require a password
    #[arg(
        long,
        env = "FRESHET_REDIS_SENTINEL_PASSWORD_FILE",
        value_name = "FILE",
        requires = "redis_url"
    )]
    pub redis_sentinel_password_file: Option<PathBuf>,

    /// A PEM file with the CA certificates to trust for a rediss:// URL [default: the system's CAs]
    #[arg(long, env = "FRESHET_REDIS_CA_FILE", value_name = "FILE", requires = "redis_url")]
    pub redis_ca_file: Option<PathBuf>,
}

/// Why the Redis URL or flags cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    /// The URL is malformed. The message does not quote it, because it may hold a password.
    #[error(
        "the Redis URL must be redis://[USER:PASSWORD@]HOST[:PORT][/DB], \
         redis+sentinel://HOST,HOST/NAME[/DB] or redis+cluster://HOST,HOST; for TLS, \
         write rediss instead of redis"
    )]
    Url,
    /// A CA file is set, but the URL does not use TLS.
    #[error("--redis-ca-file needs a Redis URL that begins with rediss://")]
    NotTls,
    /// A password file or the CA file cannot be used.
    #[error(transparent)]
    File(#[from] reload::Error),
}

#[derive(Clone)]
pub enum Server {
    Standalone(RedisDialer),
    /// The dialer has the primary's credentials. The Sentinels give its address.
    Sentinel(Arc<Sentinels>, RedisDialer),
    Cluster(Vec<RedisDialer>),
}

impl Server {
    pub fn new(url: &str, args: &RedisArgs) -> Result<Self, ConfigError> {
        let redis_url = RedisUrl::parse(url).ok_or(ConfigError::Url)?;
        if args.redis_ca_file.is_some() && !redis_url.is_encrypted() {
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
            .map(|path| Reloaded::open(vec![path], parse_ca_file).map(Arc::new));
        let (password, authorities) =
            (secret(&args.redis_password_file)?, authorities.transpose()?);
        let dialer = |info| RedisDialer {
            info,
            password: password.clone(),
            authorities: authorities.clone(),
        };
        let dialers: Vec<_> = redis_url.servers.into_iter().map(dialer).collect();
        let first = dialers.first().cloned().ok_or(ConfigError::Url)?;
        Ok(match redis_url.topology {
            Topology::Standalone => Self::Standalone(first),
            Topology::Cluster => Self::Cluster(dialers),
            Topology::Sentinel(name) => {
                let password = secret(&args.redis_sentinel_password_file)?;
                let sentinels = dialers.into_iter().map(|it| RedisDialer {
                    info: it.info.set_redis_settings(RedisConnectionInfo::default()),
                    password: password.clone(),
                    ..it
                });
                Self::Sentinel(Sentinels::follow(name, sentinels.collect()).into(), first)
            }
        })
    }

    /// Connects. The token is cancelled when the Sentinels name another primary.
    pub async fn connect(&self) -> Result<(Connection, CancellationToken), Error> {
        let mut replaced = CancellationToken::new();
        let connection = match self {
            Self::Standalone(dialer) => dialer.connect().await.map(Connection::One),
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
