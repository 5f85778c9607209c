//! Finds the tracked sources that an invalidation or a webhook refers to.

use std::collections::BTreeSet;

use freshet_proto::v1::TrackedSource;
use freshet_proto::v1::invalidate_request::Target;
use freshet_proto::{Digest, OriginUrl, SourceId};
use freshet_service::trace;
use tonic::Status;

use crate::fetchers::{Fetchers, Tracked};

/// The sources that a [`Selector`] stands for.
pub struct Selection {
    /// The sources that the selector names.
    pub targets: Vec<SourceId>,
    /// The includes of the targets. None of them is a target.
    pub includes: Vec<SourceId>,
    /// The targets include each other, so any of them may be the source that the caller means.
    pub is_ambiguous: bool,
}

impl Selection {
    /// A selector can match includes too, because an include has the Components of its source and
    /// may have the same URL. So a match is a target only if no other match includes it.
    fn of(matches: Vec<SourceId>, tracked: &Tracked) -> Self {
        let included_by = |sources: &[SourceId]| -> BTreeSet<SourceId> {
            let sources: BTreeSet<_> = sources.iter().map(SourceId::as_str).collect();
            let is_included = |row: &TrackedSource| {
                row.included_by.iter().any(|id| *id != row.source_id && sources.contains(&**id))
            };
            let rows = tracked.rows.iter().filter(|(_, row)| !row.immutable && is_included(row));
            rows.map(|(id, _)| id.clone()).collect()
        };
        let included = included_by(&matches);
        let mut targets: Vec<_> =
            matches.iter().filter(|id| !included.contains(id)).cloned().collect();
        let is_ambiguous = targets.is_empty() && !matches.is_empty();
        if is_ambiguous {
            targets.clone_from(&matches);
        }
        let mut includes = included_by(&targets);
        includes.extend(matches);
        for target in &targets {
            includes.remove(target);
        }
        Self { targets, includes: includes.into_iter().collect(), is_ambiguous }
    }
}

pub enum Selector {
    Component(String),
    /// The URL without its query, and the digest of the whole URL.
    Url(String, Digest),
    /// Every source at or below one of these [repository keys](repository_key).
    Repositories(Vec<String>),
    Source(SourceId),
    All,
}

impl Selector {
    pub fn parse(target: Option<Target>) -> Result<Self, Status> {
        match target {
            Some(Target::Component(name)) if name.contains('/') => Ok(Self::Component(name)),
            Some(Target::Component(_)) => {
                Err(Status::invalid_argument("component must be namespace/name"))
            }
            Some(Target::Url(url)) if is_other_than_http(&url) => {
                Ok(Self::Url(url.clone(), Digest::of(url)))
            }
            Some(Target::Url(url)) => {
                // The fetcher leaves out the user name of a Git URL too.
                let (url, _) = OriginUrl::split_user(&url)?;
                Ok(Self::Url(url.to_string(), url.digest()))
            }
            Some(Target::SourceId(id)) => Ok(Self::Source(id.parse()?)),
            Some(Target::All(true)) => Ok(Self::All),
            Some(Target::All(false)) | None => {
                Err(Status::invalid_argument("set one of component, url, source_id and all"))
            }
        }
    }

    pub fn set_span_attributes(&self) {
        match self {
            Self::Component(name) => trace::set("freshet.component", name),
            Self::Url(url, _) => trace::set("url.full", url),
            Self::Repositories(repositories) => {
                trace::set("freshet.places", repositories.join(" "));
            }
            Self::Source(id) => trace::set("freshet.source_id", id.as_str()),
            Self::All => trace::set("freshet.all", true),
        }
    }

    pub fn resolve(&self, fetchers: &Fetchers) -> Result<Selection, Status> {
        let tracked = fetchers.tracked();
        Ok(Selection::of(self.matches(&tracked, fetchers)?, &tracked))
    }

