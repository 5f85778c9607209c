//! The URLs that kustomize takes in place of a path.

use crate::include::Include;

/// One thing that a URL may mean.
#[derive(Debug, PartialEq)]
pub struct Remote {
    pub include: Include,
    /// The folder in a repository, or the name of a file.
    pub path: String,
    pub skips_submodules: bool,
}

/// Whether kustomize would not take `entry` as a path.
pub fn is_url(entry: &str) -> bool {
    let host = entry.split('/').next().unwrap_or_default().to_lowercase();
    entry.contains("://")
        || host.contains('@') && entry.contains(':')
        || entry.to_lowercase().trim_start_matches("git::").starts_with("github.com/")
        || host.starts_with("github.com:")
}

/// `url` as one file. `None` unless it is HTTP or HTTPS.
pub fn as_file(url: &str) -> Option<Remote> {
    let path = path_of_http(url)?;
    let name = path.rsplit('/').next().filter(|name| !name.trim_matches('.').is_empty());
    let path = name.unwrap_or("file").into();
    Some(Remote { include: Include::File { url: url.into() }, path, skips_submodules: false })
}

/// What an entry of `resources` may mean, most likely first.
///
/// kustomize tries every HTTP URL as a file, and then as a repository. Each try here is a source
/// that is polled, so a URL whose form is clear gets only one.
pub fn readings(url: &str) -> Vec<Remote> {
    let (file, git) = (as_file(url), as_repository(url));
    let path = path_of_http(url).unwrap_or_default();
    let has = |parts: &[&str]| parts.iter().any(|part| format!("{path}/").contains(part));
    let is_on_github = url.starts_with("https://github.com/");
    let both = if freshet_manifest::is_manifest(path) {
        [file, None]
    } else if has(&["//", ".git/", "/_git/"]) || is_on_github && !has(&["/raw/", "/releases/"]) {
        [git, None]
    } else if url.contains("?ref=") || url.contains("&ref=") {
        [git, file]
    } else {
        [file, git]
    };
    both.into_iter().flatten().collect()
}

fn path_of_http(url: &str) -> Option<&str> {
    let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"))?;
    let rest = rest.split(['?', '#']).next()?;
    Some(&rest[rest.find('/').unwrap_or(rest.len())..])
}

fn as_repository(url: &str) -> Option<Remote> {
    let (url, query) = url.split_once('?').unwrap_or((url, ""));
    let option = |name: &str| {
        let mut pairs = url::form_urlencoded::parse(query.as_bytes());
        pairs
            .find(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.into_owned())
    };
    let (host, rest) = split_host(url.strip_prefix("git::").unwrap_or(url))?;
    let (repository, path) = split_repository(rest)?;
    let reference = option("ref").or_else(|| option("version")).unwrap_or_default();
    let is_false = |text: String| matches!(&*text.to_lowercase(), "false" | "f" | "0");
    Some(Remote {
        include: Include::Git { url: format!("{host}{repository}"), reference },
        path: freshet_manifest::join_path("", path.trim_start_matches('/'))?,
        skips_submodules: option("submodules").is_some_and(is_false),
    })
}

/// The part up to the repository's path, and the rest.
fn split_host(url: &str) -> Option<(String, &str)> {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let (user, rest) = rest.split_at(match rest.find(['@', '/']) {
        Some(at) if rest[at..].starts_with('@') => at + 1,
        _ => 0,
    });
    let start = rest.get(..11).unwrap_or_default().to_lowercase();
    if matches!(&*start, "github.com/" | "github.com:") {
        let is_ssh = scheme == "ssh" || scheme.is_empty() && !user.is_empty();
        let host = match user {
            "" if is_ssh => "git@github.com:".into(),
            _ if is_ssh => format!("{user}github.com:"),
            _ => format!("https://{user}github.com/"),
        };
        return Some((host, &rest[11..]));
    }
    let (host, path) = match scheme {
        "" => rest.split_once([':', '/'])?,
        "https" | "ssh" => rest.split_once('/')?,
        _ => return None,
    };
    let host = if scheme.is_empty() {
        format!("{user}{host}:")
    } else {
        format!("{scheme}://{user}{host}/")
    };
    Some((host, path))
}

/// The repository's path, and the folder in the repository.
fn split_repository(path: &str) -> Option<(&str, &str)> {
    let name_ends = |from: usize| path[from..].find('/').map_or(path.len(), |at| from + at);
    let end = if let Some(at) = path.find("_git/") {
        name_ends(at + "_git/".len())
    } else if let Some(at) = path.find("//") {
        at
    } else if let Some(at) = format!("{path}/").find(".git/") {
        at + ".git".len()
    } else {
        name_ends(path.find('/')? + 1)
    };
    Some(path.split_at(end)).filter(|(repository, _)| !repository.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(url: &str) -> String {
        assert!(is_url(url), "{url}");
        let describe = |Remote { include, path, skips_submodules }| match include {
            Include::Git { url, reference } => {
                format!("{url} {reference} {path}{}", if skips_submodules { " alone" } else { "" })
            }
            _ => format!("file {path}"),
        };
        readings(url).into_iter().map(describe).collect::<Vec<_>>().join(" | ")
    }

    #[test]
    fn every_form_of_url_is_split_as_kustomize_splits_it() {
        for (url, meaning) in [
            (
                "https://a.test/org/repo//base/x?ref=v1&timeout=9",
                "https://a.test/org/repo v1 base/x",
            ),
            (
                "https://a.test:8443/a/b/c.git/base?version=v1",
                "https://a.test:8443/a/b/c.git v1 base",
            ),
            ("https://a.test/app.git", "https://a.test/app.git  "),
            (
                "https://a.test/app.git//?ref=a%2Fb&submodules=false",
                "https://a.test/app.git a/b  alone",
            ),
            ("git::https://a.test/org/repo/base", "https://a.test/org/repo  base"),
            (
                "github.com/org/repo/config/default?ref=v1",
                "https://github.com/org/repo v1 config/default",
            ),
            ("github.com:org/repo", "https://github.com/org/repo  "),
            (
                "https://github.com/org/org.github.io/base",
                "https://github.com/org/org.github.io  base",
            ),
            ("git@github.com:org/repo.git/base", "git@github.com:org/repo.git  base"),
            ("ssh://git@github.com/org/repo//base", "git@github.com:org/repo  base"),
            ("ssh://git@a.test:2222/srv/a/b//base?ref=v1", "ssh://git@a.test:2222/srv/a/b v1 base"),
            ("git@a.test:group/sub/repo.git//base", "git@a.test:group/sub/repo.git  base"),
            (
                "https://org@a.test/org/p/_git/repo/base?ref=v1",
                "https://org@a.test/org/p/_git/repo v1 base",
            ),
            ("https://github.com/org/repo/releases/download/v1/all.yaml", "file all.yaml"),
            ("http://a.test/install", "file install"),
            ("https://a.test/org/repo/base", "file base | https://a.test/org/repo  base"),
            ("https://a.test/org/repo/base?ref=v1", "https://a.test/org/repo v1 base | file base"),
            ("https://a.test/org/repo//../outside", ""),
            ("file:///srv/repo//base", ""),
        ] {
            assert_eq!(described(url), meaning, "{url}");
        }
        assert!(!["../base", "system:app.yaml", "a@b/c.yaml"].into_iter().any(is_url));
    }
}
