//! An HTTP server that can also misbehave, and so writes its own bytes.

use std::collections::HashMap;
use std::fmt::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use freshet_proto::Digest;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use crate::{Authority, Port, lock, wait_for};

#[derive(Debug, Clone)]
pub struct Request {
    /// A path and query, or a whole URL if this origin is used as a proxy.
    pub target: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
    pub has_client_certificate: bool,
    pub received: Instant,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub fn is_conditional(&self) -> bool {
        self.header("if-none-match").or(self.header("if-modified-since")).is_some()
    }

    /// A field of the query, or else of a form in the body. Empty if there is none.
    pub fn field(&self, name: &str) -> String {
        let query = self.target.split_once('?').map_or("", |(_, query)| query);
        let mut fields =
            [query.as_bytes(), &self.body].into_iter().flat_map(url::form_urlencoded::parse);
        fields.find(|(own, _)| own == name).map(|(_, value)| value.into()).unwrap_or_default()
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }
}

#[derive(Debug, Clone, Default)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    /// The wait before the first byte is sent.
    pub delay: Duration,
    /// Bytes that are announced and never sent.
    pub missing: usize,
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..Self::status(200) }
    }

    /// 304 if the request has `etag`.
    pub fn tagged(request: &Request, etag: &str, body: impl Into<Vec<u8>>) -> Self {
        let reply = if request.header("if-none-match") == Some(etag) {
            Self::status(304)
        } else {
            Self::ok(body)
        };
        reply.header("ETag", etag)
    }

    pub fn never() -> Self {
        Self { delay: Duration::from_hours(1), ..Self::status(500) }
    }

    #[must_use]
    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

#[derive(Debug, Clone)]
pub struct Exchange {
    pub request: Request,
    pub status: u16,
    /// The size of the reply's body.
    pub bytes: usize,
}

/// In place of a path.
const OTHERS: &str = "*";

type Handler = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

#[derive(Default)]
struct State {
    handlers: HashMap<String, Handler>,
    log: Vec<Exchange>,
}

pub struct Origin {
    port: Port,
    host: Ipv4Addr,
    tls: Option<TlsAcceptor>,
    state: Arc<Mutex<State>>,
    server: Option<AbortOnDropHandle<()>>,
}

impl Origin {
    pub async fn start() -> Result<Self> {
        Self::start_on(Ipv4Addr::LOCALHOST).await
    }

    /// For the pods of a [node](crate::node).
    pub async fn start_on(host: Ipv4Addr) -> Result<Self> {
        Self::with(host, None).await
    }

    pub async fn start_tls(authority: &Authority) -> Result<Self> {
        Self::start_tls_for(authority, &["localhost", "127.0.0.1"]).await
    }

    /// For a [tunnel](crate::Proxy::start_tunnel), which brings the requests for all these hosts.
    pub async fn start_tls_for(authority: &Authority, hosts: &[&str]) -> Result<Self> {
        Self::with(Ipv4Addr::LOCALHOST, Some(authority.server_config(hosts)?.into())).await
    }

    async fn with(host: Ipv4Addr, tls: Option<TlsAcceptor>) -> Result<Self> {
        let mut origin =
            Self { port: Port::reserve()?, host, tls, state: Arc::default(), server: None };
        origin.resume().await?;
        Ok(origin)
    }

    pub fn address(&self) -> SocketAddr {
        (self.host, self.port.number()).into()
    }

