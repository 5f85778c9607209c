//! Logs in to a registry after a 401: with Basic credentials, or with a Bearer token from the realm
//! that the challenge names. A token is renewed before it expires.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_proto::OriginUrl;
use http::HeaderMap;
use http::header::WWW_AUTHENTICATE;
use serde_json::Value;
use tokio::time::Instant;

use crate::error::Error;
use crate::login::Validity;
use crate::origin::FetchContext;
use crate::web::{Access, Response, basic_auth, credential};

const NO_ENTRY: &str = "has no entry for this registry in its .dockerconfigjson";

/// The lifetime of a token that has no `expires_in`, by the registry's specification.
const DEFAULT_LIFETIME: Duration = Duration::from_mins(1);

/// The result of a login.
#[derive(Clone)]
struct Session {
    /// The credentials that it began with.
    own: Access,
    access: Access,
    /// Set if `access` has a token from a realm.
    token: Option<Issued>,
}

#[derive(Clone)]
struct Issued {
    /// The realm's URL, with the service and the scope.
    by: OriginUrl,
    validity: Validity,
}

impl Issued {
    fn new(by: OriginUrl, at: Instant, response: &Value) -> Self {
        let seconds = response["expires_in"].as_u64().filter(|seconds| *seconds > 0);
        let lifetime = seconds.map_or(DEFAULT_LIFETIME, Duration::from_secs);
        Self { by, validity: Validity::new(at, lifetime) }
    }
}

pub struct Login {
    /// The source's own credentials.
    own: Access,
    scope: String,
    /// An index can name several registries, and none may get the token of another.
    memory_key: String,
    began: Instant,
}

impl Login {
    pub async fn new(
        context: &FetchContext<'_>,
        base: &OriginUrl,
        server: &str,
        path: &str,
    ) -> Result<Self, Error> {
        let header =
            match (&context.source.identity, credential(context.source, ".dockerconfigjson")) {
                (Some(identity), _) => Box::pin(context.logins.registry(identity, base)).await?,
                (None, Some(config)) => from_docker_config(config, server, path)?,
                (None, None) => return Ok(Self::with(context.access.clone(), server, path)),
            };
        Ok(Self::with(context.access.with_authorization(&header)?, server, path))
    }

    /// For a registry that the source does not name itself. The registry gets the entry that
    /// `.dockerconfigjson` has for it, or else `access`.
    pub fn elsewhere(
        context: &FetchContext<'_>,
        access: Access,
        server: &str,
        path: &str,
    ) -> Result<Self, Error> {
        let config = credential(context.source, ".dockerconfigjson");
        let own = match config.map(|config| from_docker_config(config, server, path)) {
            None | Some(Err(Error::Credentials(NO_ENTRY))) => access,
            Some(header) => access.with_authorization(&header?)?,
        };
        Ok(Self::with(own, server, path))
    }

    fn with(own: Access, server: &str, path: &str) -> Self {
        let memory_key = format!("login to {server}/{path}");
        Self { own, scope: format!("repository:{path}:pull"), memory_key, began: Instant::now() }
    }

    /// The last login, if the source's credentials are still the same.
    fn session(&self, context: &FetchContext<'_>) -> Option<Session> {
        context.memory.get::<Session>(&self.memory_key).filter(|it| it.own == self.own)
    }

    /// The access for the next request.
    pub async fn current(&self, context: &FetchContext<'_>) -> Result<Access, Error> {
        let Some(Session { access, token, .. }) = self.session(context) else {
            return Ok(self.own.without_authorization());
        };
        match token.filter(|it| it.validity.needs_renewal()) {
            None => Ok(access),
            Some(old) => match self.ask_realm(context, old.by).await {
                Err(_) if !old.validity.has_expired() => Ok(access),
                Err(error) => {
                    // The realm may have moved, so the next try begins with the registry's challenge.
                    context.memory.put(&self.memory_key, ());
                    Err(error)
                }
                renewed => renewed,
            },
        }
    }

