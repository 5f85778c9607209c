//! HTTP for every kind of source: the address guard, proxies, redirects, deadlines and size limits.
//!
//! Redirects are followed here, so that each hop meets the guard and the rule on credentials.

mod access;
mod clients;

use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use bytes::{Bytes, BytesMut};
use freshet_proto::OriginUrl;
use freshet_service::address_guard::{self, AddressRefused, IpNet};
use freshet_service::trace::{self, Span, SpanKind};
use freshet_service::{flag, root_cause};
use http::header::{AUTHORIZATION, AsHeaderName, CACHE_CONTROL, LINK, LOCATION, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde::de::DeserializeOwned;

pub use self::access::{Access, basic, line};
use self::clients::Clients;
use crate::error::Error;

/// A mistaken `Retry-After` must not hide a source for ever.
pub const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(1);

#[derive(Debug, Clone, clap::Args)]
#[group(id = "web")]
pub struct WebArgs {
    /// Addresses that origins may have though they are loopback, link-local or private
    #[arg(long, env = "FRESHET_ALLOW_CIDR", value_name = "CIDR", value_delimiter = ',', value_parser = address_guard::parse_cidr)]
    pub allow_cidr: Vec<IpNet>,

    /// How long one download may take, redirects included
    #[arg(long, env = "FRESHET_FETCH_TIMEOUT", default_value = "2m", value_name = "DURATION", value_parser = flag::duration)]
    pub fetch_timeout: Duration,

    /// The largest download, after any Content-Encoding is undone
    #[arg(long, env = "FRESHET_MAX_DOWNLOAD_SIZE", default_value = "64MiB", value_name = "SIZE", value_parser = flag::size)]
    pub max_download_size: usize,

    /// How many redirects one download may follow
    #[arg(long, env = "FRESHET_MAX_REDIRECTS", default_value_t = 10, value_name = "COUNT")]
    pub max_redirects: usize,
}

impl WebArgs {
    /// For a process on a person's own machine.
    pub fn allow_loopback(&mut self) {
        self.allow_cidr.extend(address_guard::loopback());
    }
}

pub struct Web {
    pub args: WebArgs,
    clients: Clients,
}

/// The response at the end of the redirects.
pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Where it came from.
    pub last: OriginUrl,
    url: String,
    /// The whole content, or the start of a refusal.
    body: Bytes,
}

impl Answer {
    /// Other successes, such as 204 and 206, are not the file.
    pub fn is_content(&self) -> bool {
        matches!(self.status, StatusCode::OK | StatusCode::NON_AUTHORITATIVE_INFORMATION)
    }

    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Whether a refusal has these words, in lower case.
    pub fn says(&self, words: &str) -> bool {
        String::from_utf8_lossy(&self.body).to_lowercase().contains(words)
    }

    pub fn retry_after(&self) -> Option<Duration> {
        retry_after(&self.headers, SystemTime::now())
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

    pub fn into_body(self) -> Result<Bytes, Error> {
        if self.is_content() {
            return Ok(self.body);
        }
        Err(Error::Status { retry_after: self.retry_after(), url: self.url, status: self.status })
    }

    pub fn into_json<T: DeserializeOwned>(self) -> Result<T, Error> {
        // The parser's message would quote the body.
        let wrong = Error::Protocol(format!(
            "the answer of {} is not the JSON that its API documents",
            self.url
        ));
        serde_json::from_slice(&self.into_body()?).map_err(|_| wrong)
    }
}

impl Web {
    pub fn new(args: WebArgs) -> Self {
        Self { clients: Clients::new(&args.allow_cidr), args }
    }

    pub async fn get(
        &self,
        url: &OriginUrl,
        access: &Access,
        headers: HeaderMap,
    ) -> Result<Answer, Error> {
        self.send(Method::GET, url, access, headers).await
    }

    /// `no-cache` has a CDN on the way ask its origin.
    pub async fn send(
        &self,
        method: Method,
        url: &OriginUrl,
        access: &Access,
        mut headers: HeaderMap,
    ) -> Result<Answer, Error> {
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        let limit = self.args.fetch_timeout;
        tokio::time::timeout(limit, self.follow(method, url, access, headers)).await.map_err(
            |_| Error::Timeout {
                url: url.to_string(),
                what: format!("the download took more than {limit:?} (--fetch-timeout)"),
            },
        )?
    }

    /// For a program that connects by itself: the addresses of `host` that it may use.
    pub async fn addresses(&self, host: &str, access: &Access) -> Result<Vec<IpAddr>, Error> {
        self.clients.addresses(host, access).await
    }

    /// Whether `url` goes through a proxy, once the guard has judged what can be known of it here.
    pub async fn takes_proxy(&self, url: &OriginUrl, access: &Access) -> Result<bool, Error> {
        self.clients
            .for_request(url.expose(), access)
            .await
            .map(|_| self.clients.is_proxied(url.expose()))
    }

