//! One commit of a Git repository, fetched with the `git` program. Nothing is checked out, so no
//! hook or filter runs.

mod client;
mod remote;

use std::collections::BTreeMap;

use async_trait::async_trait;
use freshet_proto::v1;

use self::client::GitClient;
use self::remote::Remote;
use super::version::VersionSelector;
use super::{Download, FetchContext, Origin, Validators};
use crate::error::Error;

/// The most Git fetches at one time. Each fetch runs several processes.
pub const CONCURRENCY: usize = 32;

/// A ref, and the commit that it has now.
struct ResolvedRef {
    name: String,
    commit: String,
}

#[async_trait]
impl Origin for v1::GitOrigin {
    fn url(&self) -> Result<String, Error> {
        self.url.parse::<Remote>().map(|_| self.url.clone())
    }

    async fn fetch(&self, context: &FetchContext<'_>) -> Result<Option<Download>, Error> {
        let is_unset = self
            .version
            .as_ref()
            .is_none_or(|version| version.exact.is_empty() && version.range.is_empty());
        let wanted = if is_unset {
            VersionSelector::Exact("HEAD")
        } else {
            VersionSelector::of(self.version.as_ref())?
        };
        if matches!(wanted, VersionSelector::Exact(commit) if is_commit(commit) && context.has_etag(commit))
        {
            return Ok(None);
        }
        let _permit = context
            .clients
            .git_permits
            .acquire(super::namespace_of(context.source), CONCURRENCY / 2)
            .await;
        let mut client = GitClient::open(context, self.url.parse()?).await?;
        let ResolvedRef { name, commit } = find(&mut client, wanted, &self.url).await?;
        if context.has_etag(&commit) {
            return Ok(None);
        }
        // The ref may have moved since it was listed, so use the commit that was fetched.
        let (commit, archive) = client.archive(&name).await?;
        let version =
            name.trim_start_matches("refs/heads/").trim_start_matches("refs/tags/").into();
        Ok(Some(Download {
            content: vec![(String::new(), archive)],
            version,
            validators: Validators::tag(commit),
        }))
    }
}

fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Accepts a subset of Git's ref names, without any character that is special in a refspec or a
/// pattern.
fn is_ref(text: &str) -> bool {
    !text.starts_with(['-', '+', '/'])
        && !text.contains("..")
        && !text.contains("@{")
        && !text.chars().any(|c| c.is_control() || " ~^:?*[\\".contains(c))
}

async fn find(
    client: &mut GitClient<'_>,
    wanted: VersionSelector<'_>,
    url: &str,
) -> Result<ResolvedRef, Error> {
    let name = match wanted {
        VersionSelector::Exact(commit) if is_commit(commit) => {
            return Ok(ResolvedRef { name: commit.into(), commit: commit.into() });
        }
        VersionSelector::Exact(name) if is_ref(name) => name,
        VersionSelector::Exact(name) => {
            return Err(Error::Source(format!("ref {name:?} is not a valid branch or tag name")));
        }
        VersionSelector::Newest(range) => {
            let tags = refs(&client.list(&["--tags"], &[]).await?)
                .into_iter()
                .filter(|(name, _)| is_ref(name));
            let (name, commit) = range.newest(
                tags,
                |(name, _)| name.trim_start_matches("refs/tags/").into(),
                url,
            )?;
            return Ok(ResolvedRef { name, commit });
        }
    };
    // With these flags the server omits other refs, such as those of pull requests.
    let (flags, candidates): (&[_], _) = if name == "HEAD" || name.starts_with("refs/") {
        (&[], vec![name.to_owned()])
    } else {
        (&["--heads", "--tags"], vec![format!("refs/heads/{name}"), format!("refs/tags/{name}")])
    };
    let patterns: Vec<_> =
        candidates.iter().flat_map(|name| [name.clone(), format!("{name}^{{}}")]).collect();
    let mut found = refs(&client.list(flags, &patterns).await?)
        .into_iter()
        .filter(|(name, _)| candidates.contains(name));
    match (found.next(), found.next()) {
        (Some((name, commit)), None) => Ok(ResolvedRef { name, commit }),
        (None, _) => Err(Error::Missing(format!("{url} has no branch or tag {name}"))),
        _ => Err(Error::Source(format!(
            "{name} is both a branch and a tag; use refs/heads/{name} or refs/tags/{name}"
        ))),
    }
}

/// Parses the output of `ls-remote` into the commit of each ref. For an annotated tag, a second
/// line has the commit.
fn refs(listing: &str) -> BTreeMap<String, String> {
    let lines = listing.lines().filter_map(|line| line.split_once('\t'));
    lines.map(|(id, name)| (name.trim_end_matches("^{}").into(), id.into())).collect()
}
