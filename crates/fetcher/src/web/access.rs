//! A source's credentials and TLS settings, read from the keys of its Secret.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use freshet_proto::{OriginUrl, v1};
use http::HeaderValue;

use crate::error::Error;

/// The credentials of a request, and whether it may reach private addresses.
#[derive(Clone, Default, PartialEq)]
pub struct Access {
    pub(super) authorization: Option<HeaderValue>,
    pub(super) connection: ConnectionKey,
}

/// What two requests must have in common to share a connection.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct ConnectionKey {
    pub trusted: bool,
    /// CA certificates in PEM, trusted in addition to the system's.
    pub authorities: Option<Bytes>,
    /// PEM of a client certificate and its key.
    pub identity: Option<Bytes>,
    /// Whether a body keeps its `Content-Encoding`.
    pub keeps_encoding: bool,
}

impl Access {
    pub fn of(source: &v1::Source) -> Result<Self, Error> {
        let mut access = Self::default();
        access.connection.trusted = source.trusted;
        let Some(v1::Credentials { keys }) = &source.credentials else { return Ok(access) };
        if keys.is_empty() {
            return Err(Error::Credentials(
                "has none of the keys token, username, password, ca.crt, tls.crt, identity, .dockerconfigjson, \
                 githubAppID for a GitHub App, and accesskey, serviceaccount, accountKey and sasKey for a bucket",
            ));
        }
        let credential = |key| credential(source, key);
        let header = match (
            credential("token").or(credential("github-token")),
            credential("username"),
            credential("password"),
        ) {
            (None, None, None) => None,
            (Some(token), _, None) => Some([b"Bearer ", token].concat()),
            (None, Some(user), Some(password)) => Some(basic_auth(user, password)),
            (Some(_), _, Some(_)) => {
                return Err(Error::Credentials(
                    "has both a token and a password; keep only one of them",
                ));
            }
            _ => return Err(Error::Credentials("needs both username and password")),
        };
        access = header.map_or(Ok(access.clone()), |header| access.with_authorization(&header))?;
        access.connection.authorities = keys.get("ca.crt").filter(|pem| !pem.is_empty()).cloned();
        access.connection.identity = match (keys.get("tls.crt"), keys.get("tls.key")) {
            (Some(certificate), Some(key)) => Some([certificate, &b"\n"[..], key].concat().into()),
            (None, None) => None,
            _ => return Err(Error::Credentials("needs both tls.crt and tls.key")),
        };
        Ok(access)
    }

    /// A copy with this `Authorization` header.
    pub fn with_authorization(&self, header: &[u8]) -> Result<Self, Error> {
        let mut value = HeaderValue::from_bytes(header).map_err(|_| {
            Error::Credentials("has a token with a line break or a control character")
        })?;
        value.set_sensitive(true);
        Ok(Self { authorization: Some(value), ..self.clone() })
    }

    /// A copy with no `Authorization` header.
    pub fn without_authorization(&self) -> Self {
        Self { authorization: None, ..self.clone() }
    }

    /// The same access, for a caller that decodes `Content-Encoding` itself.
    pub fn without_decoding(mut self) -> Self {
        self.connection.keeps_encoding = true;
        self
    }

    pub fn authorization(&self) -> Option<&[u8]> {
        self.authorization.as_ref().map(HeaderValue::as_bytes)
    }

    /// The CA certificates, and the client certificate with its key, in PEM.
    pub fn certificates(&self) -> (Option<&Bytes>, Option<&Bytes>) {
        (self.connection.authorities.as_ref(), self.connection.identity.as_ref())
    }

    /// The access for `url`, which `own` led to. Credentials are kept only if both have the same
    /// origin.
    pub fn for_url(&self, own: &OriginUrl, url: &OriginUrl) -> Self {
        if own.expose().origin() == url.expose().origin() {
            self.clone()
        } else {
            self.clone().anonymous()
        }
    }

    /// Removes the header and the client certificate.
    fn anonymous(self) -> Self {
        Self {
            authorization: None,
            connection: ConnectionKey { identity: None, ..self.connection },
        }
    }
}

/// The value of a key of the Secret, without the trailing line break that `--from-file` keeps.
pub fn credential<'a>(source: &'a v1::Source, key: &str) -> Option<&'a [u8]> {
    let mut value = &source.credentials.as_ref()?.keys.get(key)?[..];
    while let [rest @ .., b'\n' | b'\r'] = value {
        value = rest;
    }
    Some(value)
}

/// As [`credential`], for a value that is text and is not empty. White space around it is removed.
pub fn credential_text<'a>(source: &'a v1::Source, key: &str) -> Option<&'a str> {
    let text = str::from_utf8(credential(source, key)?).ok()?;
    Some(text.trim_start_matches('\u{feff}').trim()).filter(|text| !text.is_empty())
}

pub fn basic_auth(user: &[u8], password: &[u8]) -> Vec<u8> {
    format!("Basic {}", BASE64_STANDARD.encode([user, b":", password].concat())).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(keys: &[(&str, &'static str)]) -> Result<Option<HeaderValue>, Error> {
        let keys = keys.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        let source =
            v1::Source { credentials: Some(v1::Credentials { keys }), ..Default::default() };
        Access::of(&source).map(|access| access.authorization)
    }

    #[test]
    fn a_last_line_break_is_not_part_of_a_credential() {
        assert_eq!(header(&[("github-token", "t\r\n")]).unwrap().unwrap(), "Bearer t");
        assert_eq!(
            header(&[("username", "u\n"), ("password", "p \n")]).unwrap().unwrap(),
            "Basic dTpwIA=="
        );
    }

    #[test]
    fn unusable_secrets_are_refused_without_being_quoted() {
        let cases: [&[_]; 5] = [
            &[],
            &[("token", "hunter2\r\nX-Evil: 1")],
            &[("password", "hunter2")],
            &[("token", "hunter2"), ("username", "u"), ("password", "hunter2")],
            &[("tls.key", "hunter2")],
        ];
        for keys in cases {
            let error = header(keys).unwrap_err();
            assert_eq!(error.reason(), freshet_reason::Reason::InvalidCredentials);
            assert!(!error.to_string().contains("hunter2"));
        }
    }
}
