//! Short-lived logins: a GitHub App's tokens, and the tokens of the three clouds.
//!
//! The fetcher has no identity of its own, and asks no metadata server. Each token comes from what a
//! source brings: a Secret's keys, or a ServiceAccount's token. Before a token is requested, its
//! module checks that the host which will get the token belongs to the issuer.

mod aws;
mod azure;
mod cache;
mod exchange;
mod gcp;
mod github_app;
mod jwt;
mod validity;

use std::sync::atomic::{AtomicBool, Ordering};

use freshet_proto::{Digest, OriginUrl, v1};
use tokio::time::Instant;

pub use self::aws::{domain_of as aws_domain_of, sign as sign_for_aws};
use self::cache::Expiring;
pub use self::cache::TokenCache;
pub use self::validity::Validity;
use crate::error::Error;
use crate::web::{Access, HttpClient};

/// The logins of one try of one fetch.
pub struct Logins<'a> {
    web: &'a HttpClient,
    source: &'a v1::Source,
    /// The source's trust and TLS settings, with no `Authorization` header.
    access: Access,
    cache: &'a TokenCache,
    /// Tokens that were issued before this are not used.
    not_before: Option<Instant>,
    began: Instant,
    has_reused: AtomicBool,
}

impl<'a> Logins<'a> {
    pub fn new(
        web: &'a HttpClient,
        source: &'a v1::Source,
        access: &Access,
        cache: &'a TokenCache,
    ) -> Self {
        let (access, began) = (access.without_authorization(), Instant::now());
        Self { web, source, access, cache, not_before: None, began, has_reused: false.into() }
    }

    /// The logins for a second try, after an origin has refused a token that an earlier fetch got. The
    /// token may have been revoked. `None` if there was no such token.
    pub fn renewed(self) -> Option<Self> {
        self.has_reused
            .load(Ordering::Relaxed)
            .then_some(Self { not_before: Some(self.began), ..self })
    }

    /// The `Authorization` header that logs the source's identity in to the registry at `url`.
    pub async fn registry(
        &self,
        identity: &v1::WorkloadIdentity,
        url: &OriginUrl,
    ) -> Result<Vec<u8>, Error> {
        match &*identity.provider {
            "aws" => self.aws_registry(identity, url).await,
            "gcp" => self.gcp_registry(identity, url).await,
            "azure" => self.azure_registry(identity, url).await,
            _ => Err(Error::Source("identity.provider must be aws, gcp or azure".into())),
        }
    }

    /// The token that `key` names, from the cache or else from `request`. `key` must have all that the
    /// token was given for, since other sources with the same key get the same token.
    async fn cached<T: Clone + Send + Sync + 'static>(
        &self,
        key: &[&str],
        request: impl Future<Output = Result<Expiring<T>, Error>>,
    ) -> Result<T, Error> {
        let key = Digest::of(serde_json::json!([self.source.trusted, key]).to_string());
        let (token, issued) = self.cache.get(key, self.not_before, Box::pin(request)).await?;
        self.has_reused.fetch_or(issued < self.began, Ordering::Relaxed);
        Ok(token)
    }

    /// As [`Self::cached`], for a token that `identity` gets for `purpose`.
    async fn cached_for<T: Clone + Send + Sync + 'static>(
        &self,
        identity: &v1::WorkloadIdentity,
        purpose: &str,
        request: impl Future<Output = Result<Expiring<T>, Error>>,
    ) -> Result<T, Error> {
        let v1::WorkloadIdentity { provider, service_account, role, realm, .. } = identity;
        self.cached(&[provider, service_account, role, realm, purpose], request).await
    }
}

/// The labels of the host of `url`. Empty unless `url` has HTTPS on its usual port.
fn labels_of(url: &OriginUrl) -> Vec<&str> {
    let url = url.expose();
    let host = url.domain().filter(|_| url.scheme() == "https" && url.port().is_none());
    host.into_iter().flat_map(|host| host.split('.')).collect()
}

fn foreign_host(url: &OriginUrl, service: &str) -> Error {
    Error::Source(format!(
        "{} is not {service}, and a token goes only to its own cloud, over HTTPS",
        url.expose().origin().ascii_serialization()
    ))
}
