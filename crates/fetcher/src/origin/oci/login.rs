//! Logs in to a registry after a 401: with Basic credentials, or with a Bearer token from the realm
//! that the challenge names.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_proto::OriginUrl;
use http::HeaderMap;
use http::header::WWW_AUTHENTICATE;
use serde_json::Value;

use crate::error::Error;
use crate::origin::FetchContext;
use crate::web::{Access, Response, basic_auth, credential};

const NO_ENTRY: &str = "has no entry for this registry in its .dockerconfigjson";

pub struct Login {
    /// The source's own credentials.
    own: Access,
    scope: String,
    /// An index can name several registries, and none may get the token of another.
    memory_key: String,
}

impl Login {
    pub fn new(context: &FetchContext<'_>, server: &str, path: &str) -> Result<Self, Error> {
        let own = match credential(context.source, ".dockerconfigjson") {
            Some(config) => {
                context.access.with_authorization(&from_docker_config(config, server, path)?)?
            }
            None => context.access.clone(),
        };
        Ok(Self::with(own, server, path))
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
        Self { own, scope: format!("repository:{path}:pull"), memory_key }
    }

    /// The access from the last login, if the source's credentials are still the same.
    pub fn current(&self, context: &FetchContext<'_>) -> Access {
        let remembered = context
            .memory
            .get::<(Access, Access)>(&self.memory_key)
            .filter(|(own, _)| *own == self.own);
        remembered.map_or_else(|| self.own.without_authorization(), |(_, access)| access)
    }

    pub async fn renew(
        &self,
        context: &FetchContext<'_>,
        challenge: &Response,
    ) -> Result<Access, Error> {
        let text = challenge.header(WWW_AUTHENTICATE).unwrap_or_default();
        let has_token =
            self.own.authorization().is_some_and(|header| header.starts_with(b"Bearer "));
        let access = match parameter(text, "realm")
            .filter(|_| text.to_lowercase().starts_with("bearer ") && !has_token)
        {
            Some(realm) => {
                self.ask_realm(context, &challenge.last, realm, parameter(text, "service")).await?
            }
            None => self.own.clone(),
        };
        context.memory.put(&self.memory_key, (self.own.clone(), access.clone()));
        Ok(access)
    }

    async fn ask_realm(
        &self,
        context: &FetchContext<'_>,
        registry: &OriginUrl,
        realm: &str,
        service: Option<&str>,
    ) -> Result<Access, Error> {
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
        url.query_pairs_mut()
            .extend_pairs(service.map(|service| ("service", service)))
            .append_pair("scope", &self.scope);
        let url: OriginUrl = url.as_str().parse()?;
        let response: Value =
            context.web.get(&url, &self.own, HeaderMap::new()).await?.into_json().await?;
        let token = response["token"].as_str().or(response["access_token"].as_str());
        let access = token.and_then(|token| {
            self.own.with_authorization(format!("Bearer {token}").as_bytes()).ok()
        });
        access.ok_or_else(|| Error::Protocol(format!("{url} returned no token")))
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
