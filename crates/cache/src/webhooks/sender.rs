//! For each kind of webhook sender: how it authenticates, and which sources its event names. No
//! I/O.

use aws_lc_rs::{constant_time, hmac};
use axum::http::HeaderMap;
use freshet_proto::v1::invalidate_request::Target;
use serde_json::Value;
use tonic::Status;

use crate::selector::{Selector, repository_key};

#[derive(Clone, Copy)]
pub enum Sender {
    Github,
    Gitlab,
    Registry,
    Generic,
}

impl Sender {
    pub fn named(name: &str) -> Option<Self> {
        let all = [
            ("github", Self::Github),
            ("gitlab", Self::Gitlab),
            ("registry", Self::Registry),
            ("generic", Self::Generic),
        ];
        all.into_iter().find(|known| known.0 == name).map(|known| known.1)
    }

    pub fn is_authentic(self, secret: &str, headers: &HeaderMap, body: &[u8]) -> bool {
        let is_signed = |name| {
            let signature = header(headers, name)
                .strip_prefix("sha256=")
                .and_then(|digits| hex::decode(digits).ok());
            signature.is_some_and(|signature| {
                hmac::verify(
                    &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
                    body,
                    &signature,
                )
                .is_ok()
            })
        };
        let is_secret = |shown: &str| {
            constant_time::verify_slices_are_equal(shown.as_bytes(), secret.as_bytes()).is_ok()
        };
        match self {
            Self::Github => is_signed("x-hub-signature-256"),
            Self::Generic => is_signed("x-freshet-signature"),
            Self::Gitlab => is_secret(header(headers, "x-gitlab-token")),
            Self::Registry => {
                is_secret(header(headers, "authorization").trim_start_matches("Bearer "))
            }
        }
    }

    /// `None` for an event that changes nothing.
    pub fn selector(self, headers: &HeaderMap, body: &[u8]) -> Result<Option<Selector>, Status> {
        // By default, GitHub sends the JSON inside a form.
        let payload = url::form_urlencoded::parse(body)
            .find(|(key, _)| key == "payload")
            .filter(|_| body.starts_with(b"payload="));
        let body = payload.as_ref().map_or(body, |(_, json)| json.as_bytes());
        let event: Value = serde_json::from_slice(body)
            .map_err(|_| Status::invalid_argument("the body is not JSON"))?;
        let text =
            |pointer: &str| event.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        let list = |pointer| event.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
        let untagged = |image: String| {
            let (folder, name) = image.rsplit_once('/')?;
            Some(format!("{folder}/{}", name.split([':', '@']).next()?))
        };
        let repositories: Vec<_> = match self {
            Self::Generic => {
                let all = event["all"].as_bool().map(Target::All);
                let named = [
                    text("/component").map(Target::Component),
                    text("/url").map(Target::Url),
                    text("/source_id").map(Target::SourceId),
                ];
                return Selector::parse(named.into_iter().flatten().next().or(all)).map(Some);
            }
            Self::Github => match header(headers, "x-github-event") {
                "push" | "create" | "delete" | "release" => {
                    Vec::from_iter(text("/repository/html_url"))
                }
                kind @ ("package" | "registry_package") => Vec::from_iter(
                    text(&format!("/{kind}/package_version/package_url")).and_then(untagged),
                ),
                _ => Vec::new(),
            },
            Self::Gitlab => match event["object_kind"].as_str() {
                Some("push" | "tag_push" | "release") => Vec::from_iter(text("/project/web_url")),
                // GitLab has no event for packages, so use the pipeline that published the package.
                Some("pipeline") if event["object_attributes"]["status"] == "success" => {
                    Vec::from_iter(text("/project/web_url"))
                }
                _ => Vec::new(),
            },
            Self::Registry => {
                // Registries also report pulls. If those counted, each fetch would cause the next.
                let is_manifest = |one: &&Value| {
                    one["action"] == "push"
                        && one["target"]["url"]
                            .as_str()
                            .is_some_and(|url| url.contains("/manifests/"))
                };
                let pushed = list("/events").filter(is_manifest).filter_map(|one| {
                    Some(format!(
                        "{}/{}",
                        one["request"]["host"].as_str()?,
                        one["target"]["repository"].as_str()?
                    ))
                });
                let harbor = list("/event_data/resources")
                    .filter(|_| event["type"] == "PUSH_ARTIFACT")
                    .filter_map(|one| untagged(one["resource_url"].as_str()?.into()));
                pushed.chain(harbor).collect()
            }
        };
        Ok((!repositories.is_empty()).then(|| {
            Selector::Repositories(repositories.iter().map(|url| repository_key(url)).collect())
        }))
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
