//! A source in a few words, with no credential. No I/O.

use freshet_api::Source;
use serde_json::json;

const KINDS: [&str; 8] = ["http", "github", "gitlab", "oci", "git", "helm", "bucket", "configMap"];

/// The fields that say where a source is, in the order in which they are shown.
const LOCATION_FIELDS: [&str; 9] =
    ["url", "repository", "project", "package", "chart", "name", "version", "ref", "semver"];

/// What kind of source a Component has, and where that source is.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceSummary {
    /// The field of `spec.source` that is set, such as `git` or `inline`.
    pub kind: &'static str,
    /// Such as a URL and a branch. A URL's query and the user of an https URL are left out, because
    /// they may hold a credential.
    pub location: Vec<String>,
    /// How often the origin is asked. `None` for a source in the cluster, which is watched.
    pub interval: Option<String>,
}

impl SourceSummary {
    pub(super) fn of(source: &Source) -> Self {
        let fields = json!(source);
        let Some(kind) = KINDS.into_iter().find(|kind| fields[kind].is_object()) else {
            return Self { kind: "inline", location: Vec::new(), interval: None };
        };
        let location = LOCATION_FIELDS
            .iter()
            .filter_map(|field| fields[kind][field].as_str()?.split('?').next())
            .map(without_login);
        let interval = source.config_map.is_none().then(|| source.interval.0.clone());
        Self { kind, location: location.collect(), interval }
    }

    /// Whether the fetcher fetches this source from an origin.
    pub fn is_remote(&self) -> bool {
        self.interval.is_some()
    }
}

/// Git servers take a token in place of a user's name.
fn without_login(location: &str) -> String {
    let login = location.strip_prefix("https://").and_then(|rest| rest.split_once('@'));
    match login {
        Some((user, rest)) if !user.contains('/') => format!("https://{rest}"),
        _ => location.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(source: serde_json::Value) -> SourceSummary {
        SourceSummary::of(&serde_json::from_value(source).unwrap())
    }

    #[test]
    fn the_query_of_a_url_is_left_out() {
        let git = summary(json!({"git": {"url": "https://a.test/b?token=hunter2", "ref": "main"}}));
        assert_eq!(git.location, ["https://a.test/b", "main"]);
        assert!(git.is_remote());
    }

    #[test]
    fn the_user_of_an_https_url_is_left_out() {
        for (url, shown) in [
            ("https://hunter2@a.test/b", "https://a.test/b"),
            ("https://a.test/@b", "https://a.test/@b"),
            ("git@a.test:b", "git@a.test:b"),
        ] {
            assert_eq!(summary(json!({"git": {"url": url}})).location[0], shown);
        }
    }

    #[test]
    fn a_source_in_the_cluster_has_no_interval() {
        assert_eq!(summary(json!({"configMap": {"name": "a"}})).interval, None);
        assert_eq!(summary(json!({"inline": "a: b"})).interval, None);
    }
}
