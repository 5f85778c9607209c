//! Requests to one API server.
//!
//! Every request has a deadline and an [`Identity`]. The number of requests in flight is limited,
//! so that one tenant cannot block the others. A [`Fence`] stops writes when the process no longer
//! holds the leader Lease. While the server's storage may have gone back, requests wait for a check
//! of its [`Continuity`].

mod body;
mod budget;
mod collection;
mod continuity;
mod error;
mod fence;
mod metadata;
mod metrics;
mod oidc;
mod page;
mod pool;
mod queue;
mod replay;
mod secret;
mod verbs;
mod witness;

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use freshet_service::address_guard::AddressRefused;
use freshet_service::{Backoff, root_cause};
use futures::FutureExt;
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER};
use http::{Method, Request, Response, StatusCode};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

pub(crate) use self::budget::{Account, Charge, Meter, footprint, json_footprint};
pub use self::budget::{CutOff, RemoteMemory};
pub(crate) use self::continuity::{Continuity, Phase};
pub use self::error::ApiError;
pub use self::fence::Fence;
use self::metrics::RequestMetrics;
pub(crate) use self::oidc::OidcUser;
pub(crate) use self::pool::{Pool, ResponseLimits, Route};
use self::queue::InFlight;
pub use self::queue::RequestQueue;
pub use self::replay::Replay;
pub(crate) use self::witness::{Role, Stamp, Witness};
use crate::json;

/// The field manager of every server-side apply, for all owners.
pub const FIELD_MANAGER: &str = "freshet";

/// A little longer than the API server's own timeout, so that the server's error is the one
/// reported.
const TIMEOUT: Duration = Duration::from_secs(65);

const JSON: &str = "application/json";

/// Whose rights a request has.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Identity {
    /// The process's own account.
    Own,
    /// A ServiceAccount, which the process impersonates.
    ServiceAccount {
        /// The account's namespace.
        namespace: String,
        /// The account's name.
        name: String,
    },
}

/// A client for one API server, with one identity. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    pool: Arc<Pool>,
    identity: Identity,
    in_flight: InFlight,
    /// Set if reads are sent only once.
    pub(crate) replay: Option<Replay>,
    pub(crate) fence: Fence,
    /// Where the memory for what the server sends is charged.
    pub(crate) account: Account,
    pub(crate) continuity: Arc<Continuity>,
    /// Whether a doubt about the continuity holds this client's requests back.
    awaits_checks: bool,
    pub(crate) request_metrics: RequestMetrics,
    /// Becomes false when a request gets no answer or a 401, and true when one gets any other
    /// answer.
    is_reachable: watch::Sender<bool>,
}

impl Client {
    pub(crate) fn new(pool: Pool) -> Self {
        Self {
            pool: pool.into(),
            identity: Identity::Own,
            in_flight: InFlight::new(),
            replay: None,
            fence: Fence::default(),
            account: Account::default(),
            continuity: Arc::default(),
            awaits_checks: true,
            request_metrics: RequestMetrics::default(),
            is_reachable: watch::Sender::new(true),
        }
    }

    /// A client with another identity. It shares the connections, because impersonation is a
    /// request header.
    pub(crate) fn acting_as(&self, identity: Identity) -> Self {
        Self { identity, in_flight: self.in_flight.for_owner(), ..self.clone() }
    }

    /// A client whose requests do not wait behind the records and statuses of a namespace.
    pub(crate) fn for_discovery(self) -> Self {
        Self { in_flight: self.in_flight.for_discovery(), ..self }
    }

    /// A client for the leader Lease: the fence does not stop it, and it waits behind no other
    /// request.
    #[must_use]
    pub fn unfenced(&self) -> Self {
        Self {
            fence: Fence::default(),
            awaits_checks: false,
            in_flight: InFlight::new(),
            ..self.clone()
        }
    }

    pub(crate) fn limits(&self) -> &ResponseLimits {
        &self.pool.limits
    }

    pub(crate) fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The underlying client, for special uses such as port forwarding. It has no fence and no
    /// impersonation.
    pub fn kube_client(&self) -> kube::Client {
        self.pool.get()
    }

    /// Follows whether the API server answered the latest request and accepted its credentials.
    pub fn reachability(&self) -> watch::Receiver<bool> {
        self.is_reachable.subscribe()
    }

