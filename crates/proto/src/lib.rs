//! Freshet's gRPC API: the generated messages, validated identifiers, and clients with deadlines.
//!
//! The cache keeps each source's bytes as a blob, named by a [`Digest`]. A source's head says which
//! blob the origin held when it was last fetched. The files in `proto/freshet/v1` state the
//! guarantees of each call.

#![warn(missing_docs)]

mod chart_version;
mod client;
mod compat;
mod cursor;
mod digest;
mod endpoint;
mod messages;
mod origin_url;
mod replicas;
mod source_id;
mod version_range;

pub use chart_version::{ChartRange, ChartVersion};
pub use client::{
    BlobRead, CHUNK_BYTES, CacheClient, chunks, open_attach_stream, open_track_stream,
    status_message,
};
#[allow(deprecated)]
pub use compat::{CACHE_UNAVAILABLE, attach, describe, track};
pub use digest::Digest;
pub use endpoint::{Connection, Endpoint, ServiceUrl};
pub use origin_url::OriginUrl;
pub use replicas::Replicas;
pub use source_id::SourceId;
pub use version_range::VersionRange;

/// The messages, clients and servers. `cargo xtask generate` writes them from `proto/freshet/v1`.
#[allow(missing_docs)]
#[allow(clippy::pedantic, clippy::large_enum_variant, clippy::unwrap_used)]
pub mod v1 {
    include!("generated/freshet.v1.rs");
}

/// The encoded `FileDescriptorSet` that reflection serves.
pub const DESCRIPTORS: &[u8] = include_bytes!("generated/descriptors.bin");

/// The request header of `Track` that names the reconciler's shard.
pub const SHARD_HEADER: &str = "freshet-shard";
/// The response header of `Track` that identifies the fetcher's process.
pub const INSTANCE_HEADER: &str = "freshet-instance";
/// The response header of `Track` that says which fields of a source the fetcher knows.
pub const PROTOCOL_HEADER: &str = "freshet-protocol";

/// The response header of `ReadBlob` with the blob's size in bytes, rounded up to a chunk at most.
pub const BLOB_SIZE_HEADER: &str = "freshet-blob-size";

/// The error for a field or a flag with an invalid value. The message does not quote the value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(&'static str);

impl From<Invalid> for tonic::Status {
    fn from(invalid: Invalid) -> Self {
        Self::invalid_argument(invalid.0)
    }
}
