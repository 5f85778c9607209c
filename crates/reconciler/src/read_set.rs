//! Finds what one Component reads from its source, and has the includes fetched that it needs.
//!
//! Every pass asks what the source's head reads as. The answer is kept, and is found again only when
//! the head, an include or the inputs have changed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use freshet_api::ComponentSpec;
use freshet_lifecycle::{Head, HeadContent, SourceHealth, Stored};
use freshet_proto::{BlobRead, Digest, SourceId, status_message};
use freshet_reason::{Fault, Reason};
use freshet_render::{
    Include, IncludedSource, Includes, Inputs, Progress, ReadSet, SourceFiles, read_set,
};
use freshet_service::Backoff;
use freshet_service::sync::lock;
use freshet_service::trace::{Span, TraceContext};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::budgets::IncludeAccount;
use crate::context::Context;
use crate::feed::Subscription;
use crate::includes::{IncludeState, IncludeTracker, Tracked};
use crate::local_content::LocalContent;
use crate::open_sources::blocking;
use crate::pass_memory::PassMemory;

const SEARCHES_PER_NAMESPACE: usize = 2;
/// Longer than any pause between two tries of the life cycle.
const ABANDONED_AFTER: Duration = Duration::from_mins(2);

/// One state of a source, and the inputs that read it.
pub struct Search<'a> {
    pub spec: &'a ComponentSpec,
    pub head: &'a Head,
    pub inputs: &'a Inputs,
    /// The source's blob, if it need not come from the cache.
    pub blob: Option<Bytes>,
    /// The same, for an inline or ConfigMap source.
    pub local: Option<&'a LocalContent>,
    /// The includes to take as they were, and not as they are now.
    pub frozen: &'a [IncludedSource],
    /// Is refreshed if the cache has lost the blob of its head.
    pub subscription: Option<&'a Subscription>,
    /// Set while the cache is known to be down. A call that hangs would delay every repair.
    pub outage: Option<&'a Fault>,
}

/// Why a read set is not known.
#[derive(Clone)]
enum NotFound {
    /// An include has not answered yet. Its answer wakes the worker.
    Pending(Include),
    /// The cache did not give a blob. Only a timer helps.
    Unavailable(Fault),
    Refused(Fault),
}

/// An include that a search asked for, and what was known of it then.
struct Asked {
    include: Include,
    tracked: Option<Arc<Tracked>>,
    state: IncludeState,
    /// Whether the origin says that the include does not exist, and the spec allows that.
    is_excused: bool,
}

/// The last search in the source's head.
struct Memo {
    /// The source, its digest, its submodules, and how the inputs read it.
    key: (SourceId, Digest, BTreeMap<String, String>, Digest),
    asked: Vec<Asked>,
    result: Result<HeadContent, NotFound>,
}

pub struct ReadSetFinder {
    context: Arc<Context>,
    pub includes: IncludeTracker,
    pub memory: PassMemory,
    memo: Option<Memo>,
    /// The includes of the last search that ended well. They stay tracked through one that does not.
    last_good: Vec<Arc<Tracked>>,
    /// The includes that an earlier revision waits for, and when it last asked.
    for_earlier: Mutex<Option<(Vec<Asked>, Instant)>>,
    retry_at: Option<Instant>,
    backoff: Backoff,
}

impl ReadSetFinder {
    pub fn new(context: Arc<Context>, wake: Arc<Notify>) -> Self {
        Self {
            includes: IncludeTracker::new(context.feed.clone(), context.budgets.clone(), wake),
            memory: PassMemory::new(context.open_sources.budget.clone()),
            context,
            memo: None,
            last_good: Vec::new(),
            for_earlier: Mutex::default(),
            retry_at: None,
            backoff: Backoff::new(Duration::from_millis(250), Duration::from_secs(30)),
        }
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.retry_at
    }

    pub fn retry_now(&mut self) {
        self.retry_at = self.retry_at.map(|_| Instant::now());
    }

    fn mutable_includes(&self) -> impl Iterator<Item = &Arc<Tracked>> {
        let asked = self.memo.iter().flat_map(|memo| &memo.asked);
        asked.filter(|it| !it.include.is_immutable()).filter_map(|it| it.tracked.as_ref())
    }

    /// Has every include fetched again.
    pub fn refresh(&mut self) {
        self.mutable_includes().for_each(|tracked| tracked.refresh());
        self.retry_now();
    }

    pub fn is_refreshing(&self) -> bool {
        self.mutable_includes().any(|tracked| tracked.is_refreshing())
    }

    /// For a pass with no head or no inputs. The includes of `source` stay tracked.
    pub fn rest(&mut self, source: Option<&SourceId>) {
        self.retry_at = None;
        if self.memo.take_if(|memo| Some(&memo.key.0) != source).is_some() {
            self.last_good.clear();
        }
    }

