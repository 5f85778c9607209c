//! The admin port: the liveness probe, the readiness probe and Prometheus metrics.

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::net::TcpListener;

use super::ServiceHost;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const PANICKED: &str = "a background task panicked\n";

pub async fn serve(listener: TcpListener, host: ServiceHost) {
    let routes = Router::new()
        .route("/healthz", get(async |State(host)| live(&host)))
        .route("/readyz", get(async |State(host)| ready(&host)))
        .route("/metrics", get(async |State(host)| metrics(&host)))
        .with_state(host);
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!(%error, "the admin port stopped");
    }
}

fn live(host: &ServiceHost) -> (StatusCode, String) {
    if host.has_panicked() {
        (StatusCode::INTERNAL_SERVER_ERROR, PANICKED.into())
    } else {
        (StatusCode::OK, "ok\n".into())
    }
}

fn ready(host: &ServiceHost) -> (StatusCode, String) {
    let waiting = host.waiting_for();
    if host.draining().is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n".into())
    } else if host.has_panicked() {
        (StatusCode::SERVICE_UNAVAILABLE, PANICKED.into())
    } else if waiting.is_empty() {
        (StatusCode::OK, "ok\n".into())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, format!("waiting for: {}\n", waiting.join(", ")))
    }
}

fn metrics(host: &ServiceHost) -> Result<impl IntoResponse + use<>, StatusCode> {
    let text = host.metrics().encode().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_task_that_panics_fails_both_probes() {
        let host = ServiceHost::default();
        host.readiness_gate("store").set(true);
        host.spawn(async {});
        tokio::task::yield_now().await;
        assert_eq!((live(&host).0, ready(&host).0), (StatusCode::OK, StatusCode::OK));

        host.spawn(async { panic!("a bug") });
        tokio::task::yield_now().await;
        assert_eq!(live(&host), (StatusCode::INTERNAL_SERVER_ERROR, PANICKED.into()));
        assert_eq!(ready(&host), (StatusCode::SERVICE_UNAVAILABLE, PANICKED.into()));
    }
}
