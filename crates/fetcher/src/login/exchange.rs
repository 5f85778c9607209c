//! Sends a request for a token, and explains a refusal without quoting the answer.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use freshet_reason::{Fault, Reason};
use http::header::CONTENT_TYPE;
use http::{Request, request};
use serde::Deserialize;

use super::Logins;
use super::cache::Expiring;
use crate::error::Error;
use crate::web::{LONGEST_RETRY_AFTER, Response};

/// The pause after throttling that names none.
const DEFAULT_PAUSE: Duration = Duration::from_secs(10);

/// Who is asked for a token, and for what.
pub struct Issuer<'a> {
    /// Such as `AWS STS`.
    pub name: &'a str,
    /// Such as `the role arn:…`.
    pub subject: String,
    /// Words of the issuer's documented errors in lower case, and what each error means.
    pub causes: &'a [(&'a str, &'a str)],
}

/// The answer of an OAuth 2.0 token endpoint.
#[derive(Deserialize)]
struct OauthToken {
    access_token: String,
    expires_in: Option<u64>,
}

pub fn post_form(url: &str, fields: &[(&str, &str)]) -> Result<Request<Bytes>, Error> {
    let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    finish(Request::post(url).header(CONTENT_TYPE, "application/x-www-form-urlencoded"), form)
}

pub fn finish(request: request::Builder, body: impl Into<Bytes>) -> Result<Request<Bytes>, Error> {
    let invalid =
        |_| Error::Source("a name or a token of the login has an invalid character".into());
    request.body(body.into()).map_err(invalid)
}

/// How long it is from `date` until `expiry`, both by the issuer's clock.
pub fn lifetime(date: SystemTime, expiry: jiff::Timestamp) -> Duration {
    SystemTime::from(expiry).duration_since(date).unwrap_or_default()
}

impl Logins<'_> {
    /// Returns the response if it is a success.
    pub(super) async fn ask(
        &self,
        issuer: &Issuer<'_>,
        request: Request<Bytes>,
    ) -> Result<Response, Error> {
        let response = self.web.send_directly(&request, &self.access).await?;
        if response.is_content() { Ok(response) } else { Err(issuer.refusal(&response)) }
    }

    pub(super) async fn ask_oauth(
        &self,
        issuer: &Issuer<'_>,
        url: &str,
        fields: &[(&str, &str)],
    ) -> Result<Expiring<String>, Error> {
        let token: OauthToken =
            self.ask(issuer, post_form(url, fields)?).await?.into_json().await?;
        Ok(Expiring(token.access_token, Duration::from_secs(token.expires_in.unwrap_or(600))))
    }
}

impl Issuer<'_> {
    pub fn refusal(&self, response: &Response) -> Error {
        let (Self { name, subject, causes }, status) = (self, response.status);
        let reset = response.rate_limit_reset().filter(|_| status == 403 || status == 429);
        // AWS throttles with 400, and GitHub with 403.
        let is_throttled = status == 429
            || reset.is_some()
            || ["throttl", "rate limit", "requestlimitexceeded"].iter().any(|it| response.says(it));
        let pause = response.retry_after().or(reset.map(|it| it.min(LONGEST_RETRY_AFTER)));
        let (reason, message, retry_after) = if is_throttled {
            let message = format!("{name} is throttling the logins of {subject}");
            (Reason::RateLimited, message, pause.or(Some(DEFAULT_PAUSE)))
        } else if status.is_client_error() {
            let cause =
                causes.iter().find(|(words, _)| response.says(words) || status.as_str() == *words);
            let cause = cause.map(|(_, cause)| format!(": {cause}")).unwrap_or_default();
            (Reason::Unauthorized, format!("{name} refused {subject} with {status}{cause}"), pause)
        } else {
            (Reason::OriginError, format!("{name} answered {status} for {subject}"), pause)
        };
        Error::Login { fault: Fault::new(reason, message), retry_after }
    }
}
