//! `freshet cache`, `freshet fetcher` and `freshet reconciler`: each service in its own process.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use freshet_apply::Cluster;
use freshet_cache::store::{Redis, RedisArgs};
use freshet_ops::cache::DEFAULT_ADDRESS as CACHE_ADDRESS;
use freshet_proto::{Replicas, ServiceUrl};
use freshet_reconciler::Outside;
use freshet_service::{ServiceHost, address_guard, dial, flag, listen};

use crate::process;

const FETCHER_ADDRESS: &str = "127.0.0.1:7421";

/// The `--insecure` flag, which listeners and clients share.
#[derive(clap::Args)]
#[group(id = "security")]
pub struct InsecureArgs {
    /// Allow gRPC without TLS or without a token on addresses other than loopback
    #[arg(long, env = "FRESHET_INSECURE")]
    pub insecure: bool,
}

/// How a service reaches the caches.
#[derive(clap::Args)]
#[group(id = "cache-url")]
struct CacheClientArgs {
    /// The addresses of the caches, separated by commas. If a host name resolves to several IP
    /// addresses, each is one replica
    #[arg(long, env = "FRESHET_CACHE_URL", default_value = CACHE_ADDRESS, value_name = "URL", value_delimiter = ',', num_args = 1..)]
    cache_url: Vec<ServiceUrl>,

    #[command(flatten)]
    security: InsecureArgs,

    #[command(flatten)]
    dial: dial::Args,
}

impl CacheClientArgs {
    /// The replicas behind `urls`. Fetchers are called with the same credentials as caches.
    async fn replicas(&self, urls: &[ServiceUrl], host: &ServiceHost) -> Result<Replicas> {
        let endpoints = urls.iter().map(|url| url.endpoint(&self.dial, self.security.insecure));
        Ok(Replicas::discover(endpoints.collect::<Result<_, _>>()?, host).await)
    }
}

/// The flags of `freshet cache`.
#[derive(clap::Args)]
pub struct CacheArgs {
    /// The address on which to serve gRPC
    #[arg(long, env = "FRESHET_LISTEN", default_value = CACHE_ADDRESS, value_name = "ADDR")]
    listen: SocketAddr,

    #[command(flatten)]
    security: InsecureArgs,

    /// The URL of the Redis server that stores the cache's data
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
    /// Runs the service until a signal stops it.
    pub async fn run(self) -> Result<()> {
        let service = async |host| {
            let store = Arc::new(Redis::new(&self.redis_url, &self.redis, self.cache.log_length)?);
            let listener = self.listener.bind(self.listen, self.security.insecure).await?;
            let webhooks =
                self.listener.bind_http(self.cache.webhook_listen, self.security.insecure).await?;
            Ok(freshet_cache::serve(self.cache, store, vec![listener], webhooks, host).await?)
        };
        self.process.run_service("freshet-cache", service).await
    }
}

/// The flags of `freshet fetcher`.
#[derive(clap::Args)]
pub struct FetcherArgs {
    /// The address on which to serve gRPC
    #[arg(long, env = "FRESHET_LISTEN", default_value = FETCHER_ADDRESS, value_name = "ADDR")]
    listen: SocketAddr,

    #[command(flatten)]
    cache: CacheClientArgs,

    #[command(flatten)]
    listener: listen::Args,

    #[command(flatten)]
    process: process::Args,

    #[command(flatten)]
    fetcher: freshet_fetcher::Args,

    #[command(flatten)]
    clones: freshet_fetcher::CloneArgs,

    #[command(flatten)]
    unpack: flag::UnpackArgs,
}

impl FetcherArgs {
    /// Runs the service until a signal stops it.
    pub async fn run(self) -> Result<()> {
        let service = async |host| {
            let listener = self.listener.bind(self.listen, self.cache.security.insecure).await?;
            Ok(freshet_fetcher::serve_with_clones(
                self.fetcher,
                self.clones,
                &self.unpack,
                self.cache.replicas(&self.cache.cache_url, &host).await?,
                listener,
                host,
            )
            .await?)
        };
        self.process.run_service("freshet-fetcher", service).await
    }
}

/// The flags of `freshet reconciler`.
#[derive(clap::Args)]
pub struct ReconcilerArgs {
    /// The addresses of the fetchers, separated by commas. If a host name resolves to several IP
    /// addresses, each is one replica. The sources are divided among the replicas
    #[arg(long, env = "FRESHET_FETCHER_URL", default_value = FETCHER_ADDRESS, value_name = "URL", value_delimiter = ',', num_args = 1..)]
    fetcher_url: Vec<ServiceUrl>,

    /// Address ranges to allow for the cluster in a Component's `spec.kubeConfig`. Without this
    /// flag, loopback and link-local addresses are refused, and also private addresses for a
    /// Component outside the trusted namespaces
    #[arg(long, env = "FRESHET_ALLOW_CIDR", value_name = "CIDR", value_delimiter = ',', value_parser = address_guard::parse_cidr)]
    allow_cidr: Vec<address_guard::IpNet>,

    #[command(flatten)]
    cache: CacheClientArgs,

    #[command(flatten)]
    process: process::Args,

    #[command(flatten)]
    reconciler: freshet_reconciler::Args,

    #[command(flatten)]
    budgets: freshet_reconciler::BudgetArgs,
}

impl ReconcilerArgs {
    /// Runs the service until a signal stops it.
    pub async fn run(self) -> Result<()> {
        let service = async |host| {
            let caches = self.cache.replicas(&self.cache.cache_url, &host).await?;
            let fetchers = self.cache.replicas(&self.fetcher_url, &host).await?;
            let cluster = Cluster::from_environment(None, None).await?;
            Box::pin(freshet_reconciler::run_with_budgets(
                self.reconciler,
                self.budgets,
                cluster,
                Outside { caches, fetchers, allowed: self.allow_cidr },
                host,
            ))
            .await;
            Ok(())
        };
        self.process.run_service("freshet-reconciler", service).await
    }
}
