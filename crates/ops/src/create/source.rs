//! What kind of source a URL stands for. No I/O.
//!
//! Links to GitHub, GitLab and Azure DevOps are recognized by their paths. Any other URL is a Git repository if it
//! looks like one, and otherwise a file to download.

use serde_json::{Value, json};
use url::Url;

use super::CreateError;

/// The parts of a Component that a URL suggests.
pub struct SourceGuess {
    /// The value of `spec.source`.
    pub source: Value,
    /// The value of `spec.path`.
    pub path: Option<String>,
    /// A name for the Component.
    pub name: String,
}

fn guess(source: Value, path: &[&str], name: &str) -> SourceGuess {
    let name = name.split('.').next().unwrap_or(name).to_lowercase();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-").trim_matches('-').to_owned();
    SourceGuess { source, path: (!path.is_empty()).then(|| path.join("/")), name }
}

/// Fails for an unknown scheme, and for a URL with credentials.
pub fn guess_source(text: &str) -> Result<SourceGuess, CreateError> {
    if let Some(reference) = text.strip_prefix("oci://") {
        let (repository, version) = freshet_api::OciSource::split(reference);
        let version = version.unwrap_or("latest");
        let source = json!({"oci": {"repository": repository, "version": version}});
        return Ok(guess(source, &[], repository.rsplit('/').next().unwrap_or_default()));
    } else if ["s3://", "gs://"].iter().any(|scheme| text.starts_with(scheme)) {
        let name = text.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        return Ok(guess(json!({"bucket": {"url": text}}), &[], name));
    } else if !text.contains("://") && text.contains('@') && text.contains(':') {
        return Ok(guess(
            json!({"git": {"url": text}}),
            &[],
            text.rsplit(['/', ':']).next().unwrap_or_default(),
        ));
    }
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "ssh"));
    let url = url.ok_or(CreateError::UnsupportedUrl)?;
    let parts: Vec<_> =
        url.path_segments().into_iter().flatten().filter(|part| !part.is_empty()).collect();
    let is_azure = matches!(parts[..], [.., "_git", _]) && url.query().is_none();
    // Azure DevOps prints the organization as the user. Any other user may be a token.
    let is_organization = is_azure && parts.first() == Some(&url.username());
    let has_user = url.scheme() != "ssh" && !url.username().is_empty() && !is_organization;
    if url.password().is_some() || has_user {
        return Err(CreateError::LoginInUrl);
    }
    let decoded = |part: &str| {
        url::form_urlencoded::parse(part.replace('+', "%2B").as_bytes())
            .map(|it| it.0)
            .collect::<String>()
    };
    let last = parts.last().copied().or(url.host_str()).unwrap_or_default();
    let is_github = url.host_str() == Some("github.com") && url.scheme() != "ssh";
    Ok(match parts[..] {
        [owner, name, "releases", "download", tag, file]
        | [owner, name, "releases", tag @ "latest", "download", file]
            if is_github =>
        {
            let (field, version) = if parts[3] == "latest" {
                ("semver", "*".into())
            } else {
                ("version", decoded(tag))
            };
            let github = json!({"repository": format!("{owner}/{name}"), field: version, "assets": [decoded(file)]});
            // With no token, GitHub answers 60 requests an hour.
            guess(json!({"github": github, "interval": "10m"}), &[], name)
        }
        [owner, name, "tree" | "blob", reference, ref path @ ..] if is_github => guess(
            json!({"git": {"url": format!("https://github.com/{owner}/{name}"), "ref": decoded(reference)}}),
            path,
            name,
        ),
        ["api", "v4", "projects", project, "packages", "generic", package, version, file] => {
            let server = url.origin().ascii_serialization();
            let gitlab = json!({"url": server, "project": decoded(project), "package": package, "version": decoded(version), "files": [decoded(file)]});
            guess(json!({"gitlab": gitlab}), &[], package)
        }
        _ if url.scheme() == "ssh"
            || is_azure
            || last.strip_suffix(".git").is_some()
            || is_github && parts.len() == 2 =>
        {
            guess(json!({"git": {"url": text}}), &[], last)
        }
        _ => guess(json!({"http": {"url": text}}), &[], last),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_link_gives_its_source() {
        let cases = [
            (
                "https://a.test/v1/My_App.tar.gz?x=1",
                "my-app",
                "{http: {url: 'https://a.test/v1/My_App.tar.gz?x=1'}}",
            ),
            (
                "https://github.com/a/b/releases/download/x%2Fv1+2/c.yaml",
                "b",
                "{github: {repository: a/b, version: x/v1+2, assets: [c.yaml]}, interval: 10m}",
            ),
            (
                "https://github.com/a/b/releases/latest/download/c.yaml",
                "b",
                "{github: {repository: a/b, semver: '*', assets: [c.yaml]}, interval: 10m}",
            ),
            (
                "https://github.com/a/b/tree/main/deploy/prod",
                "b deploy/prod",
                "{git: {url: 'https://github.com/a/b', ref: main}}",
            ),
            ("https://github.com/a/b", "b", "{git: {url: 'https://github.com/a/b'}}"),
            ("https://a.test/b.git", "b", "{git: {url: 'https://a.test/b.git'}}"),
            ("git@a.test:b.git", "b", "{git: {url: 'git@a.test:b.git'}}"),
            ("oci://a.test:5000/b", "b", "{oci: {repository: 'a.test:5000/b', version: latest}}"),
            ("oci://a.test/b:v1", "b", "{oci: {repository: a.test/b, version: v1}}"),
            (
                "oci://a.test/b:v1@sha256:0",
                "b",
                "{oci: {repository: a.test/b, version: 'sha256:0'}}",
            ),
            (
                "https://a.test/api/v4/projects/a%2Fb/packages/generic/p/1.0/c.yaml",
                "p",
                "{gitlab: {url: 'https://a.test', project: a/b, package: p, version: '1.0', files: [c.yaml]}}",
            ),
        ];
        for (url, words, source) in cases {
            let SourceGuess { source: found, path, name } = guess_source(url).unwrap();
            assert_eq!(
                found,
                freshet_manifest::parse(source.as_bytes(), &freshet_manifest::Limits::default())
                    .unwrap()
            );
            assert_eq!([name, path.unwrap_or_default()].join(" ").trim(), words);
        }
        for bad in ["app.yaml", "file:///a", "https://me:hunter2@a.test/b"] {
            assert!(
                guess_source(bad).is_err_and(|error| !error.to_string().contains("hunter2")),
                "{bad}"
            );
        }
    }

    #[test]
    fn the_organization_in_a_url_of_azure_devops_is_no_login() {
        let url = "https://org@dev.azure.com/org/My%20Project/_git/fleet";
        assert_eq!(guess_source(url).unwrap().source, json!({"git": {"url": url}}));
        let with_token = guess_source(&url.replace("org@", "hunter2@"));
        assert!(matches!(with_token, Err(CreateError::LoginInUrl)));
    }
}
