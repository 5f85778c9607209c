//! A pool of `reqwest` clients: one for each combination of TLS settings, trust, decoding and
//! proxy use.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use freshet_service::address_guard::{AddressGuard, IpNet};
use freshet_service::root_cause;
use freshet_service::sync::lock;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Certificate, Client, ClientBuilder, Identity};
use url::{Host, Url};

use super::access::{Access, ConnectionKey};
use crate::error::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const PROXIED_LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);
/// Rotated credentials leave unused clients behind. At this many, the pool is emptied.
const MAX_CLIENTS: usize = 256;

pub struct Clients {
    allowed: Arc<[IpNet]>,
    proxies: Matcher,
    built: Mutex<HashMap<(ConnectionKey, Route), Client>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Route {
    Direct,
    Proxy,
}

impl Clients {
    pub fn new(allowed: &[IpNet]) -> Self {
        Self { allowed: allowed.into(), proxies: Matcher::from_env(), built: Mutex::default() }
    }

    /// The addresses of `host` that the address guard allows.
    pub async fn addresses(&self, host: &str, access: &Access) -> Result<Vec<IpAddr>, Error> {
        let guard = AddressGuard::new(self.allowed.clone(), access.connection.trusted);
        let unreachable = |cause: String| Error::Unreachable { url: host.into(), cause };
        let found = tokio::time::timeout(CONNECT_TIMEOUT, tokio::net::lookup_host((host, 0))).await;
        let found =
            found.map_err(|_| unreachable("the host name was not resolved in time".into()))?;
        Ok(guard
            .filter_allowed(found.map_err(|error| unreachable(error.to_string()))?)?
            .iter()
            .map(SocketAddr::ip)
            .collect())
    }

    pub fn is_proxied(&self, url: &Url) -> bool {
        url.as_str().parse().is_ok_and(|uri| self.proxies.intercept(&uri).is_some())
    }

    /// A client that may send a request to `url`.
    pub async fn for_request(&self, url: &Url, access: &Access) -> Result<Client, Error> {
        let guard = AddressGuard::new(self.allowed.clone(), access.connection.trusted);
        let proxied = self.is_proxied(url);
        match url.host() {
            // A literal address never reaches the resolver.
            Some(Host::Ipv4(address)) => guard.check(address.into())?,
            Some(Host::Ipv6(address)) => guard.check(address.into())?,
            // The proxy resolves the name, and may know names that do not resolve here. So check
            // the addresses only if the lookup succeeds.
            Some(Host::Domain(name)) if proxied => {
                let lookup = tokio::net::lookup_host((name, 0));
                if let Ok(Ok(addresses)) =
                    tokio::time::timeout(PROXIED_LOOKUP_TIMEOUT, lookup).await
                {
                    addresses.into_iter().try_for_each(|address| guard.check(address.ip()))?;
                }
            }
            Some(Host::Domain(_)) | None => {}
        }

        let key = (access.connection.clone(), if proxied { Route::Proxy } else { Route::Direct });
        let mut built = lock(&self.built);
        if let Some(client) = built.get(&key) {
            return Ok(client.clone());
        }
        let client = build(&key.0, key.1, &guard)?;
        if built.len() >= MAX_CLIENTS {
            built.clear();
        }
        built.insert(key, client.clone());
        Ok(client)
    }
}

fn build(connection: &ConnectionKey, route: Route, guard: &AddressGuard) -> Result<Client, Error> {
    let authorities = match &connection.authorities {
        Some(pem) => Certificate::from_pem_bundle(pem)
            .ok()
            .filter(|certificates| !certificates.is_empty())
            .ok_or(Error::Credentials("has a ca.crt that holds no PEM certificate"))?,
        None => Vec::new(),
    };
    let identity = connection.identity.as_deref().map(Identity::from_pem).transpose();
    let identity =
        identity.map_err(|_| Error::Credentials("has a tls.crt or tls.key that is not PEM"))?;
    let builder = || {
        let builder = ClientBuilder::new()
            .user_agent(concat!("freshet/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .gzip(!connection.keeps_encoding)
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(IDLE_TIMEOUT)
            .pool_max_idle_per_host(8);
        let builder = match route {
            Route::Direct => builder.no_proxy().dns_resolver(guard.clone()),
            // The only name resolved is the proxy's, which the operator chose.
            Route::Proxy => builder,
        };
        identity.iter().cloned().fold(builder, ClientBuilder::identity)
    };
    builder()
        .tls_certs_merge(authorities.clone())
        .build()
        // A system with no CA bundle can still use plain HTTP, or the source's own CA.
        .or_else(|_| builder().tls_certs_only(authorities).build())
        .map_err(|error| Error::Source(format!("cannot set up TLS: {}", root_cause(&error))))
}
