//! One file or archive at a URL.

use async_trait::async_trait;
use freshet_proto::{OriginUrl, v1};
use http::StatusCode;
use http::header::{LAST_MODIFIED, PRAGMA};
use percent_encoding::percent_decode_str;

use super::api::Api;
use super::conditional::{conditions, header, validators};
use super::files::Files;
use super::verify::{self, ProofFiles};
use super::{Download, FetchContext, Origin, escape};
use crate::error::Error;
use crate::web::Body;

#[async_trait]
impl Origin for v1::HttpOrigin {
    fn url(&self) -> Result<String, Error> {
        Ok(self.url.parse::<OriginUrl>()?.expose().to_string())
    }

    async fn fetch(&self, context: &FetchContext<'_>) -> Result<Option<Download>, Error> {
        let (url, headers) = (self.url.parse()?, conditions(context.known));
        let known = context.known.filter(|_| !headers.contains_key(PRAGMA));
        let mut response = context.get(&url, headers).await?;
        if let Some(known) = known.filter(|_| response.status == StatusCode::NOT_MODIFIED) {
            // A file that was reverted to an older version gives 304, but has another date.
            let date = header(&response.headers, &LAST_MODIFIED).filter(|_| known.etag.is_empty());
            if date.is_none_or(|date| date == known.last_modified) {
                return Ok(None);
            }
            response = context.get(&url, conditions(None)).await?;
        }
        let name = percent_decode_str(url.expose().path().rsplit('/').next().unwrap_or_default());
        let validators = validators(&response.headers);
        let mut files = Files::new(context.web);
        files.add(name.decode_utf8_lossy().into(), response.into_body_and_digest()?).await?;
        verify::files(context.source, &files.digests(), &SiblingFiles { context, url: &url })
            .await?;
        let blob = files.into_blob(context.clients.limits).await?;
        Ok(Some(Download { blob, version: String::new(), validators }))
    }
}

/// The files in the same folder as the source's URL.
struct SiblingFiles<'a> {
    context: &'a FetchContext<'a>,
    url: &'a OriginUrl,
}

impl ProofFiles for SiblingFiles<'_> {
    async fn read(&self, name: &str) -> Result<Option<Body>, Error> {
        let response = self.context.get(&self.url.join(&escape(name)?)?, conditions(None)).await?;
        // An object store answers 403 for a missing file if the caller may not list the bucket.
        (!matches!(response.status.as_u16(), 403 | 404)).then(|| response.into_body()).transpose()
    }
}
