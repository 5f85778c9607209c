//! The cache: blobs by digest, a head for each source, and one ordered log of changes.
//!
//! A *blob* is the bytes of a source. A source's *head* names the blob that its origin held at the
//! last fetch. Fetchers publish heads, and reconcilers watch the log of changes to heads.
//!
//! The cache never has the only copy of anything. Its [`store`] may be emptied or rewound at any
//! moment. The *epoch* then changes, which tells every client to start again.

#![warn(missing_docs)]

mod args;
mod blobs;
mod fetchers;
mod heads;
mod incoming;
mod invalidate;
mod log_reader;
mod page;
mod retention;
mod rpc;
mod selector;
mod service;
pub mod store;
mod watch;
mod webhooks;

use std::sync::Arc;

use freshet_proto::v1::cache_service_server::{CacheServiceServer, SERVICE_NAME};
use freshet_service::listen::Listener;
use freshet_service::metrics::catalog::PUBLISHES;
use freshet_service::{ServiceHost, grpc};
use tonic::service::Routes;

pub use crate::args::Args;
use crate::blobs::Blobs;
use crate::fetchers::Fetchers;
use crate::heads::Heads;
use crate::log_reader::LogReader;
use crate::store::Store;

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
    let log_reader = LogReader::new(store.clone());
    host.spawn(log_reader.clone().follow(serving.clone()));
    host.spawn(retention::run(store.clone(), blobs.clone(), fetchers.clone(), args.retention));

    let webhook_routes = args
        .webhook_secret_file
        .clone()
        .map(|file| webhooks::routes(file, fetchers.clone(), &host))
        .transpose()?;
    let receiver = async {
        match webhook_routes.zip(webhooks) {
            Some((routes, listener)) => grpc::serve_http(routes, listener, &host).await,
            None => Ok(()),
        }
    };
    let publishes = host.metrics().outcomes(PUBLISHES.name, PUBLISHES.help);
    let has_had_fetcher = args.await_fetcher.then(|| host.readiness_gate("a fetcher"));
    let cache = service::Cache {
        has_had_fetcher,
        args,
        store,
        blobs,
        heads,
        fetchers,
        log_reader,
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
    tokio::try_join!(calls, receiver).map(drop)
}
