//! What one source remembers between fetches. Losing it costs requests, and never a download.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use freshet_proto::OriginUrl;
use freshet_service::sync::lock;
use http::{HeaderMap, StatusCode};
use serde::de::DeserializeOwned;

use super::http::{conditions, validators};
use super::{Validators, Visit, under};
use crate::error::Error;
use crate::web::Answer;

/// Keys name versions and pages, so old ones stay behind. Past this many, all are forgotten.
const MAX_ENTRIES: usize = 256;
pub const MAX_PAGES: usize = 100;
const PAGE_SIZE: usize = 100;

#[derive(Default)]
pub struct Memory(Mutex<HashMap<String, Arc<dyn Any + Send + Sync>>>);

impl Memory {
    pub(super) fn get<T: Clone + 'static>(&self, key: &str) -> Option<T> {
        lock(&self.0).get(key)?.downcast_ref().cloned()
    }

    pub(super) fn put(&self, key: &str, value: impl Any + Send + Sync) {
        let mut entries = lock(&self.0);
        if entries.len() >= MAX_ENTRIES {
            entries.clear();
        }
        entries.insert(key.into(), Arc::new(value));
    }
}

/// Sends a GET with these headers, and whatever else its API takes.
pub trait Api: Sync {
    fn get(
        &self,
        url: &OriginUrl,
        headers: HeaderMap,
    ) -> impl Future<Output = Result<Answer, Error>> + Send;
}

impl Api for Visit<'_> {
    async fn get(&self, url: &OriginUrl, headers: HeaderMap) -> Result<Answer, Error> {
        self.web.get(url, &self.access, headers).await
    }
}

impl Visit<'_> {
    /// What `reduce` makes of a document, which is asked for conditionally. Only that is remembered.
    pub(super) async fn document<T, F>(
        &self,
        api: &impl Api,
        url: &OriginUrl,
        reduce: impl FnOnce(Answer) -> F,
    ) -> Result<T, Error>
    where
        T: Clone + Send + Sync + 'static,
        F: Future<Output = Result<T, Error>>,
    {
        let key = url.expose().as_str();
        let before = self.known.and_then(|_| self.memory.get::<(Validators, T)>(key));
        let answer = api.get(url, conditions(before.as_ref().map(|before| &before.0))).await?;
        if let Some((_, same)) = before.filter(|_| answer.status == StatusCode::NOT_MODIFIED) {
            return Ok(same);
        }
        let (validators, reduced) = (validators(&answer.headers), reduce(answer).await?);
        self.memory.put(key, (validators, reduced.clone()));
        Ok(reduced)
    }

    /// All pages of a list at GitHub or GitLab. `path` ends in `?` or `&`.
    ///
    /// They are asked for by number, so that no answer chooses where the token goes.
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
        let mut all = Vec::new();
        for number in 1..=MAX_PAGES {
            let url = under(base, &format!("{path}per_page={PAGE_SIZE}&page={number}"))?;
            let reduce = |answer: Answer| async {
                let (has_next, mut items) =
                    (answer.next_page().is_some(), answer.into_json::<Vec<T>>()?);
                items.iter_mut().for_each(&trim);
                // A full last page stays the same when another comes to follow it.
                Ok((has_next || items.len() == PAGE_SIZE, items))
            };
            let (has_next, items) = self.document(api, &url, reduce).await?;
            all.extend(items);
            if !has_next {
                return Ok(all);
            }
        }
        Err(too_many_pages(base))
    }
}

pub fn too_many_pages(place: &str) -> Error {
    Error::Protocol(format!(
        "a list at {place} has more than {MAX_PAGES} pages; name an exact version"
    ))
}
