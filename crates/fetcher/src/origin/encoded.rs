//! Decodes a body whose `Content-Encoding` the HTTP client has left on it.

use std::io::Read;

use bytes::Bytes;
use flate2::read::MultiGzDecoder;

use crate::error::Error;
use crate::web::Allowance;

pub const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// A body as the server sent it, with any `Content-Encoding` still on it.
///
/// The header cannot be trusted. Some servers send `gzip` with every `.tgz` file and compress
/// nothing, and others do compress the file once more. So the bytes decide.
pub struct Encoded {
    pub bytes: Bytes,
    /// For messages.
    pub url: String,
    /// The largest size after decoding.
    pub limit: usize,
    pub allowance: Allowance,
}

impl Encoded {
    /// The body without one layer of gzip, if it has one.
    pub fn decoded(&self) -> Result<Bytes, Error> {
        if !self.bytes.starts_with(&GZIP_MAGIC) {
            return Ok(self.bytes.clone());
        }
        let (url, limit) = (self.url.clone(), self.allowance.cap(self.limit));
        let mut plain = Vec::new();
        let decoder = MultiGzDecoder::new(&self.bytes[..]);
        match decoder.take((limit as u64).saturating_add(1)).read_to_end(&mut plain) {
            Err(error) => Err(Error::Body { url, cause: error.to_string() }),
            Ok(size) if size > limit => Err(Error::TooLarge { url, limit }),
            Ok(_) => Ok(plain.into()),
        }
    }
}
