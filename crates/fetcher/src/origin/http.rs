//! One file at a URL.

use std::sync::Arc;

use async_trait::async_trait;
use freshet_proto::{OriginUrl, v1};
use http::header::{
    CACHE_CONTROL, DATE, ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED, PRAGMA,
};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

use super::{Download, Origin, Validators};
use crate::error::Error;
use crate::web::{Access, Answer, Web};

/// The cache refuses a longer one.
const MAX_VALIDATOR_BYTES: usize = 1024;

pub struct Http {
    url: OriginUrl,
    access: Access,
    web: Arc<Web>,
}

impl Http {
    pub fn new(url: OriginUrl, source: &v1::Source, web: Arc<Web>) -> Result<Self, Error> {
        Ok(Self { url, access: Access::of(source)?, web })
    }

    /// `no-cache` has a CDN on the way ask its origin.
    async fn get(&self, extra: (HeaderName, HeaderValue)) -> Result<Answer, Error> {
        let headers =
            HeaderMap::from_iter([(CACHE_CONTROL, HeaderValue::from_static("no-cache")), extra]);
        self.web.get(&self.url, &self.access, headers).await
    }
}

#[async_trait]
impl Origin for Http {
    async fn download(&self) -> Result<Download, Error> {
        to_download(self.get((PRAGMA, HeaderValue::from_static("no-cache"))).await?)
    }

    async fn download_if_changed(&self, known: &Validators) -> Result<Option<Download>, Error> {
        let by_date = known.etag.is_empty();
        let (name, text) = if by_date {
            (IF_MODIFIED_SINCE, &known.last_modified)
        } else {
            (IF_NONE_MATCH, &known.etag)
        };
        let Some(value) = text.parse().ok().filter(|_| !text.is_empty()) else {
            return self.download().await.map(Some);
        };
        let answer = self.get((name, value)).await?;
        if answer.status != StatusCode::NOT_MODIFIED {
            return to_download(answer).map(Some);
        }
        // A file that was put back to an older one is not "modified since", but its date tells.
        if by_date && header(&answer.headers, &LAST_MODIFIED).is_some_and(|date| date != text) {
            return self.download().await.map(Some);
        }
        Ok(None)
    }
}

fn to_download(answer: Answer) -> Result<Download, Error> {
    let validators = validators(&answer.headers);
    Ok(Download { bytes: answer.into_body()?, version: String::new(), validators })
}

fn header<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().filter(|text| text.len() <= MAX_VALIDATOR_BYTES)
}

fn validators(headers: &HeaderMap) -> Validators {
    let modified = header(headers, &LAST_MODIFIED);
    let time = |text: Option<&str>| httpdate::parse_http_date(text?).ok();
    // Dates count whole seconds, so a file sent in the second of its last change can change again
    // under the same date.
    let settled = match (time(modified), time(header(headers, &DATE))) {
        (Some(modified), Some(sent)) => modified < sent,
        (modified, _) => modified.is_some(),
    };
    Validators {
        etag: header(headers, &ETAG).unwrap_or_default().into(),
        last_modified: modified.filter(|_| settled).unwrap_or_default().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_from_the_second_of_sending_is_no_validator() {
        let modified = "Mon, 01 Apr 2024 10:00:00 GMT";
        let sent_at = |date| {
            let headers = [(LAST_MODIFIED, modified), (DATE, date)];
            validators(
                &headers.map(|(k, v)| (k, HeaderValue::from_static(v))).into_iter().collect(),
            )
        };
        assert_eq!(sent_at(modified).last_modified, "");
        assert_eq!(sent_at("Mon, 01 Apr 2024 10:00:01 GMT").last_modified, modified);
    }
}