    /// Has the server checked for a restore, and waits for the result. Call it when an object that only
    /// this process writes is not as it was left.
    pub async fn check_for_restore(&self) -> Result<(), ApiError> {
        self.continuity.doubt();
        self.continuity.admit().await
    }

    /// Makes later requests open new connections.
    pub(crate) fn reconnect(&self) {
        self.pool.renew();
    }

    /// Sends one request, and counts it. `method` is the label for the metric.
    async fn dispatch(
        &self,
        method: &str,
        request: Request<kube::client::Body>,
    ) -> Result<Response<kube::client::Body>, ApiError> {
        if self.awaits_checks {
            self.continuity.admit().await?;
        }
        let kube = self.pool.get();
        let began = Instant::now();
        let is_write = request.method() != Method::GET;
        let send = Box::pin(async {
            let mut counted = self.request_metrics.begin(method);
            let response = kube.send(request).await.map_err(|error| transport(&error));
            counted.code = response.as_ref().ok().map(Response::status);
            self.note_reachable(counted.code.is_some_and(|code| code != StatusCode::UNAUTHORIZED));
            response.inspect(|_| self.request_metrics.durations.observe(began.elapsed()))
        });
        if is_write { self.fence.guard(send).await } else { send.await }
    }

    fn note_reachable(&self, now: bool) {
        self.is_reachable.send_if_modified(|before| std::mem::replace(before, now) != now);
    }

    /// Records a timeout, and returns its error.
    ///
    /// All connections are dropped: whatever made one hang has probably affected the idle ones too.
    pub fn on_timeout(&self, after: Duration) -> ApiError {
        self.reconnect();
        self.note_reachable(false);
        ApiError::Timeout(after)
    }

    /// Gets the response to a request: from the replay if that has it, and otherwise from the server.
    async fn exchange(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Body,
    ) -> Result<(StatusCode, Bytes), ApiError> {
        let Some(replay) = self.replay.as_ref().filter(|_| method == Method::GET) else {
            return self.ask_server(method, path, accept, body).await;
        };
        let key = format!("{:?} {accept} {path}", self.identity);
        let client = Self { replay: None, ..self.clone() };
        let (path, accept) = (path.to_owned(), accept.to_owned());
        let request = async move { client.ask_server(method, &path, &accept, body).await };
        replay.read(key, request.boxed()).await
    }

    /// Sends a request and reads the response. Retries only after a 429, which means that the
    /// server did not process the request.
    async fn ask_server(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Body,
    ) -> Result<(StatusCode, Bytes), ApiError> {
        let _permit = self.in_flight.acquire(&self.identity).await;
        // The requests that have the turns may be waiting for a check.
        let _turn = if self.awaits_checks { self.account.turn().await } else { None };
        let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(8));
        let attempts = pin!(async {
            loop {
                let request = self.request(method.clone(), path, accept, body.clone())?;
                let (head, answer) = self.dispatch(method.as_str(), request).await?.into_parts();
                let answer = self.read(answer).await?;
                if head.status.is_success() {
                    if matches!(method, Method::POST | Method::PUT | Method::PATCH) {
                        self.continuity.witness_write(path, &answer);
                    }
                    return Ok((head.status, answer));
                }
                match retry_after(&head) {
                    Some(pause) => tokio::time::sleep(backoff.next_delay().max(pause)).await,
                    None => return Err(ApiError::from_response(head.status, &answer)),
                }
            }
        });
        let attempts = self.account.run(attempts);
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

/// A request's content type and bytes.
type Body = Option<(&'static str, Bytes)>;

/// The `Retry-After` of a 429. An admission webhook can also answer 429, but without this header.
fn retry_after(head: &http::response::Parts) -> Option<Duration> {
    let seconds = head.headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    (head.status == StatusCode::TOO_MANY_REQUESTS)
        .then(|| Duration::from_secs(seconds).min(TIMEOUT))
}

fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    json::parse(body).ok_or(ApiError::Malformed)
}

fn transport(error: &(dyn std::error::Error + 'static)) -> ApiError {
    AddressRefused::find_in(error)
        .map_or_else(|| ApiError::Transport(root_cause(error).to_string()), ApiError::Refused)
}
