//! Requests to the API server, each with a deadline and an identity.

mod collection;
mod error;
mod fence;
mod meter;
mod pool;
mod verbs;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use freshet_service::guard::Refused;
use freshet_service::{Backoff, Lanes, root_cause};
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER};
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

pub use self::error::ApiError;
pub use self::fence::Fence;
use self::meter::Meter;
pub(crate) use self::pool::Pool;
use crate::json;

pub const FIELD_MANAGER: &str = "freshet";

/// A little over the server's own limit, so that its answer is the one that is reported.
const TIMEOUT: Duration = Duration::from_secs(65);
/// Requests in flight to one cluster: the process's own, all on owners' behalf, and of those the
/// ones as the process and the ones as the accounts of one namespace.
const OWN_CONCURRENCY: usize = 32;
const OWNERS_CONCURRENCY: usize = 256;
const TRUSTED_CONCURRENCY: usize = 192;
const TENANT_CONCURRENCY: usize = 48;

const JSON: &str = "application/json";

/// Whose rights a request has.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Identity {
    /// The process's own.
    Own,
    ServiceAccount {
        namespace: String,
        name: String,
    },
}

#[derive(Clone)]
pub struct Client {
    pool: Arc<Pool>,
    identity: Identity,
    in_flight: Arc<Lanes>,
    /// For requests on an owner's behalf, which a slow webhook can hold for long. Records and
    /// statuses do not wait behind them.
    in_flight_for_owners: Arc<Lanes>,
    pub(crate) fence: Fence,
    pub(crate) meter: Meter,
    /// False from a request that got no answer until one that does.
    is_reachable: watch::Sender<bool>,
}

impl Client {
    pub(crate) fn new(pool: Pool) -> Self {
        Self {
            pool: pool.into(),
            identity: Identity::Own,
            in_flight: Lanes::new(OWN_CONCURRENCY).into(),
            in_flight_for_owners: Lanes::new(OWNERS_CONCURRENCY).into(),
            fence: Fence::default(),
            meter: Meter::default(),
            is_reachable: watch::Sender::new(true),
        }
    }

    /// Shares this client's connections: the identity is a header on each request.
    pub(crate) fn acting_as(&self, identity: Identity) -> Self {
        Self { identity, in_flight: self.in_flight_for_owners.clone(), ..self.clone() }
    }

    /// For the Lease itself: no fence stops it, and it waits behind no other request.
    #[must_use]
    pub fn unfenced(&self) -> Self {
        Self {
            fence: Fence::default(),
            in_flight: Lanes::new(OWN_CONCURRENCY).into(),
            ..self.clone()
        }
    }

    pub(crate) fn identity(&self) -> &Identity {
        &self.identity
    }

    /// For what is no plain request, such as forwarding a port.
    pub fn kube_client(&self) -> kube::Client {
        self.pool.get()
    }

    pub fn reachability(&self) -> watch::Receiver<bool> {
        self.is_reachable.subscribe()
    }

    /// `method` is as the metric names it.
    async fn dispatch(
        &self,
        method: &str,
        request: Request<kube::client::Body>,
    ) -> Result<Response<kube::client::Body>, ApiError> {
        let (kube, began, is_write) =
            (self.pool.get(), Instant::now(), request.method() != Method::GET);
        let send = Box::pin(async {
            let mut counted = self.meter.begin(method);
            let response = kube.send(request).await.map_err(|error| transport(&error));
            counted.code = response.as_ref().ok().map(Response::status);
            self.note_reachable(counted.code.is_some_and(|code| code != StatusCode::UNAUTHORIZED));
            response.inspect(|_| self.meter.durations.observe(began.elapsed()))
        });
        if is_write { self.fence.guard(send).await } else { send.await }
    }

    async fn read(&self, body: kube::client::Body) -> Result<Bytes, ApiError> {
        let bytes = Limited::new(body, self.pool.bounds.bytes)
            .collect()
            .await
            .map_err(|error| transport(&*error))?
            .to_bytes();
        self.pool.bounds.check(&bytes).map(|()| bytes)
    }

    fn note_reachable(&self, now: bool) {
        self.is_reachable.send_if_modified(|before| std::mem::replace(before, now) != now);
    }

    /// What made one connection hang has probably made the idle ones hang too, so all are dropped.
    pub fn on_timeout(&self, after: Duration) -> ApiError {
        self.pool.renew();
        self.note_reachable(false);
        ApiError::Timeout(after)
    }

    /// Repeats a request only after a 429, which says that it was not carried out.
    async fn exchange(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Body,
    ) -> Result<(StatusCode, Bytes), ApiError> {
        let _turn = match &self.identity {
            Identity::Own => self.in_flight.enter("", TRUSTED_CONCURRENCY).await,
            Identity::ServiceAccount { namespace, .. } => {
                self.in_flight.enter(namespace, TENANT_CONCURRENCY).await
            }
        };
        let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(8));
        let attempts = async {
            loop {
                let request = self.request(method.clone(), path, accept, body.clone())?;
                let (head, answer) = self.dispatch(method.as_str(), request).await?.into_parts();
                let answer = self.read(answer).await?;
                if head.status.is_success() {
                    return Ok((head.status, answer));
                }
                match pause_asked(&head) {
                    Some(pause) => tokio::time::sleep(backoff.next_delay().max(pause)).await,
                    None => return Err(ApiError::from_response(head.status, &answer)),
                }
            }
        };
        tokio::time::timeout(TIMEOUT, attempts).await.map_err(|_| self.on_timeout(TIMEOUT))?
    }

    fn request(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Body,
    ) -> Result<Request<kube::client::Body>, ApiError> {
        let mut request = Request::builder().method(method).uri(path).header(ACCEPT, accept);
        if let Identity::ServiceAccount { namespace, name } = &self.identity {
            request = request
                .header("Impersonate-User", format!("system:serviceaccount:{namespace}:{name}"));
        }
        match body {
            Some((content_type, bytes)) => {
                request.header(CONTENT_TYPE, content_type).body(bytes.into())
            }
            None => request.body(kube::client::Body::empty()),
        }
        .map_err(|error| transport(&error))
    }
}

/// A content type and the bytes.
type Body = Option<(&'static str, Bytes)>;

/// An admission webhook can answer 429 too, but only the server's own has the header.
fn pause_asked(head: &http::response::Parts) -> Option<Duration> {
    let seconds = head.headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    (head.status == StatusCode::TOO_MANY_REQUESTS)
        .then(|| Duration::from_secs(seconds).min(TIMEOUT))
}

fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    json::parse(body).ok_or(ApiError::Malformed)
}

fn transport(error: &(dyn std::error::Error + 'static)) -> ApiError {
    Refused::behind(error)
        .map_or_else(|| ApiError::Transport(root_cause(error).to_string()), ApiError::Refused)
}
