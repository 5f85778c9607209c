//! Each service as a process of its own.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use freshet_apply::Cluster;
use freshet_cache::store::Redis;
use freshet_proto::ServiceUrl;
use freshet_service::bind_grpc;

use crate::process;

pub const CACHE_ADDRESS: &str = "127.0.0.1:7420";
const FETCHER_ADDRESS: &str = "127.0.0.1:7421";

#[derive(clap::Args)]
#[group(id = "exposure")]
pub struct Exposure {
    /// Allow --listen to be other than loopback, though it has no TLS and no credential
    #[arg(long, env = "FRESHET_INSECURE")]
    pub insecure: bool,
}

#[derive(clap::Args)]
#[group(id = "cache-url")]
pub struct CacheUrl {
    /// Where the cache listens
    #[arg(long, env = "FRESHET_CACHE_URL", default_value = CACHE_ADDRESS, value_name = "URL")]
    pub cache_url: ServiceUrl,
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
    process: process::Args,

    #[command(flatten)]
    cache: freshet_cache::Args,
}

impl CacheArgs {
    pub async fn run(self) -> Result<()> {
        let service = async |host| {
            let store = Arc::new(Redis::new(&self.redis_url, self.cache.log_length)?);
            let listener = bind_grpc(self.listen, self.exposure.insecure).await?;
            Ok(freshet_cache::serve(self.cache, store, listener, host).await?)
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
    exposure: Exposure,

    #[command(flatten)]
    cache: CacheUrl,

    #[command(flatten)]
    process: process::Args,

    #[command(flatten)]
    fetcher: freshet_fetcher::Args,
}

impl FetcherArgs {
    pub async fn run(self) -> Result<()> {
        let service = async |host| {
            let listener = bind_grpc(self.listen, self.exposure.insecure).await?;
            Ok(freshet_fetcher::serve(self.fetcher, self.cache.cache_url, listener, host).await?)
        };
        self.process.host("freshet-fetcher", service).await
    }
}

#[derive(clap::Args)]
pub struct ReconcilerArgs {
    #[command(flatten)]
    cache: CacheUrl,

    /// Where a fetcher listens; of several, one that answers is used
    #[arg(long, env = "FRESHET_FETCHER_URL", default_value = FETCHER_ADDRESS, value_name = "URL", value_delimiter = ',', num_args = 1..)]
    fetcher_url: Vec<ServiceUrl>,

    #[command(flatten)]
    process: process::Args,

    #[command(flatten)]
    reconciler: freshet_reconciler::Args,
}

impl ReconcilerArgs {
    pub async fn run(self) -> Result<()> {
        let service = async |host| {
            let cluster = Cluster::from_environment(None).await?;
            freshet_reconciler::run(
                self.reconciler,
                cluster,
                self.cache.cache_url,
                self.fetcher_url,
                host,
            )
            .await;
            Ok(())
        };
        self.process.host("freshet-reconciler", service).await
    }
}
