//! The connections to one API server, and the limits on its responses.

use std::sync::Mutex;
use std::time::Duration;

use freshet_service::address_guard::AddressGuard;
use freshet_service::sync::lock;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use serde_json::Value;

use super::ApiError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// With an untrusted server: the most bytes that one connection buffers, and the most idle connections.
const UNTRUSTED_BUFFER: usize = 64 << 10;
const UNTRUSTED_IDLE: usize = 16;

pub struct Pool {
    config: kube::Config,
    /// Set for a server whose address comes from a Component.
    guard: Option<AddressGuard>,
    client: Mutex<kube::Client>,
    pub limits: ResponseLimits,
}

/// Limits on what a server may send.
#[derive(Clone, Copy)]
pub struct ResponseLimits {
    /// The size of one response, or of one watch event.
    pub bytes: usize,
    /// The estimated memory of one response once it is parsed.
    parsed: Option<usize>,
    /// The page size for a list of whole objects.
    pub page: usize,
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
        listed: usize::MAX,
        kinds: usize::MAX,
        name: usize::MAX,
    };
    const UNTRUSTED: Self = Self {
        bytes: 8 << 20,
        parsed: Some(48 << 20),
        page: 10,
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
    pub fn new(
        mut config: kube::Config,
        guard: Option<AddressGuard>,
    ) -> Result<Self, Box<kube::Error>> {
        // kube would retry a 503 for minutes, so one unavailable APIService would stall a pass.
        config.default_retry = false;
        // Each request has a deadline of its own.
        config.read_timeout = None;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        let agent = http::HeaderValue::from_static(concat!("freshet/", env!("CARGO_PKG_VERSION")));
        config.headers.push((http::header::USER_AGENT, agent));
        let limits = if guard.as_ref().is_none_or(AddressGuard::is_trusted) {
            ResponseLimits::TRUSTED
        } else {
            ResponseLimits::UNTRUSTED
        };
        Ok(Self { limits, client: build(&config, guard.clone())?.into(), config, guard })
    }

    pub fn get(&self) -> kube::Client {
        lock(&self.client).clone()
    }

    /// Replaces the client, so that later requests open new connections.
    pub fn renew(&self) {
        if let Ok(fresh) = build(&self.config, self.guard.clone()) {
            *lock(&self.client) = fresh;
        }
    }
}

/// A guarded client uses no proxy, because a proxy would resolve the host name without the guard's
/// check.
fn build(
    config: &kube::Config,
    guard: Option<AddressGuard>,
) -> Result<kube::Client, Box<kube::Error>> {
    let Some(guard) = guard else { return Ok(config.clone().try_into()?) };
    let mut http = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    if !guard.is_trusted() {
        http.http1_max_buf_size(UNTRUSTED_BUFFER).pool_max_idle_per_host(UNTRUSTED_IDLE);
    }
    let resolver = tower::service_fn(move |name: Name| {
        let found = guard.clone().look_up(name.as_str().into());
        Box::pin(async move { found.await.map(Vec::into_iter) })
    });
    let mut tcp = HttpConnector::new_with_resolver(resolver);
    tcp.enforce_http(false);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let http = http
        .pool_timer(TokioTimer::new())
        .build(config.rustls_https_connector_with_connector(tcp)?);
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, "default"))
}
