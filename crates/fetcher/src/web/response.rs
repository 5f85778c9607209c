//! An origin's answer, with its body already downloaded.

use std::time::{Duration, SystemTime};

use aws_lc_rs::digest::Context;
use freshet_proto::{Digest, OriginUrl};
use http::header::{AsHeaderName, DATE, LINK, RETRY_AFTER};
use http::{HeaderMap, Method, StatusCode};
use serde::de::DeserializeOwned;

use super::body::Body;
use crate::error::Error;

/// The cap on `Retry-After`, so that a wrong value cannot stop the polling of a source for good.
pub const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(1);

/// The response at the end of the redirects.
pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// The URL that gave this response.
    pub last: OriginUrl,
    pub(super) method: Method,
    pub(super) url: String,
    /// The whole content. For a 400 to 403, the start of the body.
    pub(super) body: Body,
    pub(super) hash: Context,
    /// Set if the body was left unread, because it is large and the fetch has no turn yet.
    pub(super) needs_turn: bool,
}

impl Response {
    /// Whether the body is the requested file. It is not for other successes, such as 204 and 206.
    pub fn is_content(&self) -> bool {
        matches!(self.status, StatusCode::OK | StatusCode::NON_AUTHORITATIVE_INFORMATION)
            || self.status == StatusCode::CREATED && self.method == Method::POST
    }

    pub fn size(&self) -> usize {
        self.body.len()
    }

    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Whether the body contains `words`, which must be in lower case.
    pub fn says(&self, words: &str) -> bool {
        String::from_utf8_lossy(self.body.tail()).to_lowercase().contains(words)
    }

    pub fn retry_after(&self) -> Option<Duration> {
        retry_after(&self.headers, SystemTime::now())
    }

    /// The time by the server's clock, which may differ from this machine's.
    pub fn date(&self) -> SystemTime {
        let date = self.header(DATE).and_then(|date| httpdate::parse_http_date(date).ok());
        date.unwrap_or_else(SystemTime::now)
    }

    /// The time until GitHub's rate limit resets, if the limit is used up.
    pub fn rate_limit_reset(&self) -> Option<Duration> {
        let is_used_up = self.header("x-ratelimit-remaining") == Some("0");
        let seconds = self.header("x-ratelimit-reset").filter(|_| is_used_up)?.parse().ok()?;
        let reset = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))?;
        Some(reset.duration_since(self.date()).unwrap_or_default())
    }

    /// The target of `Link: <…>; rel="next"`.
    pub fn next_page(&self) -> Option<String> {
        let links = self.headers.get_all(LINK).iter().filter_map(|value| value.to_str().ok());
        let mut links =
            links.flat_map(|links| links.split('<')).filter_map(|link| link.split_once('>'));
        links
            .find(|(_, rest)| rest.replace(['"', ' '], "").contains("rel=next"))
            .map(|(url, _)| url.into())
    }

    pub fn into_body(self) -> Result<Body, Error> {
        Ok(self.into_body_and_digest()?.0)
    }

    pub fn into_body_and_digest(self) -> Result<(Body, Digest), Error> {
        if self.is_content() {
            return Ok((self.body, hex::encode(self.hash.finish()).parse()?));
        }
        Err(Error::Status { retry_after: self.retry_after(), url: self.url, status: self.status })
    }

    pub async fn into_json<T: DeserializeOwned>(self) -> Result<T, Error> {
        // The parser's message would quote the body.
        let wrong = Error::Protocol(format!(
            "the response from {} is not the JSON that this API should return",
            self.url
        ));
        serde_json::from_slice(&self.into_body()?.read().await?).map_err(|_| wrong)
    }

    pub async fn into_xml<T: DeserializeOwned>(self) -> Result<T, Error> {
        let wrong = Error::Protocol(format!(
            "the response from {} is not the XML that this API should return, or is cut short",
            self.url
        ));
        quick_xml::de::from_reader(&self.into_body()?.read().await?[..]).map_err(|_| wrong)
    }
}

fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let wait = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(now).ok()?,
    };
    Some(wait.min(LONGEST_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use http::HeaderValue;

    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_at_most_an_hour() {
        let now = httpdate::parse_http_date("Mon, 01 Apr 2024 10:00:00 GMT").unwrap();
        let seconds = |text| {
            let headers = HeaderMap::from_iter([(RETRY_AFTER, HeaderValue::from_static(text))]);
            retry_after(&headers, now).map(|wait| wait.as_secs())
        };
        assert_eq!(seconds("90"), Some(90));
        assert_eq!(seconds("Mon, 01 Apr 2024 10:02:00 GMT"), Some(120));
        assert_eq!(seconds("Mon, 01 Apr 2024 09:00:00 GMT"), None);
        assert_eq!(seconds("18446744073709551615"), Some(3600));
        assert_eq!(seconds("soon"), None);
    }
}
