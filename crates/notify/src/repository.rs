//! Finds the repository of a commit status in a Git URL.

use serde::{Deserialize, Serialize};
use url::Url;

const MAX_CHARS: usize = 255;

/// Where a Git source is hosted. It has no part of the URL that may be a credential.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Repository {
    pub host: String,
    /// Such as `acme/shop`.
    pub path: String,
}

impl Repository {
    /// Reads an https or ssh URL, or `user@host:path`.
    pub fn of_git_url(url: &str) -> Option<Self> {
        let (host, path) = if url.contains("://") {
            let url = Url::parse(url).ok()?;
            (url.host_str()?.to_owned(), url.path().to_owned())
        } else {
            let (host, path) = url.split_once('@')?.1.split_once(':')?;
            (host.to_owned(), path.to_owned())
        };
        let path = path.trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path);
        (is_valid_path(path) && host.len() <= MAX_CHARS)
            .then(|| Self { host: host.to_ascii_lowercase(), path: path.into() })
    }
}

/// Whether `path` can name only a repository, and no other endpoint of the API.
pub fn is_valid_path(path: &str) -> bool {
    let is_name = |segment: &str| {
        !matches!(segment, "" | "." | "..")
            && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
    };
    path.len() <= MAX_CHARS && path.split('/').all(is_name)
}
