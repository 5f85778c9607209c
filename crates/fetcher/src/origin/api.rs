//! Reads an origin's listings, such as releases or a Helm index, with conditional requests.

use freshet_proto::OriginUrl;
use http::{HeaderMap, StatusCode};
use serde::de::DeserializeOwned;

use super::conditional::{conditions, validators};
use super::{FetchContext, Validators, join_url};
use crate::error::Error;
use crate::web::Response;

pub const MAX_PAGES: usize = 100;
const PAGE_SIZE: usize = 100;

/// Sends a GET, and adds what the origin's API needs, such as headers or rate limiting.
pub trait Api: Sync {
    fn get(
        &self,
        url: &OriginUrl,
        headers: HeaderMap,
    ) -> impl Future<Output = Result<Response, Error>> + Send;
}

impl Api for FetchContext<'_> {
    async fn get(&self, url: &OriginUrl, headers: HeaderMap) -> Result<Response, Error> {
        self.web.get(url, &self.access, headers).await
    }
}

impl FetchContext<'_> {
    /// Requests a document, and returns what `reduce` extracts from it. Only that result is
    /// remembered, and is returned again while the origin answers 304.
    pub(super) async fn document<T, F>(
        &self,
        api: &impl Api,
        url: &OriginUrl,
        reduce: impl FnOnce(Response) -> F,
    ) -> Result<T, Error>
    where
        T: Clone + Send + Sync + 'static,
        F: Future<Output = Result<T, Error>>,
    {
        let key = url.expose().as_str();
        let before = self.known.and_then(|_| self.memory.get::<(Validators, T)>(key));
        let response = api.get(url, conditions(before.as_ref().map(|before| &before.0))).await?;
        if let Some((_, same)) = before.filter(|_| response.status == StatusCode::NOT_MODIFIED) {
            return Ok(same);
        }
        let (validators, reduced) = (validators(&response.headers), reduce(response).await?);
        self.memory.put(key, (validators, reduced.clone()));
        Ok(reduced)
    }

    /// Reads all pages of a list at GitHub or GitLab. `path` must end in `?` or `&`.
    ///
    /// Pages are requested by number, not by the `Link` header, so that a response cannot send the
    /// token elsewhere.
    pub(super) async fn pages<T>(
        &self,
        api: &impl Api,
        base: &str,
        path: &str,
        trim: impl Fn(&mut T) + Sync,
    ) -> Result<Vec<T>, Error>
    where
        T: DeserializeOwned + Clone + Send + Sync + 'static,
    {
        let (all, is_whole) = self.first_pages(api, base, path, trim).await?;
        if is_whole { Ok(all) } else { Err(too_many_pages(base)) }
    }

    /// As [`Self::pages`], for a list that may be longer than can be read. Also returns whether the
    /// list is whole.
    pub(super) async fn first_pages<T>(
        &self,
        api: &impl Api,
        base: &str,
        path: &str,
        trim: impl Fn(&mut T) + Sync,
    ) -> Result<(Vec<T>, bool), Error>
    where
        T: DeserializeOwned + Clone + Send + Sync + 'static,
    {
        let mut all = Vec::new();
        for number in 1..=MAX_PAGES {
            let url = join_url(base, &format!("{path}per_page={PAGE_SIZE}&page={number}"))?;
            let reduce = |response: Response| async {
                let (has_next, mut items) =
                    (response.next_page().is_some(), response.into_json::<Vec<T>>().await?);
                items.iter_mut().for_each(&trim);
                // A full last page still gives 304 after a new page is added, so ask for the next.
                Ok((has_next || items.len() == PAGE_SIZE, items))
            };
            let (has_next, items) = match self.document(api, &url, reduce).await {
                // So GitHub refuses a page past its limit, which is at least ten pages.
                Err(Error::Status { status: StatusCode::UNPROCESSABLE_ENTITY, .. })
                    if number > 10 =>
                {
                    break;
                }
                page => page?,
            };
            all.extend(items);
            if !has_next {
                return Ok((all, true));
            }
        }
        Ok((all, false))
    }
}

pub fn too_many_pages(origin_name: &str) -> Error {
    Error::Protocol(format!(
        "a list at {origin_name} has more than {MAX_PAGES} pages; name an exact version"
    ))
}
