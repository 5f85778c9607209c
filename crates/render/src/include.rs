//! An include: remote content that a render needs besides its source. No I/O.
//!
//! Helm and kustomize stay off the network. Each include is fetched as a source of its own, and its
//! files are laid beside those of the source.

mod credentials;
mod values_origin;

use std::collections::BTreeMap;
use std::fmt;

use freshet_api::{ComponentSpec, Login, Reference};
use freshet_proto::v1::source::Origin;
use freshet_proto::{Digest, OriginUrl, SourceId, v1};
use freshet_reason::{Fault, Reason};
use k8s_openapi::api::core::v1::Secret;

use crate::source::{identified, origin_of, verification};
use crate::source_files::SourceFiles;
use crate::values::ValuesOrigin;

/// What has been fetched for a render, or why the fetch failed.
pub type Includes = BTreeMap<Include, Result<SourceFiles, Fault>>;

/// Remote content that a render needs. `Display` and `Debug` leave out what may be a credential.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Include {
    /// One file.
    File {
        /// An HTTP or HTTPS URL.
        url: String,
    },
    /// A kustomize base, or a submodule.
    Git {
        /// The repository.
        url: String,
        /// A branch, a tag or a commit. Empty for the default branch.
        reference: String,
    },
    /// A chart's dependency, or an entry of `helmCharts`.
    Chart {
        /// An HTTP, HTTPS or OCI URL.
        repository: String,
        /// The chart's name.
        name: String,
        /// A version, or a range of versions.
        version: String,
    },
    /// The source of an entry of `helmRelease.valuesFrom`.
    Values(ValuesOrigin),
    /// Files that a listing has only named. The answer has each file under its id.
    Objects {
        /// The include whose listing it is. `None` for the source itself.
        of: Option<Box<Include>>,
        /// A commit that has the files.
        commit: String,
        /// The ids from the listing.
        ids: Vec<String>,
    },
}

impl Include {
    /// Identifies the include. Content digests depend on it, so the result must never change.
    pub fn key(&self) -> Digest {
        Digest::of(match self {
            Self::File { url } => format!("file\0{url}"),
            Self::Git { url, reference } => format!("git\0{url}\0{reference}"),
            Self::Chart { repository, name, version } => {
                format!("chart\0{repository}\0{name}\0{version}")
            }
            Self::Values(origin) => format!("values\0{}", origin.identity()),
            Self::Objects { of, ids, .. } => {
                let of = of.as_ref().map(|it| it.key().hex()).unwrap_or_default();
                format!("objects\0{of}\0{}", ids.join("\0"))
            }
        })
    }

    /// Whether the content can never change, so that it needs no polling and no refresh.
    pub fn is_immutable(&self) -> bool {
        matches!(self, Self::Objects { .. })
    }

    /// The login for this include, if `spec` has one for its URL.
    pub fn login_in(&self, spec: &ComponentSpec) -> Option<Login> {
        match self {
            Self::File { url } | Self::Git { url, .. } => credentials::for_url(url, &spec.source),
            // Only in a registry is the chart's name a part of the URL that is fetched.
            Self::Chart { repository, name, .. } if repository.starts_with("oci://") => {
                credentials::for_url(&format!("{repository}/{name}"), &spec.source)
            }
            Self::Chart { repository, .. } => credentials::for_url(repository, &spec.source),
            Self::Values(origin) => origin.login_in(spec),
            Self::Objects { of: Some(of), .. } => of.login_in(spec),
            Self::Objects { of: None, .. } => spec.source.login(),
        }
    }

