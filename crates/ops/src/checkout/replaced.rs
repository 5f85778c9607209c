//! Decides which Components' sources a checkout stands in for.
//!
//! The first rule that gives an answer counts:
//!
//! 1. the Git repository that the user names;
//! 2. the repositories among the checkout's remotes;
//! 3. the one repository for which the checkout has a Component's `path`, as in a fork, or else the
//!    one for which it has a values file, unless the checkout is a chart;
//! 4. the only repository, if the checkout has no remote;
//! 5. the only source of any kind, if the checkout would otherwise have no effect.
//!
//! The first three rules also count the repositories that `helmRelease.valuesFrom` names.

use std::collections::BTreeSet;

use freshet_api::{ComponentSpec, GitSource, Source};
use serde_json::json;

use super::{Checkout, CheckoutError};

/// The sources that a checkout stands in for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Replaced {
    /// These Git repositories, as [`repository_of`] names them. There may be none.
    Repositories(BTreeSet<String>),
    /// The only source that the Components have.
    Everything,
}

impl Replaced {
    /// `named` is the URL that the user gave. `must_replace` is false if the checkout also has the
    /// Components' own files, and so matters even if it is no Component's source.
    pub fn choose(
        checkouts: &[&Checkout],
        specs: &[ComponentSpec],
        named: Option<&str>,
        must_replace: bool,
    ) -> Result<Self, CheckoutError> {
        let remotes: Vec<_> = checkouts.iter().flat_map(|it| &it.remotes).map(|it| &**it).collect();
        let has_path = |path: &str| checkouts.iter().any(|checkout| checkout.has(path));
        Self::decide(specs, named, &remotes, has_path, must_replace)
    }

    fn decide(
        specs: &[ComponentSpec],
        named: Option<&str>,
        remotes: &[&str],
        has_path: impl Fn(&str) -> bool,
        must_replace: bool,
    ) -> Result<Self, CheckoutError> {
        let repositories = |is_wanted: &dyn Fn(&ComponentSpec) -> bool| {
            let of_spec = |spec: &ComponentSpec| {
                Some(repository_of(&spec.source.git.as_ref()?.url)).filter(|_| is_wanted(spec))
            };
            specs.iter().filter_map(of_spec).collect::<BTreeSet<_>>()
        };
        let mut all = repositories(&|_| true);
        all.extend(specs.iter().flat_map(values_in_git).map(|(git, _)| repository_of(&git.url)));
        let among = |urls: &[&str]| -> BTreeSet<_> {
            urls.iter().map(|url| repository_of(url)).filter(|it| all.contains(it)).collect()
        };
        if let Some(named) = named {
            let found = among(&[named]);
            let is_used = !found.is_empty();
            return is_used
                .then_some(Self::Repositories(found))
                .ok_or(CheckoutError::UnusedRepository);
        }
        let found = among(remotes);
        if !found.is_empty() {
            return Ok(Self::Repositories(found));
        }
        let mut found = repositories(&|spec| folder_of(spec).is_some_and(|it| has_path(&it)));
        if found.is_empty() && !has_path("Chart.yaml") {
            let values = specs.iter().flat_map(values_in_git);
            let present = values.filter(|(_, path)| inside(path).is_some_and(|it| has_path(&it)));
            found.extend(present.map(|(git, _)| repository_of(&git.url)));
        }
        if found.is_empty() && remotes.is_empty() {
            found = repositories(&|_| true);
        }
        let sources: BTreeSet<_> = specs.iter().map(|spec| origin_of(&spec.source)).collect();
        match found.len() {
            0 if must_replace && sources.len() <= 1 => Ok(Self::Everything),
            0 if !must_replace => Ok(Self::Repositories(found)),
            1 => Ok(Self::Repositories(found)),
            _ => Err(CheckoutError::UnknownRepository),
        }
    }

    /// Whether the checkout stands in for no source at all.
    pub fn is_nothing(&self) -> bool {
        matches!(self, Self::Repositories(all) if all.is_empty())
    }

