use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;
use std::time::Duration;

use freshet_service::grpc::KEEP_ALIVE;
use tonic::transport::{Channel, Endpoint};

use crate::Invalid;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Where a Freshet service listens: `http://host:port`, or just `host:port`.
#[derive(Debug, Clone)]
pub struct ServiceUrl(Box<Endpoint>);

impl ServiceUrl {
    /// Reaches a listener of this machine.
    pub fn local(mut address: SocketAddr) -> Result<Self, Invalid> {
        match address.ip() {
            ip if !ip.is_unspecified() => {}
            std::net::IpAddr::V4(_) => address.set_ip(std::net::Ipv4Addr::LOCALHOST.into()),
            std::net::IpAddr::V6(_) => address.set_ip(std::net::Ipv6Addr::LOCALHOST.into()),
        }
        address.to_string().parse()
    }

    /// Connects at the first call, and again at any call that finds the connection gone.
    pub fn channel(&self) -> Channel {
        Endpoint::clone(&self.0)
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(KEEP_ALIVE)
            .keep_alive_timeout(KEEP_ALIVE)
            .connect_lazy()
    }
}

impl FromStr for ServiceUrl {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let authority = text.strip_prefix("http://").unwrap_or(text).trim_end_matches('/');
        Endpoint::from_shared(format!("http://{authority}"))
            .ok()
            .filter(|_| !authority.contains(['/', '@']))
            .map(|endpoint| Self(endpoint.into()))
            .ok_or(Invalid("expected http://HOST:PORT"))
    }
}

impl fmt::Display for ServiceUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.uri().to_string().trim_end_matches('/'))
    }
}