    /// What the head of `source` reads as, or else the health to report. The first search of a head
    /// goes into the trace of its `change`.
    pub async fn in_head(
        &mut self,
        source: &SourceId,
        search: Search<'_>,
        stored: &Stored,
        change: &TraceContext,
    ) -> Result<HeadContent, SourceHealth> {
        lock(&self.for_earlier).take_if(|(_, asked_at)| asked_at.elapsed() > ABANDONED_AFTER);
        let Search { head, inputs, spec, .. } = search;
        let key = (source.clone(), head.digest, head.submodules.clone(), inputs.read_set_key());
        // A pass with no head stops the timer, so a failed read with no timer is due too.
        let is_due = |memo: &Memo| {
            matches!(memo.result, Err(NotFound::Unavailable(_)))
                && self.retry_at.is_none_or(|at| at <= Instant::now())
        };
        let is_current = |memo: &Memo| {
            memo.key == key
                && !is_due(memo)
                && memo.asked.iter().all(|it| self.is_unchanged(it, spec))
        };
        let result = if let Some(memo) = self.memo.as_ref().filter(|memo| is_current(memo)) {
            memo.result.clone()
        } else {
            let mut asked = Vec::new();
            let result = if let Some(content) = in_record(source, &search, stored) {
                Ok(content)
            } else {
                let is_new = self.memo.as_ref().is_none_or(|memo| memo.key.1 != head.digest);
                let _searching = self.context.follow_ups.begin_search();
                let searching = Box::pin(self.search(&search, &mut asked));
                let found = if is_new && !change.is_empty() {
                    Span::with_parent("find read set", change).run(searching).await
                } else {
                    searching.await
                };
                found.map(|found| {
                    self.memory.keep(found.digest, found.blob);
                    HeadContent::new(found.digest, found.includes)
                })
            };
            self.remember(Memo { key, asked, result: result.clone() });
            result
        };
        match result {
            Ok(content) => Ok(content),
            Err(NotFound::Refused(fault)) => Err(SourceHealth::Failing(fault)),
            Err(other) => Err(SourceHealth::Unknown(other.into_fault(Reason::Fetching))),
        }
    }

    /// When the newest include of the head changed.
    pub fn includes_changed_at(&self) -> Option<jiff::Timestamp> {
        let states = self.memo.iter().flat_map(|memo| &memo.asked).map(|it| &it.state);
        let times = states.filter_map(|state| match state {
            IncludeState::Known(head) => head.changed_at,
            IncludeState::Unknown | IncludeState::Failing(_) => None,
        });
        times.max()
    }

    /// The read set of a revision that is not, or no longer, the source's head.
    pub async fn in_earlier(&self, search: Search<'_>) -> Result<ReadSet, Fault> {
        let mut asked = Vec::new();
        let result = Box::pin(self.search(&search, &mut asked)).await;
        let mut waiting = lock(&self.for_earlier);
        if !asked.is_empty() {
            *waiting = result.is_err().then(|| (asked, Instant::now()));
        }
        result.map_err(|why| why.into_fault(Reason::ContentUnavailable))
    }

    fn remember(&mut self, memo: Memo) {
        self.retry_at = None;
        let account = self.includes.account.as_ref();
        match &memo.result {
            Ok(_) => {
                account.inspect(|it| it.release());
                self.last_good = memo.asked.iter().filter_map(|it| it.tracked.clone()).collect();
                self.backoff.reset();
            }
            Err(NotFound::Unavailable(_)) => {
                self.retry_at = Some(Instant::now() + self.backoff.next_delay());
            }
            // The refused include may replace one that is no longer needed.
            Err(NotFound::Refused(fault))
                if fault.reason == Reason::BudgetExceeded
                    && account.is_some_and(IncludeAccount::make_room) =>
            {
                self.last_good.clear();
            }
            Err(NotFound::Pending(_) | NotFound::Refused(_)) => {}
        }
        self.memo = Some(memo);
    }

    fn ask(&self, include: Include, spec: &ComponentSpec) -> Asked {
        match self.includes.track(&include, spec) {
            Ok(tracked) => {
                let state = tracked.state();
                let is_excused = matches!(&state, IncludeState::Failing(fault) if include.is_excused(fault, spec));
                Asked { include, tracked: Some(tracked), state, is_excused }
            }
            Err(fault) => {
                let state = match fault.reason {
                    Reason::Fetching => IncludeState::Unknown,
                    _ => IncludeState::Failing(fault),
                };
                Asked { include, tracked: None, state, is_excused: false }
            }
        }
    }

    fn is_unchanged(&self, earlier: &Asked, spec: &ComponentSpec) -> bool {
        let now = self.ask(earlier.include.clone(), spec);
        now.state == earlier.state
            && now.is_excused == earlier.is_excused
            && now.tracked.as_ref().map(Arc::as_ptr) == earlier.tracked.as_ref().map(Arc::as_ptr)
    }

