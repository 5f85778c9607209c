//! List and watch requests.

use std::pin::pin;
use std::time::Duration;

use http::{Method, StatusCode};
use serde_json::Value;

use super::metadata::METADATA;
use super::page::{WithoutManagedFields, read_page};
use super::{ApiError, Client, JSON, retry_after};
use crate::live::version_of;
use crate::resource::escape;

const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
/// The first page of a list of metadata, and of a list of objects that may have a mebibyte each.
const METADATA_PAGE: usize = 500;
const LARGE_OBJECTS_PAGE: usize = 20;
/// The size that later pages aim at.
const PAGE_BYTES: usize = 2 << 20;

/// How long after `timeoutSeconds` the server may take to end a watch, before the watch counts as
/// hung.
const WATCH_GRACE: Duration = Duration::from_secs(5);

impl Client {
    /// The metadata of every object in `collection` that `selector` matches.
    pub async fn list_metadata(
        &self,
        collection: &str,
        selector: &str,
    ) -> Result<Vec<Value>, ApiError> {
        let path = format!("{collection}?labelSelector={}", escape(selector));
        let mut items = Vec::new();
        self.list(&path, true, |mut item| items.extend(item.get_mut("metadata").map(Value::take)))
            .await?;
        Ok(items)
    }

    /// As [`Self::list_metadata`], with whole objects. Items of built-in kinds have no `apiVersion`
    /// or `kind`.
    pub async fn list_objects(
        &self,
        collection: &str,
        selector: &str,
    ) -> Result<Vec<Value>, ApiError> {
        let path = format!("{collection}?labelSelector={}", escape(selector));
        let mut items = Vec::new();
        self.list(&path, false, |item| items.push(item)).await?;
        Ok(items)
    }

    /// As [`Self::list_objects`], for a person to look at. The objects lack `managedFields`. More than a page
    /// of them comes from the API server's watch cache, which may be a moment behind.
    ///
    /// With an old etcd, the server would otherwise decode every object again, which takes five times as long.
    #[doc(hidden)]
    pub async fn list_for_display(&self, collection: &str) -> Result<Vec<Value>, ApiError> {
        let read = async |query: &str| {
            let path = format!("{collection}?{query}");
            let (bytes, mut items) =
                (self.exchange(Method::GET, &path, JSON, None).await?.1, Vec::new());
            let page = read_page(&bytes, |item: WithoutManagedFields| {
                items.push(item.into());
                Ok(())
            })?;
            let is_whole = page["metadata"]["continue"].as_str().is_none_or(str::is_empty);
            Ok::<_, ApiError>((items, is_whole, version_of(&page)))
        };
        let (first, is_whole, _) = read(&format!("limit={}", self.pool.limits.page)).await?;
        if is_whole {
            return Ok(first);
        }
        let newest = first.iter().map(version_of).max().unwrap_or_default();
        match read("resourceVersion=0").await {
            Ok((all, true, version)) if version >= newest => Ok(all),
            _ => self.list_objects(collection, "").await,
        }
    }

    /// The object `name`, if it exists and `selector` matches it.
    #[doc(hidden)]
    pub async fn get_if_selected(
        &self,
        collection: &str,
        name: &str,
        selector: &str,
    ) -> Result<Option<Value>, ApiError> {
        let (name, selector, mut found) = (escape(name), escape(selector), None);
        let path =
            format!("{collection}?fieldSelector=metadata.name%3D{name}&labelSelector={selector}");
        self.list(&path, false, |item| found = Some(item)).await.map(|_| found)
    }

    /// One list request, for only the metadata of the objects.
    pub(crate) async fn metadata_page(&self, path: &str) -> Result<Value, ApiError> {
        self.send(Method::GET, path, METADATA_LIST, None).await
    }

    /// Lists page by page. `path` must already have a query. Returns the last page without its
    /// items.
    pub(crate) async fn list(
        &self,
        path: &str,
        metadata_only: bool,
        on_item: impl FnMut(Value),
    ) -> Result<Value, ApiError> {
        let first = if metadata_only { METADATA_PAGE } else { self.pool.limits.page };
        self.list_from(path, first, || metadata_only, on_item).await
    }

