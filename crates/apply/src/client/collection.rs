//! List and watch requests.

use std::pin::pin;
use std::time::Duration;

use http::{Method, StatusCode};
use serde_json::Value;

use super::metadata::METADATA;
use super::{ApiError, Client, JSON, retry_after};
use crate::resource::escape;

const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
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
        mut on_item: impl FnMut(Value),
    ) -> Result<Value, ApiError> {
        let (accept, limit) =
            if metadata_only { (METADATA_LIST, 500) } else { (JSON, self.pool.limits.page) };
        let mut token = String::new();
        let mut room = self.pool.limits.listed;
        loop {
            let path = format!("{path}&limit={limit}&continue={}", escape(&token));
            let mut page: Value = self.send(Method::GET, &path, accept, None).await?;
            let count = page["items"].as_array().map_or(0, Vec::len).max(limit);
            room = room.checked_sub(count).ok_or(ApiError::TooLarge)?;
            if let Some(Value::Array(items)) = page.get_mut("items").map(Value::take) {
                for item in items {
                    self.pool.limits.check_metadata(&item)?;
                    on_item(item);
                    self.account.check()?;
                }
            }
            self.pool.limits.check_metadata(&page)?;
            match page["metadata"]["continue"].as_str() {
                Some(next) if !next.is_empty() => token = next.into(),
                _ => return Ok(page),
            }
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
