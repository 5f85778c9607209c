//! The connections to one API server, and the limits on its responses.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use freshet_service::address_guard::AddressGuard;
use freshet_service::sync::lock;
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::client::legacy::connect::proxy::SocksV5;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use serde_json::Value;

use super::{ApiError, OidcUser};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// With an untrusted server: the most bytes that one connection buffers, and the most idle connections.
const UNTRUSTED_BUFFER: usize = 64 << 10;
const UNTRUSTED_IDLE: usize = 16;

pub struct Pool {
    config: kube::Config,
    route: Route,
    client: Mutex<kube::Client>,
    pub limits: ResponseLimits,
}

/// How a server is reached.
pub enum Route {
    /// As the process's own kubeconfig says.
    Own(Option<Arc<OidcUser>>),
    /// At an address that comes from a Component.
    Guarded(AddressGuard),
}

/// Limits on what a server may send.
#[derive(Clone, Copy)]
pub struct ResponseLimits {
    /// The size of one response, or of one watch event.
    pub bytes: usize,
    /// The estimated memory of one response once it is parsed.
    parsed: Option<usize>,
    /// The size of the first page of a list of whole objects.
    pub page: usize,
    /// How many times larger a later page may be.
    pub page_growth: usize,
    /// The number of objects in a list.
    pub listed: usize,
    /// The number of kinds that the server serves.
    pub kinds: usize,
    /// The length of a name, a UID or a resourceVersion.
    name: usize,
}

impl ResponseLimits {
    const TRUSTED: Self = Self {
        bytes: 256 << 20,
        parsed: None,
        page: 100,
        page_growth: 5,
        listed: usize::MAX,
        kinds: usize::MAX,
        name: usize::MAX,
    };
    const UNTRUSTED: Self = Self {
        bytes: 8 << 20,
        parsed: Some(48 << 20),
        page: 10,
        page_growth: 1,
        listed: 50_000,
        kinds: 10_000,
        name: 512,
    };

    /// Refuses text that is too long to be a name. A name is copied wherever its object is mentioned.
    pub fn check_name(&self, name: &Value) -> Result<(), ApiError> {
        if name.as_str().is_some_and(|it| it.len() > self.name) {
            Err(ApiError::TooLarge)
        } else {
            Ok(())
        }
    }

    /// Checks the names in the metadata of an object, or of a list.
    pub fn check_metadata(&self, object: &Value) -> Result<(), ApiError> {
        let metadata = &object["metadata"];
        // The token of a page has a namespace and a name, in Base64.
        let for_token = Self { name: self.name.saturating_mul(8), ..*self };
        for_token.check_name(&metadata["continue"])?;
        ["name", "namespace", "uid", "resourceVersion"]
            .into_iter()
            .try_for_each(|field| self.check_name(&metadata[field]))
    }

    pub fn check(&self, json: &[u8]) -> Result<(), ApiError> {
        if self.parsed.is_some_and(|most| freshet_manifest::json_cost(json) > most) {
            Err(ApiError::TooLarge)
        } else {
            Ok(())
        }
    }
}

impl Pool {
    pub fn new(mut config: kube::Config, route: Route) -> Result<Self, Box<kube::Error>> {
        // kube would retry a 503 for minutes, so one unavailable APIService would stall a pass.
        config.default_retry = false;
        // Each request has a deadline of its own.
        config.read_timeout = None;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        let agent = http::HeaderValue::from_static(concat!("freshet/", env!("CARGO_PKG_VERSION")));
        config.headers.push((http::header::USER_AGENT, agent));
        let limits = match &route {
            Route::Guarded(guard) if !guard.is_trusted() => ResponseLimits::UNTRUSTED,
            _ => ResponseLimits::TRUSTED,
        };
        Ok(Self { limits, client: build(&config, &route)?.into(), config, route })
    }

    pub fn get(&self) -> kube::Client {
        lock(&self.client).clone()
    }

    /// Replaces the client, so that later requests open new connections.
    pub fn renew(&self) {
        if let Ok(fresh) = build(&self.config, &self.route) {
            *lock(&self.client) = fresh;
        }
    }
}

fn build(config: &kube::Config, route: &Route) -> Result<kube::Client, Box<kube::Error>> {
    match route {
        Route::Own(None) => own(config),
        Route::Own(Some(user)) => Ok(user.clone().authorize(own(config)?)),
        Route::Guarded(guard) => guarded(config, guard.clone()),
    }
}

fn own(config: &kube::Config) -> Result<kube::Client, Box<kube::Error>> {
    // kube sends no user name and password to a SOCKS proxy.
    let proxy = config.proxy_url.as_ref();
    let socks = proxy.filter(|url| matches!(url.scheme_str(), Some("socks5" | "socks5h")));
    let login = socks.and_then(|url| url.authority()?.as_str().rsplit_once('@')?.0.split_once(':'));
    let Some((proxy, (user, password))) = socks.zip(login) else {
        return Ok(config.clone().try_into()?);
    };
    let decoded =
        |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let socks = SocksV5::new(proxy.clone(), with_timeout(HttpConnector::new()))
        .with_auth(decoded(user), decoded(password));
    let connector = config.rustls_https_connector_with_connector(socks)?;
    assemble(config, connections().build(connector))
}

/// A guarded client uses no proxy, because a proxy would resolve the host name without the guard's
/// check.
fn guarded(config: &kube::Config, guard: AddressGuard) -> Result<kube::Client, Box<kube::Error>> {
    let mut http = connections();
    if !guard.is_trusted() {
        http.http1_max_buf_size(UNTRUSTED_BUFFER).pool_max_idle_per_host(UNTRUSTED_IDLE);
    }
    let resolver = tower::service_fn(move |name: Name| {
        let found = guard.clone().look_up(name.as_str().into());
        Box::pin(async move { found.await.map(Vec::into_iter) })
    });
    let tcp = with_timeout(HttpConnector::new_with_resolver(resolver));
    assemble(config, http.build(config.rustls_https_connector_with_connector(tcp)?))
}

fn connections() -> legacy::Builder {
    let mut builder = legacy::Client::builder(TokioExecutor::new());
    builder.pool_timer(TokioTimer::new());
    builder
}

fn with_timeout<R>(mut tcp: HttpConnector<R>) -> HttpConnector<R> {
    tcp.enforce_http(false);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp
}

fn assemble<C: Connect + Clone + Send + Sync + 'static>(
    config: &kube::Config,
    http: legacy::Client<C, kube::client::Body>,
) -> Result<kube::Client, Box<kube::Error>> {
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, &config.default_namespace))
}
