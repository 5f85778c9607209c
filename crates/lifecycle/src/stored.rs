//! The part of the state that outlives the process. The `freshet-record` crate stores it.
//!
//! The *current* revision is the one that was last sent to the cluster. It goes through the phases
//! of [`Rollout`]. A revision that has not begun is not current, even while its pre-hooks run: until
//! they end, the current revision is still repaired.

mod history;
mod hook_run;
mod loss;
mod migration;
mod promotion;
mod published;
mod release_numbers;
mod rollback;
mod tokens;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use freshet_api::HistoryEntry;
use freshet_manifest::ForeignAnnotations;
use freshet_proto::Digest;
use freshet_render::{GeneratedValues, Revision};
use jiff::Timestamp;

pub use self::history::History;
pub(crate) use self::history::{Progress, RollbackTarget};
pub(crate) use self::hook_run::HookProgress;
pub use self::hook_run::{HookRun, LaterHooks};
pub use self::loss::Loss;
pub(crate) use self::promotion::Candidate;
pub use self::promotion::Promotion;
pub use self::published::{PublishedVersion, exact_version};
pub use self::release_numbers::ReleaseNumbers;
use self::release_numbers::is_same_release;
pub use self::rollback::Rollback;
pub use self::tokens::{BoundApproval, HandledTokens};
use crate::rendered::RenderedRevision;

/// The phase of the current revision.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Rollout {
    /// Some objects are not written yet. Nothing is pruned.
    Applying {
        /// The last revision that was completely written.
        previous: Option<Arc<Revision>>,
    },
    /// The hooks that follow objects have begun. Later waves may wait for them. Nothing is pruned.
    PostHooks { previous: Option<Arc<Revision>>, run: HookRun },
    /// The revision is applied, and what it no longer has is pruned. It has not been healthy yet.
    Verifying,
    /// The revision has been healthy. It is never rolled back automatically.
    Settled,
}

/// The revision that was last sent to the cluster.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Current {
    pub revision: Arc<Revision>,
    pub rollout: Rollout,
}

/// What Freshet remembers of a Component across restarts.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Stored {
    pub(crate) current: Option<Current>,
    /// The id of the cluster that the current revision was sent to.
    pub cluster: String,
    /// The number of objects in the current revision.
    pub objects: usize,
    /// Whether another revision was applied in that cluster when the current one began.
    pub began_as_upgrade: bool,
    /// The random values that the revisions up to the current one have generated.
    pub generated_values: GeneratedValues,
    /// How far the tests and the delete hooks of the current revision have come.
    pub later_hooks: LaterHooks,
    /// Whether the current revision is a chart in which Argo CD's annotations do not count.
    pub ignores_argo_annotations: bool,
    /// The values of a chart's `.Release.Revision`.
    pub release_numbers: ReleaseNumbers,

    /// How far the pre-hooks of a revision that has not begun have come.
    pub pre_hooks: Option<HookRun>,
    /// The random values of a revision that has not begun, with that revision's key.
    pub staged_values: Option<(Digest, GeneratedValues)>,
    /// The revision that is held, so that `freshet diff` can show it.
    pub pending: Option<Arc<Revision>>,
    /// What may be promoted from the Component that this one follows.
    #[doc(hidden)]
    pub promotion: Option<Promotion>,

    /// The recent revisions, as the status shows them.
    pub history: History,
    /// The revisions of the history, by number.
    pub revisions: BTreeMap<i64, Arc<Revision>>,
    /// The rollback that is in force.
    pub rollback: Option<Rollback>,

    /// The last value of the rollback annotation that was acted on, and why it was refused.
    pub last_rollback_request: Option<(String, Option<String>)>,
    /// The values of the rollback annotation that were acted on.
    pub handled_rollbacks: HandledTokens,
    /// The values of the approval annotation that were used.
    pub handled_approvals: HandledTokens,
    /// What the approval annotation stands for, until it is used.
    pub bound_approval: Option<BoundApproval>,
    /// What the source last had under an exact version.
    pub published: Option<PublishedVersion>,
    /// Set if an earlier record was lost, until a revision is applied again.
    pub loss: Option<Loss>,
    /// Whether the current revision began before a restore. A later one may have been applied.
    pub is_from_backup: bool,
}