    /// The access with which to repeat the request of `response`. `None` if a login would not help.
    pub async fn after(
        &self,
        context: &FetchContext<'_>,
        response: &Response,
    ) -> Result<Option<Access>, Error> {
        let challenge = response.header(WWW_AUTHENTICATE).unwrap_or_default();
        let has_token =
            self.own.authorization().is_some_and(|header| header.starts_with(b"Bearer "));
        let realm = match response.status.as_u16() {
            401 if challenge.to_lowercase().starts_with("bearer ") && !has_token => {
                parameter(challenge, "realm")
                    .map(|realm| self.realm_url(context, response, realm))
                    .transpose()?
            }
            401 => None,
            // Amazon's public registry refuses an expired token so, with no challenge.
            400 | 403 => match self.session(context).and_then(|it| it.token) {
                Some(token) if token.validity.issued < self.began => Some(token.by),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        match realm {
            Some(url) => self.ask_realm(context, url).await.map(Some),
            None => Ok(Some(self.remember(context, self.own.clone(), None))),
        }
    }

    fn remember(
        &self,
        context: &FetchContext<'_>,
        access: Access,
        token: Option<Issued>,
    ) -> Access {
        context.memory.put(
            &self.memory_key,
            Session { own: self.own.clone(), access: access.clone(), token },
        );
        access
    }

    fn realm_url(
        &self,
        context: &FetchContext<'_>,
        challenge: &Response,
        realm: &str,
    ) -> Result<OriginUrl, Error> {
        let registry = &challenge.last;
        let service = challenge.header(WWW_AUTHENTICATE).and_then(|it| parameter(it, "service"));
        let mut url = registry
            .join(realm)
            .map_err(|why| {
                Error::Protocol(format!("the registry's token realm cannot be used: {why}"))
            })?
            .expose()
            .clone();
        if url.scheme() != "https" && registry.expose().scheme() == "https" {
            return Err(Error::Protocol(
                "the registry's token realm uses plain http instead of https".into(),
            ));
        }
        if context.source.identity.is_some() && url.origin() != registry.expose().origin() {
            return Err(Error::Protocol(
                "the registry's token realm is on another host, and a cloud's token does not go there".into(),
            ));
        }
        url.query_pairs_mut()
            .extend_pairs(service.map(|service| ("service", service)))
            .append_pair("scope", &self.scope);
        Ok(url.as_str().parse()?)
    }

    async fn ask_realm(&self, context: &FetchContext<'_>, url: OriginUrl) -> Result<Access, Error> {
        let at = Instant::now();
        let response: Value =
            context.web.get(&url, &self.own, HeaderMap::new()).await?.into_json().await?;
        let token = response["token"].as_str().or(response["access_token"].as_str());
        let access = token.and_then(|token| {
            self.own.with_authorization(format!("Bearer {token}").as_bytes()).ok()
        });
        let access = access.ok_or_else(|| Error::Protocol(format!("{url} returned no token")))?;
        Ok(self.remember(context, access, Some(Issued::new(url, at, &response))))
    }
}

/// Reads one parameter of a `WWW-Authenticate` header.
fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let rest = [' ', ',']
        .into_iter()
        .find_map(|before| Some(challenge.split_once(&format!("{before}{name}="))?.1))?;
    match rest.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => rest.split([',', ' ']).next(),
    }
}

/// The `Authorization` header from the most specific matching entry. As in an image pull Secret, a
/// key may be a URL and may have a path.
fn from_docker_config(config: &[u8], server: &str, path: &str) -> Result<Vec<u8>, Error> {
    let config: Value = serde_json::from_slice(config)
        .map_err(|_| Error::Credentials("has a .dockerconfigjson that is not JSON"))?;
    let wanted = format!("{server}/{path}/");
    let fitting = config["auths"].as_object().into_iter().flatten().filter_map(|(key, entry)| {
        let key = key
            .rsplit("://")
            .next()?
            .trim_end_matches('/')
            .trim_end_matches("/v1")
            .trim_end_matches("/v2");
        let (host, rest) = key.split_at(key.find('/').unwrap_or(key.len()));
        let host = if matches!(host, "docker.io" | "index.docker.io") {
            "registry-1.docker.io"
        } else {
            host
        };
        wanted.starts_with(&format!("{host}{rest}/")).then_some((rest.len(), entry))
    });
    let (_, entry) = fitting.max_by_key(|found| found.0).ok_or(Error::Credentials(NO_ENTRY))?;
    match ["username", "password", "auth"]
        .map(|key| entry[key].as_str().filter(|text| !text.is_empty()))
    {
        [Some(user), Some(password), _] => Ok(basic_auth(user.as_bytes(), password.as_bytes())),
        [.., Some(auth)] if BASE64_STANDARD.decode(auth).is_ok() => {
            Ok(format!("Basic {auth}").into())
        }
        _ => Err(Error::Credentials(
            "has neither auth nor a username and a password for this registry",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_token_needs_renewal_before_it_expires() {
        for (expires_in, seconds) in
            [(Some(300), 240), (None, 48), (Some(0), 48), (Some(u64::MAX), 34_560)]
        {
            let response = serde_json::json!({"expires_in": expires_in});
            let token = Issued::new("https://a.test".parse().unwrap(), Instant::now(), &response);
            tokio::time::advance(Duration::from_secs(seconds - 1)).await;
            assert!(!token.validity.needs_renewal(), "{response}");
            tokio::time::advance(Duration::from_secs(1)).await;
            assert!(token.validity.needs_renewal(), "{response}");
        }
    }

    #[test]
    fn the_entry_of_the_registry_and_of_no_other_is_used() {
        let config = br#"{"auths": {
            "https://index.docker.io/v1/": {"auth": "aHVi"},
            "r.example.com": {"username": "u", "password": "p"},
            "r.example.com/team": {"auth": "dGVhbQ=="}
        }}"#;
        let header = |server, path| {
            from_docker_config(config, server, path)
                .ok()
                .map(|header| String::from_utf8(header).unwrap())
        };
        assert_eq!(header("registry-1.docker.io", "library/a").unwrap(), "Basic aHVi");
        assert_eq!(header("r.example.com", "team/a").unwrap(), "Basic dGVhbQ==");
        assert_eq!(header("r.example.com", "teammate").unwrap(), "Basic dTpw");
        assert_eq!(
            [header("r.example.com:5000", "a"), header("r.example.com.evil.test", "a")],
            [None, None]
        );
    }

    #[test]
    fn a_challenge_is_read_with_quotes_or_without() {
        let challenge = r#"Bearer realm="https://a.test/token?x=1,2",service=b.test, scope="repository:a:pull,push""#;
        assert_eq!(
            ["realm", "service", "error"].map(|name| parameter(challenge, name)),
            [Some("https://a.test/token?x=1,2"), Some("b.test"), None]
        );
    }
}
