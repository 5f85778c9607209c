//! The client side of a connection to another service: which CAs to trust, and which token to send.
//!
//! [`Args`] holds the flags, and makes a [`Dialer`] for one address.

use std::io;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http::Uri;
use http::uri::{Authority, Scheme};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status};

use crate::grpc::KEEP_ALIVE;
use crate::reload::{self, Reloaded};
use crate::{auth, tls_config};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The token has no flag, because every user of the machine can read a command line.
const TOKEN_VARIABLE: &str = "FRESHET_TOKEN";

/// The flags for calling another service.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Client TLS and authentication")]
#[group(id = "dial")]
pub struct Args {
    /// A PEM file with the CA certificates to trust when calling Freshet's services. With this
    /// flag, an address without a scheme uses https [default: the system's CAs]
    #[arg(long, env = "FRESHET_CA_FILE", value_name = "FILE", value_delimiter = ',')]
    pub ca_file: Vec<PathBuf>,

    /// The name to expect in the server's TLS certificate [default: the host of the URL]
    #[arg(long, env = "FRESHET_TLS_SERVER_NAME", value_name = "NAME")]
    pub tls_server_name: Option<String>,

    /// A file whose first line is the token to send to Freshet's services [default: the environment
    /// variable FRESHET_TOKEN]
    #[arg(long, env = "FRESHET_TOKEN_FILE", value_name = "FILE")]
    pub token_file: Option<PathBuf>,
}

/// Why the flags cannot be used for an address.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The token would be sent to another machine without TLS.
    #[error("the token would be sent unencrypted to {0}: use https://, or pass --insecure")]
    Exposed(Authority),
    /// The server name is not a valid DNS name or IP address.
    #[error("{0} is not a valid TLS server name")]
    Name(String),
    /// The token is too short, or has a character that is not allowed.
    #[error("cannot use {TOKEN_VARIABLE}: {0}")]
    Token(String),
    /// The CA file or the token file cannot be used.
    #[error(transparent)]
    File(#[from] reload::Error),
}

/// The TLS settings and the token for one service. The default has neither.
#[derive(Clone, Default)]
pub struct Dialer {
    tls: Option<(Arc<Reloaded<ClientConfig>>, ServerName<'static>)>,
    bearer: Bearer,
}

/// An interceptor that adds the bearer token to each call.
#[derive(Clone, Default)]
pub enum Bearer {
    /// Sends no token.
    #[default]
    Nobody,
    /// Sends this header value.
    Fixed(AsciiMetadataValue),
    /// Sends the token that a file holds at the time of the call.
    File(Arc<Reloaded<AsciiMetadataValue>>),
}

impl Args {
    /// Whether the user has set a CA file or a token.
    pub fn is_given(&self) -> bool {
        let has_token = std::env::var(TOKEN_VARIABLE).is_ok_and(|token| !token.is_empty());
        has_token || !self.ca_file.is_empty() || self.token_file.is_some()
    }

    /// Makes the dialer for the address `to`. `scheme` is `None` if the address has none. With
    /// `insecure`, a token may be sent without TLS.
    pub fn dialer(
        &self,
        scheme: Option<&Scheme>,
        to: &Authority,
        insecure: bool,
    ) -> Result<Dialer, Error> {
        let variable = std::env::var(TOKEN_VARIABLE).unwrap_or_default();
        let bearer = match &self.token_file {
            Some(path) => {
                let parse = |contents: &[Vec<u8>]| header(&reload::first_line(contents)?);
                Bearer::File(Reloaded::open(vec![path.clone()], parse)?.into())
            }
            None if variable.is_empty() => Bearer::Nobody,
            None => Bearer::Fixed(header(&variable).map_err(Error::Token)?),
        };
        if scheme.map_or(!self.ca_file.is_empty(), |scheme| *scheme == Scheme::HTTPS) {
            let name = self.tls_server_name.as_deref().unwrap_or(host(to)).to_owned();
            let name = ServerName::try_from(name.clone()).map_err(|_| Error::Name(name))?;
            let config = Reloaded::open(self.ca_file.clone(), tls_config::client)?;
            return Ok(Dialer { tls: Some((config.into(), name)), bearer });
        }
        let is_local =
            host(to) == "localhost" || host(to).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
        if !(matches!(bearer, Bearer::Nobody) || is_local || insecure) {
            return Err(Error::Exposed(to.clone()));
        }
        Ok(Dialer { tls: None, bearer })
    }
}

impl Dialer {
    /// A dialer without TLS, for a [private](crate::listen::Listener::private) listener.
    pub fn with_token(token: &str) -> Result<Self, Error> {
        Ok(Self { tls: None, bearer: Bearer::Fixed(header(token).map_err(Error::Token)?) })
    }

