//! Reaching Freshet's cache from outside the cluster.
//!
//! A [`CacheLocator`] holds what the user said about the cache. If the user gave an address or
//! credentials, those are used. Otherwise the chart's cache pod is found and reached by a
//! port-forward. With no such pod, the cache is expected at [`DEFAULT_ADDRESS`].

pub(crate) mod pods;
pub(crate) mod port_forward;

use std::time::Duration;

use freshet_apply::ApiError;
use freshet_proto::v1::InvalidateRequest;
use freshet_proto::v1::invalidate_request::Target;
use freshet_proto::{CacheClient, Endpoint, Invalid, ServiceUrl, status_message};
use freshet_service::dial;
use tonic::{Code, Status};

use self::pods::{ChartPod, find_pods};
use self::port_forward::PortForward;
pub use self::port_forward::PortForwardError;
use crate::session::Session;

/// Where a cache listens unless it is told otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7420";

/// Where the chart is installed unless it is told otherwise.
pub(crate) const DEFAULT_NAMESPACE: &str = "freshet-system";

const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// What the user said about where the cache is, and how to call it.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct CacheLocator {
    /// The namespace of the chart. Without it, the chart's pods are searched for.
    pub chart_namespace: Option<String>,
    /// Where the cache listens.
    pub url: Option<ServiceUrl>,
    /// Whether a call beyond loopback may go without TLS or a token.
    pub insecure: bool,
    /// The certificate authorities to trust, and the token to send.
    pub dial: dial::Args,
}

/// A way to call the cache. A port-forward stays open until this value is dropped.
pub struct CacheLink {
    pub(crate) endpoint: Endpoint,
    /// The pod or the address, for messages.
    pub(crate) location: String,
    _port_forward: Option<PortForward>,
}

/// Why the cache could not be found or called.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CacheError {
    /// The chart's pods could not be listed.
    #[error("cannot list Freshet's pods")]
    ListPods(#[source] ApiError),
    /// Each of these namespaces has pods with the chart's label.
    #[error(
        "Freshet's pods are in the namespaces {}; choose one with --freshet-namespace",
        .0.join(" and ")
    )]
    SeveralInstallations(Vec<String>),
    /// The port-forward to the cache's pod could not be set up.
    #[error("cannot reach the cache's {location}")]
    PortForward {
        /// The pod.
        location: String,
        /// What failed.
        source: Box<PortForwardError>,
    },
    /// The cache's address is not valid.
    #[error(transparent)]
    InvalidAddress(#[from] Invalid),
    /// The certificates or the token cannot be used.
    #[error(transparent)]
    Dial(#[from] dial::Error),
    /// The cache refused the token.
    #[error(
        "the cache at {location} refused the call: {message}. Set --token-file or FRESHET_TOKEN"
    )]
    Unauthenticated {
        /// The pod or the address.
        location: String,
        /// The cache's explanation.
        message: String,
    },
    /// The cache, or a service behind it, does not answer.
    #[error("cannot use the cache at {location}: {message}")]
    Unavailable {
        /// The pod or the address.
        location: String,
        /// What failed.
        message: String,
    },
    /// A connection without TLS broke. The cache may expect TLS.
    #[error(
        "cannot use the cache at {location}: {message}. If the cache uses TLS, \
         pass an https:// URL and --ca-file"
    )]
    PlainTextFailed {
        /// The pod or the address.
        location: String,
        /// What failed.
        message: String,
    },
    /// The call failed in another way, with this message.
    #[error("{0}")]
    CallFailed(String),
}

impl CacheLocator {
    /// Without a session, no pod is looked for. The cache itself is not called yet.
    pub async fn connect(&self, session: Option<&Session>) -> Result<CacheLink, CacheError> {
        let is_given = self.url.is_some() || self.dial.is_given();
        if let Some(session) = session.filter(|_| !is_given) {
            let mut caches = find_pods(session, self.chart_namespace.as_deref()).await?;
            caches.retain(|pod| pod.service() == "cache" && !pod.is_terminating());
            if let Some(pod) = caches.iter().max_by_key(|pod| pod.is_ready()) {
                return self.forward_to(session, pod).await;
            }
        }
        let url = self.url.clone().map_or_else(|| DEFAULT_ADDRESS.parse(), Ok)?;
        let endpoint = url.endpoint(&self.dial, self.insecure)?;
        let hint = if is_given || session.is_none() {
            "--cache-url"
        } else {
            "no cache pod was found; see --freshet-namespace and --cache-url"
        };
        Ok(CacheLink { location: format!("{endpoint} ({hint})"), endpoint, _port_forward: None })
    }

    async fn forward_to(&self, session: &Session, pod: &ChartPod) -> Result<CacheLink, CacheError> {
        let location = format!("pod {}/{}", pod.namespace(), pod.name());
        let server_name = self.dial.tls_server_name.as_deref();
        match PortForward::open(session.client(), pod, server_name).await {
            Ok((forward, endpoint)) => {
                Ok(CacheLink { endpoint, location, _port_forward: Some(forward) })
            }
            Err(error) => Err(CacheError::PortForward { location, source: error.into() }),
        }
    }
}

impl CacheLink {
    /// Succeeds if the cache, its store, a fetcher and a reconciler all work. Nothing is fetched.
    ///
    /// It invalidates a source that does not exist. The cache can answer "not found" only after a
    /// reconciler has told a fetcher all the sources that do exist.
    pub async fn probe(&self) -> Result<(), CacheError> {
        let client = CacheClient::new(&self.endpoint);
        let source = "no-such-source";
        // This call needs the store.
        client.get_head(&source.parse()?).await.map_err(|status| self.explain(&status))?;
        let target = Some(Target::SourceId(source.into()));
        let request = InvalidateRequest { target, ..InvalidateRequest::default() };
        match client.invalidate(request, PROBE_TIMEOUT).await {
            Err(status) if status.code() != Code::NotFound => Err(self.explain(&status)),
            _ => Ok(()),
        }
    }

    /// Whether a cache answers at all, even if only with an error.
    pub(crate) async fn is_listening(&self) -> bool {
        let answer = CacheClient::new(&self.endpoint).list_sources().await;
        answer.err().is_none_or(|status| !is_transport_error(&status))
    }

    /// The error for a failed call.
    pub(crate) fn explain(&self, status: &Status) -> CacheError {
        let location = self.location.clone();
        let message = status_message(status);
        match status.code() {
            Code::Unauthenticated => CacheError::Unauthenticated { location, message },
            Code::Unavailable => CacheError::Unavailable { location, message },
            _ if is_transport_error(status) && !self.endpoint.is_encrypted() => {
                CacheError::PlainTextFailed { location, message }
            }
            _ => CacheError::CallFailed(message),
        }
    }
}

/// A status that the server sent has no source.
pub(crate) fn is_transport_error(status: &Status) -> bool {
    std::error::Error::source(status).is_some()
}