    /// Whether the checkout stands in for `source`.
    pub fn covers(&self, source: &Source) -> bool {
        match self {
            Self::Repositories(all) => {
                source.git.as_ref().is_some_and(|git| all.contains(&repository_of(&git.url)))
            }
            Self::Everything => true,
        }
    }

    /// The sources of values in `spec` that the checkout stands in for.
    pub fn among_values<'a>(&self, spec: &'a ComponentSpec) -> impl Iterator<Item = &'a GitSource> {
        values_in_git(spec).map(|(git, _)| git).filter(move |git| {
            matches!(self, Self::Repositories(all) if all.contains(&repository_of(&git.url)))
        })
    }
}

/// The repository and the path of each values file that `spec` takes from Git.
fn values_in_git(spec: &ComponentSpec) -> impl Iterator<Item = (&GitSource, &str)> {
    let entries = spec.helm_release.iter().flat_map(|release| &release.values_from);
    entries.filter_map(|entry| {
        Some((entry.source.as_ref()?.git.as_ref()?, entry.path.as_deref().unwrap_or("values.yaml")))
    })
}

/// Whether a source names a release or a commit, which no pull request changes. A tag is told from
/// a branch by its name, because a checkout in CI usually has no tags, unless `is_branch` knows it.
pub fn is_fixed(git: &GitSource, is_branch: impl Fn(&str) -> bool) -> bool {
    let name = git.r#ref.as_deref().unwrap_or_default();
    let is_commit = name.len() >= 40 && name.chars().all(|c| c.is_ascii_hexdigit());
    let version = name.strip_prefix('v').unwrap_or(name);
    let numbers = version.split(['-', '+']).next().unwrap_or_default();
    let is_version = numbers.contains('.')
        && numbers.split('.').all(|it| it.parse::<u64>().is_ok())
        && !is_branch(name);
    git.semver.is_some() || is_commit || is_version || name.starts_with("refs/tags/")
}

/// `spec.path`, unless that is the root, which every checkout has.
fn folder_of(spec: &ComponentSpec) -> Option<String> {
    inside(spec.path.as_ref()?)
}

/// `path`, if it leads to something below the root.
fn inside(path: &str) -> Option<String> {
    freshet_manifest::join_path("", path.trim_start_matches('/')).filter(|path| !path.is_empty())
}

fn origin_of(source: &Source) -> String {
    let Source { http, github, gitlab, oci, git, helm, bucket, config_map, inline, .. } = source;
    let git = git.as_ref().map(|git| repository_of(&git.url));
    json!([http, github, gitlab, oci, git, helm, bucket, config_map, inline]).to_string()
}

/// The host and the path, which are the same over HTTPS and SSH.
pub fn repository_of(url: &str) -> String {
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/'),
        None => url.split_once(':'),
    }
    .unwrap_or((url, ""));
    let host = authority.rsplit('@').next().unwrap_or_default();
    // A server has another port for SSH. Two HTTPS ports are two servers.
    let host = match host.split_once(':') {
        Some((name, port)) if url.starts_with("ssh://") || port == "443" => name,
        _ => host,
    };
    let path = path.trim_matches('/').trim_end_matches(".git").replace("%20", " ").to_lowercase();
    let host = host.to_lowercase();
    azure_repository(&host, &path).unwrap_or_else(|| format!("{host}/{path}"))
}

