//! The HTTP client for every kind of source, with the address guard, proxies, deadlines and size
//! limits.
//!
//! This module follows redirects itself. So every hop is checked by the address guard, and
//! credentials are not sent to another origin.

mod access;
mod body;
mod clients;
mod response;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::digest::{Context, SHA256};
use bytes::Bytes;
use freshet_proto::OriginUrl;
use freshet_service::address_guard::{self, AddressRefused, IpNet};
use freshet_service::trace::{self, Span, SpanKind};
use freshet_service::{flag, root_cause};
use http::header::{AUTHORIZATION, CACHE_CONTROL, LOCATION};
use http::{HeaderMap, HeaderValue, Method, Request};

pub use self::access::{Access, basic_auth, credential, credential_text};
pub use self::body::{Allowance, Body, Spool, SpoolShare};
use self::clients::Clients;
pub use self::response::{LONGEST_RETRY_AFTER, Response};
use crate::error::Error;

const MAX_REFUSAL_BYTES: usize = 16 << 10;

/// The flags for downloads.
#[derive(Debug, Clone, clap::Args)]
#[group(id = "web")]
pub struct WebArgs {
    /// Address ranges to allow for downloads. Without this flag, the fetcher service refuses
    /// loopback and link-local addresses, and also private addresses for a Component outside the
    /// trusted namespaces
    #[arg(long, env = "FRESHET_ALLOW_CIDR", value_name = "CIDR", value_delimiter = ',', value_parser = address_guard::parse_cidr)]
    pub allow_cidr: Vec<IpNet>,

    /// How long one download may take, redirects included
    #[arg(long, env = "FRESHET_FETCH_TIMEOUT", default_value = "2m", value_name = "DURATION", value_parser = flag::duration)]
    pub fetch_timeout: Duration,

    /// The maximum size of one download, after any Content-Encoding is decoded
    #[arg(long, env = "FRESHET_MAX_DOWNLOAD_SIZE", default_value = "64MiB", value_name = "SIZE", value_parser = flag::size)]
    pub max_download_size: usize,

    /// How many redirects one download may follow
    #[arg(long, env = "FRESHET_MAX_REDIRECTS", default_value_t = 10, value_name = "COUNT")]
    pub max_redirects: usize,
}

impl WebArgs {
    /// Allows origins on loopback addresses. This is for a process on a user's own machine.
    pub fn allow_loopback(&mut self) {
        self.allow_cidr.extend(address_guard::loopback());
    }
}

pub struct HttpClient {
    pub args: Arc<WebArgs>,
    pub spool: Arc<SpoolShare>,
    clients: Arc<Clients>,
}

impl HttpClient {
    pub fn new(args: WebArgs, spool: Spool) -> Self {
        let spool = SpoolShare::new(spool.into(), "").into();
        Self { clients: Clients::new(&args.allow_cidr).into(), args: args.into(), spool }
    }

    /// A client for one fetch, whose bodies count for `namespace`. It shares the connections.
    pub fn for_fetch(&self, namespace: &str) -> Self {
        let spool = self.spool.for_namespace(namespace).into();
        Self { args: self.args.clone(), spool, clients: self.clients.clone() }
    }

    pub async fn get(
        &self,
        url: &OriginUrl,
        access: &Access,
        headers: HeaderMap,
    ) -> Result<Response, Error> {
        self.send(Method::GET, url, access, headers).await
    }

    /// Sends a request, and follows redirects. It adds `no-cache`, so that a CDN revalidates.
    pub async fn send(
        &self,
        method: Method,
        url: &OriginUrl,
        access: &Access,
        mut headers: HeaderMap,
    ) -> Result<Response, Error> {
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        self.in_turn(url, || self.follow(method.clone(), url, access, headers.clone())).await
    }

