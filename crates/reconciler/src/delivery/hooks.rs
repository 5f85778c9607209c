//! A chart's hooks, one after another and once for a revision. Each pass takes them as far as it can.

use std::time::Duration;

use freshet_apply::{HookState, Hooks};
use freshet_proto::Digest;
use serde::{Deserialize, Serialize};

use crate::Problem;
use crate::record::Record;
use crate::record::vault::Vault;
use crate::render::Chart;
use crate::revision::Revision;

pub const FAILED: &str = "HookFailed";

#[derive(Clone, Copy)]
pub enum Phase {
    Before,
    After,
}

/// How far the hooks of one phase have come.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    revision: Digest,
    /// Tells its objects from those of an earlier run.
    id: String,
    done: usize,
    /// Whether the next has been seen to run.
    has_started: bool,
    failure: Option<String>,
}

impl Run {
    /// Has the hook that failed run again.
    pub fn retry(&mut self) {
        if self.failure.take().is_some() {
            self.id = new_id();
        }
    }
}

fn new_id() -> String {
    format!("{:016x}", rand::random::<u64>())
}

pub struct Runner<'a> {
    pub hooks: Hooks<'a>,
    pub timeout: Duration,
    pub record: &'a mut Record,
    pub vault: &'a mut Vault,
}

impl Runner<'_> {
    /// What is in the way, if anything is. An error is the record's.
    pub async fn advance(
        &mut self,
        phase: Phase,
        chart: &Chart,
        revision: &Revision,
    ) -> Result<Option<Problem>, Problem> {
        let hooks = match phase {
            Phase::Before => &chart.before,
            Phase::After => &chart.after,
        };
        if hooks.is_empty() {
            return Ok(None);
        }
        let key = revision.key();
        let known =
            self.record.header.hooks[phase as usize].clone().filter(|run| run.revision == key);
        let mut run = known.clone().unwrap_or_else(|| Run {
            revision: key,
            id: new_id(),
            done: 0,
            has_started: false,
            failure: None,
        });
        for needed in
            chart.foundation.iter().filter(|_| known.is_none() && matches!(phase, Phase::Before))
        {
            if let Err(failure) = self.hooks.provide(needed).await {
                return Ok(Some(Problem::new(
                    "HookWaiting",
                    format!(
                        "{}, which hooks may need: {}",
                        needed.id(),
                        failure.about(needed.id())
                    ),
                )));
            }
        }
        self.save(phase, &run).await?;
        while let Some(hook) = hooks.get(run.done).filter(|_| run.failure.is_none()) {
            let id = hook.0.id();
            // With its place, since two hooks may be one object.
            match self
                .hooks
                .advance(
                    &hook.0,
                    &format!("{}-{}", run.id, run.done),
                    run.has_started,
                    self.timeout,
                )
                .await
            {
                Ok(state @ (HookState::Queued | HookState::Running)) => {
                    run.has_started = state == HookState::Running;
                    self.save(phase, &run).await?;
                    return Ok(Some(Problem::new(
                        "HookRunning",
                        format!("the hook {id} has not ended"),
                    )));
                }
                Err(failure) => {
                    return Ok(Some(Problem::new(
                        "HookWaiting",
                        format!("the hook {id} cannot start: {}", failure.about(id)),
                    )));
                }
                Ok(HookState::Succeeded) => run.done += 1,
                Ok(HookState::Failed(why)) => {
                    run.failure = Some(format!(
                        "the hook {id} is in the way: {why}. Annotate with freshet.dev/refresh to run it again"
                    ));
                }
            }
            // Before anything is deleted, which is the only other sign that it has run.
            run.has_started = false;
            self.save(phase, &run).await?;
            if let Err(failure) = self.hooks.release(&hook.0).await {
                tracing::warn!(
                    component = self.hooks.owner.name,
                    "cannot let the hook {id} expire: {}",
                    failure.about(id)
                );
            }
            let spent = match run.failure {
                Some(_) => {
                    Vec::from_iter(Some(hook).filter(|hook| hook.is_deleted_on("hook-failed")))
                }
                // Not sooner, since a later hook may need an earlier one, as a Job does its account.
                None => hooks
                    .iter()
                    .rev()
                    .filter(|hook| run.done == hooks.len() && hook.is_deleted_on("hook-succeeded"))
                    .collect(),
            };
            for hook in spent {
                if let Err(failure) = self.hooks.remove(&hook.0).await {
                    tracing::warn!(
                        component = self.hooks.owner.name,
                        "cannot delete the hook {}: {}",
                        hook.0.id(),
                        failure.about(hook.0.id())
                    );
                }
            }
        }
        Ok(run.failure.map(|why| Problem::new(FAILED, why)))
    }

    async fn save(&mut self, phase: Phase, run: &Run) -> Result<(), Problem> {
        self.record.header.hooks[phase as usize] = Some(run.clone());
        self.record.save(self.vault).await
    }
}
