//! Which credentials an include gets. Whoever can commit to a source chooses its includes, so a
//! credential goes only where the spec says.

use freshet_api::{BucketSource, Login, Source};
use url::Url;

/// The entry of `includeCredentials` with the longest prefix of `url`. Else the source's own login,
/// if `url` is on the source's host.
pub fn for_url(url: &str, source: &Source) -> Option<Login> {
    for_address(&Address::parse(url)?, source)
}

/// As [`for_url`], for the URL that `other` is fetched from.
pub fn for_source(other: &Source, source: &Source) -> Option<Login> {
    if let Some(bucket) = &other.bucket {
        let name = |it: &BucketSource| {
            (it.url.split('/').take(3).collect::<String>(), it.endpoint.clone())
        };
        return source.login().filter(|_| source.bucket.as_ref().map(name) == Some(name(bucket)));
    }
    let mut url = Address::of(other)?;
    let name: &str = match other {
        Source { github: Some(it), .. } => &it.repository,
        Source { gitlab: Some(it), .. } => &it.project,
        Source { helm: Some(it), .. } if url.scheme == "oci" => &it.chart,
        _ => "",
    };
    url.path.extend(name.split_terminator('/').map(Into::into));
    for_address(&url, source)
}

fn for_address(url: &Address, source: &Source) -> Option<Login> {
    let entries = source.include_credentials.iter().filter_map(|entry| {
        let prefix = Address::parse(&entry.url_prefix).filter(|prefix| url.is_under(prefix))?;
        Some((prefix.path.len(), entry.login()?))
    });
    let named = entries.max_by_key(|(length, _)| *length).map(|(_, login)| login);
    let is_own_host = || Address::of(source).is_some_and(|own| url.is_on_host_of(&own));
    named.or_else(|| source.login().filter(|_| is_own_host()))
}

/// Whether `repository` is in the registry that the source reaches without TLS.
pub fn is_plain_registry(repository: &str, source: &Source) -> bool {
    let is_plain = source.oci.as_ref().is_some_and(|it| it.plain_http)
        || source.helm.as_ref().is_some_and(|it| it.plain_http);
    let both = Address::parse(repository).zip(Address::of(source));
    is_plain && both.is_some_and(|(url, own)| url.scheme == "oci" && url.is_on_host_of(&own))
}

/// A URL in a form that can be compared.
struct Address {
    scheme: String,
    host: String,
    port: u16,
    /// The names in the path, after `.` and `..` are resolved.
    path: Vec<String>,
}

impl Address {
    fn parse(text: &str) -> Option<Self> {
        let text = match text.split_once(':') {
            Some((host, path)) if !path.starts_with("//") => format!("ssh://{host}/{path}"),
            _ => text.into(),
        };
        let url = Url::parse(&text).ok()?;
        // A server may decode these, and then leave the folder that the prefix names.
        let path = url.path().to_lowercase();
        let is_evasive =
            ["..%2f", "%2f..", "%2e%2e", "%5c", "..;"].iter().any(|it| path.contains(it));
        let usual_port = if url.scheme() == "ssh" { 22 } else { 443 };
        let names = url.path().split('/').filter(|name| !name.is_empty());
        (!is_evasive).then_some(Self {
            scheme: url.scheme().into(),
            host: url.host_str()?.to_lowercase(),
            port: url.port_or_known_default().unwrap_or(usual_port),
            path: names.map(|name| name.trim_end_matches(".git").into()).collect(),
        })
    }

    fn of(source: &Source) -> Option<Self> {
        Self::parse(&match source {
            Source { git: Some(it), .. } => it.url.clone(),
            Source { http: Some(it), .. } => it.url.clone(),
            Source { helm: Some(it), .. } => it.repository.clone(),
            Source { oci: Some(it), .. } => {
                format!("oci://{}", it.repository.trim_start_matches("oci://"))
            }
            Source { gitlab: Some(it), .. } => {
                it.url.clone().unwrap_or_else(|| "https://gitlab.com".into())
            }
            Source { github: Some(it), .. } => {
                it.api_url.clone().unwrap_or_else(|| "https://github.com".into())
            }
            _ => return None,
        })
    }

    fn is_under(&self, prefix: &Self) -> bool {
        (&self.scheme, &self.host, self.port) == (&prefix.scheme, &prefix.host, prefix.port)
            && self.path.starts_with(&prefix.path)
    }

    /// A Git server has one port for SSH and one for HTTPS. A credential never loses its TLS.
    fn is_on_host_of(&self, own: &Self) -> bool {
        let is_other_protocol = (self.scheme == "ssh") != (own.scheme == "ssh");
        self.host == own.host
            && (self.scheme != "http" || own.scheme == "http")
            && (self.port == own.port || is_other_protocol)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn a_credential_goes_only_to_its_own_host_or_prefix() {
        let source = yaml(
            "
            git: {url: 'https://git.test/team/app.git'}
            secretRef: {name: own}
            includeCredentials:
            - {urlPrefix: 'https://other.test', secretRef: {name: other}}
            - {urlPrefix: 'https://other.test/platform', secretRef: {name: platform}}
            - {urlPrefix: 'git@ssh.test:team/', secretRef: {name: key}}
            - {urlPrefix: 'oci://registry.test/charts/', secretRef: {name: registry}}
            ",
        );
        for (url, secret) in [
            ("https://GIT.test:443/else/base", Some("own")),
            ("git@git.test:else/base", Some("own")),
            ("http://git.test/file.yaml", None),
            ("https://git.test:8443/base", None),
            ("https://git.test.evil.test/base", None),
            ("https://git.test@evil.test/base", None),
            ("https://other.test/platform/base.git", Some("platform")),
            ("https://other.test/platform.git", Some("platform")),
            ("https://other.test/platform-2/base", Some("other")),
            ("https://other.test/platform/../base", Some("other")),
            ("https://other.test/platform/..%2Fbase", None),
            ("https://other.test.evil.test/platform/base", None),
            ("ssh://git@ssh.test/team/base", Some("key")),
            ("oci://registry.test/charts/redis", Some("registry")),
        ] {
            assert_eq!(
                for_url(url, &source).map(|it| it.name("a")),
                secret.map(|it| format!("a/{it}")),
                "{url}"
            );
        }
    }

    #[test]
    fn the_login_of_a_bucket_goes_only_to_that_bucket() {
        let source = yaml("{bucket: {url: 's3://a.test/app'}, secretRef: {name: own}}");
        for (other, has_login) in [
            ("bucket: {url: 's3://a.test/values'}", true),
            ("bucket: {url: 's3://b.test/values'}", false),
            ("bucket: {url: 'gs://a.test/values'}", false),
            ("bucket: {url: 's3://a.test/values', endpoint: 'https://b.test'}", false),
            ("http: {url: 'https://a.test/app'}", false),
        ] {
            assert_eq!(for_source(&yaml(other), &source).is_some(), has_login, "{other}");
        }
    }
}
