//! The exporter that the standard `OTEL_*` variables describe.
//!
//! The library reads the endpoint, the headers, the timeout and the compression. It does not choose
//! the protocol or read the certificates.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::Uri;
use opentelemetry_otlp::{Protocol, WithExportConfig, WithHttpConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::{OTelSdkError, OTelSdkResult};
use opentelemetry_sdk::trace::{SpanData, SpanExporter};
use tokio::runtime::Handle;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use super::variable;
use crate::metrics::catalog::SPANS;
use crate::metrics::{Metrics, Outcomes};
use crate::with_causes;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// The `OTEL_*` variables cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot export traces as the OTEL_* variables say: {0}")]
pub struct Error(String);

fn invalid(error: impl std::error::Error + 'static) -> Error {
    Error(with_causes(&error))
}

#[derive(Debug)]
pub struct Exporter {
    inner: Arc<opentelemetry_otlp::SpanExporter>,
    runtime: Handle,
    /// The endpoint's query, to remove from the library's errors. It may hold a credential.
    query: Option<String>,
    is_failing: AtomicBool,
    spans: Outcomes,
}

impl Exporter {
    /// `None` if no endpoint is set, or exporting is turned off.
    pub fn from_environment(metrics: &Metrics) -> Result<Option<Self>, Error> {
        let is = |name, word| variable(name).is_some_and(|value| value.eq_ignore_ascii_case(word));
        let is_off = is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none");
        let Some(endpoint) = setting("ENDPOINT").filter(|_| !is_off) else { return Ok(None) };
        let endpoint = parse_endpoint(&endpoint)?;
        let builder = opentelemetry_otlp::SpanExporter::builder();
        let inner = match protocol(setting("PROTOCOL").as_deref(), &endpoint)? {
            Protocol::Grpc => builder
                .with_tonic()
                .with_protocol(Protocol::Grpc)
                .with_tls_config(grpc_tls(&endpoint)?)
                .build(),
            http => builder
                .with_http()
                .with_protocol(http)
                .with_http_client(http_client(&endpoint)?)
                .build(),
        };
        Ok(Some(Self {
            inner: inner.map_err(invalid)?.into(),
            runtime: Handle::current(),
            query: endpoint.query().filter(|query| !query.is_empty()).map(str::to_owned),
            is_failing: AtomicBool::new(false),
            spans: metrics.outcomes(SPANS.name, SPANS.help),
        }))
    }
}

impl SpanExporter for Exporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        // The SDK calls this on a thread without a runtime, but the clients need a runtime.
        let (inner, count) = (self.inner.clone(), batch.len());
        let result = self.runtime.spawn(async move { inner.export(batch).await }).await;
        let result = result.unwrap_or(Err(OTelSdkError::AlreadyShutdown)).map_err(|error| {
            let text = error.to_string();
            self.query.iter().fold(text, |text, query| text.replace(query, "…"))
        });
        self.spans.count(if result.is_ok() { "Exported" } else { "Lost" }, count);
        match (self.is_failing.swap(result.is_err(), Ordering::Relaxed), &result) {
            (false, Err(why)) => {
                tracing::warn!("spans are lost until the collector takes them: {why}");
            }
            (true, Ok(())) => tracing::info!("the collector takes spans again"),
            _ => {}
        }
        result.map_err(OTelSdkError::InternalFailure)
    }

    fn set_resource(&mut self, resource: &Resource) {
        // `inner` is shared only during an export, and this call comes before the first export.
        if let Some(inner) = Arc::get_mut(&mut self.inner) {
            inner.set_resource(resource);
        }
    }
}

/// Reads the variable for traces, or else the variable for all signals.
fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn parse_endpoint(text: &str) -> Result<Uri, Error> {
    let is_valid = |uri: &Uri| {
        matches!(uri.scheme_str(), None | Some("http" | "https"))
            && uri.authority().is_some_and(|authority| !authority.as_str().contains('@'))
    };
    let advice = "the endpoint must be a URL such as http://collector:4317; credentials go in OTEL_EXPORTER_OTLP_HEADERS";
    text.parse().ok().filter(is_valid).ok_or_else(|| Error(advice.into()))
}