    async fn search(
        &self,
        search: &Search<'_>,
        asked: &mut Vec<Asked>,
    ) -> Result<ReadSet, NotFound> {
        let limits = self.context.args.limits.limits();
        let mut source =
            self.open(search.head, search.blob.clone(), search.subscription, search).await?;
        source.git_url =
            search.spec.source.git.as_ref().map(|git| git.url.clone()).unwrap_or_default();
        let inputs = Arc::new(search.inputs.clone());
        let namespace = self.includes.requester.component.split('/').next().unwrap_or_default();
        let mut includes = Includes::new();
        loop {
            let (source, inputs, known) = (source.clone(), inputs.clone(), includes.clone());
            let permit = self.context.searches.acquire(namespace, SEARCHES_PER_NAMESPACE).await;
            let walked = blocking(move || read_set(&source, &inputs, &known, &limits)).await;
            drop(permit);
            let needs = match walked.flatten().map_err(NotFound::Refused)? {
                Progress::Complete(found) => return Ok(found),
                Progress::Needs(needs) => needs,
            };
            let first_new = asked.len();
            for include in needs {
                match search.frozen.iter().find(|it| it.key == include.key()) {
                    Some(frozen) if frozen.digest == SourceFiles::absent().digest => {
                        includes.insert(include, Ok(SourceFiles::absent()));
                    }
                    Some(frozen) => {
                        let files = self.open(&head_of(frozen), None, None, search).await?;
                        includes.insert(include, Ok(files));
                    }
                    None => asked.push(self.ask(include, search.spec)),
                }
            }
            let new = &asked[first_new..];
            if let Some(pending) = new.iter().find(|it| it.state == IncludeState::Unknown) {
                return Err(NotFound::Pending(pending.include.clone()));
            }
            for Asked { include, tracked, state, is_excused } in new {
                let subscription = tracked.as_ref().map(|it| it.subscription());
                let files = match state {
                    IncludeState::Known(head) => {
                        Ok(self.open(head, None, subscription, search).await?)
                    }
                    IncludeState::Failing(_) if *is_excused => Ok(SourceFiles::absent()),
                    IncludeState::Failing(fault) => Err(fault.clone()),
                    IncludeState::Unknown => continue,
                };
                includes.insert(include.clone(), files);
            }
        }
    }

    async fn open(
        &self,
        head: &Head,
        blob: Option<Bytes>,
        subscription: Option<&Subscription>,
        search: &Search<'_>,
    ) -> Result<SourceFiles, NotFound> {
        let Self { context, memory, .. } = self;
        let read = || async {
            match (&blob, search.local.filter(|it| it.source.digest == head.digest)) {
                (Some(blob), _) => Ok(BlobRead::Blob(blob.clone())),
                (_, Some(local)) => local.read(memory).await,
                _ => read_blob(context, head.digest, memory, subscription, search.outage).await,
            }
        };
        let opened =
            context.open_sources.open(head.digest, read, context.args.limits.limits(), memory);
        let mut files = opened.await.map_err(|fault| match fault.reason {
            Reason::ContentUnavailable => NotFound::Unavailable(fault),
            _ => NotFound::Refused(fault),
        })?;
        files.version.clone_from(&head.version);
        files.commit = head.commit.as_ref().map(|commit| commit.id.clone()).unwrap_or_default();
        files.submodules.clone_from(&head.submodules);
        Ok(files)
    }
}

impl NotFound {
    /// `pending` is the reason to give while an include has not answered.
    fn into_fault(self, pending: Reason) -> Fault {
        match self {
            Self::Pending(include) => {
                Fault::new(pending, format!("waiting for the first fetch of {include}"))
            }
            Self::Unavailable(fault) | Self::Refused(fault) => fault,
        }
    }
}

/// Reads a blob from the cache, if `memory` covers it. If the cache has lost the head of
/// `subscription`, that is fetched again.
pub async fn read_blob(
    context: &Context,
    digest: Digest,
    memory: &PassMemory,
    subscription: Option<&Subscription>,
    outage: Option<&Fault>,
) -> Result<BlobRead, Fault> {
    let read = match outage {
        Some(outage) => Err(tonic::Status::unavailable(&outage.message)),
        None => context.cache.read_blob_if(digest, |size| memory.try_cover(digest, size)).await,
    };
    read.map_err(|status| {
        let is_lost = matches!(status.code(), tonic::Code::NotFound | tonic::Code::DataLoss);
        let has_it =
            |it: &&Subscription| it.status().head.is_some_and(|head| head.digest == digest);
        subscription.filter(|it| is_lost && has_it(it)).map(Subscription::refresh);
        let (short, why) = (&digest.hex()[..12], status_message(&status));
        Fault::new(
            Reason::ContentUnavailable,
            format!("cannot get the content of sha256:{short}: {why}"),
        )
    })
}

/// The read set that the record already has for this head, so that a restart reads no blob.
fn in_record(source: &SourceId, search: &Search<'_>, stored: &Stored) -> Option<HeadContent> {
    let Search { head, inputs, .. } = search;
    let known = stored.all_revisions().find(|it| {
        (&*it.source_id, it.digest, &it.submodules)
            == (source.as_str(), head.digest, &head.submodules)
            && it.includes.is_empty()
            && !it.is_from_first_release()
            && it.inputs.read_set_key() == inputs.read_set_key()
    })?;
    Some(HeadContent::new(known.content_digest(), Vec::new()))
}

fn head_of(include: &IncludedSource) -> Head {
    let mut head = Head::new(include.digest);
    head.commit = Some(freshet_api::Commit { id: include.commit.clone(), ..Default::default() });
    head.submodules.clone_from(&include.submodules);
    head
}
