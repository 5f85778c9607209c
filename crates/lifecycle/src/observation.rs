//! What the reconciler saw at the start of a pass. It does not change during the pass.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use freshet_api::{Commit, RevisionStatus};
use freshet_proto::{Digest, SourceId};
use freshet_reason::Fault;
use freshet_render::{IncludedSource, Inputs, Revision, RevisionContent};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::component::ObservedComponent;
use crate::leader::Leader;

/// The present time, on both clocks.
#[derive(Debug, Clone, Copy)]
pub struct Now {
    /// For timers, which must not follow a change of the wall clock.
    pub(crate) instant: Instant,
    /// For times that are stored or shown.
    pub(crate) timestamp: Timestamp,
}

impl Now {
    /// One moment, as the monotonic clock and the wall clock give it.
    pub fn new(instant: Instant, timestamp: Timestamp) -> Self {
        Self { instant, timestamp }
    }

    /// How long ago `start` was. Zero if it is in the future.
    pub(crate) fn since(self, start: Timestamp) -> Duration {
        self.timestamp.duration_since(start).try_into().unwrap_or_default()
    }

    /// `time` on the monotonic clock. `None` if it has come.
    pub(crate) fn until(self, time: Timestamp) -> Option<Instant> {
        let left = Duration::try_from(time.duration_since(self.timestamp)).ok()?;
        self.instant.checked_add(left).filter(|_| !left.is_zero())
    }

    /// When a period that began at `start` ends. `None` if it has ended.
    pub(crate) fn end_of(self, start: Timestamp, period: Duration) -> Option<Instant> {
        let left = period.saturating_sub(self.since(start));
        (!left.is_zero()).then(|| self.instant + left)
    }
}

/// In whole seconds, as the API server gives a time back.
pub(crate) fn api_time(timestamp: Timestamp) -> Time {
    Time(Timestamp::from_second(timestamp.as_second()).unwrap_or(timestamp))
}

/// What the reconciler saw at the start of a pass.
#[non_exhaustive]
pub struct Observation {
    /// The Component.
    pub component: Arc<ObservedComponent>,
    /// Its source.
    pub source: ObservedSource,
    /// What has happened since the last pass.
    pub signals: Vec<Signal>,
    /// The last value of the refresh annotation for which the source was read.
    pub handled_refresh: Option<String>,
    /// The namespace of the Component's record.
    pub record_namespace: String,
    /// The Component that this one follows, or why it cannot be used.
    #[doc(hidden)]
    pub leader: Option<Result<Leader, Fault>>,
}

impl Observation {
    /// An observation with no signals.
    pub fn new(component: Arc<ObservedComponent>, source: ObservedSource) -> Self {
        Self {
            component,
            source,
            signals: Vec::new(),
            handled_refresh: None,
            record_namespace: String::new(),
            leader: None,
        }
    }
}

/// Something that has happened since the last pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signal {
    /// The source was read again for a new value of the refresh annotation. Everything that has
    /// failed is tried again, a hook too.
    Refreshed,
    /// The API server or a service answers again. Whatever waits for a retry is tried now.
    Reconnected,
    /// One of the record's Secrets may have been deleted.
    RecordDeleted,
    /// A record that could not be loaded may have been created or changed.
    RecordArrived,
    /// The cluster no longer has what a chart has read from it.
    LookupChanged,
}

/// Whether a source can be read.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum SourceHealth {
    /// The last read succeeded.
    Fine,
    /// The last read of the source, or of its inputs, failed.
    Failing(Fault),
    /// No answer has come yet, or the cache or the fetcher is down.
    Unknown(Fault),
}

impl SourceHealth {
    /// Whether this is [`Self::Unknown`].
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown(_))
    }
}

/// The content that a source has now.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Head {
    /// The digest of the content.
    pub digest: Digest,
    /// The origin's name for the content, such as a tag. It may be empty.
    pub version: String,
    /// The origin's ETag. It may be empty.
    pub etag: String,
    /// When the cache took the content.
    pub changed_at: Option<Timestamp>,
    /// The commit of a Git source.
    pub commit: Option<Commit>,
    /// The commit of each submodule, by path.
    pub submodules: BTreeMap<String, String>,
    /// What the Component's inputs read from it. `None` while that is not known.
    pub content: Option<HeadContent>,
}

