//! Finds the commit of a branch, a tag or a semver range.

use std::collections::BTreeMap;

use freshet_proto::v1;

use super::client::GitClient;
use crate::error::Error;
use crate::origin::version::VersionSelector;

/// A ref, and the commit that it has now.
pub struct ResolvedRef {
    pub name: String,
    pub commit: String,
}

/// The version that the source asks for. The default is the remote's HEAD.
pub fn wanted(origin: &v1::GitOrigin) -> Result<VersionSelector<'_>, Error> {
    match origin.version.as_ref().filter(|it| !it.exact.is_empty() || !it.range.is_empty()) {
        None => Ok(VersionSelector::Exact("HEAD")),
        version => VersionSelector::of(version),
    }
}

/// Whether `text` is the full id of a commit or of another object.
pub fn is_id(text: &str) -> bool {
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

/// Asks the server which commit `wanted` stands for. `url` is for error messages.
pub async fn find(
    client: &mut GitClient<'_>,
    wanted: VersionSelector<'_>,
    url: &str,
) -> Result<ResolvedRef, Error> {
    let name = match wanted {
        VersionSelector::Exact(commit) if is_id(commit) => {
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
