//! Each service as a process of its own.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use freshet_apply::Cluster;
use freshet_cache::store::{Redis, RedisArgs};
use freshet_proto::{Endpoint, ServiceUrl};
use freshet_service::{dial, flag, listen};

use crate::process;

pub const CACHE_ADDRESS: &str = "127.0.0.1:7420";
const FETCHER_ADDRESS: &str = "127.0.0.1:7421";

#[derive(clap::Args)]
#[group(id = "exposure")]
pub struct Exposure {
    /// Beyond loopback too, allow gRPC with no TLS or no token
    #[arg(long, env = "FRESHET_INSECURE")]
    pub insecure: bool,
}

/// How the cache is reached.
#[derive(clap::Args)]
#[group(id = "cache-url")]
struct CacheAccess {
    /// Where the cache listens
    #[arg(long, env = "FRESHET_CACHE_URL", default_value = CACHE_ADDRESS, value_name = "URL")]
    cache_url: ServiceUrl,

    #[command(flatten)]
    exposure: Exposure,

    #[command(flatten)]
    dial: dial::Args,
}

impl CacheAccess {
    fn endpoint(&self) -> Result<Endpoint> {
        self.endpoint_of(&self.cache_url)
    }

    fn endpoint_of(&self, url: &ServiceUrl) -> Result<Endpoint> {
        Ok(url.endpoint(&self.dial, self.exposure.insecure)?)
    }
}

#[derive(clap::Args)]
pub struct CacheArgs {
    /// Where to serve gRPC
    #[arg(long, env = "FRESHET_LISTEN", default_value = CACHE_ADDRESS, value_name = "ADDR")]
    listen: SocketAddr,

    #[command(flatten)]
    exposure: Exposure,

    /// The Redis to store in
    #[arg(long, env = "FRESHET_REDIS_URL", hide_env_values = true, value_name = "URL")]
    redis_url: String,

    #[command(flatten)]
    redis: RedisArgs,

    #[command(flatten)]
    listener: listen::Args,

    #[command(flatten)]
    process: process::Args,

    #[command(flatten)]
    cache: freshet_cache::Args,
}

impl CacheArgs {
    pub async fn run(self) -> Result<()> {
        let service = async |host| {
            let store = Arc::new(Redis::new(&self.redis_url, &self.redis, self.cache.log_length)?);
            let listener = self.listener.bind(self.listen, self.exposure.insecure).await?;
            let webhooks =
                self.listener.bind_http(self.cache.webhook_listen, self.exposure.insecure).await?;
            Ok(freshet_cache::serve(self.cache, store, vec![listener], webhooks, host).await?)
        };
        self.process.host("freshet-cache", service).await
    }
}

#[derive(clap::Args)]
pub struct FetcherArgs {
    /// Where to serve gRPC
    #[arg(long, env = "FRESHET_LISTEN", default_value = FETCHER_ADDRESS, value_name = "ADDR")]
    listen: SocketAddr,

    #[command(flatten)]
    cache: CacheAccess,

    #[command(flatten)]
    listener: listen::Args,

    #[command(flatten)]
    process: process::Args,

    #[command(flatten)]
    fetcher: freshet_fetcher::Args,

    #[command(flatten)]
    unpack: flag::UnpackArgs,
}

impl FetcherArgs {
    pub async fn run(self) -> Result<()> {
        let service = async |host| {
            let listener = self.listener.bind(self.listen, self.cache.exposure.insecure).await?;
            Ok(freshet_fetcher::serve(
                self.fetcher,
                &self.unpack,
                self.cache.endpoint()?,
                listener,
                host,
            )
            .await?)
        };
        self.process.host("freshet-fetcher", service).await
    }
}

#[derive(clap::Args)]
pub struct ReconcilerArgs {
    /// Where a fetcher listens; of several, one that answers is used
    #[arg(long, env = "FRESHET_FETCHER_URL", default_value = FETCHER_ADDRESS, value_name = "URL", value_delimiter = ',', num_args = 1..)]
    fetcher_url: Vec<ServiceUrl>,

    #[command(flatten)]
    cache: CacheAccess,

    #[command(flatten)]
    process: process::Args,

    #[command(flatten)]
    reconciler: freshet_reconciler::Args,
}

impl ReconcilerArgs {
    pub async fn run(self) -> Result<()> {
        let service = async |host| {
            let cache = self.cache.endpoint()?;
            let fetchers = self
                .fetcher_url
                .iter()
                .map(|url| self.cache.endpoint_of(url))
                .collect::<Result<_>>()?;
            let cluster = Cluster::from_environment(None, None).await?;
            freshet_reconciler::run(self.reconciler, cluster, cache, fetchers, host).await;
            Ok(())
        };
        self.process.host("freshet-reconciler", service).await
    }
}
