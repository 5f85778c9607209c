//! The cache: blobs by digest, a head for each source, and one ordered log of changes.
//!
//! Nothing here is the only copy of anything. The store may be emptied or rewound at any moment,
//! and the epoch tells every client that it was.

mod blobs;
mod fetchers;
mod heads;
mod invalidate;
mod push;
mod retention;
mod rpc;
mod service;
pub mod store;
mod tail;
mod watch;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use freshet_proto::v1::cache_service_server::{CacheServiceServer, SERVICE_NAME};
use freshet_service::listen::Listener;
use freshet_service::{ServiceHost, flag, grpc};
use tonic::service::Routes;

use crate::blobs::Blobs;
use crate::fetchers::Fetchers;
use crate::heads::Heads;
use crate::store::Store;
use crate::tail::Tail;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Cache")]
#[group(id = "cache")]
pub struct Args {
    /// How long a source that nobody tracks, and a blob that nothing uses, is kept
    #[arg(long, env = "FRESHET_RETENTION", default_value = "24h", value_name = "DURATION", value_parser = flag::duration)]
    pub retention: Duration,

    /// How many revisions of each source are kept
    #[arg(long, env = "FRESHET_KEEP_REVISIONS", default_value_t = 10, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub keep_revisions: u16,

    /// How many changes the log holds for subscribers that resume
    #[arg(long, env = "FRESHET_LOG_LENGTH", default_value_t = 10_000, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..=10_000_000))]
    pub log_length: u64,

    /// How often an idle Watch gets a bookmark
    #[arg(long, env = "FRESHET_BOOKMARK_INTERVAL", default_value = "10s", value_name = "DURATION", value_parser = flag::duration)]
    pub bookmark_interval: Duration,

    /// How long a subscriber may take nothing before it is cut off
    #[arg(long, env = "FRESHET_SUBSCRIBER_TIMEOUT", default_value = "30s", value_name = "DURATION", value_parser = flag::duration)]
    pub subscriber_timeout: Duration,

    /// Become ready only once a fetcher has attached, so that a new replica gets no invalidation before
    #[arg(long, env = "FRESHET_AWAIT_FETCHER")]
    pub await_fetcher: bool,

    /// The largest blob that may be published
    #[arg(long, env = "FRESHET_MAX_BLOB_SIZE", default_value = "256MiB", value_name = "SIZE", value_parser = flag::size)]
    pub max_blob_size: usize,

    /// Where to receive webhooks, over HTTP, and with --tls-cert over HTTPS [default: nowhere]
    #[arg(
        long,
        env = "FRESHET_WEBHOOK_LISTEN",
        value_name = "ADDR",
        requires = "webhook_secret_file"
    )]
    pub webhook_listen: Option<SocketAddr>,

    /// The secrets that a webhook must prove one of, one on each line
    #[arg(
        long,
        env = "FRESHET_WEBHOOK_SECRET_FILE",
        value_name = "FILE",
        requires = "webhook_listen"
    )]
    pub webhook_secret_file: Option<PathBuf>,
}

/// Serves `CacheService` on each listener until the host shuts down.
pub async fn serve(
    args: Args,
    store: Arc<dyn Store>,
    listeners: Vec<Listener>,
    webhooks: Option<Listener>,
    host: ServiceHost,
) -> Result<(), grpc::Error> {
    let serving = host.readiness_gate("store");
    let blobs = Blobs::new(store.clone(), args.retention);
    let heads = Heads::new(store.clone(), blobs.clone(), args.keep_revisions.into());
    let fetchers = Fetchers::default();
    let tail = Tail::new(store.clone());
    host.spawn(tail.clone().follow(serving.clone()));
    host.spawn(retention::run(store.clone(), blobs.clone(), fetchers.clone(), args.retention));

    let push = args
        .webhook_secret_file
        .clone()
        .map(|file| push::routes(file, fetchers.clone(), &host))
        .transpose()?;
    let push = async {
        match push.zip(webhooks) {
            Some((routes, listener)) => grpc::serve_http(routes, listener, &host).await,
            None => Ok(()),
        }
    };
    let publishes = host.metrics().outcomes("freshet_publishes", "Publish calls, by what they did");
    let has_had_fetcher = args.await_fetcher.then(|| host.readiness_gate("a fetcher"));
    let cache = service::Cache {
        has_had_fetcher,
        args,
        store,
        blobs,
        heads,
        fetchers,
        tail,
        publishes,
        host: host.clone(),
    };
    let service = grpc::Service {
        name: SERVICE_NAME,
        routes: Routes::new(CacheServiceServer::new(cache)),
        rights: rpc::RIGHTS,
        descriptors: freshet_proto::DESCRIPTORS,
        serving,
    };
    let calls = futures::future::try_join_all(
        listeners.into_iter().map(|listener| service.serve(listener, &host)),
    );
    tokio::try_join!(calls, push).map(drop)
}
