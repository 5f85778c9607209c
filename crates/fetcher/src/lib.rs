//! The fetcher: polls the sources that reconcilers track, and publishes their bytes to the cache.
//!
//! The fetcher stores only clones of repositories and buckets, and running downloads, and can lose both at
//! any time. Each source has a task of its own, so a slow origin delays no small source.
//!
//! A source passes through these modules:
//!
//! 1. `service` receives the source on a reconciler's `Track` stream.
//! 2. `sources` starts one `poller` for it, however many streams track it.
//! 3. The poller waits until its `schedule` is due, or until a request arrives in its `inbox`. An
//!    invalidation arrives there from the cache, through `session`.
//! 4. `fetch` asks the `origin` over `web`, after a `login` if that needs one, and publishes the result.

#![warn(missing_docs)]

mod args;
mod blocking;
mod downloader;
mod error;
mod fetch;
mod inbox;
mod login;
mod metrics;
mod origin;
mod poller;
mod rate_limit;
mod schedule;
mod service;
mod session;
mod sources;
mod web;

use bytes::Bytes;
use freshet_proto::v1::fetcher_service_server::{FetcherServiceServer, SERVICE_NAME};
use freshet_proto::{CacheClient, Replicas, v1};
use freshet_service::auth::Role;
use freshet_service::flag::UnpackArgs;
use freshet_service::listen::Listener;
use freshet_service::{ServiceHost, grpc};
use tonic::service::Routes;

pub use crate::args::{Args, CloneArgs};
pub use crate::downloader::{Downloaded, Downloader};
use crate::origin::{Clones, OriginClients};
use crate::web::Spool;
pub use crate::web::WebArgs;

/// Calls [`serve_with_clones`] with the default [`CloneArgs`].
pub async fn serve(
    args: Args,
    unpack: &UnpackArgs,
    caches: Replicas,
    listener: Listener,
    host: ServiceHost,
) -> Result<(), grpc::Error> {
    serve_with_clones(args, CloneArgs::default(), unpack, caches, listener, host).await
}

/// Serves `FetcherService` until the host shuts down.
pub async fn serve_with_clones(
    args: Args,
    clones: CloneArgs,
    unpack: &UnpackArgs,
    caches: Replicas,
    listener: Listener,
    host: ServiceHost,
) -> Result<(), grpc::Error> {
    let spool = Spool::for_service(clones.clone_dir.clone(), unpack.max_unpacked_size);
    let clones = Clones::new(clones.clone_dir, clones.max_clone_disk as u64);
    let context = poller::PollerContext {
        clients: OriginClients::new(args.web.clone(), unpack, clones, spool),
        cache: CacheClient::with_replicas(caches.clone()),
        rate_limiter: rate_limit::PollRateLimiter::new(args.max_poll_rate),
        metrics: metrics::FetchMetrics::new(host.metrics()),
        args,
    };
    let sources = sources::Sources::new(context, host.clone());
    sources::register_gauges(host.metrics(), sources.clone());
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

/// Downloads a source once, without a cache. Returns the blob and the origin's name for its
/// version. To download several sources, use one [`Downloader`].
pub async fn download(
    args: WebArgs,
    unpack: &UnpackArgs,
    source: &v1::Source,
) -> Result<(Bytes, String), v1::Failure> {
    let Downloaded { blob, version, .. } = Downloader::new(args, unpack).download(source).await?;
    Ok((blob, version))
}
