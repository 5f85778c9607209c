//! An OpenTelemetry collector that keeps spans for assertions.

use std::collections::BTreeMap;
use std::io::Read;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode as SpanStatus;
use prost::Message;
use tokio_util::task::AbortOnDropHandle;
use tonic::codec::CompressionEncoding;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, Identity, Server, ServerTlsConfig};
use tonic::{Request, Response, Status};

use crate::{Authority, Port, lock};

#[derive(Debug, Clone)]
pub struct SpanRecord {
    pub service: String,
    pub name: String,
    /// The ids are in hex.
    pub trace_id: String,
    pub id: String,
    pub parent_id: String,
    /// The attributes of the span and of its resource, as text.
    pub attributes: BTreeMap<String, String>,
    /// The status message, if the span failed.
    pub error: Option<String>,
    /// The headers of the request that exported the span.
    pub headers: Arc<HeaderMap>,
    pub raw: Span,
}

impl SpanRecord {
    /// Empty if the span has no such attribute.
    pub fn attribute(&self, key: &str) -> &str {
        self.attributes.get(key).map_or("", String::as_str)
    }
}

/// Receives OTLP over gRPC and over HTTP, on one port, and keeps the spans.
pub struct Collector {
    url: String,
    spans: Arc<Mutex<Vec<SpanRecord>>>,
    _server: Receiver,
    _port: Port,
}

impl Collector {
    pub fn start() -> Result<Self> {
        Self::with(None)
    }

    /// It takes only clients that have a certificate of `authority`.
    pub fn start_tls(authority: &Authority) -> Result<Self> {
        let own = authority.issue()?;
        let identity = Identity::from_pem(own.certificate, own.key);
        Self::with(Some(
            ServerTlsConfig::new()
                .identity(identity)
                .client_ca_root(Certificate::from_pem(authority.pem())),
        ))
    }

    fn with(tls: Option<ServerTlsConfig>) -> Result<Self> {
        let (port, spans) = (Port::reserve()?, Arc::<Mutex<Vec<_>>>::default());
        let url = format!("{}://{port}", if tls.is_some() { "https" } else { "http" });
        let kept = spans.clone();
        let server =
            receive(port.address(), tls, Sink(Arc::new(move |batch| lock(&kept).extend(batch))))?;
        Ok(Self { url, spans, _server: server, _port: port })
    }

    /// The variables that have a service export here, promptly.
    pub fn variables(&self) -> Vec<(String, String)> {
        variables(&self.url)
    }

    pub fn spans(&self) -> Vec<SpanRecord> {
        lock(&self.spans).clone()
    }
}

pub(crate) fn variables(url: &str) -> Vec<(String, String)> {
    vec![
        ("OTEL_EXPORTER_OTLP_ENDPOINT".into(), url.into()),
        ("OTEL_BSP_SCHEDULE_DELAY".into(), "100".into()),
    ]
}

pub(crate) type Receiver = AbortOnDropHandle<Result<(), tonic::transport::Error>>;

#[derive(Clone)]
pub(crate) struct Sink(pub Arc<dyn Fn(Vec<SpanRecord>) + Send + Sync>);

pub(crate) fn receive(
    address: SocketAddr,
    tls: Option<ServerTlsConfig>,
    sink: Sink,
) -> Result<Receiver> {
    let grpc = TraceServiceServer::new(sink.clone()).accept_compressed(CompressionEncoding::Gzip);
    let http = axum::routing::post(async move |headers: HeaderMap, body: Bytes| {
        let request = decode(&headers, &body).ok_or(StatusCode::BAD_REQUEST)?;
        sink.take(request, headers);
        Ok::<_, StatusCode>(())
    });
    let routes = Routes::new(grpc).into_axum_router().route("/v1/traces", http);
    let mut server = Server::builder().accept_http1(true);
    if let Some(tls) = tls {
        server = server.tls_config(tls)?;
    }
    let serving = server.add_routes(routes.into()).serve_with_incoming(TcpIncoming::bind(address)?);
    Ok(AbortOnDropHandle::new(tokio::spawn(serving)))
}

fn decode(headers: &HeaderMap, body: &[u8]) -> Option<ExportTraceServiceRequest> {
    if headers.get("content-encoding").is_none() {
        return Message::decode(body).ok();
    }
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(body).read_to_end(&mut plain).ok()?;
    Message::decode(&plain[..]).ok()
}

#[tonic::async_trait]
impl TraceService for Sink {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let (metadata, _, request) = request.into_parts();
        self.take(request, metadata.into_headers());
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

impl Sink {
    fn take(&self, request: ExportTraceServiceRequest, headers: HeaderMap) {
        let headers = Arc::new(headers);
        for batch in request.resource_spans {
            let resource: BTreeMap<_, _> =
                texts(&batch.resource.unwrap_or_default().attributes).collect();
            let record = |span: Span| SpanRecord {
                service: resource.get("service.name").cloned().unwrap_or_default(),
                name: span.name.clone(),
                trace_id: hex::encode(&span.trace_id),
                id: hex::encode(&span.span_id),
                parent_id: hex::encode(&span.parent_span_id),
                attributes: resource.clone().into_iter().chain(texts(&span.attributes)).collect(),
                error: span
                    .status
                    .clone()
                    .filter(|status| status.code() == SpanStatus::Error)
                    .map(|status| status.message),
                headers: headers.clone(),
                raw: span,
            };
            self.0(
                batch.scope_spans.into_iter().flat_map(|scope| scope.spans).map(record).collect(),
            );
        }
    }
}

pub(crate) fn texts(attributes: &[KeyValue]) -> impl Iterator<Item = (String, String)> {
    attributes.iter().filter_map(|attribute| {
        let text = match attribute.value.as_ref()?.value.as_ref()? {
            Value::StringValue(text) => text.clone(),
            Value::IntValue(number) => number.to_string(),
            Value::BoolValue(flag) => flag.to_string(),
            other => format!("{other:?}"),
        };
        Some((attribute.key.clone(), text))
    })
}