    /// Keeps the TLS settings, and sends `token` in place of the configured token.
    pub fn replace_token(self, token: &str) -> Result<Self, Error> {
        Ok(Self { tls: self.tls, ..Self::with_token(token)? })
    }

    /// Whether connections use TLS.
    pub fn is_encrypted(&self) -> bool {
        self.tls.is_some()
    }

    /// The interceptor that adds the token.
    pub fn bearer(&self) -> Bearer {
        self.bearer.clone()
    }

    /// A channel that connects at the first call, and reconnects when a call finds it closed.
    pub fn channel(&self, to: &Authority) -> Channel {
        let uri = |scheme| {
            Uri::builder()
                .scheme(scheme)
                .authority(to.clone())
                .path_and_query("/")
                .build()
                .unwrap_or_default()
        };
        let endpoint = Endpoint::from(uri(Scheme::HTTP))
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(KEEP_ALIVE)
            .keep_alive_timeout(KEEP_ALIVE);
        let Some((config, name)) = self.tls.clone() else { return endpoint.connect_lazy() };
        // tonic's own TLS would not reload the CA files.
        let address = to.clone();
        let connector =
            tower::service_fn(move |_| connect(address.clone(), config.get(), name.clone()));
        endpoint.origin(uri(Scheme::HTTPS)).connect_with_connector_lazy(connector)
    }
}

async fn connect(
    to: Authority,
    config: Arc<ClientConfig>,
    name: ServerName<'static>,
) -> io::Result<TokioIo<TlsStream<TcpStream>>> {
    let stream = TcpStream::connect((host(&to), to.port_u16().unwrap_or(443))).await?;
    stream.set_nodelay(true)?;
    TlsConnector::from(config)
        .connect(name, stream)
        .await
        .map(TokioIo::new)
        .map_err(|error| explain(&error))
}

fn explain(error: &io::Error) -> io::Error {
    use rustls::CertificateError::{BadSignature, NotValidForNameContext, UnknownIssuer};
    use rustls::Error::{InvalidCertificate, InvalidMessage};
    io::Error::other(match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(InvalidCertificate(UnknownIssuer | BadSignature)) => {
            "the server's certificate is not signed by a trusted CA; see --ca-file".into()
        }
        Some(InvalidCertificate(wrong @ NotValidForNameContext { .. })) => {
            format!("{wrong}; see --tls-server-name")
        }
        Some(InvalidMessage(_)) => "the server does not use TLS".into(),
        _ => format!("the TLS handshake failed: {error}"),
    })
}

fn host(authority: &Authority) -> &str {
    authority.host().trim_matches(['[', ']'])
}

fn header(token: &str) -> Result<AsciiMetadataValue, String> {
    let text = format!("Bearer {}", auth::check(token.trim())?);
    let mut value = AsciiMetadataValue::try_from(text).map_err(|error| error.to_string())?;
    value.set_sensitive(true);
    Ok(value)
}

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let value = match self {
            Self::Nobody => return Ok(request),
            Self::Fixed(value) => value.clone(),
            Self::File(file) => AsciiMetadataValue::clone(&file.get()),
        };
        request.metadata_mut().insert("authorization", value);
        Ok(request)
    }
}
