//! `freshet run`: the three services in one process.
//!
//! The services call each other by gRPC, as they do in a cluster, on private loopback listeners.
//! Before they start, the CRDs and the objects of `-f` are applied.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use freshet_apply::{Cluster, Resource};
use freshet_cache::store::{Embedded, Redis, RedisArgs, Store};
use freshet_manifest::{Object, Stage};
use freshet_ops::cache::DEFAULT_ADDRESS as CACHE_ADDRESS;
use freshet_ops::spec::own_resource;
use freshet_proto::{Replicas, ServiceUrl};
use freshet_reconciler::Outside;
use freshet_service::ServiceHost;
use freshet_service::dial::Dialer;
use freshet_service::listen::{self, Listener};
use serde::de::IgnoredAny;

use crate::services::InsecureArgs;
use crate::{input, process};

/// The flags of `freshet run`.
#[derive(clap::Args)]
pub struct Args {
    /// A file with Components, ComponentSets or Notifiers to apply at startup, and the Secrets and
    /// ConfigMaps that they refer to. Use - for standard input
    #[arg(short, long, env = "FRESHET_FILENAME", value_name = "FILE")]
    filename: Option<PathBuf>,

    /// The kubeconfig context to use [default: the current context]
    #[arg(long, env = "FRESHET_CONTEXT")]
    context: Option<String>,

    /// The address on which to serve the cache's gRPC API
    #[arg(long, env = "FRESHET_LISTEN", default_value = CACHE_ADDRESS, value_name = "ADDR")]
    listen: SocketAddr,

    #[command(flatten)]
    security: InsecureArgs,

    /// The folder where the cache stores its data [default: ~/.cache/freshet/store]
    #[arg(long, env = "FRESHET_DATA_DIR", value_name = "DIR", conflicts_with = "redis_url")]
    data_dir: Option<PathBuf>,

    /// Store the cache's data in the Redis server at this URL, instead of in --data-dir
    #[arg(long, env = "FRESHET_REDIS_URL", hide_env_values = true, value_name = "URL")]
    redis_url: Option<String>,

    #[command(flatten)]
    redis: RedisArgs,

    #[command(flatten)]
    listener: listen::Args,

    #[command(flatten)]
    process: process::Args,

    #[command(flatten)]
    cache: freshet_cache::Args,

    #[command(flatten)]
    fetcher: freshet_fetcher::Args,

    #[command(flatten)]
    clones: freshet_fetcher::CloneArgs,

    #[command(flatten)]
    reconciler: freshet_reconciler::Args,

    #[command(flatten)]
    budgets: freshet_reconciler::BudgetArgs,
}

impl Args {
    /// Runs the services until a signal stops them.
    pub async fn run(mut self) -> Result<()> {
        self.fetcher.web.allow_loopback();
        let namespace = &self.reconciler.namespace;
        let objects = self
            .filename
            .as_ref()
            .map(|path| input::read_own_objects(path, namespace))
            .transpose()?;
        self.process
            .run_service("freshet", async |host| {
                Box::pin(self.serve(objects.unwrap_or_default(), host)).await
            })
            .await
    }

    async fn serve(&self, objects: Vec<Object>, host: ServiceHost) -> Result<()> {
        // Every flag is checked before anything is written to the cluster.
        let cluster = Cluster::from_environment(None, self.context.clone()).await?;
        let store = self.open_store()?;
        let public = self.listener.bind(self.listen, self.security.insecure).await?;
        let webhooks =
            self.listener.bind_http(self.cache.webhook_listen, self.security.insecure).await?;
        let (cache_listener, cache) = private_listener().await?;
        let (fetcher_listener, fetcher) = private_listener().await?;

        let Some(installed) = host.shutdown().run_until_cancelled(install(&cluster, objects)).await
        else {
            return Ok(());
        };
        installed.with_context(|| format!("cluster {}", cluster.url()))?;

        tokio::try_join!(
            freshet_cache::serve(
                self.cache.clone(),
                store,
                vec![public, cache_listener],
                webhooks,
                host.clone()
            ),
            freshet_fetcher::serve_with_clones(
                self.fetcher.clone(),
                self.clones.clone(),
                &self.reconciler.limits.unpack,
                cache.clone(),
                fetcher_listener,
                host.clone()
            ),
            async {
                Box::pin(freshet_reconciler::run_with_budgets(
                    self.reconciler.clone(),
                    self.budgets.clone(),
                    cluster,
                    Outside {
                        caches: cache.clone(),
                        fetchers: fetcher,
                        allowed: self.fetcher.web.allow_cidr.clone(),
                    },
                    host.clone(),
                ))
                .await;
                Ok(())
            },
        )?;
        Ok(())
    }

    fn open_store(&self) -> Result<Arc<dyn Store>> {
        if let Some(url) = &self.redis_url {
            return Ok(Arc::new(Redis::new(url, &self.redis, self.cache.log_length)?));
        }
        let caches =
            std::env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let default = caches
            .or_else(|| Some(std::env::home_dir()?.join(".cache")))
            .map(|path| path.join("freshet/store"));
        let folder = self
            .data_dir
            .clone()
            .or(default)
            .context("cannot find a home directory for the cache's data; pass --data-dir")?;
        Ok(Arc::new(
            Embedded::open(&folder, self.cache.log_length).context("cannot use --data-dir")?,
        ))
    }
}

/// A listener that only this process can call, whatever `--listen` and the TLS flags say.
async fn private_listener() -> Result<(Listener, Replicas)> {
    let (listener, token) = Listener::private().await?;
    let url: ServiceUrl = listener.address()?.to_string().parse()?;
    Ok((listener, Replicas::single(url.with_dialer(Dialer::with_token(&token)?))))
}

/// Applies the CRDs and `objects`, and creates their namespaces.
async fn install(cluster: &Cluster, mut objects: Vec<Object>) -> Result<()> {
    let client = cluster.client();
    for crd in freshet_api::crds() {
        let name = crd["metadata"]["name"].as_str().unwrap_or_default();
        let failure = || format!("cannot install the CRD {name}");
        let path = Resource::CRDS.object(None, name);
        client.apply::<IgnoredAny>(&path, &crd).await.with_context(failure)?;
        client.await_established(name).await.with_context(failure)?;
    }

    objects.sort_by_key(Stage::of);
    for object in objects {
        let id = object.id().clone();
        if let Some(namespace) = &id.namespace {
            cluster
                .ensure_namespace(namespace)
                .await
                .with_context(|| format!("cannot create Namespace {namespace}"))?;
        }
        // Discovery may not list the CRD yet.
        let known = own_resource(&object);
        cluster
            .apply_unowned(object, known)
            .await
            .with_context(|| format!("cannot create {id}"))?;
        tracing::info!("applied {id}");
    }
    Ok(())
}