impl Stored {
    /// Sets the current revision from what [`Self::applied`], [`Self::attempted`] and
    /// [`Self::post_hooks`] gave. Set the history first.
    pub fn restore_current(
        &mut self,
        applied: Option<Arc<Revision>>,
        attempted: Option<Arc<Revision>>,
        post_hooks: Option<HookRun>,
    ) {
        self.current = match (applied, attempted) {
            (previous, Some(revision)) => {
                let rollout = match post_hooks.filter(|run| run.is_for(&revision)) {
                    Some(run) => Rollout::PostHooks { previous, run },
                    None => Rollout::Applying { previous },
                };
                Some(Current { revision, rollout })
            }
            (Some(revision), None) if self.history.newest().is_some_and(|it| it.healthy) => {
                Some(Current { revision, rollout: Rollout::Settled })
            }
            (Some(revision), None) => Some(Current { revision, rollout: Rollout::Verifying }),
            (None, None) => None,
        };
    }

    /// The revision that was last sent to the cluster, completely or in part.
    pub fn current(&self) -> Option<&Arc<Revision>> {
        self.current.as_ref().map(|current| &current.revision)
    }

    /// The number of the revision that a rollback with no target goes to.
    #[doc(hidden)]
    pub fn previous(&self) -> Option<i64> {
        let is_same = |one, other| self.revisions.get(&one) == self.revisions.get(&other);
        Some(self.history.find(RollbackTarget::Previous, is_same, |_, _| false).ok()?.revision)
    }

    /// The last revision whose objects were all written, and whose hooks all ran.
    pub fn applied(&self) -> Option<&Arc<Revision>> {
        let current = self.current.as_ref()?;
        match &current.rollout {
            Rollout::Applying { previous } | Rollout::PostHooks { previous, .. } => {
                previous.as_ref()
            }
            Rollout::Verifying | Rollout::Settled => Some(&current.revision),
        }
    }

    /// The current revision, while it is not applied yet.
    pub fn attempted(&self) -> Option<&Arc<Revision>> {
        let current = self.current.as_ref()?;
        match current.rollout {
            Rollout::Applying { .. } | Rollout::PostHooks { .. } => Some(&current.revision),
            Rollout::Verifying | Rollout::Settled => None,
        }
    }

    /// Whether the current revision has been healthy.
    pub fn is_settled(&self) -> bool {
        self.rollout() == Some(&Rollout::Settled)
    }

    /// After a restore, the objects of Freshet's own cluster are in the cluster with the id `home`.
    pub fn note_restore(&mut self, home: &str) {
        self.is_from_backup = true;
        if self.current().is_some_and(|it| it.inputs.kube_config.is_none()) {
            home.clone_into(&mut self.cluster);
        }
    }

    /// How far the post-hooks of the current revision have come.
    pub fn post_hooks(&self) -> Option<&HookRun> {
        match self.rollout()? {
            Rollout::PostHooks { run, .. } => Some(run),
            Rollout::Applying { .. } | Rollout::Verifying | Rollout::Settled => None,
        }
    }

    /// Whether the record, which has `saved`, must be written. What only follows the source waits
    /// for the next write.
    pub fn must_replace(&self, saved: &Self) -> bool {
        if self.current().map(|it| &it.submodules) != saved.current().map(|it| &it.submodules) {
            return true;
        } else if self == saved {
            return false;
        }
        let mut followed = saved.clone();
        if let Some(newest) = self.history.newest() {
            followed.history.follow(&newest.digest, newest.version.clone());
        }
        let both = self.published.as_ref().zip(saved.published.as_ref());
        if both.is_some_and(|(own, saved)| own.is_other_version_than(saved)) {
            followed.published.clone_from(&self.published);
        }
        *self != followed
    }

    /// The digests of the blobs that must stay available, whatever room they take.
    pub fn required_digests(&self) -> Vec<Digest> {
        let last_good = self.history.last_good().and_then(|it| self.revisions.get(&it.revision));
        [self.applied(), self.attempted(), last_good, self.rollback_target(), self.pending.as_ref()]
            .into_iter()
            .flatten()
            .chain(self.candidate_revisions())
            .map(|revision| revision.blob_digest())
            .collect()
    }