/// Azure DevOps has other hosts and paths for SSH, and still serves those of visualstudio.com.
/// Its paths are known under any host, because that may be a proxy.
fn azure_repository(host: &str, path: &str) -> Option<String> {
    let mut parts: Vec<_> = path.split('/').collect();
    let host = match (host, host.strip_suffix(".visualstudio.com")) {
        ("ssh.dev.azure.com", _) | (_, Some("vs-ssh")) => "dev.azure.com",
        (_, Some(organization)) => {
            parts.retain(|part| *part != "defaultcollection");
            parts.insert(0, organization);
            "dev.azure.com"
        }
        (_, None) => host,
    };
    let (organization, project, name) = match parts[..] {
        [organization, project, "_git", name] | ["v3", organization, project, name] => {
            (organization, project, name)
        }
        [organization, "_git", name] => (organization, name, name),
        _ => return None,
    };
    Some(format!("{host}/{organization}/{project}/_git/{name}"))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn spec(source: &Value, path: &str) -> ComponentSpec {
        serde_json::from_value(json!({"source": source, "path": path})).unwrap()
    }

    fn git(name: &str, path: &str) -> ComponentSpec {
        spec(&json!({"git": {"url": format!("https://git.test/{name}.git")}}), path)
    }

    /// Whether each source is replaced by a checkout that has the folder `apps`.
    fn covered(
        specs: &[ComponentSpec],
        named: Option<&str>,
        remotes: &[&str],
        must: bool,
    ) -> Option<Vec<bool>> {
        let replaced = Replaced::decide(specs, named, remotes, |path| path == "apps", must).ok()?;
        Some(specs.iter().map(|spec| replaced.covers(&spec.source)).collect())
    }

    #[test]
    fn the_named_repository_counts_first_then_a_remote_then_the_paths() {
        let chart = spec(&json!({"helm": {"repository": "https://a.test", "chart": "a"}}), "");
        let specs = [git("fleet", "./apps"), git("fleet", "gone"), git("other", "deploy"), chart];
        let (fleet, other) =
            (Some(vec![true, true, false, false]), Some(vec![false, false, true, false]));
        assert_eq!(
            covered(&specs, Some("git@git.test:other"), &["https://git.test/fleet"], true),
            other
        );
        assert_eq!(covered(&specs, None, &["ssh://git@GIT.test:2222/other.git/"], true), other);
        assert_eq!(covered(&specs, None, &["https://git.test/fork"], true), fleet);
        assert_eq!(covered(&specs, Some("https://git.test/fork"), &[], true), None);
    }

    #[test]
    fn nothing_is_guessed_between_two_repositories() {
        for path in ["apps", ""] {
            assert_eq!(covered(&[git("a", path), git("b", path)], None, &[], false), None);
        }
    }

    #[test]
    fn an_unrelated_source_is_replaced_only_if_the_checkout_has_no_other_purpose() {
        let archive = spec(&json!({"http": {"url": "https://a.test/a.tgz"}}), "");
        for only in [git("other", ""), archive] {
            let specs = [only];
            for must_replace in [true, false] {
                let found = covered(&specs, None, &["https://git.test/fleet"], must_replace);
                assert_eq!(found, Some(vec![must_replace]));
            }
        }
    }

    #[test]
    fn a_version_or_a_commit_is_fixed_and_a_branch_is_not() {
        let is_fixed = |name: &str| {
            is_fixed(&serde_json::from_value(json!({"url": "", "ref": name})).unwrap(), |it| {
                it == "1.28"
            })
        };
        assert!(["v1.2.3", "1.0-rc.1", "refs/tags/a", &"a".repeat(40)].into_iter().all(is_fixed));
        assert!(!["main", "release-1.2", "1.x", "v2", "cafe", "1.28"].into_iter().any(is_fixed));
    }

    #[test]
    fn every_url_of_an_azure_repository_is_the_same_repository() {
        for url in [
            "https://org@dev.azure.com/org/My%20Project/_git/repo",
            "git@ssh.dev.azure.com:v3/org/My%20Project/repo",
            "ssh://git@ssh.dev.azure.com:22/v3/org/My Project/repo",
            "https://org.visualstudio.com/DefaultCollection/My%20Project/_git/repo",
            "org@vs-ssh.visualstudio.com:v3/org/My%20Project/repo",
        ] {
            assert_eq!(repository_of(url), "dev.azure.com/org/my project/_git/repo", "{url}");
        }
        assert_eq!(repository_of("https://dev.azure.com/o/_git/a"), "dev.azure.com/o/a/_git/a");
        assert_eq!(repository_of("git@git.test:v3/a/b/c"), "git.test/a/b/_git/c");
        assert_eq!(repository_of("git@git.test:v3/a/b"), "git.test/v3/a/b");
    }
}
