//! The URL of an origin, in a type that is safe to log.

use std::fmt;
use std::str::FromStr;

use url::{Position, Url};

use crate::{Digest, Invalid};

/// An `http` or `https` URL. It is shown without its query, where signed links keep their token.
#[derive(Clone, PartialEq, Eq)]
pub struct OriginUrl(Url);

impl OriginUrl {
    /// The whole URL with its query. Use it only to make the request.
    pub fn expose(&self) -> &Url {
        &self.0
    }

    /// The digest of the whole URL, for comparing URLs without revealing their queries.
    pub fn digest(&self) -> Digest {
        Digest::of(self.0.as_str())
    }

    /// Resolves a `Location` header against this URL, and validates the result.
    pub fn join(&self, location: &str) -> Result<Self, Invalid> {
        Self::check(self.0.join(location))
    }

    /// Parses a URL that may have a user name, as a Git URL may. Returns the URL without the name,
    /// and the name in percent-encoding, which is empty if there is none. The name may be a token,
    /// so never show it.
    pub fn split_user(text: &str) -> Result<(Self, String), Invalid> {
        let mut user = String::new();
        let parsed = Url::parse(text).map(|mut url| {
            user = url.username().into();
            // This fails only for a URL that can have no user name.
            let _ = url.set_username("");
            url
        });
        Ok((Self::check(parsed)?, user))
    }

    fn check(parsed: Result<Url, url::ParseError>) -> Result<Self, Invalid> {
        let mut url = parsed.map_err(|_| Invalid("the URL is malformed"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Invalid("the URL must begin with http:// or https://"));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Invalid(
                "the URL contains a user name or a password; put the credentials in a Secret, \
                 and set secretRef",
            ));
        }
        url.set_fragment(None);
        Ok(Self(url))
    }
}

impl FromStr for OriginUrl {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::check(Url::parse(text))
    }
}

impl fmt::Display for OriginUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0[..Position::AfterPath])
    }
}

impl fmt::Debug for OriginUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_query_is_sent_but_never_shown() {
        let url: OriginUrl = "HTTPS://Example.com:443/a.yaml?sig=secret#part".parse().unwrap();
        assert_eq!(url.to_string(), "https://example.com/a.yaml");
        assert_eq!(url.expose().as_str(), "https://example.com/a.yaml?sig=secret");
    }

    #[test]
    fn other_schemes_and_passwords_are_refused_in_redirects_too() {
        let base: OriginUrl = "https://example.com/a".parse().unwrap();
        for bad in ["file:///etc/passwd", "ftp://example.com/a", "https://u:p@example.com/"] {
            assert!(bad.parse::<OriginUrl>().is_err() && base.join(bad).is_err(), "{bad}");
        }
    }
}
