//! Addresses of services. A [`ServiceUrl`] is what the user wrote, and an [`Endpoint`] adds the TLS
//! settings and the token.

use std::collections::BTreeSet;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;
use std::time::Duration;

use freshet_service::dial::{self, Bearer, Dialer};
use http::uri::{Authority, Scheme};
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;

use crate::Invalid;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);

/// A gRPC channel that adds the token to each call.
pub type Connection = InterceptedService<Channel, Bearer>;

/// Where a Freshet service listens: `https://host:port`, `http://host:port`, or just `host:port`.
#[derive(Debug, Clone)]
pub struct ServiceUrl {
    scheme: Option<Scheme>,
    authority: Authority,
}

impl ServiceUrl {
    /// The endpoint for this URL, with the CAs and the token that the flags name.
    pub fn endpoint(&self, args: &dial::Args, insecure: bool) -> Result<Endpoint, dial::Error> {
        Ok(self.with_dialer(args.dialer(self.scheme.as_ref(), &self.authority, insecure)?))
    }

    /// The endpoint for this URL, with the TLS settings and the token of `dialer`.
    pub fn with_dialer(&self, dialer: Dialer) -> Endpoint {
        Endpoint { authority: self.authority.clone(), address: None, dialer }
    }
}

impl std::fmt::Display for ServiceUrl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.scheme {
            Some(scheme) => write!(f, "{scheme}://{}", self.authority),
            None => write!(f, "{}", self.authority),
        }
    }
}

impl FromStr for ServiceUrl {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let invalid = Invalid("expected https://HOST:PORT or http://HOST:PORT");
        let (scheme, rest) = match text.split_once("://") {
            None => (None, text),
            Some(("http", rest)) => (Some(Scheme::HTTP), rest),
            Some(("https", rest)) => (Some(Scheme::HTTPS), rest),
            Some(_) => return Err(invalid),
        };
        let is_valid = |found: &Authority| {
            !found.host().is_empty()
                && !rest.contains('@')
                && (found.port().is_some() || found.as_str() == found.host())
        };
        let authority = rest.trim_end_matches('/').parse().ok().filter(is_valid).ok_or(invalid)?;
        Ok(Self { scheme, authority })
    }
}

/// A service's address, with the TLS settings and the token for calling it.
#[derive(Clone)]
pub struct Endpoint {
    authority: Authority,
    /// The IP address of one replica. With `None`, the host name is resolved at each connect.
    address: Option<SocketAddr>,
    dialer: Dialer,
}

impl Endpoint {
    /// A channel that connects at the first call, and reconnects when a call finds it closed.
    pub fn connect(&self) -> Connection {
        let address = self.address.and_then(|address| address.to_string().parse().ok());
        InterceptedService::new(
            self.dialer.channel(address.as_ref().unwrap_or(&self.authority)),
            self.dialer.bearer(),
        )
    }

    /// One endpoint for each IP address of the host name. `None` if the DNS lookup fails.
    pub(crate) async fn resolve(&self) -> Option<Vec<Self>> {
        let host = self.authority.host().trim_matches(['[', ']']);
        if host == "localhost" || host.parse::<IpAddr>().is_ok() {
            return Some(vec![self.clone()]);
        }
        let port = self.authority.port_u16().unwrap_or(if self.is_encrypted() { 443 } else { 80 });
        let found =
            tokio::time::timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host((host, port))).await;
        let addresses: BTreeSet<_> = found.ok()?.ok()?.collect();
        Some(
            addresses
                .into_iter()
                .map(|address| Self { address: Some(address), ..self.clone() })
                .collect(),
        )
    }

    /// Whether connections use TLS.
    pub fn is_encrypted(&self) -> bool {
        self.dialer.is_encrypted()
    }
}

impl PartialEq for Endpoint {
    fn eq(&self, other: &Self) -> bool {
        (&self.authority, self.address) == (&other.authority, other.address)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.is_encrypted() { "https" } else { "http" }, self.authority)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_a_scheme_a_host_and_a_port() {
        for good in ["cache:7420", "https://cache", "http://[::1]:7420/"] {
            assert!(good.parse::<ServiceUrl>().is_ok(), "{good}");
        }
        for bad in [
            "",
            ":7420",
            "grpc://cache:1",
            "https://a:b@cache:1",
            "http://cache:1/v1",
            "cache:99999",
        ] {
            assert!(bad.parse::<ServiceUrl>().is_err(), "{bad}");
        }
    }
}
