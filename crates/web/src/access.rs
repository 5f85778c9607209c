//! Who may use the page: only a browser on this machine that was given the launch token.
//!
//! Any process of this machine can connect, and any site can make the user's browser connect. So every
//! request needs a cookie, which only the token gives. The check of `Host` stops a site that points its
//! own name at loopback. The check of `Origin` stops a page on another port, which counts as the same
//! site for cookies.

use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::http::header::{COOKIE, HOST, ORIGIN};
use axum::http::{HeaderMap, Method, Uri};
use freshet_service::sync::lock;
use url::form_urlencoded;

/// Enough for a browser to start.
const ONE_TIME_LIFETIME: Duration = Duration::from_mins(2);

/// Set on every response.
pub const SECURITY_HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    // With `no-referrer`, a browser would send `Origin: null` with the page's own forms.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// The secrets of one run.
pub struct Access {
    address: SocketAddr,
    token: String,
    one_time_token: Mutex<Option<(String, Instant)>>,
    cookie: String,
}

/// What to do with a request.
#[derive(Debug, PartialEq, Eq)]
pub enum Admission {
    Serve,
    /// Set this cookie, and redirect to the same page without the token.
    SignIn {
        cookie: String,
        location: String,
    },
    /// The request has neither the cookie nor the token.
    Unknown,
    /// The request was made for another host, or by another site.
    Foreign,
}

fn new_secret() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

fn is_equal(given: &str, secret: &str) -> bool {
    verify_slices_are_equal(given.as_bytes(), secret.as_bytes()).is_ok()
}

impl Access {
    pub fn new(address: SocketAddr) -> Self {
        Self {
            address,
            token: new_secret(),
            one_time_token: Mutex::default(),
            cookie: new_secret(),
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}/?token={}", self.address, self.token)
    }

    pub fn one_time_url(&self) -> String {
        let token = new_secret();
        let url = format!("http://{}/?token={token}", self.address);
        *lock(&self.one_time_token) = Some((token, Instant::now()));
        url
    }

    pub fn judge(&self, method: &Method, uri: &Uri, headers: &HeaderMap) -> Admission {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let Some(host) = text(HOST).filter(|host| self.is_own_host(host)) else {
            return Admission::Foreign;
        };
        let is_own_origin = match text(ORIGIN) {
            Some(origin) => origin.strip_prefix("http://") == Some(host),
            // A browser sends no origin when it follows a link, and always sends one with a POST.
            None => method.is_safe(),
        };
        if !is_own_origin {
            return Admission::Foreign;
        }
        let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let (tokens, others): (Vec<_>, Vec<_>) = query.partition(|(key, _)| key == "token");
        let has_cookie = self.has_cookie(headers);
        match tokens.first().filter(|_| method == Method::GET) {
            Some((_, token)) if self.takes_token(token) || has_cookie => {
                let query =
                    form_urlencoded::Serializer::new(String::new()).extend_pairs(others).finish();
                let mark = if query.is_empty() { "" } else { "?" };
                // Two slashes, or a slash and a backslash, would begin the name of another host.
                let path = uri.path().trim_start_matches(['/', '\\']);
                Admission::SignIn {
                    cookie: format!(
                        "{}={}; Path=/; HttpOnly; SameSite=Strict",
                        self.cookie_name(),
                        self.cookie
                    ),
                    location: format!("/{path}{mark}{query}"),
                }
            }
            _ if has_cookie => Admission::Serve,
            _ => Admission::Unknown,
        }
    }

    fn is_own_host(&self, host: &str) -> bool {
        let own = [self.address.to_string(), format!("localhost:{}", self.address.port())];
        // A browser leaves out the default port.
        own.iter().any(|own| host == own || own.strip_suffix(":80") == Some(host))
    }

    fn takes_token(&self, given: &str) -> bool {
        let is_valid = |(token, made): &mut (String, Instant)| {
            is_equal(given, token) && made.elapsed() < ONE_TIME_LIFETIME
        };
        is_equal(given, &self.token) || lock(&self.one_time_token).take_if(is_valid).is_some()
    }

