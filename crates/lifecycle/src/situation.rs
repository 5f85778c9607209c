//! The three inputs of every decision, passed around as one value.

use std::sync::Arc;
use std::time::Duration;

use freshet_reason::Fault;
use freshet_render::{Revision, RevisionContent};

use crate::component::ObservedComponent;
use crate::leader::Leader;
use crate::observation::{Now, Observation, ObservedSource};
use crate::rendered::RenderedRevision;
use crate::state::State;
use crate::step::{DestinationKey, RenderRequest};
use crate::stored::Stored;

/// How long the source may give no answer before that counts, so that a restart changes nothing.
pub const OUTAGE_PATIENCE: Duration = Duration::from_secs(30);

/// The state, the observation and the time.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub state: &'a State,
    /// The stored part of `state`.
    pub stored: &'a Stored,
    pub component: &'a ObservedComponent,
    pub source: &'a ObservedSource,
    pub leader: Option<&'a Result<Leader, Fault>>,
    pub now: Now,
}

impl<'a> Situation<'a> {
    pub fn new(state: &'a State, observation: &'a Observation, now: Now) -> Self {
        let Observation { component, source, leader, .. } = observation;
        Self { state, stored: &state.stored, component, source, leader: leader.as_ref(), now }
    }

    /// Whether `revision` is the current one, or the cluster was already changed for it.
    pub fn is_under_way(self, revision: &Revision) -> bool {
        self.stored.is_current(revision)
            || self.stored.pre_hooks.as_ref().is_some_and(|run| run.is_for(revision))
            || self.state.unblocked_for.as_deref() == Some(revision)
    }

    /// The revision that the source offers. If that is the current one, it is as the record has it.
    pub fn offered(self) -> Option<Arc<Revision>> {
        self.source.offered.as_ref().map(|offered| self.as_known(offered))
    }

    /// `revision` with its read set if that has been found, and as the record has it if it is the
    /// current one. While the current one is to be repeated, the answer is that repeat.
    pub fn as_known(self, revision: &Arc<Revision>) -> Arc<Revision> {
        let found = self.state.read_sets.iter().find(|(asked, _)| {
            self.lacks_read_set(revision)
                && (asked, &asked.includes) == (revision, &revision.includes)
        });
        let revision = found.map_or(revision, |(_, found)| found);
        let current = self.stored.current().filter(|current| {
            // The first release read no submodule. The new rules count from the next commit.
            let is_same_commit = current.is_from_first_release()
                && current.digest == revision.digest
                && (revision.includes.is_empty()
                    || current.submodules.is_empty()
                    || current.submodules == revision.submodules);
            current.repeats(revision) || is_same_commit && revision.follows(current)
        });
        let repeat = current.and(self.state.rechecks.repeat.as_ref()).map(|it| &it.revision);
        repeat.or(current).unwrap_or(revision).clone()
    }

    /// Whether the read set of `revision` must be found before it is rendered.
    pub fn lacks_read_set(self, revision: &Arc<Revision>) -> bool {
        let mut stored = self.stored.current().into_iter().chain(self.stored.revisions.values());
        revision.content == RevisionContent::WholeSource
            && !stored.any(|it| Arc::ptr_eq(it, revision))
    }

    /// The id of the cluster that `revision` goes to. `None` if this pass has not looked it up.
    pub fn cluster_of(self, revision: &Revision) -> Option<Result<&'a str, &'a Fault>> {
        self.state.pass.cluster_of(&DestinationKey::of(&revision.inputs))
    }

    /// The current revision, if its objects are in memory and its cluster can be reached.
    pub fn in_force(self) -> Option<&'a Arc<RenderedRevision>> {
        let is_reachable = |rendered: &&Arc<RenderedRevision>| {
            self.cluster_of(&rendered.revision) == Some(Ok(&rendered.cluster))
        };
        self.state.loaded().filter(is_reachable)
    }

    /// Whether the source's first answer is still expected, as just after a restart.
    pub fn expects_source(self) -> bool {
        let since = self.state.source_unknown_since.map_or(self.now.instant, |(since, _)| since);
        self.source.head.as_ref().is_none_or(|head| head.content.is_none())
            && self.source.health.is_unknown()
            && self.now.instant < since + OUTAGE_PATIENCE
    }

    pub fn render_request(self, revision: &Arc<Revision>, cluster: &str) -> RenderRequest {
        let adopts = self.component.spec.as_ref().is_ok_and(|spec| spec.adopt);
        RenderRequest {
            release_number: self.stored.release_number(Some(revision), cluster),
            has_begun: self.stored.has_begun(revision, cluster),
            adopts_release: adopts && self.stored.is_first(revision, cluster),
            revision: revision.clone(),
            is_upgrade: self.stored.is_upgrade(revision, cluster),
            is_rollback: self.stored.is_rollback(revision),
            generated_values: self.stored.generated_values_for(revision).clone(),
        }
    }
}
