//! One commit of a Git repository, by the real `git`. Nothing is checked out, so no hook or filter runs.

mod remote;
mod session;

use std::collections::BTreeMap;

use async_trait::async_trait;
use freshet_proto::v1;

use self::remote::Remote;
use self::session::Session;
use super::version::Wanted;
use super::{Download, Origin, Validators, Visit};
use crate::error::Error;

/// Each fetch is several processes.
pub const CONCURRENCY: usize = 32;

/// A ref, and the commit that it has now.
struct Found {
    name: String,
    commit: String,
}

#[async_trait]
impl Origin for v1::GitOrigin {
    fn url(&self) -> Result<String, Error> {
        self.url.parse::<Remote>().map(|_| self.url.clone())
    }

    async fn fetch(&self, visit: &Visit<'_>) -> Result<Option<Download>, Error> {
        let is_unset = self
            .version
            .as_ref()
            .is_none_or(|version| version.exact.is_empty() && version.range.is_empty());
        let wanted =
            if is_unset { Wanted::Exact("HEAD") } else { Wanted::of(self.version.as_ref())? };
        if matches!(wanted, Wanted::Exact(commit) if is_commit(commit) && visit.knows(commit)) {
            return Ok(None);
        }
        let _turn = visit
            .origins
            .git_turns
            .acquire(super::namespace_of(visit.source), CONCURRENCY / 2)
            .await;
        let mut session = Session::open(visit, self.url.parse()?).await?;
        let Found { name, commit } = find(&mut session, wanted, &self.url).await?;
        if visit.knows(&commit) {
            return Ok(None);
        }
        // The ref may have moved again since.
        let (commit, archive) = session.archive(&name).await?;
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

/// A subset of what Git allows, with nothing that a refspec or a pattern would read.
fn is_ref(text: &str) -> bool {
    !text.starts_with(['-', '+', '/'])
        && !text.contains("..")
        && !text.contains("@{")
        && !text.chars().any(|c| c.is_control() || " ~^:?*[\\".contains(c))
}

async fn find(session: &mut Session<'_>, wanted: Wanted<'_>, url: &str) -> Result<Found, Error> {
    let name = match wanted {
        Wanted::Exact(commit) if is_commit(commit) => {
            return Ok(Found { name: commit.into(), commit: commit.into() });
        }
        Wanted::Exact(name) if is_ref(name) => name,
        Wanted::Exact(name) => {
            return Err(Error::Source(format!(
                "ref {name:?} is not the name of a branch or a tag"
            )));
        }
        Wanted::Newest(range) => {
            let tags = refs(&session.list(&["--tags"], &[]).await?)
                .into_iter()
                .filter(|(name, _)| is_ref(name));
            let (name, commit) = range.newest(
                tags,
                |(name, _)| name.trim_start_matches("refs/tags/").into(),
                url,
            )?;
            return Ok(Found { name, commit });
        }
    };
    // With these flags the server leaves out the rest, such as a ref for each pull request.
    let (flags, candidates): (&[_], _) = if name == "HEAD" || name.starts_with("refs/") {
        (&[], vec![name.to_owned()])
    } else {
        (&["--heads", "--tags"], vec![format!("refs/heads/{name}"), format!("refs/tags/{name}")])
    };
    let patterns: Vec<_> =
        candidates.iter().flat_map(|name| [name.clone(), format!("{name}^{{}}")]).collect();
    let mut found = refs(&session.list(flags, &patterns).await?)
        .into_iter()
        .filter(|(name, _)| candidates.contains(name));
    match (found.next(), found.next()) {
        (Some((name, commit)), None) => Ok(Found { name, commit }),
        (None, _) => Err(Error::Missing(format!("{url} has no branch or tag {name}"))),
        _ => Err(Error::Source(format!(
            "{name} is both a branch and a tag; say refs/heads/{name} or refs/tags/{name}"
        ))),
    }
}

/// The commit of each ref in what `ls-remote` prints. An annotated tag has it on a second line.
fn refs(listing: &str) -> BTreeMap<String, String> {
    let lines = listing.lines().filter_map(|line| line.split_once('\t'));
    lines.map(|(id, name)| (name.trim_end_matches("^{}").into(), id.into())).collect()
}