/// A read set, without its bytes.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct HeadContent {
    /// The content digest.
    pub digest: Digest,
    /// The includes that it has files from.
    pub includes: Vec<IncludedSource>,
}

impl HeadContent {
    /// The read set with this digest and these includes.
    pub fn new(digest: Digest, includes: Vec<IncludedSource>) -> Self {
        Self { digest, includes }
    }

    pub(crate) fn add_to(self, revision: &mut Revision) {
        revision.content = RevisionContent::ReadSet(self.digest);
        revision.includes = self.includes;
    }
}

impl Head {
    /// A head of which only the digest is known.
    pub fn new(digest: Digest) -> Self {
        Self {
            digest,
            version: String::new(),
            etag: String::new(),
            changed_at: None,
            commit: None,
            submodules: BTreeMap::new(),
            content: None,
        }
    }
}

/// A Component's source and inputs. Whatever could not be read is `None`, and never empty.
pub struct ObservedSource {
    pub(crate) id: Option<SourceId>,
    pub(crate) inputs: Option<Inputs>,
    pub(crate) head: Option<Head>,
    pub(crate) health: SourceHealth,
    /// The head with the inputs, if both are known and so is what they read.
    pub(crate) offered: Option<Arc<Revision>>,
    pub(crate) is_in_cache: bool,
}

impl ObservedSource {
    /// What is known of a source.
    pub fn new(
        id: Option<SourceId>,
        inputs: Option<Inputs>,
        head: Option<Head>,
        health: SourceHealth,
    ) -> Self {
        let mut source = Self { id, inputs, head, health, offered: None, is_in_cache: false };
        let head = source.head.as_ref().filter(|head| head.content.is_some());
        source.offered = head.and_then(|head| source.revision_of(head));
        source
    }

    /// Says whether the cache tracks the source for this Component, and so may be asked about it.
    #[must_use]
    pub fn in_cache(self, is_in_cache: bool) -> Self {
        Self { is_in_cache, ..self }
    }

    /// The source's id and the inputs of the present spec, if both are known.
    pub(crate) fn wanted_inputs(&self) -> Option<(&str, &Inputs)> {
        Some((self.id.as_ref()?.as_str(), self.inputs.as_ref()?))
    }

    /// Whether `revision` has the source and the inputs of the present spec.
    pub(crate) fn has_inputs_of(&self, revision: &Revision) -> bool {
        self.wanted_inputs() == Some((&revision.source_id, &revision.inputs))
    }

    /// The revision that `head` would be under the present spec.
    pub(crate) fn revision_of(&self, head: &Head) -> Option<Arc<Revision>> {
        let (source_id, inputs) = self.wanted_inputs()?;
        let Head { digest, version, etag, commit, submodules, content, changed_at: _ } =
            head.clone();
        let mut revision = Revision::new(source_id.into(), digest, inputs.clone());
        revision.version = version;
        revision.etag = etag;
        revision.commit = commit;
        revision.submodules = submodules;
        if let Some(content) = content {
            content.add_to(&mut revision);
        }
        Some(revision.into())
    }

    /// The bytes of `earlier` with the inputs of the present spec. `None` if the source is another.
    ///
    /// If those inputs may read other files, the read set of the result is still to be found.
    pub(crate) fn with_present_inputs(&self, earlier: &Arc<Revision>) -> Option<Arc<Revision>> {
        if self.has_inputs_of(earlier) {
            return Some(earlier.clone());
        }
        let (_, inputs) = self.wanted_inputs().filter(|(id, _)| *id == earlier.source_id)?;
        let mut revision = Revision::clone(earlier);
        revision.repeat = 0;
        *revision.inputs = inputs.clone().with_named_files_of(&earlier.inputs);
        if earlier.is_from_first_release()
            || revision.inputs.reading_key() != earlier.inputs.reading_key()
        {
            revision.content = RevisionContent::WholeSource;
        }
        Some(Arc::new(revision))
    }

    /// The head as the status shows it. It is known even if the inputs are not.
    pub(crate) fn available(&self) -> Option<RevisionStatus> {
        let if_set = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        self.head.as_ref().map(|head| RevisionStatus {
            digest: head.digest.to_string(),
            version: if_set(&head.version),
            etag: if_set(&head.etag),
            commit: head.commit.clone(),
            ..RevisionStatus::default()
        })
    }
}
