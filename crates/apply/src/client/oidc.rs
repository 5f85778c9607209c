//! Logs in as a kubeconfig's user whose `auth-provider` is `oidc`, as kubectl does.
//!
//! An expired ID token is renewed with the refresh token. Many issuers accept a refresh token only
//! once, so the new tokens are written back to the kubeconfig. kube's own support does not do that, and
//! would end the user's kubectl session. It also needs a client secret, and knows no private CA.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use freshet_service::root_cause;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Request};
use kube::config::Kubeconfig;
use serde_json::Value;
use tokio::sync::Mutex;
use tower::BoxError;

const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
const TIMEOUT: Duration = Duration::from_secs(30);
/// A token counts as expired this many seconds early.
const MARGIN: i64 = 10;

/// The `config` of the `auth-provider`.
type Settings = HashMap<String, String>;

/// Why the user has no valid token. No message quotes a token or the issuer's answer.
#[derive(Debug, thiserror::Error)]
#[error("the OIDC token of the kubeconfig has expired and cannot be renewed: {0}; log in again")]
struct RenewalError(String);

/// One user of one kubeconfig file.
pub struct OidcUser {
    file: PathBuf,
    name: String,
    /// The settings in use, and those that the file had when it was last read.
    settings: Mutex<(Settings, Settings)>,
}

impl OidcUser {
    /// The user of `context`, or of the current context, if that user logs in by OIDC. `file` is the
    /// kubeconfig, if it is not the default.
    pub fn find(file: Option<&Path>, context: Option<&str>) -> Option<Self> {
        let listed = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
        let files = match (file, listed) {
            (Some(file), _) => vec![file.to_owned()],
            (None, Some(list)) => std::env::split_paths(&list).collect(),
            (None, None) => vec![std::env::home_dir()?.join(".kube/config")],
        };
        // Of several files, the first that has an entry counts.
        let read = |file: PathBuf| Some((Kubeconfig::read_from(&file).ok()?, file));
        let all: Vec<_> = files.into_iter().filter_map(read).collect();
        let context =
            context.or_else(|| all.iter().find_map(|(it, _)| it.current_context.as_deref()))?;
        let context = all.iter().flat_map(|(it, _)| &it.contexts).find(|it| it.name == context)?;
        let name = context.context.as_ref()?.user.clone()?;
        let (config, file) =
            all.iter().find(|(it, _)| it.auth_infos.iter().any(|user| user.name == name))?;
        let settings = settings_in(config, &name)?;
        Some(Self { file: file.clone(), name, settings: (settings.clone(), settings).into() })
    }

    /// A client that sends each request through `inner` as this user.
    pub fn authorize(self: Arc<Self>, inner: kube::Client) -> kube::Client {
        let namespace = inner.default_namespace().to_owned();
        let send = move |mut request: Request<kube::client::Body>| {
            let (user, inner) = (self.clone(), inner.clone());
            async move {
                // In a task of its own, a renewal saves its tokens even if the request is dropped.
                let token = tokio::spawn(async move { user.token().await }).await??;
                let mut header = HeaderValue::try_from(format!("Bearer {token}"))?;
                header.set_sensitive(true);
                request.headers_mut().insert(AUTHORIZATION, header);
                Ok::<_, BoxError>(inner.send(request).await?)
            }
        };
        kube::Client::new(tower::service_fn(send), namespace)
    }

    async fn token(&self) -> Result<String, RenewalError> {
        let (settings, in_file) = &mut *self.settings.lock().await;
        // kubectl may have renewed the tokens meanwhile.
        if valid_token(settings).is_none()
            && let Ok(config) = Kubeconfig::read_from(&self.file)
            && let Some(now) = settings_in(&config, &self.name).filter(|now| now != in_file)
        {
            settings.clone_from(&now);
            *in_file = now;
        }
        if let Some(token) = valid_token(settings) {
            return Ok(token.into());
        }
        let (token, refresh_token) = renew(settings).await.map_err(RenewalError)?;
        settings.insert(ID_TOKEN.into(), token.clone());
        settings.extend(refresh_token.map(|it| (REFRESH_TOKEN.into(), it)));
        if let Err(error) = self.save(in_file, settings) {
            tracing::warn!(%error, "cannot write the new OIDC tokens to the kubeconfig");
        }
        Ok(token)
    }

