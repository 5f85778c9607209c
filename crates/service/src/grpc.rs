//! A gRPC server with TLS, tokens, health checks, reflection, keep-alive and graceful shutdown.
//!
//! Describe the service with a [`Service`], and serve it on a [`Listener`].

use std::convert::Infallible;
use std::pin::Pin;
use std::time::Duration;

use futures::{Stream, StreamExt};
use rustls::ServerConfig;
use tokio::net::TcpListener;
use tonic::Status;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::Router;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::auth::{self, Authorizer, Rights};
use crate::listen::{self, Listener};
use crate::reload::{self, Reloaded};
use crate::{ReadinessGate, ServiceHost};

/// A silent peer is pinged after this long, and disconnected after the same time again. So other
/// replicas take over from a frozen service after twice this time.
pub const KEEP_ALIVE: Duration = Duration::from_secs(4);

const HTTP_TIMEOUT: Duration = Duration::from_secs(10);

/// The response of a server-streaming method.
pub type ResponseStream<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;

/// Why a server could not start, or stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The descriptors cannot be decoded.
    #[error("cannot set up gRPC reflection")]
    Reflection(#[from] tonic_reflection::server::Error),
    /// The HTTP/2 server failed.
    #[error("the gRPC server failed")]
    Transport(#[from] tonic::transport::Error),
    /// A file with a certificate or a secret cannot be used.
    #[error(transparent)]
    File(#[from] reload::Error),
}

/// A gRPC service and the settings for serving it.
pub struct Service {
    /// The full name, such as `freshet.v1.CacheService`.
    pub name: &'static str,
    /// The generated server.
    pub routes: Routes,
    /// Which roles may call each method. Health checks and reflection need no token.
    pub rights: Rights,
    /// An encoded `FileDescriptorSet`, for reflection.
    pub descriptors: &'static [u8],
    /// `grpc.health.v1` reports `SERVING` while this gate is open.
    pub serving: ReadinessGate,
}

impl Service {
    /// Serves until the host shuts down and the calls under way have ended.
    pub async fn serve(&self, listener: Listener, host: &ServiceHost) -> Result<(), Error> {
        let Listener { socket, tls, tokens } = listener;
        if let Ok(address) = socket.local_addr() {
            tracing::info!(%address, tls = tls.is_some(), tokens = tokens.is_some(), "serving {}", self.name);
        }
        let mut routes = self.routes.clone().into_axum_router();
        if let Some(tokens) = tokens {
            let authorizer =
                Authorizer { tokens, rights: self.rights, refusals: host.refusals.clone() };
            routes = routes
                .route_layer(axum::middleware::from_fn_with_state(authorizer, auth::require_token));
        }
        let (reporter, health) = tonic_health::server::health_reporter();
        host.spawn(report_health(reporter, self.name, self.serving.clone(), host.clone()));
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(self.descriptors)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .with_service_name(self.name)
                .with_service_name("grpc.health.v1.Health")
        };
        let server = Server::builder()
            .http2_keepalive_interval(Some(KEEP_ALIVE))
            .http2_keepalive_timeout(Some(KEEP_ALIVE))
            .add_routes(routes.into())
            .add_service(health)
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?);
        run(server, socket, tls, host).await
    }
}

/// Serves HTTP/1.1 and HTTP/2 routes with the listener's TLS. It checks no token.
pub async fn serve_http(
    routes: axum::Router,
    Listener { socket, tls, .. }: Listener,
    host: &ServiceHost,
) -> Result<(), Error> {
    run(
        Server::builder().accept_http1(true).timeout(HTTP_TIMEOUT).add_routes(routes.into()),
        socket,
        tls,
        host,
    )
    .await
}

async fn run(
    server: Router,
    socket: TcpListener,
    tls: Option<Reloaded<ServerConfig>>,
    host: &ServiceHost,
) -> Result<(), Error> {
    let (connections, stop) = (listen::connections(socket), host.shutdown().cancelled());
    Ok(match tls {
        None => {
            server.serve_with_incoming_shutdown(connections.map(Ok::<_, Infallible>), stop).await
        }
        Some(config) => {
            server
                .serve_with_incoming_shutdown(
                    listen::with_tls(connections, config).map(Ok::<_, Infallible>),
                    stop,
                )
                .await
        }
    }?)
}

async fn report_health(
    reporter: HealthReporter,
    name: &str,
    serving: ReadinessGate,
    host: ServiceHost,
) {
    let mut serving = serving.subscribe();
    loop {
        let is_draining = host.draining().is_cancelled();
        let open = *serving.borrow_and_update() && !is_draining;
        let status = if open { ServingStatus::Serving } else { ServingStatus::NotServing };
        reporter.set_service_status("", status).await;
        reporter.set_service_status(name, status).await;
        if is_draining
            || matches!(host.draining().run_until_cancelled(serving.changed()).await, Some(Err(_)))
        {
            return;
        }
    }
}

/// The status for a call that is refused or interrupted because the process is stopping.
pub fn shutting_down() -> Status {
    Status::unavailable("the server is shutting down")
}

/// Ends an endless response stream at shutdown. The server would otherwise wait for that stream.
pub fn until_shutdown<T: Send + 'static>(
    stream: impl Stream<Item = Result<T, Status>> + Send + 'static,
    host: &ServiceHost,
) -> ResponseStream<T> {
    let shutdown = host.shutdown().clone();
    let stream = stream.take_until(shutdown.clone().cancelled_owned());
    let last_message =
        futures::stream::once(async move { shutdown.is_cancelled().then(|| Err(shutting_down())) });
    Box::pin(stream.chain(last_message.filter_map(std::future::ready)))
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
