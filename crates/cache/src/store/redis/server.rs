//! Which Redis to use, and how to prove who is who.

use std::path::PathBuf;
use std::sync::Arc;

use freshet_service::reload::{self, Reloaded};
use freshet_service::tls;
use redis::{
    Client, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisResult, TlsCertificates,
};

#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "redis")]
pub struct RedisArgs {
    /// A file whose first line is the password of Redis, in place of one in the URL
    #[arg(long, env = "FRESHET_REDIS_PASSWORD_FILE", value_name = "FILE", requires = "redis_url")]
    pub redis_password_file: Option<PathBuf>,

    /// The authorities to trust for a rediss URL, in PEM [default: those of the system]
    #[arg(long, env = "FRESHET_REDIS_CA_FILE", value_name = "FILE", requires = "redis_url")]
    pub redis_ca_file: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    /// The URL may hold a password, so this quotes nothing.
    #[error("the Redis URL must be redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS")]
    Url,
    #[error("--redis-ca-file needs a Redis URL that begins with rediss://")]
    NotTls,
    #[error(transparent)]
    File(#[from] reload::Error),
}

/// Each new connection has the password and the authorities of its moment.
#[derive(Clone)]
pub struct Server {
    info: ConnectionInfo,
    password: Option<Arc<Reloaded<String>>>,
    authorities: Option<Arc<Reloaded<Vec<u8>>>>,
}

impl Server {
    pub fn new(url: &str, args: &RedisArgs) -> Result<Self, ConfigError> {
        let info = url.into_connection_info().map_err(|_| ConfigError::Url)?;
        match info.addr() {
            ConnectionAddr::TcpTls { insecure: true, .. } => return Err(ConfigError::Url),
            ConnectionAddr::TcpTls { .. } => {}
            _ if args.redis_ca_file.is_some() => return Err(ConfigError::NotTls),
            _ => {}
        }
        let password = args
            .redis_password_file
            .clone()
            .map(|path| Reloaded::open(vec![path], reload::first_line));
        let authorities =
            args.redis_ca_file.clone().map(|path| Reloaded::open(vec![path], tls::bundle));
        Ok(Self {
            info,
            password: password.transpose()?.map(Arc::new),
            authorities: authorities.transpose()?.map(Arc::new),
        })
    }

    pub fn client(&self) -> RedisResult<Client> {
        let mut info = self.info.clone();
        if let Some(password) = &self.password {
            let settings = info.redis_settings().clone().set_password(&*password.get());
            info = info.set_redis_settings(settings);
        }
        match &self.authorities {
            None => Client::open(info),
            Some(pem) => Client::build_with_tls(
                info,
                TlsCertificates { client_tls: None, root_cert: Some(pem.get().to_vec()) },
            ),
        }
    }
}
