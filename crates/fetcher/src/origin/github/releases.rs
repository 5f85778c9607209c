//! Finds the release of a tag, or the newest release in a range.
//!
//! GitHub lists only the latest 1,000 releases of a repository, or on some servers 10,000. It lists
//! every tag. So if the list may be cut, each newer tag in the range is asked for by name.

use freshet_proto::v1;
use http::StatusCode;
use serde::Deserialize;

use super::client::Github;
use crate::error::Error;
use crate::origin::version::Range;
use crate::origin::{escape, join_url};
use crate::web::Response;

/// A list of such a length may have been cut, even if the server does not say so.
const LIMITS: [usize; 2] = [1000, 10_000];
/// The key in a source's memory for having logged that its list may be cut.
const HAS_WARNED: &str = "warned of a cut list";
/// How many tags with no release one poll asks for.
const MAX_UNLISTED_TAGS: usize = 20;

#[derive(Clone, Deserialize)]
pub struct ListedRelease {
    pub tag_name: String,
    #[serde(default)]
    pub draft: bool,
    #[serde(default)]
    pub prerelease: bool,
    pub assets: Vec<ListedAsset>,
}

#[derive(Clone, Deserialize)]
pub struct ListedAsset {
    pub id: u64,
    pub name: String,
    pub size: u64,
    pub state: String,
    pub updated_at: Option<String>,
    pub digest: Option<String>,
}

#[derive(Deserialize)]
struct Tag {
    r#ref: String,
}

/// The releases of one repository.
pub struct Releases<'a> {
    pub origin: &'a v1::GithubOrigin,
    pub api: &'a Github<'a>,
    /// The repository's path in the API.
    pub repository: &'a str,
    /// Removes what need not be remembered.
    pub trim: &'a (dyn Fn(&mut ListedRelease) + Sync),
}

impl Releases<'_> {
    pub async fn by_tag(&self, tag: &str) -> Result<Option<ListedRelease>, Error> {
        let path = format!("{}/releases/tags/{}", self.repository, escape(tag)?);
        let reduce = |response: Response| async {
            if response.status == StatusCode::NOT_FOUND {
                return Ok(None);
            }
            let mut release = response.into_json().await?;
            (self.trim)(&mut release);
            Ok(Some(release))
        };
        self.api.0.document(self.api, &join_url(&self.origin.api_url, &path)?, reduce).await
    }

    pub async fn newest(&self, range: &Range<'_>) -> Result<ListedRelease, Error> {
        let Self { origin: v1::GithubOrigin { api_url, repository: name, .. }, api, .. } = *self;
        let path = format!("{}/releases?", self.repository);
        let (all, is_whole) = api.0.first_pages(api, api_url, &path, self.trim).await?;
        let counts =
            |it: &ListedRelease| !it.draft && (!it.prerelease || range.takes_prereleases());
        let listed = range
            .newest(all.iter().filter(|it| counts(it)), |it| it.tag_name.clone(), name)
            .cloned();
        if is_whole && !LIMITS.contains(&all.len()) {
            return listed;
        }
        let may_have_missed = |why: &str| {
            Error::Missing(format!(
                "GitHub lists only the latest {} releases of {name}, so the range {:?} may have \
                 missed one: {why}; name an exact version, or a narrower range",
                all.len(),
                range.text
            ))
        };
        let Some(mut tags) = self.tags_in(range).await? else {
            let doubt = may_have_missed("the server lists no tags");
            if listed.is_ok() && api.0.memory.get::<()>(HAS_WARNED).is_none() {
                api.0.memory.put(HAS_WARNED, ());
                tracing::warn!("{doubt}");
            }
            return listed.map_err(|_| doubt);
        };
        let best = listed.as_ref().ok().map(|it| &it.tag_name);
        tags.retain(|tag| all.iter().all(|it| it.tag_name != *tag));
        tags.extend(best.cloned());
        for _ in 0..=MAX_UNLISTED_TAGS {
            let newest = range.newest(&tags, |tag| (*tag).clone(), name).ok();
            let Some(tag) = newest.filter(|tag| Some(*tag) != best).cloned() else { return listed };
            if let Some(release) = self.by_tag(&tag).await?.filter(counts) {
                return Ok(release);
            }
            tags.retain(|other| *other != tag);
        }
        Err(may_have_missed(&format!("more than {MAX_UNLISTED_TAGS} tags in it have no release")))
    }

    /// `None` if the server has no list of tags.
    async fn tags_in(&self, range: &Range<'_>) -> Result<Option<Vec<String>>, Error> {
        let url =
            join_url(&self.origin.api_url, &format!("{}/git/matching-refs/tags", self.repository))?;
        let reduce = |response: Response| async {
            if response.status == StatusCode::NOT_FOUND {
                return Ok(None);
            }
            let tags = response.into_json::<Vec<Tag>>().await?;
            let names = tags.iter().filter_map(|tag| tag.r#ref.strip_prefix("refs/tags/"));
            Ok(Some(names.filter(|name| range.contains(name)).map(Into::into).collect()))
        };
        self.api.0.document(self.api, &url, reduce).await
    }
}