    /// Writes in place, so that the file keeps its owner, and may be a link or a mount.
    fn save(&self, old: &Settings, new: &Settings) -> std::io::Result<()> {
        let mut text = std::fs::read_to_string(&self.file)?;
        for key in [ID_TOKEN, REFRESH_TOKEN] {
            if let Some((old, new)) = old.get(key).filter(|it| !it.is_empty()).zip(new.get(key)) {
                text = with_value(&text, key, old, new);
            }
        }
        let saved = Kubeconfig::from_yaml(&text).ok().and_then(|it| settings_in(&it, &self.name));
        if saved.is_none_or(|saved| saved.get(REFRESH_TOKEN) != new.get(REFRESH_TOKEN)) {
            return Err(std::io::Error::other("the refresh token is not written in one piece"));
        }
        std::fs::write(&self.file, text)
    }
}

/// Replaces `old` where it is the value of `key`. All else in the YAML or JSON text stays as it is.
fn with_value(text: &str, key: &str, old: &str, new: &str) -> String {
    let mut result = String::new();
    for (index, part) in text.split(old).enumerate() {
        if index > 0 {
            let before =
                result.trim_end_matches(|c: char| c.is_whitespace() || "\"':>|-".contains(c));
            result.push_str(if before.ends_with(key) { new } else { old });
        }
        result.push_str(part);
    }
    result
}

fn settings_in(config: &Kubeconfig, user: &str) -> Option<Settings> {
    let user = config.auth_infos.iter().find(|it| it.name == user)?.auth_info.as_ref()?;
    Some(user.auth_provider.as_ref().filter(|it| it.name == "oidc")?.config.clone())
}

/// The ID token, unless it says that it has expired.
fn valid_token(settings: &Settings) -> Option<&str> {
    let token = settings.get(ID_TOKEN).filter(|it| !it.is_empty())?;
    let expiry = || {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
        serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()
    };
    expiry().is_none_or(|at| at > jiff::Timestamp::now().as_second() + MARGIN).then_some(token)
}

/// The new ID token, and the new refresh token if there is one.
async fn renew(settings: &Settings) -> Result<(String, Option<String>), String> {
    let optional = |key: &str| settings.get(key).filter(|it| !it.is_empty());
    let required = |key| optional(key).ok_or_else(|| format!("the user has no {key}"));
    let (issuer, id) = (required("idp-issuer-url")?, required("client-id")?);
    let grant = [("grant_type", "refresh_token"), ("refresh_token", required(REFRESH_TOKEN)?)];
    let authorities =
        match (optional("idp-certificate-authority-data"), optional("idp-certificate-authority")) {
            (Some(data), _) => BASE64_STANDARD.decode(data).ok(),
            (None, Some(file)) => std::fs::read(file).ok(),
            (None, None) => Some(Vec::new()),
        };
    let authorities = authorities
        .and_then(|pem| reqwest::Certificate::from_pem_bundle(&pem).ok())
        .ok_or("idp-certificate-authority cannot be read as PEM")?;
    let client =
        reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
    let client = if authorities.is_empty() { client } else { client.tls_certs_only(authorities) };
    let client = client.build().map_err(|error| root_cause(&error).to_string())?;

    let discovery = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let discovery = json_of(client.get(discovery)).await?;
    let endpoint =
        discovery["token_endpoint"].as_str().ok_or("the issuer has no token endpoint")?;
    let methods = discovery["token_endpoint_auth_methods_supported"].as_array();
    let takes_basic = methods.is_none_or(|all| all.contains(&"client_secret_basic".into()));
    let escape =
        |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    let mut request =
        client.post(endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    let mut fields = grant.to_vec();
    match optional("client-secret") {
        Some(secret) if takes_basic => {
            request = request.basic_auth(escape(id), Some(escape(secret)));
        }
        Some(secret) => fields.extend([("client_id", &**id), ("client_secret", secret)]),
        None => fields.push(("client_id", id)),
    }
    let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    let answer = json_of(request.body(form)).await?;
    let token = |name: &str| answer[name].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
    Ok((token("id_token").ok_or("the issuer sent no id_token")?, token("refresh_token")))
}

async fn json_of(request: reqwest::RequestBuilder) -> Result<Value, String> {
    let unreachable = |error: reqwest::Error| {
        format!("cannot reach the issuer: {}", root_cause(&error.without_url()))
    };
    let response = request.send().await.map_err(unreachable)?;
    if !response.status().is_success() {
        return Err(format!("the issuer answered {}", response.status()));
    }
    let body = response.bytes().await.map_err(unreachable)?;
    serde_json::from_slice(&body).map_err(|_| "the issuer's answer is not JSON".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_replaced_in_any_style_and_nowhere_else() {
        for style in ["key: VALUE", "key: 'VALUE'", r#""key": "VALUE""#, "key: >-\r\n    VALUE"] {
            let text = |value| format!("name: old\n{}\n# old", style.replace("VALUE", value));
            assert_eq!(with_value(&text("old"), "key", "old", "new"), text("new"));
        }
    }
}
