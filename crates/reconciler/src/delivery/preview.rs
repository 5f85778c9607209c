//! What a revision that is held back would change.

use std::time::Duration;

use freshet_api::PendingRevision;
use freshet_apply::Verb;
use tokio::time::Instant;

use super::selection::Loaded;
use super::{Delivery, Pass};
use crate::Problem;
use crate::record::Record;
use crate::revision::Revision;

const NAMED_OBJECTS: usize = 20;
const RETRY: Duration = Duration::from_secs(5);

pub struct Preview {
    /// The pending revision, and the one that it is compared with.
    of: (Revision, Option<Revision>),
    outcome: Result<PendingRevision, Problem>,
    pub retry_at: Option<Instant>,
}

impl Delivery {
    /// It also keeps the bytes in the record, for `freshet diff`. An error is the record's.
    pub(super) async fn preview(
        &mut self,
        pending: Option<&Revision>,
        held: Option<&Loaded>,
        record: &mut Record,
        pass: Pass<'_>,
    ) -> Result<(), Problem> {
        let of = pending.map(|pending| (pending.clone(), held.map(|held| held.revision.clone())));
        let is_stale = |it: &mut Preview| {
            Some(&it.of) != of.as_ref() || it.retry_at.is_some_and(|at| at <= Instant::now())
        };
        self.preview.take_if(is_stale);
        // While the source has not answered, as after a restart, what waited may still do so.
        let may_wait = pass.component.holds_back() || record.header.rollback.is_some();
        if self.progress.offered.is_some() || !may_wait {
            record.set_pending(pending);
        }
        if let Some(of) = of.filter(|_| self.preview.is_none()) {
            let (outcome, retry_at) = match self
                .selection
                .load(&of.0, record, &mut self.vault, pass)
                .await
            {
                Ok((loaded, blob)) => {
                    record
                        .keep(&mut self.vault, blob, of.0.digest, self.context.args.max_kept_size)
                        .await?;
                    (Ok(summary(&loaded, held)), None)
                }
                Err((problem, may_pass)) => {
                    (Err(problem), may_pass.then(|| Instant::now() + RETRY))
                }
            };
            self.preview = Some(Preview { of, outcome, retry_at });
        }
        let outcome = self.preview.as_ref().map(|preview| preview.outcome.clone()).transpose();
        self.progress.pending = outcome.unwrap_or_else(|problem| {
            self.progress.unusable.get_or_insert(problem);
            None
        });
        Ok(())
    }
}

fn summary(pending: &Loaded, held: Option<&Loaded>) -> PendingRevision {
    let changes = pending.bundle.changes_from(held.map(|held| &held.bundle));
    let count = |verb| changes.iter().filter(|change| change.1 == verb).count();
    // First, since a hook runs whether or not it has changed.
    let hooks = pending.chart.hooks().map(|hook| format!("! {}", hook.id()));
    let named = hooks
        .chain(changes.iter().map(|(id, verb)| format!("{} {id}", verb.sign())))
        .take(NAMED_OBJECTS);
    let status = pending.revision.to_status();
    PendingRevision {
        digest: status.digest,
        version: status.version,
        created: count(Verb::Create),
        configured: count(Verb::Configure),
        deleted: count(Verb::Delete),
        hooks: pending.chart.hooks().count(),
        objects: named.map(|line| line.chars().take(400).collect()).collect(),
    }
}
