//! Requests to the API server, each with a deadline and an identity.

mod collection;
mod error;
mod fence;
mod meter;
mod pool;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use freshet_service::guard::Refused;
use freshet_service::{Backoff, Lanes, root_cause};
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER};
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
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
    pub fn timed_out(&self, after: Duration) -> ApiError {
        self.pool.renew();
        self.note_reachable(false);
        ApiError::Timeout(after)
    }

    /// `None` for a 404.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ApiError> {
        absent_as_none(self.send(Method::GET, path, JSON, None).await)
    }

    /// Every group under `/api` or `/apis`, with its versions and their kinds.
    pub(crate) async fn discover(&self, root: &str) -> Result<Value, ApiError> {
        self.send(
            Method::GET,
            root,
            "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList",
            None,
        )
        .await
    }

    /// Server-side apply, taking fields from other managers. Also says whether it created.
    pub async fn apply<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<(T, bool), ApiError> {
        self.apply_with(path, "", body).await
    }

    /// The object as an apply would leave it.
    pub(crate) async fn rehearse_apply(&self, path: &str, body: &Value) -> Result<Value, ApiError> {
        Ok(self.apply_with(path, "&dryRun=All", body).await?.0)
    }

    pub(crate) async fn rehearse_create(
        &self,
        collection: &str,
        body: &Value,
    ) -> Result<(), ApiError> {
        let path = format!("{collection}?dryRun=All&fieldValidation=Strict");
        self.exchange(Method::POST, &path, JSON, Some((JSON, body.to_string().into())))
            .await
            .map(drop)
    }

    /// Deletes the object only if it has the UID and resourceVersion of `metadata`.
    pub async fn delete_exactly(&self, path: &str, metadata: &Value) -> Result<(), ApiError> {
        let preconditions = serde_json::json!({"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]});
        // A Job's default would leave its pods.
        let options =
            serde_json::json!({"preconditions": preconditions, "propagationPolicy": "Background"});
        match self
            .exchange(Method::DELETE, path, JSON, Some((JSON, options.to_string().into())))
            .await
        {
            Err(error) if error.code() != Some(404) || error.is_unknown_path() => Err(error),
            _ => Ok(()),
        }
    }

    async fn apply_with<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &str,
        body: &impl Serialize,
    ) -> Result<(T, bool), ApiError> {
        let path =
            format!("{path}?fieldManager={FIELD_MANAGER}&force=true&fieldValidation=Strict{query}");
        let body = Some((
            "application/apply-patch+yaml",
            json::for_apply(body).ok_or(ApiError::Malformed)?,
        ));
        let (code, answer) = self.exchange(Method::PATCH, &path, JSON, body).await?;
        Ok((decode(&answer)?, code == StatusCode::CREATED))
    }

    pub async fn create<T: DeserializeOwned>(
        &self,
        collection: &str,
        body: &impl Serialize,
    ) -> Result<T, ApiError> {
        self.write(Method::POST, collection, JSON, body).await
    }

    pub async fn replace<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, ApiError> {
        self.write(Method::PUT, path, JSON, body).await
    }

    pub async fn json_patch<T: DeserializeOwned>(
        &self,
        path: &str,
        patch: &Value,
    ) -> Result<T, ApiError> {
        self.write(Method::PATCH, path, "application/json-patch+json", patch).await
    }

    /// RFC 7396, under another field manager than the engine's, which would take it for drift.
    pub async fn merge_patch<T: DeserializeOwned>(
        &self,
        path: &str,
        patch: &Value,
    ) -> Result<T, ApiError> {
        let body = Some(("application/merge-patch+json", patch.to_string().into()));
        self.send(Method::PATCH, &format!("{path}?fieldManager=freshet-cli"), JSON, body).await
    }

    /// For what is no plain request, such as forwarding a port.
    pub fn connections(&self) -> kube::Client {
        self.pool.get()
    }

    /// One operation of a JSON patch, which is a conflict unless the object is at `resource_version`.
    pub async fn patch_exactly<T: DeserializeOwned>(
        &self,
        path: &str,
        resource_version: &Value,
        operation: Value,
    ) -> Result<T, ApiError> {
        let precondition = serde_json::json!({"op": "replace", "path": "/metadata/resourceVersion", "value": resource_version});
        self.json_patch(path, &Value::Array(vec![precondition, operation])).await
    }

    /// What is absent is deleted already.
    pub async fn delete(&self, path: &str) -> Result<(), ApiError> {
        absent_as_none(self.exchange(Method::DELETE, path, JSON, None).await).map(drop)
    }

    async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        content_type: &'static str,
        body: &impl Serialize,
    ) -> Result<T, ApiError> {
        let body = serde_json::to_vec(body).map_err(|_| ApiError::Malformed)?;
        let path = format!("{path}?fieldManager={FIELD_MANAGER}");
        self.send(method, &path, JSON, Some((content_type, body.into()))).await
    }

    async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Body,
    ) -> Result<T, ApiError> {
        decode(&self.exchange(method, path, accept, body).await?.1)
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
        tokio::time::timeout(TIMEOUT, attempts).await.map_err(|_| self.timed_out(TIMEOUT))?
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

fn absent_as_none<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(error) if error.code() == Some(404) => Ok(None),
        result => result.map(Some),
    }
}
