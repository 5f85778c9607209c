//! Conditional HTTP requests: reading validators from a response, and sending them in a request.

use http::header::{DATE, ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED, PRAGMA};
use http::{HeaderMap, HeaderName, HeaderValue};

use super::Validators;

/// The cache refuses a longer validator.
const MAX_VALIDATOR_BYTES: usize = 1024;

/// The header for a conditional request. Without a validator, it is `Pragma: no-cache`, which
/// bypasses HTTP/1.0 caches.
pub fn conditions(known: Option<&Validators>) -> HeaderMap {
    let asks = known.into_iter().flat_map(|known| {
        [(IF_NONE_MATCH, &known.etag), (IF_MODIFIED_SINCE, &known.last_modified)]
    });
    let ask = asks
        .filter(|(_, text)| !text.is_empty())
        .find_map(|(name, text)| Some((name, text.parse().ok()?)));
    HeaderMap::from_iter([ask.unwrap_or((PRAGMA, HeaderValue::from_static("no-cache")))])
}

pub fn header<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().filter(|text| text.len() <= MAX_VALIDATOR_BYTES)
}

pub fn validators(headers: &HeaderMap) -> Validators {
    let modified = header(headers, &LAST_MODIFIED);
    let time = |text: Option<&str>| httpdate::parse_http_date(text?).ok();
    // HTTP dates have whole seconds. If a file was sent in the second of its last change, it can
    // change again and keep the same date.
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
