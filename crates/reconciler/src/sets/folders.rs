//! The generator `folders`. Its source is tracked as that of a Component is, so the set and its members
//! share one fetch.

use std::sync::Arc;
use std::time::Duration;

use freshet_api::{FoldersGenerator, REFRESH_ANNOTATION};
use freshet_lifecycle::{ObservedComponent, SourceHealth};
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use freshet_service::Backoff;
use freshet_sets::Entry;
use serde_json::json;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::observed::ObservedSet;
use crate::context::Context;
use crate::open_sources::blocking;
use crate::source::{ResolvedSource, SourceResolver};

/// The source's digest and the set's generation.
type ListedFor = (Digest, i64);

pub struct FolderLister {
    source: SourceResolver,
    last: Option<(ListedFor, Arc<[Entry]>)>,
    retry_at: Option<Instant>,
    backoff: Backoff,
}

impl FolderLister {
    pub fn new(context: &Arc<Context>, set: &ObservedSet, wake: &Arc<Notify>) -> Self {
        Self {
            source: SourceResolver::new(context.clone(), wake.clone(), set.refresh.clone()),
            last: None,
            retry_at: None,
            backoff: Backoff::new(Duration::from_secs(1), Duration::from_secs(30)),
        }
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.retry_at.into_iter().chain(self.source.retry_at()).min()
    }

    /// `None` while the source has not answered.
    pub async fn entries(
        &mut self,
        generator: &FoldersGenerator,
        set: &ObservedSet,
    ) -> Option<Result<Arc<[Entry]>, Fault>> {
        self.retry_at = None;
        self.source.read_sets.memory.start(&set.identity.namespace);
        let source = self.source.resolve_head(&as_component(generator, set)).await;
        let entries = match (&source.health, source.digest()) {
            (SourceHealth::Failing(fault), _) => Some(Err(fault.clone())),
            (SourceHealth::Unknown(fault), None) if fault.reason != Reason::Fetching => {
                Some(Err(fault.clone()))
            }
            (_, None) => None,
            (_, Some(digest)) => {
                Some(self.list(generator, &source, (digest, set.generation)).await)
            }
        };
        self.source.read_sets.memory.end();
        entries
    }

    async fn list(
        &mut self,
        generator: &FoldersGenerator,
        source: &ResolvedSource,
        key: ListedFor,
    ) -> Result<Arc<[Entry]>, Fault> {
        if let Some((_, same)) = self.last.as_ref().filter(|(known, _)| *known == key) {
            return Ok(same.clone());
        }
        let files = self.source.files_of(source).await.inspect_err(|fault| {
            let is_passing = fault.reason.retry().delays().is_some();
            self.retry_at = is_passing.then(|| Instant::now() + self.backoff.next_delay());
        })?;
        self.backoff.reset();
        let no_folders = "spec.forEach.folders.source is a single file, and so has no folders";
        let listing =
            files.listing().cloned().ok_or(Fault::new(Reason::InvalidSpec, no_folders))?;
        let generator = generator.clone();
        let entries = blocking(move || Entry::of_folders(&generator, &listing)).await?;
        let entries = entries.map_err(|why| Fault::new(Reason::InvalidSpec, why))?;
        Ok(self.last.insert((key, entries.into())).1.clone())
    }
}

/// The cache lists the set among the users of the source, under a name that no Component can have.
fn as_component(generator: &FoldersGenerator, set: &ObservedSet) -> ObservedComponent {
    let spec = json!({"source": generator.source, "serviceAccountName": set.account()});
    let annotations = set.refresh.as_ref().map(|it| json!({REFRESH_ANNOTATION: it}));
    let metadata = json!({
        "uid": set.uid,
        "namespace": set.identity.namespace,
        "name": format!("componentset:{}", set.identity.name),
        "annotations": annotations,
    });
    ObservedComponent::new(&json!({"metadata": metadata, "spec": spec}))
}
