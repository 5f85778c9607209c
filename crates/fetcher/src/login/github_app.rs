//! The installation tokens of a GitHub App.

use freshet_proto::{OriginUrl, v1};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{Method, Request, StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::cache::Expiring;
use super::exchange::{Issuer, finish, lifetime};
use super::{Logins, jwt};
use crate::error::Error;
use crate::web::credential_text;

const CAUSES: [(&str, &str); 5] = [
    ("claim ('exp')", "this machine's clock is wrong"),
    ("claim ('iat')", "this machine's clock is wrong"),
    ("401", "check githubAppID and githubAppPrivateKey"),
    ("404", "the app is not installed there; check githubAppInstallationID"),
    ("422", "the installation needs the permission to read contents"),
];

#[derive(Deserialize)]
struct Installation {
    id: u64,
}

#[derive(Deserialize)]
struct InstallationToken {
    token: String,
    expires_at: jiff::Timestamp,
}

impl Logins<'_> {
    /// A token for requests to `url`. `api` is the URL of GitHub's API, if the source names it.
    pub async fn github_app(&self, url: &OriginUrl, api: Option<&str>) -> Result<String, Error> {
        let key = |name| credential_text(self.source, name);
        let (installation, owner) =
            (key("githubAppInstallationID"), key("githubAppInstallationOwner"));
        let (Some(app), Some(pem), Some(_)) =
            (key("githubAppID"), key("githubAppPrivateKey"), installation.or(owner))
        else {
            return Err(Error::Credentials(
                "needs githubAppID, githubAppInstallationID and githubAppPrivateKey",
            ));
        };
        let is_name =
            |text: &str| text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it));
        if installation.is_some_and(|id| id.parse::<u64>().is_err()) || !owner.is_none_or(is_name) {
            return Err(Error::Credentials(
                "has a githubAppInstallationID that is no number, or a githubAppInstallationOwner that is no name",
            ));
        }
        let is_git = matches!(self.source.origin, Some(v1::source::Origin::Git(_)));
        let api = api_for(url, key("githubAppBaseURL").or(api), is_git)?;
        let request = self.request_installation_token(
            &api,
            (app, pem),
            installation,
            owner.unwrap_or_default(),
        );
        let place = [installation, owner].map(Option::unwrap_or_default);
        self.cached(&["github", &api, app, pem, place[0], place[1]], request).await
    }

    async fn request_installation_token(
        &self,
        api: &str,
        (app, pem): (&str, &str),
        installation: Option<&str>,
        owner: &str,
    ) -> Result<Expiring<String>, Error> {
        let proof = jwt::sign(pem, json!({"iss": app})).ok_or(Error::Credentials(
            "has a githubAppPrivateKey that is not an RSA private key in PEM",
        ))?;
        let issuer = Issuer { name: api, subject: "the GitHub App".into(), causes: &CAUSES };
        let request = |method, path: String| {
            Request::builder()
                .method(method)
                .uri(format!("{api}/{path}"))
                .header(AUTHORIZATION, format!("Bearer {proof}"))
                .header(ACCEPT, "application/vnd.github+json")
        };
        let id = if let Some(id) = installation {
            id.to_owned()
        } else {
            let find = async |kind| {
                let request =
                    finish(request(Method::GET, format!("{kind}/{owner}/installation")), "")?;
                self.web.send_directly(&request, &self.access).await
            };
            let mut response = find("orgs").await?;
            if response.status == StatusCode::NOT_FOUND {
                response = find("users").await?;
            }
            if !response.is_content() {
                return Err(issuer.refusal(&response));
            }
            response.into_json::<Installation>().await?.id.to_string()
        };
        let request = request(Method::POST, format!("app/installations/{id}/access_tokens"))
            .header(CONTENT_TYPE, "application/json");
        let response =
            self.ask(&issuer, finish(request, r#"{"permissions":{"contents":"read"}}"#)?).await?;
        let date = response.date();
        let InstallationToken { token, expires_at } = response.into_json().await?;
        Ok(Expiring(token, lifetime(date, expires_at)))
    }
}

/// The API whose tokens may go to `url`: `named`, or else that of the host of `url`.
///
/// The API gets a proof of the app's key. So an unknown host counts as GitHub Enterprise only if it has
/// the Git repository, and not if it only serves a file or a chart.
fn api_for(url: &OriginUrl, named: Option<&str>, is_git: bool) -> Result<String, Error> {
    let site_of = |url: &OriginUrl| {
        let host = url.expose().host_str().unwrap_or_default();
        let site =
            host.trim_start_matches("api.").trim_start_matches("www.").trim_start_matches("raw.");
        if site == "githubusercontent.com" { "github.com" } else { site }.to_owned()
    };
    let site = site_of(url);
    let api: OriginUrl = match named {
        Some(named) => named
            .parse()
            .map_err(|_| Error::Credentials("has a githubAppBaseURL that is no URL"))?,
        None if site == "github.com" || site.ends_with(".ghe.com") => {
            format!("https://api.{site}").parse()?
        }
        None if is_git => url.join("/api/v3")?,
        None => {
            return Err(Error::Credentials(
                "has a GitHub App, and this host is not GitHub; for GitHub Enterprise, add githubAppBaseURL",
            ));
        }
    };
    if site_of(&api) != site || api.expose().scheme() == "https" && url.expose().scheme() != "https"
    {
        return Err(Error::Source(format!(
            "the GitHub App is of {api}, and its token does not go to {}",
            url.expose().origin().ascii_serialization()
        )));
    }
    Ok(api.to_string().trim_end_matches('/').into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_comes_from_the_github_that_gets_it() {
        let dotcom = Some("https://api.github.com");
        for (url, named, api) in [
            ("https://github.com/a/b.git", None, dotcom),
            ("https://raw.githubusercontent.com/a/b/main/c.yaml", None, dotcom),
            ("https://github.com/a/b", Some("https://api.github.com/"), dotcom),
            ("https://acme.ghe.com/a/b", None, Some("https://api.acme.ghe.com")),
            ("https://acme.test/charts", None, None),
            ("https://git.test:8443/a/b.git", None, Some("https://git.test:8443/api/v3")),
            ("https://github.com.evil.test/a/b", dotcom, None),
            ("https://github.com/a/b", Some("https://git.test/api/v3"), None),
            ("http://github.com/a/b.yaml", None, None),
        ] {
            assert_eq!(
                api_for(&url.parse().unwrap(), named, url.contains(".git")).ok().as_deref(),
                api,
                "{url}"
            );
        }
    }
}