    /// The Secret with the public keys or the trusted root for this include, if `spec` names one.
    pub fn public_keys_in<'a>(&self, spec: &'a ComponentSpec) -> Option<&'a Reference> {
        self.values_origin()?.verify_in(spec)?.secret_ref()
    }

    /// Whether `fault`, the failure of a fetch, only says that an optional file does not exist. The
    /// include is then [`SourceFiles::absent`].
    pub fn is_excused(&self, fault: &Fault, spec: &ComponentSpec) -> bool {
        fault.reason == Reason::NotFound
            && self.values_origin().is_some_and(|origin| origin.may_be_absent_in(spec))
    }

    fn values_origin(&self) -> Option<&ValuesOrigin> {
        if let Self::Values(origin) = self { Some(origin) } else { None }
    }

    /// The id of the include as a source, and the message for the fetcher, still without
    /// credentials. The arguments are as for [`remote_source`](crate::remote_source): `credential`
    /// names [`Self::login_in`], and `public_keys` is the Secret of [`Self::public_keys_in`].
    pub fn remote_source(
        &self,
        spec: &ComponentSpec,
        credential: &str,
        trusted: bool,
        public_keys: Option<Secret>,
    ) -> Result<(SourceId, v1::Source), Fault> {
        let origin = self.origin(spec)?;
        let values = self.values_origin();
        let verify = verification(values.and_then(|it| it.verify_in(spec)), &origin, public_keys)?;
        let interval = values.map_or(&spec.source.interval, |it| it.interval_in(spec));
        let source = v1::Source { origin: Some(origin), verify, trusted, ..v1::Source::default() };
        identified(source, interval, credential)
    }

    fn origin(&self, spec: &ComponentSpec) -> Result<Origin, Fault> {
        let exact = |text: &str| v1::Version { exact: text.into(), range: String::new() };
        Ok(match self {
            Self::File { url } => {
                let url = url
                    .parse::<OriginUrl>()
                    .map_err(|error| Fault::new(Reason::InvalidInclude, error.to_string()))?;
                Origin::Http(v1::HttpOrigin { url: url.expose().to_string() })
            }
            Self::Git { url, reference } => Origin::Git(v1::GitOrigin {
                url: url.clone(),
                version: Some(exact(reference)),
                ..v1::GitOrigin::default()
            }),
            Self::Chart { repository, name, version } => Origin::Helm(v1::HelmOrigin {
                repository: repository.clone(),
                chart: name.clone(),
                version: Some(if semver::Version::parse(version.trim_start_matches('v')).is_ok() {
                    exact(version)
                } else {
                    v1::Version { exact: String::new(), range: version.clone() }
                }),
                plain_http: credentials::is_plain_registry(repository, &spec.source),
            }),
            Self::Values(origin) => origin_of(origin.location(), None)?,
            Self::Objects { of, commit, ids } => {
                let listed = match of {
                    Some(of) => of.origin(spec)?,
                    None => origin_of(&spec.source, None)?,
                };
                let Origin::Git(git) = listed else {
                    let message = "the content is the index of a Git repository, \
                        but its origin is not a Git repository";
                    return Err(Fault::new(Reason::InvalidArchive, message));
                };
                Origin::Git(v1::GitOrigin {
                    objects: ids.clone(),
                    objects_commit: commit.clone(),
                    ..git
                })
            }
        })
    }
}

impl fmt::Display for Include {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { url } => f.write_str(&shown(url)),
            Self::Git { url, reference } if reference.is_empty() => f.write_str(&shown(url)),
            Self::Git { url, reference } => write!(f, "{}?ref={reference}", shown(url)),
            Self::Chart { repository, name, version } => {
                write!(f, "{}/{name}:{version}", shown(repository))
            }
            Self::Values(origin) => origin.fmt(f),
            Self::Objects { of: Some(of), .. } => of.fmt(f),
            Self::Objects { of: None, .. } => f.write_str("the files of the source"),
        }
    }
}

impl fmt::Debug for Include {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// `url` without its user, password and query.
fn shown(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    let authority = rest.split('/').next().unwrap_or_default();
    format!("{scheme}{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::spec;

    #[test]
    fn an_include_is_shown_without_credentials_and_its_key_is_stable() {
        let file = Include::File { url: "https://me:hunter2@a.test/x@1.yaml?key=hunter2".into() };
        assert_eq!(format!("{file} {file:?}"), "https://a.test/x@1.yaml https://a.test/x@1.yaml");
        let git = Include::Git { url: "git@a.test:team/b".into(), reference: "v1".into() };
        assert_eq!(git.to_string(), "a.test:team/b?ref=v1");
        assert_eq!(git.key(), Digest::of("git\0git@a.test:team/b\0v1"));
    }

    #[test]
    fn the_name_of_a_chart_does_not_choose_the_credentials_of_its_repository() {
        let spec = spec(
            "source: {inline: '', includeCredentials: [{urlPrefix: 'https://a.test/x/', secretRef: {name: x}}]}",
        );
        for (repository, name, has_secret) in
            [("https://a.test/x", "a", true), ("https://a.test", "x/a", false)]
        {
            let chart = Include::Chart {
                repository: repository.into(),
                name: name.into(),
                version: "*".into(),
            };
            assert_eq!(chart.login_in(&spec).is_some(), has_secret, "{repository}");
        }
    }

    #[test]
    fn an_include_shares_the_id_of_the_same_source_in_a_spec() {
        let own = spec("source: {git: {url: 'https://a.test/b', ref: v1}}");
        let include = Include::Git { url: "https://a.test/b".into(), reference: "v1".into() };
        let id = |commit: &str| {
            let objects =
                Include::Objects { of: None, commit: commit.into(), ids: vec!["1".into()] };
            objects.remote_source(&own, "", true, None).unwrap().0
        };
        let of_spec = crate::remote_source(&own, "", true, None).unwrap().0;
        assert_eq!(include.remote_source(&spec("{}"), "", true, None).unwrap().0, of_spec);
        assert_eq!(id("a"), id("b"), "the same files in a later commit are not fetched again");
        assert_ne!(id("a"), of_spec);
    }
}
