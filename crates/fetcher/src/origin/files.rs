//! The downloaded files of a source, and the work that makes them a blob.

use std::ops::Range;

use bytes::Bytes;
use freshet_manifest::{Content, Limits};
use freshet_proto::Digest;
use freshet_service::Reservation;

use crate::error::Error;
use crate::web::{Allowance, Body, HttpClient};

/// A blob in memory.
#[derive(Default)]
pub struct Blob {
    /// The bytes, one part after another.
    pub parts: Vec<Bytes>,
    /// Ends when the blob is dropped.
    _reservation: Reservation,
}

/// Files that are not unpacked yet. They are in one body, so that they take one file on the disk.
pub struct Files {
    body: Body,
    entries: Vec<(String, Digest, Range<usize>)>,
}

impl Blob {
    pub fn new(parts: Vec<Bytes>, reservation: Reservation) -> Self {
        Self { parts, _reservation: reservation }
    }

    /// The blob of the content that `unpack` makes of `body`. It must keep to the limits it is given.
    pub async fn unpacked_from(
        body: Body,
        limits: Limits,
        unpack: impl Fn(Bytes, &Limits, Allowance) -> Result<Content, Error> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let work = move |bytes, allowance: Allowance| {
            let limits = Limits { unpacked_bytes: allowance.cap(limits.unpacked_bytes), ..limits };
            Ok(unpack(bytes, &limits, allowance)?.into_blob_parts())
        };
        let (parts, reservation) = body.process(limits.unpacked_bytes, work).await?;
        Ok(Self::new(parts, reservation))
    }
}

impl Files {
    pub fn new(web: &HttpClient) -> Self {
        Self { body: Body::new(web.spool.clone()), entries: Vec::new() }
    }

    pub async fn add(&mut self, name: String, (body, digest): (Body, Digest)) -> Result<(), Error> {
        let start = self.body.len();
        self.entries.push((name, digest, start..start + body.len()));
        self.body.append(body).await
    }

    /// The name and the digest of each file.
    pub fn digests(&self) -> Vec<(&str, Digest)> {
        self.entries.iter().map(|(name, digest, _)| (name.as_str(), *digest)).collect()
    }

    /// Waits for memory, and unpacks the archives among the files.
    pub async fn into_blob(self, limits: Limits) -> Result<Blob, Error> {
        let Self { body, entries } = self;
        let unpack = move |bytes: Bytes, limits: &Limits, _| {
            let files = entries.iter().map(|(name, _, at)| (name.clone(), bytes.slice(at.clone())));
            Ok(Content::from_files(files.collect(), limits)?)
        };
        Blob::unpacked_from(body, limits, unpack).await
    }
}