    pub(crate) fn candidates(&self) -> &[Candidate] {
        self.promotion.as_ref().map_or(&[], |promotion| &promotion.candidates)
    }

    /// The revisions that may be promoted to this Component, newest first.
    #[doc(hidden)]
    pub fn candidate_revisions(&self) -> impl Iterator<Item = &Arc<Revision>> {
        self.candidates().iter().rev().map(|candidate| &candidate.revision)
    }

    /// The digests of the blobs of the whole history, newest first.
    pub fn history_digests(&self) -> impl Iterator<Item = Digest> {
        self.revisions.values().rev().map(|revision| revision.blob_digest())
    }

    /// Every revision that is stored, newest first. Some come twice.
    pub fn all_revisions(&self) -> impl Iterator<Item = &Arc<Revision>> {
        let current = self.current().into_iter().chain(self.applied());
        let waiting = self.pending.iter().chain(self.candidate_revisions());
        waiting.chain(current).chain(self.revisions.values().rev())
    }

    /// The digests of the whole sources and includes, from which a read set can be made again.
    pub(crate) fn source_digests(&self) -> Vec<Digest> {
        let digests_of = |revision: &'_ Arc<Revision>| {
            revision
                .includes
                .iter()
                .map(|it| it.digest)
                .chain([revision.digest])
                .collect::<Vec<_>>()
        };
        Vec::from_iter(self.all_revisions().flat_map(digests_of).collect::<BTreeSet<_>>())
    }

    /// The newest entry of the history for `revision`.
    pub(crate) fn entry_of(&self, revision: &Revision) -> Option<&HistoryEntry> {
        let is_it = |entry: &&HistoryEntry| {
            self.revisions.get(&entry.revision).is_some_and(|it| **it == *revision)
        };
        self.history.0.iter().find(is_it)
    }

    /// Whether a rollback is in force, and `revision` is nothing newer than what it left.
    pub(crate) fn is_rolled_back_from(&self, revision: &Revision) -> bool {
        self.rollback.as_ref().is_some_and(|it| it.covers(revision, self.all_revisions()))
    }

    /// Whether a chart sees `revision` as an upgrade. The answer stays the same once it has begun.
    pub fn is_upgrade(&self, revision: &Revision, cluster: &str) -> bool {
        // The release is installed, so its install hooks must not run on its data again.
        if self.applied().is_none() && self.loss.is_some_and(|loss| loss.was_applied) {
            return true;
        }
        let is_upgrade = if self.is_current(revision) {
            self.began_as_upgrade
        } else if let Some(number) = self.number_of_rollback_target(revision) {
            // Helm applies the target as it was rendered then.
            number > 1
        } else {
            self.applied().is_some_and(|it| is_same_release(it, revision))
                || self.release_numbers.is_adopted && !self.is_first(revision, cluster)
        };
        self.cluster == cluster && is_upgrade
    }

    /// A chart's `.Release.Revision` for `revision`, or for a new spec. The answer stays the same once
    /// the revision has begun.
    pub fn release_number(&self, revision: Option<&Revision>, cluster: &str) -> u32 {
        let newest = self.history.newest().and_then(|it| self.release_numbers.of(it.revision));
        match revision {
            _ if self.current.is_none() && self.loss.is_some_and(|loss| loss.was_applied) => 2,
            None if self.current.is_none() => 1,
            Some(revision) if self.is_first(revision, cluster) => 1,
            Some(revision) if self.is_current(revision) => newest.unwrap_or(1),
            Some(revision) if self.is_rollback(revision) => {
                self.number_of_rollback_target(revision).unwrap_or(1)
            }
            _ => self.release_numbers.next(),
        }
    }

    fn number_of_rollback_target(&self, revision: &Revision) -> Option<u32> {
        self.rollback_target().filter(|target| ***target == *revision)?;
        self.release_numbers.of(self.rollback.as_ref()?.to?)
    }

    /// Whether `revision` is the first of its release: the current one, if any, has another cluster,
    /// namespace or release name.
    pub(crate) fn is_first(&self, revision: &Revision, cluster: &str) -> bool {
        self.cluster != cluster || self.current().is_none_or(|it| !is_same_release(it, revision))
    }

    /// Whether a chart sees `revision` as a rollback. The answer stays the same once it has begun.
    pub(crate) fn is_rollback(&self, revision: &Revision) -> bool {
        self.rollback_target().is_some_and(|target| **target == *revision)
            || self.is_current(revision) && self.history.is_at_rollback()
    }

    pub(crate) fn rollout(&self) -> Option<&Rollout> {
        self.current.as_ref().map(|current| &current.rollout)
    }

    pub(crate) fn set_rollout(&mut self, rollout: Rollout) {
        if let Some(current) = &mut self.current {
            current.rollout = rollout;
        }
    }

    pub(crate) fn is_current(&self, revision: &Revision) -> bool {
        self.current().is_some_and(|current| **current == *revision)
    }

    /// The current revision begins again if its kubeconfig now leads to another cluster.
    pub(crate) fn has_begun(&self, revision: &Revision, cluster: &str) -> bool {
        self.cluster == cluster && self.is_current(revision)
    }

    /// The revision that a rollback goes back to, until that revision has begun.
    pub(crate) fn rollback_target(&self) -> Option<&Arc<Revision>> {
        self.revisions.get(&self.rollback.as_ref()?.to?)
    }

    /// The random values to render `revision` with.
    pub(crate) fn generated_values_for(&self, revision: &Revision) -> &GeneratedValues {
        let staged = self.staged_values.as_ref().filter(|(key, _)| revision.has_key(*key));
        staged.map_or(&self.generated_values, |(_, values)| values)
    }

    /// The values of a new revision stay apart until it begins, because it may never begin.
    pub(crate) fn keep_generated_values(&mut self, revision: &Revision, values: GeneratedValues) {
        if self.is_current(revision) {
            self.generated_values.extend(values);
        } else {
            self.staged_values = (!values.is_empty()).then(|| (revision.key(), values));
        }
    }

    /// Makes `rendered` the current revision.
    pub(crate) fn begin(
        &mut self,
        rendered: &RenderedRevision,
        now: Timestamp,
        trace_id: Option<String>,
    ) {
        let RenderedRevision { revision, cluster, bundle, release, .. } = rendered;
        let is_rollback = self.is_rollback(revision);
        let before = self.current().cloned();
        // The same bytes again, by a rollback or with other inputs, keep the digest that they had.
        let has_same_bytes =
            |it: &Arc<Revision>| (it.digest, it.content) == (revision.digest, revision.content);
        let earlier = self
            .history
            .0
            .iter()
            .find(|it| self.revisions.get(&it.revision).is_some_and(has_same_bytes));
        let followed = earlier.map(|entry| (entry.digest.clone(), entry.version.clone()));
        let number = self.history.begin(before.as_deref(), revision, now, trace_id, is_rollback);
        if let Some((digest, version)) =
            followed.filter(|(it, _)| *it != revision.digest.to_string())
        {
            self.history.follow(&digest, version);
        }
        self.revisions.insert(number, revision.clone());
        self.revisions.retain(|number, _| self.history.has(*number));

        let previous = self.applied().filter(|_| self.cluster == *cluster).cloned();
        self.began_as_upgrade = self.is_upgrade(revision, cluster) || release.is_upgrade;
        let is_first = self.is_first(revision, cluster);
        self.release_numbers.begin(number, *release, is_first, |entry| self.history.has(entry));
        self.current =
            Some(Current { revision: revision.clone(), rollout: Rollout::Applying { previous } });
        self.cluster.clone_from(cluster);
        self.objects = bundle.len();
        self.pre_hooks = None;
        self.pending.take_if(|pending| pending == revision);
        self.is_from_backup = false;
        self.later_hooks = LaterHooks::of(&rendered.chart);
        self.ignores_argo_annotations = rendered.chart.annotations == ForeignAnnotations::Flux;
        if let Some((_, values)) =
            self.staged_values.take().filter(|(key, _)| revision.has_key(*key))
        {
            self.generated_values.extend(values);
        }
        if let Some(rollback) = &mut self.rollback {
            rollback.to = None;
        }
    }
}
