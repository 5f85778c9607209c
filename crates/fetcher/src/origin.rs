//! Kinds of source. Each is one module behind [`Origin`].

mod http;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use freshet_proto::{OriginUrl, v1};

use crate::error::Error;
use crate::web::Web;

/// What lets an origin say "no change" cheaply. An empty one is absent.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Validators {
    pub etag: String,
    pub last_modified: String,
}

pub struct Download {
    pub bytes: Bytes,
    pub version: String,
    pub validators: Validators,
}

#[async_trait]
pub trait Origin: Send + Sync {
    /// The content, past any cache on the way.
    async fn download(&self) -> Result<Download, Error>;

    /// The content, unless the origin says that `known` still describes it.
    async fn download_if_changed(&self, known: &Validators) -> Result<Option<Download>, Error>;
}

pub fn open(source: &v1::Source, web: Arc<Web>) -> Result<Box<dyn Origin>, Error> {
    Ok(Box::new(http::Http::new(url_of(source)?, source, web)?))
}

/// The URL by which `Invalidate` knows the source.
pub fn url_of(source: &v1::Source) -> Result<OriginUrl, Error> {
    match &source.origin {
        Some(v1::source::Origin::Http(http)) => http
            .url
            .parse()
            .map_err(|error: freshet_proto::Invalid| Error::Source(error.to_string())),
        None => {
            Err(Error::Source("this fetcher does not know the source's kind; upgrade it".into()))
        }
    }
}
