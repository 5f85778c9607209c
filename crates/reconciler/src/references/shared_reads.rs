//! Lets one request serve all Components that wait to read one object as one account.
//!
//! A thousand Components may name one Secret, and all read it at a start or when it changes. An answer is
//! shared only if its request began after the reader had asked. So it is as fresh as a read of its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use freshet_apply::{ApiError, Cluster, Identity};
use freshet_service::sync::lock;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// When the last request began, and its answer.
type Turn = tokio::sync::Mutex<Option<(Instant, Result<Option<Value>, ApiError>)>>;

/// The objects that are being read, by account and path.
#[derive(Default)]
pub struct SharedReads(Mutex<HashMap<String, Weak<Turn>>>);

impl SharedReads {
    /// `None` if there is no such object.
    pub async fn get<K: DeserializeOwned>(
        &self,
        cluster: &Cluster,
        identity: &Identity,
        path: &str,
    ) -> Result<Option<K>, ApiError> {
        let (asked_at, turn) = (Instant::now(), self.turn(format!("{identity:?} {path}")));
        let mut last = turn.lock().await;
        let read = if let Some(read) = last.take().filter(|(began, _)| *began > asked_at) {
            read
        } else {
            let began = Instant::now();
            let mut answer = cluster.client_as(identity.clone()).get::<Value>(path).await;
            // Each reader keeps its copy, and nothing reads these.
            if let Ok(Some(object)) = &mut answer {
                object.pointer_mut("/metadata/managedFields").map(Value::take);
            }
            (began, answer)
        };
        let object = last.insert(read).1.as_ref().map_err(Clone::clone)?;
        object.as_ref().map(|it| K::deserialize(it).map_err(|_| ApiError::Malformed)).transpose()
    }

    fn turn(&self, key: String) -> Arc<Turn> {
        let mut all = lock(&self.0);
        all.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            if all.len() == all.capacity() {
                all.retain(|_, turn| turn.strong_count() > 0);
            }
            let turn = Arc::default();
            all.insert(key, Arc::downgrade(&turn));
            turn
        })
    }
}