    pub fn url(&self, path: &str) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{}:{}{path}", self.host, self.port.number())
    }

    /// Serves `body` with an honest ETag, and returns its digest.
    pub fn put(&self, path: &str, body: impl Into<Vec<u8>>) -> String {
        let body = body.into();
        let digest = Digest::of(&body);
        let etag = format!("\"{}\"", &digest.hex()[..16]);
        self.handle(path, move |request| Reply::tagged(request, &etag, body.clone()));
        digest.to_string()
    }

    pub fn reply(&self, path: &str, reply: Reply) {
        self.handle(path, move |_| reply.clone());
    }

    pub fn handle(&self, path: &str, handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        lock(&self.state).handlers.insert(path.into(), Arc::new(handler));
    }

    /// Answers every path that has no handler of its own.
    pub fn handle_others(&self, handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.handle(OTHERS, handler);
    }

    /// Returns the exchanges of all paths, and forgets them.
    pub fn take_log(&self) -> Vec<Exchange> {
        std::mem::take(&mut lock(&self.state).log)
    }

    pub fn log(&self, path: &str) -> Vec<Exchange> {
        lock(&self.state)
            .log
            .iter()
            .filter(|exchange| exchange.request.path() == path)
            .cloned()
            .collect()
    }

    /// The next `count` requests for `path`, once they have come.
    pub async fn next_requests(&self, path: &str, count: usize) -> Result<Vec<Exchange>> {
        let before = self.log(path).len();
        let arrived = async || {
            self.log(path).get(before..before + count).map(<[_]>::to_vec).context("too few came")
        };
        wait_for(&format!("{count} requests for {path}"), arrived).await
    }

    /// Connections are refused until it resumes.
    pub async fn stop(&mut self) {
        if let Some(server) = self.server.take() {
            server.abort();
            let _ = server.await;
        }
    }

    pub async fn resume(&mut self) -> Result<()> {
        let listener = TcpListener::bind(self.address()).await?;
        let (tls, state) = (self.tls.clone(), self.state.clone());
        self.server = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                let (tls, state) = (tls.clone(), state.clone());
                connections.spawn(async move {
                    let Some(tls) = tls else { return answer(stream, false, &state).await };
                    let stream = tls.accept(stream).await?;
                    let identified = stream.get_ref().1.peer_certificates().is_some();
                    answer(stream, identified, &state).await
                });
            }
        })));
        Ok(())
    }
}

async fn answer(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    identified: bool,
    state: &Mutex<State>,
) -> Result<()> {
    let mut bytes = Vec::new();
    let request = loop {
        ensure!(stream.read_buf(&mut bytes).await? > 0, "the client left");
        if let Some(request) = parse(&bytes, identified)? {
            break request;
        }
    };
    let handler =
        [request.path(), OTHERS].iter().find_map(|it| lock(state).handlers.get(*it).cloned());
    let reply = handler.map_or_else(|| Reply::status(404), |handler| handler(&request));
    lock(state).log.push(Exchange { request, status: reply.status, bytes: reply.body.len() });

    tokio::time::sleep(reply.delay).await;
    let length = reply.body.len() + reply.missing;
    let is_chunked = reply.headers.iter().any(|(name, _)| *name == "Transfer-Encoding");
    let mut head = format!("HTTP/1.1 {} Test\r\nConnection: close\r\n", reply.status);
    if !is_chunked {
        write!(head, "Content-Length: {length}\r\n")?;
    }
    for (name, value) in &reply.headers {
        write!(head, "{name}: {value}\r\n")?;
    }
    head.push_str("\r\n");
    if is_chunked {
        write!(head, "{length:x}\r\n")?;
    }
    stream.write_all(head.as_bytes()).await?;
    stream.write_all(&reply.body).await?;
    if is_chunked {
        stream.write_all(b"\r\n0\r\n\r\n").await?;
    }
    Ok(stream.shutdown().await?)
}

/// `None` until the whole request has arrived.
fn parse(bytes: &[u8], has_client_certificate: bool) -> Result<Option<Request>> {
    let mut slots = [httparse::EMPTY_HEADER; 64];
    let mut head = httparse::Request::new(&mut slots);
    let httparse::Status::Complete(start) = head.parse(bytes)? else { return Ok(None) };
    let headers: HashMap<_, _> = head
        .headers
        .iter()
        .map(|h| (h.name.to_lowercase(), String::from_utf8_lossy(h.value).into_owned()))
        .collect();
    let length: usize = headers.get("content-length").map_or(Ok(0), |length| length.parse())?;
    Ok(bytes.get(start..start + length).map(|body| Request {
        target: head.path.unwrap_or_default().into(),
        headers,
        body: body.into(),
        has_client_certificate,
        received: Instant::now(),
    }))
}
