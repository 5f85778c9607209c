//! Freshet's gRPC API: the generated messages, checked identifiers, and clients with deadlines.

mod client;
mod cursor;
mod digest;
mod endpoint;
mod origin_url;
mod replicas;
mod source_id;

pub use client::{CHUNK_BYTES, CacheClient, attach, chunks, describe, track};
pub use digest::Digest;
pub use endpoint::{Connection, Endpoint, ServiceUrl};
pub use origin_url::OriginUrl;
pub use replicas::Replicas;
pub use source_id::SourceId;

/// Written by `cargo xtask generate` from `proto/freshet/v1`.
#[allow(clippy::pedantic, clippy::large_enum_variant, clippy::unwrap_used)]
pub mod v1 {
    include!("generated/freshet.v1.rs");
}

/// The encoded `FileDescriptorSet` that reflection serves.
pub const DESCRIPTORS: &[u8] = include_bytes!("generated/descriptors.bin");

/// The [`v1::Failure`] reason that blames the cache, and says nothing about the origin.
pub const CACHE_UNAVAILABLE: &str = "CacheUnavailable";

/// The headers of `Track`.
pub const SHARD_HEADER: &str = "freshet-shard";
pub const INSTANCE_HEADER: &str = "freshet-instance";

/// A value that is not what its field or flag takes. It does not quote the value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(&'static str);

impl From<Invalid> for tonic::Status {
    fn from(invalid: Invalid) -> Self {
        Self::invalid_argument(invalid.0)
    }
}

impl v1::Credentials {
    /// The keys of a Secret that a fetcher uses. No other leaves the reconciler.
    pub const KEYS: [&str; 10] = [
        "token",
        "github-token",
        "username",
        "password",
        "ca.crt",
        "tls.crt",
        "tls.key",
        "identity",
        "known_hosts",
        ".dockerconfigjson",
    ];
}

impl std::fmt::Debug for v1::Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.keys.keys()).finish()
    }
}

impl v1::Failure {
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into(), ..Self::default() }
    }
}

impl std::fmt::Display for v1::Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.reason, self.message)
    }
}