    /// Sends a request, and follows no redirect. For a request that has a credential anywhere but in
    /// `access`, or whose signature covers its URL.
    pub async fn send_directly(
        &self,
        request: &Request<Bytes>,
        access: &Access,
    ) -> Result<Response, Error> {
        let url: OriginUrl = request.uri().to_string().parse()?;
        let (method, shown) = (request.method(), url.to_string());
        let ask = || {
            let ask = self.ask(
                method,
                &url,
                access,
                request.headers().clone(),
                request.body().clone(),
                &shown,
            );
            in_span(method, &url, &shown, ask)
        };
        self.in_turn(&url, ask).await
    }

    /// Runs `ask` under the deadline, and again if its body was too large to download without a turn.
    async fn in_turn<F: Future<Output = Result<Response, Error>>>(
        &self,
        url: &OriginUrl,
        ask: impl Fn() -> F,
    ) -> Result<Response, Error> {
        let limit = self.args.fetch_timeout;
        loop {
            let response =
                tokio::time::timeout(limit, ask()).await.map_err(|_| Error::Timeout {
                    url: url.to_string(),
                    what: format!("the download took more than {limit:?} (--fetch-timeout)"),
                })??;
            if !response.needs_turn {
                return Ok(response);
            }
            // The origin would not keep the connection open, so ask again after the wait.
            drop(response);
            self.spool.wait_for_turn().await;
        }
    }

    /// The allowed addresses of `host`, for a program such as Git that makes its own connections.
    pub async fn addresses(&self, host: &str, access: &Access) -> Result<Vec<IpAddr>, Error> {
        self.clients.addresses(host, access).await
    }

    /// Checks `url` with the address guard, and returns whether it goes through a proxy.
    pub async fn uses_proxy(&self, url: &OriginUrl, access: &Access) -> Result<bool, Error> {
        self.clients
            .for_request(url.expose(), access)
            .await
            .map(|_| self.clients.is_proxied(url.expose()))
    }

    async fn follow(
        &self,
        method: Method,
        first: &OriginUrl,
        access: &Access,
        headers: HeaderMap,
    ) -> Result<Response, Error> {
        let (mut url, mut access, mut shown) = (first.clone(), access.clone(), first.to_string());
        let mut traced = shown.clone();
        for _ in 0..=self.args.max_redirects {
            let ask = self.ask(&method, &url, &access, headers.clone(), Bytes::new(), &shown);
            let response = in_span(&method, &url, &traced, ask).await?;
            if !matches!(response.status.as_u16(), 301..=303 | 307 | 308) {
                return Ok(response);
            }
            let next = redirect_target(&url, &response.headers)
                .map_err(|why| Error::Redirect { url: shown, why })?;
            access = access.for_url(&url, &next);
            // Show only the origin: the path of a storage link may hold a token, or differ at each
            // request.
            traced = next.expose().origin().ascii_serialization();
            shown = format!("{first} (redirected to {traced})");
            url = next;
        }
        Err(Error::TooManyRedirects { url: first.to_string(), limit: self.args.max_redirects })
    }

    async fn ask(
        &self,
        method: &Method,
        url: &OriginUrl,
        access: &Access,
        headers: HeaderMap,
        body: Bytes,
        shown: &str,
    ) -> Result<Response, Error> {
        let client = self.clients.for_request(url.expose(), access).await?;
        let mut request = client.request(method.clone(), url.expose().clone()).headers(headers);
        if !body.is_empty() {
            request = request.body(body);
        }
        if let Some(authorization) = &access.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let response = request.send().await.map_err(|error| classify(error, shown))?;
        let status = response.status();
        trace::set("http.response.status_code", status.as_u16());
        if status.as_u16() >= 400 {
            trace::fail(status.as_str(), &status);
        }
        self.read(method, url, response, shown.into()).await
    }

