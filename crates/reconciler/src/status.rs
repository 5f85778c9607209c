//! Writes a Component's status, with the reconciler's own rights.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use freshet_api::{ComponentStatus, WriteProgress};
use freshet_apply::{ApiError, Client};
use freshet_lifecycle::{Now, ObservedComponent, applying_status};
use freshet_proto::Digest;
use freshet_service::trace::{Span, SpanKind};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// The present time, for the life cycle.
pub fn now() -> Now {
    Now::new(Instant::now().into_std(), jiff::Timestamp::now())
}

/// The JSON patch that replaces a status. Its test keeps the status off a new object with the same name.
pub fn status_patch(uid: &str, status: &Value) -> Value {
    json!([
        {"op": "test", "path": "/metadata/uid", "value": uid},
        {"op": "add", "path": "/status", "value": status},
    ])
}

/// How far one pass has come with writing a new revision.
#[derive(Default)]
pub struct ApplyProgress {
    /// The revision's digest, and its number of objects.
    revision: OnceLock<(Digest, usize)>,
    pub written: AtomicUsize,
}

impl ApplyProgress {
    pub fn start(&self, digest: Digest, objects: usize) {
        self.revision.get_or_init(|| (digest, objects));
    }

    /// `None` unless the pass has begun a revision.
    fn read(&self) -> Option<WriteProgress> {
        let &(digest, total) = self.revision.get()?;
        let written = self.written.load(Ordering::Relaxed);
        Some(WriteProgress { digest: digest.to_string(), written, total })
    }
}

pub struct StatusWriter {
    client: Client,
    /// The last status that was written and its resourceVersion, until the watch has shown it.
    unseen: Option<(u64, Box<ComponentStatus>)>,
}

impl StatusWriter {
    pub fn new(client: Client) -> Self {
        Self { client, unseen: None }
    }

    /// The status that the API server has.
    pub fn shown<'a>(&'a mut self, component: &'a ObservedComponent) -> &'a ComponentStatus {
        let seen = component.resource_version.parse().unwrap_or(u64::MAX);
        self.unseen.take_if(|(written, _)| seen >= *written);
        self.unseen.as_ref().map_or(&component.status, |(_, status)| status)
    }

    /// The resourceVersion of the last status that was written, unless the watch has shown that.
    pub fn unseen_version(&self) -> Option<u64> {
        self.unseen.as_ref().map(|(version, _)| *version)
    }

    pub async fn write(
        &mut self,
        component: &ObservedComponent,
        status: ComponentStatus,
    ) -> Result<(), ApiError> {
        let patch = status_patch(&component.uid, &json!(status));
        let path = format!("{}/status", component.path());
        let summary = status.summary.as_deref().unwrap_or_default();
        let span =
            Span::child("write status").kind(SpanKind::Client).with("freshet.summary", summary);
        let written: Value = span
            .try_run(self.client.json_patch(&path, &patch), |error| error.typed_reason().as_str())
            .await?;
        let version =
            written["metadata"]["resourceVersion"].as_str().and_then(|it| it.parse().ok());
        self.unseen = version.map(|version| (version, status.into()));
        Ok(())
    }

    /// Shows `progress` in the status once a second, until `ended`. A write that is under way then
    /// still finishes, so it cannot overtake the final status.
    pub async fn show_progress(
        &mut self,
        component: &ObservedComponent,
        progress: &ApplyProgress,
        permits: &Semaphore,
        ended: &CancellationToken,
    ) {
        while let Some(permit) = ended.run_until_cancelled(permits.acquire()).await {
            let shown = self.shown(component);
            let status = progress
                .read()
                .map(|progress| applying_status(shown, component.generation, progress, now()))
                .filter(|status| status != shown);
            // Only a pass that has written keeps its permit during the pause.
            let _permit = permit.ok().filter(|_| status.is_some());
            if let Some(status) = status {
                // If this fails, the status at the end of the pass corrects it.
                let _ = self.write(component, status).await;
            }
            ended.run_until_cancelled(sleep(PROGRESS_INTERVAL)).await;
        }
    }
}
