//! From a spec to what the fetcher is told.

use freshet_api::{ClusterApi, ComponentSpec, Source};
use freshet_proto::v1::source::Origin;
use freshet_proto::{Digest, OriginUrl, SourceId, v1};
use k8s_openapi::api::core::v1::Secret;
use prost::Message;

use super::named::Keys;
use crate::Problem;
use crate::render::provider::METADATA;

/// Less the credential's value. `public_keys` is the Secret of `verify`.
///
/// The credential's name, the trust and the verification are part of the id, so a Component shares
/// content only with those that could have fetched it themselves, and would have taken it.
pub fn remote_source(
    spec: &ComponentSpec,
    credential: &str,
    trusted: bool,
    public_keys: Option<Secret>,
) -> Result<(SourceId, v1::Source), Problem> {
    let source = &spec.source;
    let interval = source
        .interval
        .duration()
        .ok_or_else(|| invalid("interval is not a duration, such as 1m"))?;
    let (kind, origin) = origin_of(source, spec.cluster_api.as_ref())?;
    let public_keys = public_keys.map(keys_of).transpose()?.unwrap_or_default();
    let verify = source.verify.as_ref().map(|verify| v1::Verify {
        checksums: verify.checksums.clone().unwrap_or_default(),
        public_keys: public_keys.into(),
    });
    let mut remote = v1::Source { origin: Some(origin), verify, ..v1::Source::default() };
    let what = match &remote.origin {
        Some(Origin::Http(http)) if remote.verify.is_none() => http.url.clone(),
        _ => Digest::of(remote.encode_to_vec()).hex(),
    };
    let id =
        SourceId::derive(kind, &[&what, credential, if trusted { "trusted" } else { "tenant" }]);
    (remote.source_id, remote.trusted) = (id.to_string(), trusted);
    remote.interval_millis = interval.as_millis().try_into().unwrap_or(u64::MAX);
    Ok((id, remote))
}

fn origin_of(
    source: &Source,
    provider: Option<&ClusterApi>,
) -> Result<(&'static str, Origin), Problem> {
    let mut files = source.files().unwrap_or_default().to_vec();
    files.extend(provider.filter(|_| files.is_empty()).map(|it| it.r#type.components_file()));
    let optional = provider.map(|_| METADATA.to_owned()).filter(|name| !files.contains(name));
    let version = |exact: Option<String>, range: Option<String>| {
        Some(v1::Version { exact: exact.unwrap_or_default(), range: range.unwrap_or_default() })
    };
    Ok(match source.clone() {
        Source { http: Some(http), .. } => {
            let url = http.url.parse::<OriginUrl>().map_err(|error| invalid(&error.to_string()))?;
            ("http", Origin::Http(v1::HttpOrigin { url: url.expose().to_string() }))
        }
        Source { github: Some(it), .. } => {
            let api_url = it.api_url.unwrap_or_else(|| "https://api.github.com".into());
            (
                "github",
                Origin::Github(v1::GithubOrigin {
                    api_url,
                    repository: it.repository,
                    version: version(it.version, it.semver),
                    assets: files,
                    optional_assets: Vec::from_iter(optional),
                }),
            )
        }
        Source { gitlab: Some(it), .. } => {
            let (url, version) = (
                it.url.unwrap_or_else(|| "https://gitlab.com".into()),
                version(it.version, it.semver),
            );
            (
                "gitlab",
                Origin::Gitlab(v1::GitlabOrigin {
                    url,
                    project: it.project,
                    package: it.package,
                    version,
                    files,
                    optional_files: Vec::from_iter(optional),
                }),
            )
        }
        Source { oci: Some(it), .. } => {
            let repository = it.repository.trim_start_matches("oci://").into();
            (
                "oci",
                Origin::Oci(v1::OciOrigin {
                    repository,
                    version: version(it.version, it.semver),
                    plain_http: it.plain_http,
                }),
            )
        }
        Source { git: Some(it), .. } => (
            "git",
            Origin::Git(v1::GitOrigin { url: it.url, version: version(it.r#ref, it.semver) }),
        ),
        Source { helm: Some(it), .. } => {
            let version = version(it.version, it.semver);
            (
                "helm",
                Origin::Helm(v1::HelmOrigin {
                    repository: it.repository,
                    chart: it.chart,
                    version,
                    plain_http: it.plain_http,
                }),
            )
        }
        _ => return Err(invalid("the source is of no kind that this build knows")),
    })
}

fn invalid(why: &str) -> Problem {
    Problem::new("InvalidSpec", why)
}

/// Not the private key, which cosign puts into the same Secret.
fn keys_of(secret: Secret) -> Result<Vec<u8>, Problem> {
    let keys: Vec<_> = secret
        .into_keys()
        .into_iter()
        .filter(|(name, pem)| name.strip_suffix(".pub").is_some() && !pem.is_empty())
        .map(|key| key.1)
        .collect();
    if keys.is_empty() {
        return Err(Problem::new(
            "InvalidSignature",
            "the Secret of publicKeySecretRef has no key that ends in .pub",
        ));
    }
    Ok(keys.join(&b'\n'))
}

/// A provider's Secret may be the operator's, with the keys of every kind of source. Each goes to
/// its own kind alone, and it may have none.
pub fn credentials_of(secret: Secret, spec: &ComponentSpec) -> Option<v1::Credentials> {
    let mut keys = secret.into_keys();
    if spec.cluster_api.is_some() {
        let aliases: &[_] = match &spec.source {
            Source { github: Some(_), .. } => &[("GITHUB_TOKEN", "github-token")],
            Source { gitlab: Some(_), .. } => {
                &[("gitlab-access-token", "token"), ("GITLAB_ACCESS_TOKEN", "token")]
            }
            Source { oci: Some(_), .. } => &[
                ("OCI_USERNAME", "username"),
                ("OCI_PASSWORD", "password"),
                ("OCI_ACCESS_TOKEN", "token"),
            ],
            _ => &[],
        };
        keys.retain(|key, _| key != "github-token" || spec.source.github.is_some());
        for (alias, key) in aliases {
            if let Some(value) = keys.remove(*alias) {
                keys.entry((*key).into()).or_insert(value);
            }
        }
    }
    keys.retain(|key, _| v1::Credentials::KEYS.contains(&key.as_str()));
    (!keys.is_empty() || spec.cluster_api.is_none())
        .then(|| v1::Credentials { keys: keys.into_iter().collect() })
}
