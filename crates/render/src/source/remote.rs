//! Translates the source of a spec into the message that tells the fetcher what to download.

use freshet_api::{ClusterApi, ComponentSpec, Interval, Source};
use freshet_proto::v1::source::Origin;
use freshet_proto::{OriginUrl, SourceId, v1};
use freshet_reason::{Fault, Reason};
use k8s_openapi::api::core::v1::Secret;

use super::verify::verification;
use crate::keys::Keys;
use crate::provider::METADATA;
use crate::stable_hash;

/// The id of a remote source, and the message for the fetcher, still without credentials.
///
/// `credential` is the [name of the login](freshet_api::Login::name), or empty. `trusted` tells whether
/// the Component is in a trusted namespace. `public_keys` is the Secret that `verify` names.
///
/// All three are part of the id. So Components share cached content only if each could have fetched
/// it, and would have accepted it.
pub fn remote_source(
    spec: &ComponentSpec,
    credential: &str,
    trusted: bool,
    public_keys: Option<Secret>,
) -> Result<(SourceId, v1::Source), Fault> {
    let source = &spec.source;
    let origin = origin_of(source, spec.cluster_api.as_ref())?;
    let verify = verification(source.verify.as_ref(), &origin, public_keys)?;
    let remote = v1::Source { origin: Some(origin), verify, trusted, ..v1::Source::default() };
    identified(remote, &source.interval, credential)
}

/// Gives `remote` its id and its interval.
pub fn identified(
    mut remote: v1::Source,
    interval: &Interval,
    credential: &str,
) -> Result<(SourceId, v1::Source), Fault> {
    let interval = interval.duration();
    let interval =
        interval.ok_or_else(|| invalid("source.interval must be a duration, such as 1m"))?;
    let id = stable_hash::of_remote_source(&remote, credential);
    remote.source_id = id.to_string();
    remote.interval_millis = interval.as_millis().try_into().unwrap_or(u64::MAX);
    Ok((id, remote))
}

pub fn origin_of(source: &Source, provider: Option<&ClusterApi>) -> Result<Origin, Fault> {
    let mut files = source.files().unwrap_or_default().to_vec();
    files.extend(provider.filter(|_| files.is_empty()).map(|it| it.r#type.components_file()));
    let optional = provider.map(|_| METADATA.to_owned()).filter(|name| !files.contains(name));
    let version = |exact: Option<String>, range: Option<String>| {
        Some(v1::Version { exact: exact.unwrap_or_default(), range: range.unwrap_or_default() })
    };
    Ok(match source.clone() {
        Source { http: Some(http), .. } => {
            let url = http.url.parse::<OriginUrl>().map_err(|error| invalid(&error.to_string()))?;
            Origin::Http(v1::HttpOrigin { url: url.expose().to_string() })
        }
        Source { github: Some(it), .. } => Origin::Github(v1::GithubOrigin {
            api_url: it.api_url.unwrap_or_else(|| "https://api.github.com".into()),
            repository: it.repository,
            version: version(it.version, it.semver),
            assets: files,
            optional_assets: Vec::from_iter(optional),
        }),
        Source { gitlab: Some(it), .. } => Origin::Gitlab(v1::GitlabOrigin {
            url: it.url.unwrap_or_else(|| "https://gitlab.com".into()),
            project: it.project,
            package: it.package,
            version: version(it.version, it.semver),
            files,
            optional_files: Vec::from_iter(optional),
        }),
        Source { oci: Some(it), .. } => Origin::Oci(v1::OciOrigin {
            repository: it.repository.trim_start_matches("oci://").into(),
            version: version(it.version, it.semver),
            plain_http: it.plain_http,
        }),
        Source { git: Some(it), .. } => Origin::Git(v1::GitOrigin {
            url: it.url,
            version: version(it.r#ref, it.semver),
            ..v1::GitOrigin::default()
        }),
        Source { helm: Some(it), .. } => Origin::Helm(v1::HelmOrigin {
            repository: it.repository,
            chart: it.chart,
            version: version(it.version, it.semver),
            plain_http: it.plain_http,
        }),
        Source { bucket: Some(it), .. } => Origin::Bucket(v1::BucketOrigin {
            url: it.url,
            region: it.region.unwrap_or_default(),
            endpoint: it.endpoint.unwrap_or_default(),
            virtual_hosted: it.virtual_hosted,
        }),
        _ => return Err(invalid("this version of Freshet does not support this type of source")),
    })
}

fn invalid(why: &str) -> Fault {
    Fault::new(Reason::InvalidSpec, why)
}

/// The credentials to send to the fetcher, from the Secret of `secretRef`.
///
/// A provider may use the Secret of Cluster API Operator, which holds keys for every kind of
/// source. Each such key is sent only to its own kind of source. `None` means that a provider's
/// Secret has no key for this source.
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
    let has_bucket =
        spec.source.bucket.is_some() || spec.values_sources().any(|it| it.bucket.is_some());
    keys.retain(|key, _| {
        v1::Credentials::KEYS.contains(&&**key)
            || v1::Credentials::GITHUB_APP_KEYS.contains(&&**key)
            || has_bucket && v1::Credentials::BUCKET_KEYS.contains(&&**key)
    });
    (!keys.is_empty() || spec.cluster_api.is_none())
        .then(|| v1::Credentials { keys: keys.into_iter().collect() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{spec, yaml};

    #[test]
    fn a_key_of_the_operators_secret_goes_only_to_its_own_kind_of_source() {
        let secret: Secret = yaml("{metadata: {}, stringData: {github-token: a, OCI_PASSWORD: b}}");
        for (source, key) in [
            ("github: {repository: a/b}", Some("github-token")),
            ("oci: {repository: a/b}", Some("password")),
            ("http: {url: a}", None),
        ] {
            let spec = spec(&format!("source: {{{source}}}\nclusterAPI: {{type: Core, name: a}}"));
            let sent =
                credentials_of(secret.clone(), &spec).map(|it| it.keys.into_keys().collect());
            assert_eq!(sent, key.map(|key| vec![key.to_owned()]), "{source}");
        }
    }
}
