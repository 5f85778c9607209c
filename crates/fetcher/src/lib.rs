//! The fetcher: polls the sources that reconcilers track, and publishes to the cache.
//!
//! It stores nothing. Each source has a task of its own, so a slow origin delays no other.

mod error;
mod fetch;
mod inbox;
mod metrics;
mod origin;
mod pace;
mod poller;
mod schedule;
mod service;
mod session;
mod sources;
mod web;

use std::time::Duration;

use bytes::Bytes;
use freshet_proto::v1::fetcher_service_server::{FetcherServiceServer, SERVICE_NAME};
use freshet_proto::{CacheClient, Replicas, v1};
use freshet_service::auth::Role;
use freshet_service::flag::UnpackArgs;
use freshet_service::listen::Listener;
use freshet_service::{ServiceHost, flag, grpc};
use tonic::service::Routes;

use crate::origin::{Memory, Origins};
pub use crate::web::WebArgs;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Fetcher")]
#[group(id = "fetcher")]
pub struct Args {
    #[command(flatten)]
    pub web: WebArgs,

    /// How often a source is downloaded whatever its validators say
    #[arg(long, env = "FRESHET_REFETCH_INTERVAL", default_value = "1h", value_name = "DURATION", value_parser = flag::duration)]
    pub refetch_interval: Duration,

    /// The shortest interval at which any source is polled
    #[arg(long, env = "FRESHET_MIN_INTERVAL", default_value = "1s", value_name = "DURATION", value_parser = flag::duration)]
    pub min_interval: Duration,

    /// How many polls of one host may begin in a second. An invalidation does not wait
    #[arg(long, env = "FRESHET_MAX_POLL_RATE", default_value_t = 100, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_poll_rate: u32,
}

/// Serves `FetcherService` until the host shuts down.
pub async fn serve(
    args: Args,
    unpack: &UnpackArgs,
    caches: Replicas,
    listener: Listener,
    host: ServiceHost,
) -> Result<(), grpc::Error> {
    let context = poller::Context {
        origins: Origins::new(args.web.clone(), unpack),
        cache: CacheClient::with_replicas(caches.clone()),
        pace: pace::Pace::new(args.max_poll_rate),
        meters: metrics::Meters::new(host.metrics()),
        args,
    };
    let sources = sources::Sources::new(context, host.clone());
    metrics::show_ages(host.metrics(), sources.clone());
    let serving = host.readiness_gate("cache session");
    host.spawn(session::run(caches, sources.clone(), serving.clone(), host.clone()));
    let service = grpc::Service {
        name: SERVICE_NAME,
        routes: Routes::new(FetcherServiceServer::new(service::Fetcher {
            instance: rand::random(),
            attached: serving.clone(),
            sources,
            host: host.clone(),
        })),
        rights: &[("Track", &[Role::Reconciler])],
        descriptors: freshet_proto::DESCRIPTORS,
        serving,
    };
    service.serve(listener, &host).await
}

/// Downloads a source's blob once, with no cache.
pub async fn download(
    args: WebArgs,
    unpack: &UnpackArgs,
    source: &v1::Source,
) -> Result<(Bytes, String), v1::Failure> {
    let download = Origins::new(args, unpack).fetch(source, &Memory::default(), None).await?;
    let download = download.ok_or_else(error::Error::unasked)?;
    Ok((download.content, download.version))
}
