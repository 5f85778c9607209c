//! Deprecated names, kept so that code written for version 0.1.0 still compiles.

use freshet_reason::Reason;
use freshet_service::ServiceHost;
use freshet_service::dial::Dialer;
use futures::Stream;
use tonic::{Status, Streaming};

use crate::{CacheClient, Endpoint, Replicas, ServiceUrl, v1};

/// The name of `Reason::CacheUnavailable`.
#[deprecated(note = "use `freshet_reason::Reason::CacheUnavailable`")]
pub const CACHE_UNAVAILABLE: &str = Reason::CacheUnavailable.as_str();

/// The earlier name of `status_message`.
#[deprecated(note = "use `status_message`")]
pub fn describe(status: &Status) -> String {
    crate::status_message(status)
}

/// The earlier name of `open_attach_stream`.
#[deprecated(note = "use `open_attach_stream`")]
pub async fn attach(
    cache: &Endpoint,
    messages: impl Stream<Item = v1::AttachRequest> + Send + 'static,
) -> Result<Streaming<v1::AttachResponse>, Status> {
    crate::open_attach_stream(cache, messages).await
}

/// The earlier name of `open_track_stream`.
#[deprecated(note = "use `open_track_stream`")]
pub async fn track(
    fetcher: &Endpoint,
    shard: &str,
    messages: impl Stream<Item = v1::TrackRequest> + Send + 'static,
) -> Result<(String, Streaming<v1::TrackResponse>), Status> {
    crate::open_track_stream(fetcher, shard, messages).await
}

impl CacheClient {
    /// The earlier name of `CacheClient::with_replicas`.
    #[deprecated(note = "use `CacheClient::with_replicas`")]
    pub fn among(replicas: Replicas) -> Self {
        Self::with_replicas(replicas)
    }

    /// The earlier name of `CacheClient::current_replica`.
    #[deprecated(note = "use `CacheClient::current_replica`")]
    pub fn in_use(&self) -> Option<Endpoint> {
        self.current_replica()
    }

    /// The earlier name of `CacheClient::demote`.
    #[deprecated(note = "use `CacheClient::demote`")]
    pub fn avoid(&self, replica: &Endpoint) {
        self.demote(replica);
    }
}

impl v1::Failure {
    /// A failure with this message, and a reason as text.
    #[deprecated(note = "convert a `freshet_reason::Fault`")]
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into(), ..Self::default() }
    }
}

impl Replicas {
    /// The earlier name of `Replicas::single`.
    #[deprecated(note = "use `Replicas::single`")]
    pub fn only(endpoint: Endpoint) -> Self {
        Self::single(endpoint)
    }

    /// The earlier name of `Replicas::discover`.
    #[deprecated(note = "use `Replicas::discover`")]
    pub async fn follow(urls: Vec<Endpoint>, host: &ServiceHost) -> Self {
        Self::discover(urls, host).await
    }
}

impl ServiceUrl {
    /// The earlier name of `ServiceUrl::with_dialer`.
    #[deprecated(note = "use `ServiceUrl::with_dialer`")]
    pub fn dialed_by(&self, dialer: Dialer) -> Endpoint {
        self.with_dialer(dialer)
    }
}

#[cfg(test)]
#[allow(deprecated)]
mod tests {
    use futures::stream::empty;
    use tonic::Status;

    use crate::{
        CACHE_UNAVAILABLE, CacheClient, Endpoint, Replicas, ServiceUrl, attach, describe, track, v1,
    };

    #[test]
    fn the_old_names_still_work() {
        let failure = v1::Failure::new(CACHE_UNAVAILABLE, "down");
        assert_eq!(failure.to_string(), "CacheUnavailable: down");
        assert!(describe(&Status::not_found("no such blob")).contains("no such blob"));

        let _ = async |cache: &Endpoint| attach(cache, empty()).await;
        let _ = async |fetcher: &Endpoint| track(fetcher, "shard", empty()).await;
        let _ = (CacheClient::among, CacheClient::in_use, CacheClient::avoid);
        let _ = (Replicas::only, Replicas::follow, ServiceUrl::dialed_by);
    }
}