    /// All ports of a host share their cookies, and a user may have a page for each of two clusters.
    fn cookie_name(&self) -> String {
        format!("freshet-{}", self.address.port())
    }

    fn has_cookie(&self, headers: &HeaderMap) -> bool {
        let name = self.cookie_name();
        // The cookie of another program on this host need not be ASCII.
        headers.get_all(COOKIE).iter().any(|header| {
            let header = String::from_utf8_lossy(header.as_bytes());
            let mut cookies = header.split(';').filter_map(|cookie| cookie.trim().split_once('='));
            cookies.any(|(key, value)| key == name && is_equal(value, &self.cookie))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWN: &str = "127.0.0.1:8080";

    fn judge(access: &Access, method: &str, uri: &str, headers: &[(&str, &str)]) -> Admission {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.as_bytes().try_into().unwrap()));
        access.judge(&method.parse().unwrap(), &uri.parse().unwrap(), &headers.collect())
    }

    #[test]
    fn the_token_gives_a_cookie_and_leaves_the_url() {
        let access = Access::new(OWN.parse().unwrap());
        for (asked, expected) in [
            ("/?token=T", "/"),
            ("/graph?q=a+b&token=T", "/graph?q=a+b"),
            ("//a.test/?token=T", "/a.test/"),
            ("/\\a.test/?token=T", "/a.test/"),
        ] {
            let admission =
                judge(&access, "GET", &asked.replace('T', &access.token), &[("host", OWN)]);
            let Admission::SignIn { cookie, location } = admission else {
                panic!("{asked}: {admission:?}")
            };
            assert_eq!(location, expected);
            assert!(!cookie.contains(&access.token));
            let cookie = format!("other=é; {}", cookie.split(';').next().unwrap());
            assert_eq!(
                judge(&access, "GET", "/", &[("host", OWN), ("cookie", &cookie)]),
                Admission::Serve
            );
        }
        let as_cookie = format!("freshet-8080={}", access.token);
        for (uri, cookie) in
            [("/", ""), ("/?token=", ""), ("/?token=0", "freshet-8080="), ("/", &as_cookie)]
        {
            assert_eq!(
                judge(&access, "GET", uri, &[("host", OWN), ("cookie", cookie)]),
                Admission::Unknown
            );
        }
    }

    #[test]
    fn the_token_for_the_browser_counts_once() {
        let access = Access::new(OWN.parse().unwrap());
        let url = access.one_time_url();
        let open = || judge(&access, "GET", &url, &[("host", OWN)]);
        assert!(matches!(open(), Admission::SignIn { .. }));
        assert_eq!(open(), Admission::Unknown);
    }

    #[test]
    fn the_cookie_is_not_enough_for_another_host_or_origin() {
        let access = Access::new(OWN.parse().unwrap());
        let cookie = format!("freshet-8080={}", access.cookie);
        for (method, host, origin, expected) in [
            ("GET", "localhost:8080", None, Admission::Serve),
            ("POST", OWN, Some("http://127.0.0.1:8080"), Admission::Serve),
            ("GET", "a.test:8080", None, Admission::Foreign),
            ("GET", "127.0.0.1:8080.a.test", None, Admission::Foreign),
            ("GET", "127.0.0.1", None, Admission::Foreign),
            ("GET", OWN, Some("http://a.test"), Admission::Foreign),
            ("POST", OWN, Some("http://127.0.0.1:3000"), Admission::Foreign),
            ("POST", OWN, Some("null"), Admission::Foreign),
            ("POST", OWN, None, Admission::Foreign),
        ] {
            let mut headers = vec![("host", host), ("cookie", &cookie)];
            headers.extend(origin.map(|origin| ("origin", origin)));
            assert_eq!(
                judge(&access, method, "/", &headers),
                expected,
                "{method} {host} {origin:?}"
            );
        }
        assert_eq!(judge(&access, "GET", "/", &[("cookie", &cookie)]), Admission::Foreign);
    }
}
