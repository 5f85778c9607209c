//! The connections to one API server.

use std::sync::Mutex;
use std::time::Duration;

use freshet_service::guard::Guard;
use freshet_service::sync::lock;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Pool {
    config: kube::Config,
    /// For a server that a Component names.
    guard: Option<Guard>,
    client: Mutex<kube::Client>,
}

impl Pool {
    pub fn new(mut config: kube::Config, guard: Option<Guard>) -> Result<Self, Box<kube::Error>> {
        // The library would repeat a 503 for minutes, and one dead APIService would stall a pass.
        config.default_retry = false;
        // Each request has a deadline of its own.
        config.read_timeout = None;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        let agent = http::HeaderValue::from_static(concat!("freshet/", env!("CARGO_PKG_VERSION")));
        config.headers.push((http::header::USER_AGENT, agent));
        Ok(Self { client: build(&config, guard.clone())?.into(), config, guard })
    }

    pub fn get(&self) -> kube::Client {
        lock(&self.client).clone()
    }

    pub fn renew(&self) {
        if let Ok(fresh) = build(&self.config, self.guard.clone()) {
            *lock(&self.client) = fresh;
        }
    }
}

/// A guarded one takes no proxy, which would resolve the name out of the guard's sight.
fn build(config: &kube::Config, guard: Option<Guard>) -> Result<kube::Client, Box<kube::Error>> {
    let Some(guard) = guard else { return Ok(config.clone().try_into()?) };
    let resolver = tower::service_fn(move |name: Name| {
        let found = guard.clone().look_up(name.as_str().into());
        Box::pin(async move { found.await.map(Vec::into_iter) })
    });
    let mut tcp = HttpConnector::new_with_resolver(resolver);
    tcp.enforce_http(false);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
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
