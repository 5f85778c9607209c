//! Lists and watches.

use std::time::Duration;

use http::{Method, StatusCode};
use http_body_util::BodyExt;
use serde_json::Value;

use super::{ApiError, Client, JSON, decode, pause_asked, transport};
use crate::resource::escape;

const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
/// How long after its own timeout the server has to end a watch.
const WATCH_GRACE: Duration = Duration::from_secs(5);

impl Client {
    /// The metadata of every object in `collection` that `selector` matches.
    pub async fn list_metadata(
        &self,
        collection: &str,
        selector: &str,
    ) -> Result<Vec<Value>, ApiError> {
        let (path, mut items) =
            (format!("{collection}?labelSelector={}", escape(selector)), Vec::new());
        self.list(&path, true, |mut item| items.extend(item.get_mut("metadata").map(Value::take)))
            .await?;
        Ok(items)
    }

    /// As [`Self::list_metadata`], with whole objects. Those of Kubernetes' own kinds lack their type.
    pub async fn list_objects(
        &self,
        collection: &str,
        selector: &str,
    ) -> Result<Vec<Value>, ApiError> {
        let (path, mut items) =
            (format!("{collection}?labelSelector={}", escape(selector)), Vec::new());
        self.list(&path, false, |item| items.push(item)).await?;
        Ok(items)
    }

    /// `path` has a query. Returns the last page, less its items.
    pub(crate) async fn list(
        &self,
        path: &str,
        metadata_only: bool,
        mut on_item: impl FnMut(Value),
    ) -> Result<Value, ApiError> {
        let (accept, limit) =
            if metadata_only { (METADATA_LIST, 500) } else { (JSON, self.pool.bounds.page) };
        let (mut token, mut room) = (String::new(), self.pool.bounds.listed);
        loop {
            let path = format!("{path}&limit={limit}&continue={}", escape(&token));
            let mut page: Value = self.send(Method::GET, &path, accept, None).await?;
            let count = page["items"].as_array().map_or(0, Vec::len).max(limit);
            room = room.checked_sub(count).ok_or(ApiError::TooLarge)?;
            if let Some(Value::Array(items)) = page.get_mut("items").map(Value::take) {
                items.into_iter().for_each(&mut on_item);
            }
            match page["metadata"]["continue"].as_str() {
                Some(next) if !next.is_empty() => token = next.into(),
                _ => return Ok(page),
            }
        }
    }

    /// `path` has a query that names a resourceVersion. Returns when the watch ends.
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
        let watch = async {
            let (head, mut body) = self.dispatch("WATCH", request).await?.into_parts();
            if let Some(pause) = pause_asked(&head) {
                // It goes on from the same version, with no new list.
                tokio::time::sleep(pause.min(timeout)).await;
                return Ok(());
            } else if !head.status.is_success() {
                return Err(ApiError::from_response(head.status, &self.read(body).await?));
            }
            let mut line = Vec::new();
            while let Some(frame) = body.frame().await {
                let bytes = frame.map_err(|e| transport(&e))?.into_data().unwrap_or_default();
                for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
                    line.extend_from_slice(piece);
                    if line.len() > self.pool.bounds.bytes {
                        return Err(ApiError::TooLarge);
                    } else if line.ends_with(b"\n") {
                        self.pool.bounds.check(&line)?;
                        on_event(to_event(&std::mem::take(&mut line))?);
                    }
                }
            }
            Ok(())
        };
        tokio::time::timeout(timeout + WATCH_GRACE, watch)
            .await
            .map_err(|_| self.on_timeout(timeout + WATCH_GRACE))?
    }
}

fn to_event(line: &[u8]) -> Result<Value, ApiError> {
    let event: Value = decode(line)?;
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
