//! Opens the ports that services listen on.
//!
//! A port on an address other than loopback needs TLS and tokens, unless `--insecure` is set.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt};
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::auth::{TokenFile, Tokens};
use crate::reload::{self, Reloaded};
use crate::tls_config;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
const CONCURRENT_HANDSHAKES: usize = 512;
/// The pause after a failed `accept`. An error such as "too many open files" would repeat at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// The flags that say who may connect to a service.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Server TLS and authentication")]
#[group(id = "listener")]
pub struct Args {
    /// A PEM file with the server's TLS certificate chain. Reloaded when the file changes
    #[arg(long, env = "FRESHET_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// A PEM file with the private key for --tls-cert
    #[arg(long, env = "FRESHET_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// Accept the tokens in FILE, one per line, and give them ROLE: ci, fetcher, reconciler or
    /// admin. If this flag is set, every call needs a token
    #[arg(long, env = "FRESHET_ACCEPT_TOKEN", value_name = "ROLE=FILE", value_delimiter = ',')]
    accept_token: Vec<TokenFile>,
}

/// Why a port could not be opened.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Other machines could reach the port, and it has no TLS or no tokens.
    #[error(
        "{address} is not a loopback address, and this listener has no {lacks}, \
         so anyone who can reach it could control the cluster. Set the missing flags, \
         listen on 127.0.0.1, or pass --insecure"
    )]
    Exposed {
        /// The address to listen on.
        address: SocketAddr,
        /// What is missing, with its flag.
        lacks: &'static str,
    },
    /// The operating system refused the address.
    #[error("cannot listen on {address}")]
    Bind {
        /// The address to listen on.
        address: SocketAddr,
        /// The operating system's error.
        source: io::Error,
    },
    /// A certificate, a key or a token file cannot be used.
    #[error(transparent)]
    File(#[from] reload::Error),
}

/// An open port, with its TLS configuration and the tokens that it accepts.
pub struct Listener {
    pub(crate) socket: TcpListener,
    pub(crate) tls: Option<Reloaded<ServerConfig>>,
    pub(crate) tokens: Option<Arc<Tokens>>,
}

impl Args {
    /// Opens a port for gRPC. With `insecure`, any address is allowed without TLS and tokens.
    pub async fn bind(&self, address: SocketAddr, insecure: bool) -> Result<Listener, Error> {
        let tokens = (!self.accept_token.is_empty())
            .then(|| Tokens::open(&self.accept_token))
            .transpose()?;
        Ok(Listener {
            tokens: tokens.map(Arc::new),
            ..self.open(address, insecure, self.accept_token.is_empty()).await?
        })
    }

    /// Opens a port that needs no tokens, for routes that check their own secret. `None` if there
    /// is no `address`.
    pub async fn bind_http(
        &self,
        address: Option<SocketAddr>,
        insecure: bool,
    ) -> Result<Option<Listener>, Error> {
        let Some(address) = address else { return Ok(None) };
        self.open(address, insecure, false).await.map(Some)
    }

    async fn open(
        &self,
        address: SocketAddr,
        insecure: bool,
        has_no_tokens: bool,
    ) -> Result<Listener, Error> {
        let pair = self.tls_cert.clone().zip(self.tls_key.clone());
        let lacks = match (pair.is_none(), has_no_tokens) {
            (true, true) => Some("TLS (--tls-cert) and no token (--accept-token)"),
            (true, false) => Some("TLS (--tls-cert)"),
            (false, true) => Some("token (--accept-token)"),
            (false, false) => None,
        };
        if let Some(lacks) =
            lacks.filter(|_| !insecure && !address.ip().to_canonical().is_loopback())
        {
            return Err(Error::Exposed { address, lacks });
        }
        let tls = pair
            .map(|(chain, key)| Reloaded::open(vec![chain, key], tls_config::server))
            .transpose()?;
        Ok(Listener { socket: bind(address).await?, tls, tokens: None })
    }
}

impl Listener {
    /// Opens a free loopback port for calls inside this process. Also returns the only token that
    /// the port accepts.
    pub async fn private() -> Result<(Self, String), Error> {
        let token = format!("{:032x}", rand::random::<u128>());
        let socket = bind((Ipv4Addr::LOCALHOST, 0).into()).await?;
        Ok((Self { socket, tls: None, tokens: Some(Tokens::own(&token).into()) }, token))
    }

    /// The address that the port is bound to.
    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}

/// Binds `address`. `[::]` means every address, and falls back to IPv4 on a machine without IPv6.
pub(crate) async fn bind(address: SocketAddr) -> Result<TcpListener, Error> {
    let is_everywhere = address.is_ipv6() && address.ip().is_unspecified();
    let bound = match TcpListener::bind(address).await {
        Err(error) if is_everywhere && error.kind() != io::ErrorKind::AddrInUse => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await
        }
        bound => bound,
    };
    bound.map_err(|source| Error::Bind { address, source })
}

pub(crate) fn connections(socket: TcpListener) -> impl Stream<Item = TcpStream> {
    futures::stream::unfold(socket, async |socket| {
        loop {
            match socket
                .accept()
                .await
                .and_then(|(stream, _)| stream.set_nodelay(true).map(|()| stream))
            {
                Ok(stream) => return Some((stream, socket)),
                Err(error) => tracing::debug!(%error, "cannot accept a connection"),
            }
            tokio::time::sleep(ACCEPT_PAUSE).await;
        }
    })
}

/// Runs the TLS handshakes concurrently, each with the latest certificate.
pub(crate) fn with_tls(
    connections: impl Stream<Item = TcpStream>,
    config: Reloaded<ServerConfig>,
) -> impl Stream<Item = TlsStream<TcpStream>> {
    connections
        .map(move |stream| {
            tokio::time::timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(config.get()).accept(stream))
        })
        .buffer_unordered(CONCURRENT_HANDSHAKES)
        .filter_map(async |handshake| {
            let stream = handshake.map_err(io::Error::from).flatten();
            stream.inspect_err(|error| tracing::debug!(%error, "a TLS handshake failed")).ok()
        })
}