    async fn read(
        &self,
        method: &Method,
        last: &OriginUrl,
        mut raw: reqwest::Response,
        url: String,
    ) -> Result<Response, Error> {
        let (status, headers) = (raw.status(), raw.headers().clone());
        let mut response = Response {
            status,
            headers,
            last: last.clone(),
            method: method.clone(),
            url: url.clone(),
            body: Body::new(self.spool.clone()),
            hash: Context::new(&SHA256),
            needs_turn: false,
        };
        if !response.is_content() || method == Method::HEAD {
            while matches!(status.as_u16(), 400..=403)
                && response.body.len() < MAX_REFUSAL_BYTES
                && let Ok(Some(chunk)) = raw.chunk().await
            {
                response.body.push(&chunk[..chunk.len().min(MAX_REFUSAL_BYTES)]).await?;
            }
            return Ok(response);
        }
        let limit = self.args.max_download_size;
        if raw.content_length().is_some_and(|length| length > limit as u64) {
            return Err(Error::TooLarge { url, limit });
        }
        let declared = raw.content_length().and_then(|it| it.try_into().ok()).unwrap_or(0);
        loop {
            if !self.spool.admits(response.body.len().max(declared)) {
                return Ok(Response { needs_turn: true, ..response });
            }
            match raw.chunk().await {
                Ok(None) => return Ok(response),
                Ok(Some(chunk)) if response.body.len() + chunk.len() > limit => {
                    return Err(Error::TooLarge { url, limit });
                }
                Ok(Some(chunk)) => {
                    response.hash.update(&chunk);
                    response.body.push(&chunk).await?;
                }
                Err(error) if error.is_timeout() => return Err(classify(error, &url)),
                Err(error) => {
                    return Err(Error::Body {
                        url,
                        cause: root_cause(&error.without_url()).to_string(),
                    });
                }
            }
        }
    }
}

async fn in_span(
    method: &Method,
    url: &OriginUrl,
    traced: &str,
    ask: impl Future<Output = Result<Response, Error>>,
) -> Result<Response, Error> {
    let span = Span::child(method.to_string())
        .kind(SpanKind::Client)
        .with("http.request.method", method.as_str())
        .with("server.address", url.expose().host_str().unwrap_or_default())
        .with("server.port", url.expose().port_or_known_default().unwrap_or_default())
        .with("url.full", traced);
    span.try_run(Box::pin(ask), |error| error.reason().as_str()).await
}

fn redirect_target(from: &OriginUrl, headers: &HeaderMap) -> Result<OriginUrl, String> {
    let location = headers.get(LOCATION).and_then(|value| str::from_utf8(value.as_bytes()).ok());
    let next = from
        .join(location.ok_or("the response has no Location header")?)
        .map_err(|error| error.to_string())?;
    if from.expose().scheme() == "https" && next.expose().scheme() != "https" {
        return Err("the redirect goes from https to plain http".into());
    }
    Ok(next)
}

fn classify(error: reqwest::Error, url: &str) -> Error {
    let (error, url) = (error.without_url(), url.to_owned());
    let cause = freshet_service::innermost_cause(&error);
    if let Some(refused) = cause.downcast_ref::<AddressRefused>() {
        refused.clone().into()
    } else if error.is_timeout() {
        let what = if error.is_connect() {
            "no connection was made"
        } else {
            "the server stopped sending data"
        };
        Error::Timeout { url, what: what.into() }
    } else if let Some(tls) = cause.downcast_ref::<rustls::Error>() {
        Error::Tls { url, cause: describe_tls(tls) }
    } else {
        Error::Unreachable { url, cause: cause.to_string() }
    }
}

fn describe_tls(error: &rustls::Error) -> String {
    use rustls::CertificateError::{ExpiredContext, NotValidYetContext, UnknownIssuer};
    match error {
        rustls::Error::InvalidCertificate(UnknownIssuer) => {
            "the server's certificate has an unknown issuer; \
             put its CA in the key ca.crt of the Secret of secretRef"
                .into()
        }
        // The library's message has the current time in it, so it would differ at every try.
        rustls::Error::InvalidCertificate(ExpiredContext { .. }) => {
            "the server's certificate has expired".into()
        }
        rustls::Error::InvalidCertificate(NotValidYetContext { .. }) => {
            "the server's certificate is not valid yet".into()
        }
        other => other.to_string(),
    }
}
