//! A gRPC server with health, reflection, keep-alive and shutdown.

use std::pin::Pin;
use std::time::Duration;

use futures::{Stream, StreamExt};
use tokio::net::TcpListener;
use tonic::Status;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;

use crate::{Gate, Host};

/// A silent peer is pinged after this long, and given up after as long again.
pub const KEEP_ALIVE: Duration = Duration::from_secs(10);

pub type ResponseStream<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot set up gRPC reflection")]
    Reflection(#[from] tonic_reflection::server::Error),
    #[error("the gRPC server failed")]
    Transport(#[from] tonic::transport::Error),
}

pub struct Service {
    /// The full name, as `freshet.v1.CacheService`.
    pub name: &'static str,
    pub routes: Routes,
    /// An encoded `FileDescriptorSet`, for reflection.
    pub descriptors: &'static [u8],
    /// What `grpc.health.v1` reports.
    pub serving: Gate,
}

/// Serves until the host shuts down and the calls under way have ended.
pub async fn serve(service: Service, listener: TcpListener, host: &Host) -> Result<(), Error> {
    let Service { name, routes, descriptors, serving } = service;
    let (reporter, health) = tonic_health::server::health_reporter();
    let mut serving = serving.subscribe();
    host.spawn(async move {
        loop {
            let open = *serving.borrow_and_update();
            let status = if open { ServingStatus::Serving } else { ServingStatus::NotServing };
            reporter.set_service_status("", status).await;
            reporter.set_service_status(name, status).await;
            if serving.changed().await.is_err() {
                break;
            }
        }
    });
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(descriptors)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .with_service_name(name)
            .with_service_name("grpc.health.v1.Health")
    };
    if let Ok(address) = listener.local_addr() {
        tracing::info!(%address, "serving {name}");
    }
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    Server::builder()
        .http2_keepalive_interval(Some(KEEP_ALIVE))
        .http2_keepalive_timeout(Some(KEEP_ALIVE))
        .add_routes(routes)
        .add_service(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .serve_with_incoming_shutdown(incoming, host.shutdown().cancelled())
        .await?;
    Ok(())
}

/// Ends an endless response at shutdown, which would otherwise wait for it.
pub fn until_shutdown<T: Send + 'static>(
    stream: impl Stream<Item = Result<T, Status>> + Send + 'static,
    host: &Host,
) -> ResponseStream<T> {
    let shutdown = host.shutdown().clone();
    let stream = stream.take_until(shutdown.clone().cancelled_owned());
    let farewell = futures::stream::once(async move {
        shutdown.is_cancelled().then(|| Err(Status::unavailable("the server is shutting down")))
    });
    Box::pin(stream.chain(farewell.filter_map(std::future::ready)))
}

/// The time that the caller allows, from its `grpc-timeout` header.
pub fn timeout_of<T>(request: &tonic::Request<T>) -> Option<Duration> {
    let header = request.metadata().get("grpc-timeout")?.to_str().ok()?;
    let (count, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_hours(1),
        "M" => Duration::from_mins(1),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(count.parse().ok()?)
}