    async fn follow(
        &self,
        method: Method,
        first: &OriginUrl,
        access: &Access,
        headers: HeaderMap,
    ) -> Result<Answer, Error> {
        let (mut url, mut access, mut shown) = (first.clone(), access.clone(), first.to_string());
        let mut traced = shown.clone();
        for _ in 0..=self.args.max_redirects {
            let span = Span::child(method.to_string())
                .kind(SpanKind::Client)
                .with("http.request.method", method.as_str())
                .with("server.address", url.expose().host_str().unwrap_or_default())
                .with("server.port", url.expose().port_or_known_default().unwrap_or_default())
                .with("url.full", &traced);
            let answer = span
                .try_run(self.ask(&method, &url, &access, headers.clone(), &shown), |error| {
                    error.reason()
                })
                .await?;
            if !matches!(answer.status.as_u16(), 301..=303 | 307 | 308) {
                return Ok(answer);
            }
            let next = redirect_target(&url, &answer.headers)
                .map_err(|why| Error::Redirect { url: shown, why })?;
            access = access.toward(&url, &next);
            // The path of a storage link may be a token, or differ each time.
            traced = next.expose().origin().ascii_serialization();
            shown = format!("{first} (redirected to {traced})");
            url = next;
        }
        Err(Error::TooManyRedirects { url: first.to_string(), limit: self.args.max_redirects })
    }

    async fn ask(
        &self,
        method: &Method,
        url: &OriginUrl,
        access: &Access,
        headers: HeaderMap,
        shown: &str,
    ) -> Result<Answer, Error> {
        let client = self.clients.for_request(url.expose(), access).await?;
        let mut request = client.request(method.clone(), url.expose().clone()).headers(headers);
        if let Some(authorization) = &access.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let response = request.send().await.map_err(|error| classify(error, shown))?;
        let status = response.status();
        trace::set("http.response.status_code", status.as_u16());
        if status.as_u16() >= 400 {
            trace::fail(status.as_str(), &status);
        }
        self.read(method, url, response, shown.into()).await
    }

    async fn read(
        &self,
        method: &Method,
        last: &OriginUrl,
        mut response: reqwest::Response,
        url: String,
    ) -> Result<Answer, Error> {
        let (status, headers) = (response.status(), response.headers().clone());
        let mut answer =
            Answer { status, headers, last: last.clone(), url: url.clone(), body: Bytes::new() };
        if !answer.is_content() || method == Method::HEAD {
            if status == StatusCode::FORBIDDEN {
                answer.body = response.chunk().await.ok().flatten().unwrap_or_default();
            }
            return Ok(answer);
        }
        let limit = self.args.max_download_size;
        if response.content_length().is_some_and(|length| length > limit as u64) {
            return Err(Error::TooLarge { url, limit });
        }
        let mut body = BytesMut::new();
        loop {
            match response.chunk().await {
                Ok(None) => return Ok(Answer { body: body.freeze(), ..answer }),
                Ok(Some(chunk)) if body.len() + chunk.len() > limit => {
                    return Err(Error::TooLarge { url, limit });
                }
                Ok(Some(chunk)) => body.extend_from_slice(&chunk),
                Err(error) if error.is_timeout() => return Err(classify(error, &url)),
                Err(error) => {
                    return Err(Error::Body {
                        url,
                        cause: root_cause(&error.without_url()).to_string(),
                    });
                }
            }
        }
    }
}

fn redirect_target(from: &OriginUrl, headers: &HeaderMap) -> Result<OriginUrl, String> {
    let location = headers.get(LOCATION).and_then(|value| str::from_utf8(value.as_bytes()).ok());
    let next =
        from.join(location.ok_or("it has no Location")?).map_err(|error| error.to_string())?;
    if from.expose().scheme() == "https" && next.expose().scheme() != "https" {
        return Err("it leads from https to plain http".into());
    }
    Ok(next)
}

fn classify(error: reqwest::Error, url: &str) -> Error {
    let (error, url) = (error.without_url(), url.to_owned());
    let cause = freshet_service::innermost_cause(&error);
    if let Some(refused) = cause.downcast_ref::<AddressRefused>() {
        refused.clone().into()
    } else if error.is_timeout() {
        let what = if error.is_connect() { "no connection was made" } else { "it fell silent" };
        Error::Timeout { url, what: what.into() }
    } else if let Some(tls) = cause.downcast_ref::<rustls::Error>() {
        Error::Tls { url, cause: describe_tls(tls) }
    } else {
        Error::Unreachable { url, cause: cause.to_string() }
    }
}

fn describe_tls(error: &rustls::Error) -> String {
    use rustls::CertificateError::{ExpiredContext, NotValidYetContext, UnknownIssuer};
    match error {
        rustls::Error::InvalidCertificate(UnknownIssuer) => {
            "its certificate has an unknown issuer; put that CA in ca.crt of secretRef".into()
        }
        // The library's text has the time of day in it.
        rustls::Error::InvalidCertificate(ExpiredContext { .. }) => {
            "its certificate has expired".into()
        }
        rustls::Error::InvalidCertificate(NotValidYetContext { .. }) => {
            "its certificate is not valid yet".into()
        }
        other => other.to_string(),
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