    fn matches(&self, tracked: &Tracked, fetchers: &Fetchers) -> Result<Vec<SourceId>, Status> {
        // Answer for a known source even if tracking is incomplete, so that a shard without a
        // leader does not block the Components of other shards.
        let is_known = |source: &TrackedSource| match self {
            Self::Component(name) => source.components.contains(name),
            Self::Source(id) => source.source_id == id.as_str(),
            _ => false,
        };
        if !tracked.complete && !tracked.rows.values().any(|source| is_known(source)) {
            return Err(Status::unavailable(if fetchers.any_attached() {
                "the list of sources is being rebuilt: the fetcher is waiting for a reconciler to \
                 send its sources"
            } else {
                "no fetcher is attached to this cache"
            }));
        }
        let matching = |test: &dyn Fn(&TrackedSource) -> bool| -> Vec<SourceId> {
            tracked
                .rows
                .iter()
                .filter(|(_, source)| !source.immutable || matches!(self, Self::Source(_)))
                .filter(|(_, source)| test(source))
                .map(|(id, _)| id.clone())
                .collect()
        };
        let (found, missing) = match self {
            Self::All => return Ok(matching(&|_| true)),
            Self::Repositories(repositories) => {
                return Ok(matching(&|source| {
                    repositories
                        .iter()
                        .any(|repository| repository_key(&source.url).starts_with(repository))
                }));
            }
            Self::Source(id) => (matching(&is_known), format!("no source {id} is tracked")),
            Self::Component(name) => (
                matching(&is_known),
                format!(
                    "no source is tracked for Component {name}: the Component does not exist, \
                     its Secret cannot be read, or it has an inline or configMap source, \
                     which is never cached"
                ),
            ),
            Self::Url(url, digest) => {
                // ListSources shows URLs without their query, so that form must work too.
                let (digest, has_no_query) = (digest.to_string(), Digest::of(url) == *digest);
                let exact = matching(&|source| source.url_digest == digest);
                let found = if exact.is_empty() {
                    matching(&|source| has_no_query && source.url == *url)
                } else {
                    exact
                };
                (found, format!("no tracked source has the URL {url}"))
            }
        };
        if found.is_empty() { Err(Status::not_found(missing)) } else { Ok(found) }
    }
}

/// Whether `url` is an SSH, OCI or bucket URL. A URL with a password is not, so that it is never quoted.
fn is_other_than_http(url: &str) -> bool {
    let schemes = ["oci://", "ssh://", "s3://", "gs://", "az://"];
    let rest = schemes.into_iter().find_map(|scheme| url.strip_prefix(scheme));
    let user = rest.unwrap_or(url).split_once('@').map(|(user, _)| user);
    (rest.is_some() || user.is_some()) && !user.is_some_and(|user| user.contains(':'))
}

/// Reduces a URL to `host/path/`, which is the same for a repository's web page and for every way
/// to clone it.
pub fn repository_key(url: &str) -> String {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest).to_lowercase();
    let is_scp = !url.contains("://") && url.contains('@');
    let (authority, path) = rest.split_once(if is_scp { ':' } else { '/' }).unwrap_or((&rest, ""));
    let host = authority.rsplit('@').next().unwrap_or_default();
    let host = host
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(host, |(host, _)| host);
    format!("{host}/{}/", path.trim_matches('/').trim_end_matches(".git"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The targets and the includes, for sources that are given as their id and `included_by`.
    fn select(matches: &str, sources: &[(&str, &str)]) -> (String, String, bool) {
        let mut tracked = Tracked::default();
        for (id, included_by) in sources {
            let source = TrackedSource {
                source_id: (*id).into(),
                included_by: included_by.split_whitespace().map(Into::into).collect(),
                ..TrackedSource::default()
            };
            tracked.rows.insert(id.parse().unwrap(), source.into());
        }
        let matches = matches.split(' ').map(|id| id.parse().unwrap()).collect();
        let Selection { targets, includes, is_ambiguous } = Selection::of(matches, &tracked);
        let text = |ids: &[SourceId]| ids.iter().map(SourceId::as_str).collect();
        (text(&targets), text(&includes), is_ambiguous)
    }

    #[test]
    fn a_match_is_a_target_unless_another_match_includes_it() {
        let sources = [("a", "a"), ("b", "a"), ("c", "b"), ("x", "y"), ("y", "x")];
        for (matches, targets, includes, is_ambiguous) in [
            ("a", "a", "b", false),
            ("a b", "a", "b", false),
            ("b", "b", "c", false),
            ("a b c", "a", "bc", false),
            ("x", "x", "y", false),
            ("x y", "xy", "", true),
        ] {
            let expected = (targets.into(), includes.into(), is_ambiguous);
            assert_eq!(select(matches, &sources), expected, "{matches}");
        }
    }

    #[test]
    fn every_address_of_a_repository_has_one_key() {
        let addresses = [
            "https://A.test/Team/app",
            "https://a.test/team/app.git",
            "ssh://git@a.test:2222/team/app.git",
            "git@a.test:team/app.git",
            "oci://a.test:5000/team/app",
            "a.test:5000/team/app",
        ];
        assert_eq!(addresses.map(repository_key), ["a.test/team/app/"; 6]);
    }
}