    /// Lists objects that may be large. Once `has_enough`, the later pages bring only metadata.
    #[doc(hidden)]
    pub async fn list_large_objects(
        &self,
        collection: &str,
        selector: &str,
        has_enough: impl Fn() -> bool,
        on_item: impl FnMut(Value),
    ) -> Result<(), ApiError> {
        let path = format!("{collection}?labelSelector={}", escape(selector));
        self.list_from(&path, LARGE_OBJECTS_PAGE, has_enough, on_item).await.map(drop)
    }

    /// The resourceVersion that `collection` is at now.
    #[doc(hidden)]
    pub async fn version_of(&self, collection: &str) -> Result<u64, ApiError> {
        Ok(version_of(&self.metadata_page(&format!("{collection}?limit=1")).await?))
    }

    /// Asks for `first` objects, and then for as many as seem to fit in [`PAGE_BYTES`].
    async fn list_from(
        &self,
        path: &str,
        first: usize,
        metadata_only: impl Fn() -> bool,
        mut on_item: impl FnMut(Value),
    ) -> Result<Value, ApiError> {
        let limits = &self.pool.limits;
        let (mut token, mut limit, mut room) = (String::new(), first, limits.listed);
        let mut most = first * limits.page_growth;
        loop {
            let accept = if metadata_only() { METADATA_LIST } else { JSON };
            let path = format!("{path}&limit={limit}&continue={}", escape(&token));
            let bytes = match self.exchange(Method::GET, &path, accept, None).await {
                Err(ApiError::TooLarge | ApiError::Timeout(_)) if limit > first => {
                    (limit, most) = (first, first);
                    continue;
                }
                answer => answer?.1,
            };
            let mut count = 0;
            let page = read_page(&bytes, |item: Value| {
                count += 1;
                if count > room {
                    return Err(ApiError::TooLarge);
                }
                limits.check_metadata(&item)?;
                on_item(item);
                self.account.check()
            })?;
            room = room.checked_sub(count.max(limit)).ok_or(ApiError::TooLarge)?;
            limits.check_metadata(&page)?;
            match page["metadata"]["continue"].as_str() {
                Some(next) if !next.is_empty() => token = next.into(),
                _ => return Ok(page),
            }
            limit = (PAGE_BYTES * count / bytes.len()).min(most).max(first);
        }
    }

    /// Runs one watch request to its end. The query of `path` must name a resourceVersion.
    pub(crate) async fn watch(
        &self,
        path: &str,
        metadata_only: bool,
        timeout: Duration,
        mut on_event: impl FnMut(Value),
    ) -> Result<(), ApiError> {
        let path = format!(
            "{path}&watch=true&allowWatchBookmarks=true&timeoutSeconds={}",
            timeout.as_secs().max(1)
        );
        let request =
            self.request(Method::GET, &path, if metadata_only { METADATA } else { JSON }, None)?;
        let watch = pin!(async {
            let (head, body) = self.dispatch("WATCH", request).await?.into_parts();
            if let Some(pause) = retry_after(&head) {
                // The caller resumes from the same resourceVersion, without a new list.
                tokio::time::sleep(pause.min(timeout)).await;
                return Ok(());
            } else if !head.status.is_success() {
                return Err(ApiError::from_response(head.status, &self.read(body).await?));
            }
            self.read_events(body, |event| refuse_error(event).map(&mut on_event)).await
        });
        tokio::time::timeout(timeout + WATCH_GRACE, self.account.run(watch))
            .await
            .map_err(|_| self.on_timeout(timeout + WATCH_GRACE))?
    }
}

fn refuse_error(event: Value) -> Result<Value, ApiError> {
    if event["type"] != "ERROR" {
        return Ok(event);
    }
    let code = event["object"]["code"]
        .as_u64()
        .and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
    Err(ApiError::from_response(
        code.unwrap_or(StatusCode::GONE),
        event["object"].to_string().as_bytes(),
    ))
}
