//! One file or archive at a URL.

use async_trait::async_trait;
use bytes::Bytes;
use freshet_proto::{OriginUrl, v1};
use http::header::{DATE, ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED, PRAGMA};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use percent_encoding::percent_decode_str;

use super::memory::Api;
use super::verify::{self, Folder};
use super::{Download, Origin, Validators, Visit, escape};
use crate::error::Error;

/// The cache refuses a longer one.
const MAX_VALIDATOR_BYTES: usize = 1024;

#[async_trait]
impl Origin for v1::HttpOrigin {
    fn url(&self) -> Result<String, Error> {
        Ok(self.url.parse::<OriginUrl>()?.expose().to_string())
    }

    async fn fetch(&self, visit: &Visit<'_>) -> Result<Option<Download>, Error> {
        let (url, headers) = (self.url.parse()?, conditions(visit.known));
        let known = visit.known.filter(|_| !headers.contains_key(PRAGMA));
        let mut answer = visit.get(&url, headers).await?;
        if let Some(known) = known.filter(|_| answer.status == StatusCode::NOT_MODIFIED) {
            // A file that was put back to an older one is not "modified since", but its date tells.
            let date = header(&answer.headers, &LAST_MODIFIED).filter(|_| known.etag.is_empty());
            if date.is_none_or(|date| date == known.last_modified) {
                return Ok(None);
            }
            answer = visit.get(&url, conditions(None)).await?;
        }
        let name = percent_decode_str(url.expose().path().rsplit('/').next().unwrap_or_default());
        let validators = validators(&answer.headers);
        let content = vec![(name.decode_utf8_lossy().into(), answer.into_body()?)];
        verify::files(visit.source, &content, &Beside { visit, url: &url }).await?;
        Ok(Some(Download { content, version: String::new(), validators }))
    }
}

struct Beside<'a> {
    visit: &'a Visit<'a>,
    url: &'a OriginUrl,
}

impl Folder for Beside<'_> {
    async fn read(&self, name: &str) -> Result<Option<Bytes>, Error> {
        let answer = self.visit.get(&self.url.join(&escape(name)?)?, conditions(None)).await?;
        // Object stores answer 403 for what they lack, to those who may not list.
        (!matches!(answer.status.as_u16(), 403 | 404)).then(|| answer.into_body()).transpose()
    }
}

/// The header that asks whether `known` still holds. With nothing to go by, one that passes old caches.
pub fn conditions(known: Option<&Validators>) -> HeaderMap {
    let asks = known.into_iter().flat_map(|known| {
        [(IF_NONE_MATCH, &known.etag), (IF_MODIFIED_SINCE, &known.last_modified)]
    });
    let ask = asks
        .filter(|(_, text)| !text.is_empty())
        .find_map(|(name, text)| Some((name, text.parse().ok()?)));
    HeaderMap::from_iter([ask.unwrap_or((PRAGMA, HeaderValue::from_static("no-cache")))])
}

fn header<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().filter(|text| text.len() <= MAX_VALIDATOR_BYTES)
}

pub fn validators(headers: &HeaderMap) -> Validators {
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
