use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::net::TcpListener;

use crate::Host;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn serve(listener: TcpListener, host: Host) {
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(async |State(host)| ready(&host)))
        .route("/metrics", get(async |State(host)| metrics(&host)))
        .with_state(host);
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!(%error, "the admin port stopped");
    }
}

fn ready(host: &Host) -> (StatusCode, String) {
    let waiting = host.waiting_for();
    if host.draining().is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n".into())
    } else if waiting.is_empty() {
        (StatusCode::OK, "ok\n".into())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, format!("waiting for: {}\n", waiting.join(", ")))
    }
}

fn metrics(host: &Host) -> Result<impl IntoResponse + use<>, StatusCode> {
    let text = host.metrics().encode().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], text))
}
