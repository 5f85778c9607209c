use std::sync::{Arc, Mutex};

use anyhow::Result;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use tokio::net::TcpListener;
use tokio_stream::wrappers::TcpListenerStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Request, Response, Status};

use crate::{Port, lock};

#[derive(Debug, Clone)]
pub struct SpanRecord {
    pub service: String,
    pub name: String,
    /// The three ids are in hex.
    pub trace_id: String,
    pub id: String,
    pub parent_id: String,
    /// Everything in the span, for a search.
    pub dump: String,
}

/// Receives OTLP over gRPC, and keeps the spans.
pub struct Collector {
    port: Port,
    spans: Spans,
    _server: AbortOnDropHandle<Result<(), tonic::transport::Error>>,
}

#[derive(Clone, Default)]
struct Spans(Arc<Mutex<Vec<SpanRecord>>>);

impl Collector {
    pub async fn start() -> Result<Self> {
        let (port, spans) = (Port::reserve()?, Spans::default());
        let incoming = TcpListenerStream::new(TcpListener::bind(port.address()).await?);
        let router =
            tonic::transport::Server::builder().add_service(TraceServiceServer::new(spans.clone()));
        Ok(Self {
            port,
            spans,
            _server: AbortOnDropHandle::new(tokio::spawn(router.serve_with_incoming(incoming))),
        })
    }

    /// The variables that have a service export here, promptly.
    pub fn variables(&self) -> Vec<(String, String)> {
        vec![
            ("OTEL_EXPORTER_OTLP_ENDPOINT".into(), format!("http://{}", self.port)),
            ("OTEL_BSP_SCHEDULE_DELAY".into(), "100".into()),
        ]
    }

    pub fn spans(&self) -> Vec<SpanRecord> {
        lock(&self.spans.0).clone()
    }
}

#[tonic::async_trait]
impl TraceService for Spans {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        for batch in request.into_inner().resource_spans {
            let mut attributes =
                batch.resource.into_iter().flat_map(|resource| resource.attributes);
            let service =
                match attributes.find(|a| a.key == "service.name").and_then(|a| a.value?.value) {
                    Some(Value::StringValue(name)) => name,
                    _ => String::new(),
                };
            let spans = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
            lock(&self.0).extend(spans.map(|span| SpanRecord {
                service: service.clone(),
                trace_id: hex::encode(&span.trace_id),
                id: hex::encode(&span.span_id),
                parent_id: hex::encode(&span.parent_span_id),
                dump: format!("{span:?}"),
                name: span.name,
            }));
        }
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}
