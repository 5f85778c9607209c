//! A real Jaeger. The one that conda-forge has predates OTLP, so spans are received here and handed
//! on as Zipkin JSON, which has no links and no types for attributes.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use serde_json::{Value, json};

use crate::collector::{self, Receiver, Sink};
use crate::{Port, Process, Scratch, SpanRecord, tools, wait_for};

const SERVICES: [&str; 3] = ["freshet-cache", "freshet-fetcher", "freshet-reconciler"];

pub struct Jaeger {
    otlp: SocketAddr,
    ui: SocketAddr,
    _receiver: Receiver,
    _process: Process,
    _ports: Vec<Port>,
}

impl Jaeger {
    pub async fn start() -> Result<Self> {
        let ports = vec![Port::reserve()?, Port::reserve()?];
        Self::with(ports[0].address(), ports[1].address(), ports).await
    }

    pub async fn start_at(otlp: SocketAddr, ui: SocketAddr) -> Result<Self> {
        Self::with(otlp, ui, Vec::new()).await
    }

    async fn with(otlp: SocketAddr, ui: SocketAddr, mut ports: Vec<Port>) -> Result<Self> {
        let mut jaeger = Command::new(tools::path("jaeger-all-in-one")?);
        // Or it would trace itself.
        jaeger.env("JAEGER_DISABLED", "true").arg(format!("--query.http-server.host-port={ui}"));
        for processor in ["jaeger-binary", "jaeger-compact", "zipkin-compact"] {
            jaeger.arg(format!("--processor.{processor}.server-host-port=127.0.0.1:0"));
        }
        for server in [
            "admin.http",
            "collector.grpc-server",
            "collector.http-server",
            "http-server",
            "query.grpc-server",
            "collector.zipkin",
        ] {
            jaeger.arg(format!("--{server}.host-port={}", ports.push_mut(Port::reserve()?)));
        }
        let zipkin = format!("http://{}/api/v2/spans", ports.last().context("no port")?);
        let (client, mut process) =
            (client()?, Process::start(&Scratch::new()?, "jaeger", jaeger)?);
        let send = move |spans: Value| {
            client
                .post(&zipkin)
                .header("content-type", "application/json")
                .body(spans.to_string())
                .send()
        };
        process
            .wait_until(async || Ok(send(json!([])).await?.error_for_status().map(drop)?))
            .await?;
        let sink = Sink(Arc::new(move |spans| {
            tokio::spawn(send(spans.iter().map(to_zipkin).collect()));
        }));
        Ok(Self {
            otlp,
            ui,
            _receiver: collector::receive(otlp, None, sink)?,
            _process: process,
            _ports: ports,
        })
    }

    /// The variables that have a service export here, promptly.
    pub fn variables(&self) -> Vec<(String, String)> {
        collector::variables(&format!("http://{}", self.otlp))
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.ui)
    }

    /// Waits until the query API at `url` has a trace with all three services and a span called
    /// `last`. Returns how many spans it has.
    pub async fn read_back(url: &str, trace_id: &str, last: &str) -> Result<usize> {
        let client = client()?;
        let read = async || {
            let answer = client
                .get(format!("{url}/api/traces/{trace_id}"))
                .send()
                .await?
                .error_for_status()?;
            let trace = serde_json::from_slice::<Value>(&answer.bytes().await?)?["data"][0].take();
            let spans = trace["spans"].as_array().context("it has no spans")?;
            let processes = trace["processes"].as_object().into_iter().flat_map(|all| all.values());
            let services: BTreeSet<_> =
                processes.filter_map(|process| process["serviceName"].as_str()).collect();
            let names: Vec<_> =
                spans.iter().filter_map(|span| span["operationName"].as_str()).collect();
            ensure!(
                services == SERVICES.into() && names.contains(&last),
                "it has {names:?} of {services:?}"
            );
            Ok(spans.len())
        };
        wait_for("the trace in Jaeger", read).await
    }
}

fn client() -> Result<reqwest::Client> {
    Ok(reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .timeout(Duration::from_secs(10))
        .build()?)
}

fn to_zipkin(span: &SpanRecord) -> Value {
    let raw = &span.raw;
    let mut tags: BTreeMap<_, _> = collector::texts(&raw.attributes).collect();
    tags.extend(span.error.clone().map(|message| ("error".into(), message)));
    if !matches!(raw.kind(), SpanKind::Internal | SpanKind::Unspecified) {
        tags.insert("span.kind".into(), format!("{:?}", raw.kind()).to_lowercase());
    }
    let notes = raw
        .events
        .iter()
        .map(|event| json!({"timestamp": event.time_unix_nano / 1000, "value": event.name}));
    let mut zipkin = json!({
        "traceId": span.trace_id,
        "id": span.id,
        "name": span.name,
        "timestamp": raw.start_time_unix_nano / 1000,
        "duration": (raw.end_time_unix_nano.saturating_sub(raw.start_time_unix_nano) / 1000).max(1),
        "localEndpoint": {"serviceName": span.service},
        "tags": tags,
        "annotations": notes.collect::<Vec<_>>(),
    });
    if !span.parent_id.is_empty() {
        zipkin["parentId"] = span.parent_id.clone().into();
    }
    zipkin
}