/// The named protocol. The default is gRPC, unless the endpoint has port 4318 or a path.
fn protocol(named: Option<&str>, endpoint: &Uri) -> Result<Protocol, Error> {
    let looks_like_http = endpoint.port_u16() == Some(4318) || endpoint.path().len() > 1;
    match named {
        Some("http/protobuf") => Ok(Protocol::HttpBinary),
        None if looks_like_http => Ok(Protocol::HttpBinary),
        Some("grpc") | None => Ok(Protocol::Grpc),
        Some(other) => {
            Err(Error(format!("the protocol must be grpc or http/protobuf, not {other}")))
        }
    }
}

fn file(name: &str) -> Result<Option<Vec<u8>>, Error> {
    let read =
        |path| std::fs::read(&path).map_err(|error| Error(format!("cannot read {path}: {error}")));
    setting(name).map(read).transpose()
}

/// The client certificate and its key.
fn identity() -> Result<Option<[Vec<u8>; 2]>, Error> {
    match (file("CLIENT_CERTIFICATE")?, file("CLIENT_KEY")?) {
        (Some(certificate), Some(key)) => Ok(Some([certificate, key])),
        (None, None) => Ok(None),
        _ => Err(Error("a client certificate and its key go together".into())),
    }
}

fn is_plain(endpoint: &Uri) -> bool {
    endpoint.scheme_str() == Some("http")
}

fn grpc_tls(endpoint: &Uri) -> Result<ClientTlsConfig, Error> {
    let mut config = ClientTlsConfig::new();
    config = match file("CERTIFICATE")? {
        Some(authority) => config.ca_certificate(Certificate::from_pem(authority)),
        None if is_plain(endpoint) => config,
        None => config.with_native_roots(),
    };
    if let Some([certificate, key]) = identity()? {
        config = config.identity(Identity::from_pem(certificate, key));
    }
    Ok(config)
}

fn http_client(endpoint: &Uri) -> Result<reqwest::Client, Error> {
    if endpoint.scheme().is_none() {
        return Err(Error("an endpoint for http/protobuf begins with http:// or https://".into()));
    }
    let timeout = setting("TIMEOUT").and_then(|millis| millis.parse().ok());
    let mut client =
        reqwest::Client::builder().timeout(timeout.map_or(DEFAULT_TIMEOUT, Duration::from_millis));
    client = match file("CERTIFICATE")? {
        Some(pem) => {
            client.tls_certs_only(reqwest::Certificate::from_pem_bundle(&pem).map_err(invalid)?)
        }
        None if is_plain(endpoint) => client.tls_certs_only([]),
        None => client,
    };
    if let Some(pair) = identity()? {
        client = client.identity(reqwest::Identity::from_pem(&pair.join(&b'\n')).map_err(invalid)?);
    }
    client.build().map_err(invalid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_protocol_is_as_named_or_as_the_endpoint_suggests() {
        let chosen = |named, endpoint| protocol(named, &parse_endpoint(endpoint).unwrap()).ok();
        assert_eq!(chosen(None, "http://collector:4317/"), Some(Protocol::Grpc));
        assert_eq!(chosen(None, "collector:4317"), Some(Protocol::Grpc));
        assert_eq!(chosen(None, "http://collector:4318"), Some(Protocol::HttpBinary));
        assert_eq!(chosen(None, "https://example.com/otlp"), Some(Protocol::HttpBinary));
        assert_eq!(chosen(Some("grpc"), "http://collector:4318"), Some(Protocol::Grpc));
        assert_eq!(chosen(Some("http/json"), "http://collector:4318"), None);
    }

    #[test]
    fn an_endpoint_with_a_password_is_refused_and_not_quoted() {
        let error = parse_endpoint("https://me:hunter2@example.com").unwrap_err().to_string();
        assert!(error.contains("HEADERS") && !error.contains("hunter2"), "{error}");
    }
}
