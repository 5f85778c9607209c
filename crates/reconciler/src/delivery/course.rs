//! From what is asked for, through all that may stand in its way, to the revision of this pass.

use std::time::SystemTime;

use freshet_service::trace;

use super::wish::{Demand, Wish, wish};
use super::{Delivery, Pass};
use crate::context::Context;
use crate::feed::Health;
use crate::record::Record;
use crate::revision::Revision;
use crate::source::Look;
use crate::trust::Trust;
use crate::{Inputs, Problem};

impl Delivery {
    pub(super) async fn deliver(
        &mut self,
        asked: Option<(String, Box<Inputs>)>,
        record: &mut Record,
        pass: Pass<'_>,
    ) -> Result<(), Problem> {
        let (demand, mut unmet) = self.demand(asked, record, pass).await;
        self.heed_commands(&demand, record, pass).await;
        let Wish { mut candidates, hold, stays_back: is_rolled_back } =
            wish(&demand, pass.component, record);
        let latest = record.header.latest().cloned();
        unmet.take_if(|_| is_rolled_back);
        let is_pin_missing = unmet.is_some();
        let first = candidates.first().cloned();
        if let Some(first) = &first {
            self.note_wanted(first, latest.as_ref(), pass.look);
        }
        if first == latest || is_rolled_back {
            self.dependencies.rest();
        } else {
            let Context { cores, args, .. } = &*self.context;
            let trust = Trust::of(&pass.component.namespace, args);
            unmet = self
                .dependencies
                .unmet(pass.component, &cores.awaited_by(pass.component, args), &trust)
                .await;
            candidates.retain(|candidate| unmet.is_none() || Some(candidate) == latest.as_ref());
        }

        let inputs: Vec<_> =
            candidates.iter().chain(&demand.offered).map(|it| &*it.inputs).collect();
        let places = &self.guide.find(&pass.component.namespace, &inputs).await;
        let pass = Pass { places, ..pass };
        unmet = unmet.or(first.as_ref().and_then(|first| places.of(&first.inputs).err()));
        candidates.retain(|candidate| places.of(&candidate.inputs).is_ok());

        let chosen = self.selection.choose(&candidates, record, &mut self.vault, pass).await?;
        // That of the chosen one is about its last hooks, which are asked again below.
        let passed_over = first
            .as_ref()
            .filter(|first| chosen.as_ref().is_none_or(|chosen| chosen.revision != **first));
        let refusal = passed_over.and_then(|first| self.selection.refusal(first));
        let problem = |passing: bool| {
            refusal.filter(|r| r.retry_at.is_some() == passing).map(|r| r.problem.clone())
        };
        (self.progress.unusable, self.progress.obstacle) =
            (problem(false), unmet.or(problem(true)));
        let about = if self.progress.obstacle.is_some() {
            first.as_ref()
        } else {
            chosen.as_ref().map(|chosen| &chosen.revision)
        };
        let is_asked = |it: &Revision| {
            demand
                .asked
                .as_ref()
                .is_some_and(|(id, inputs)| (id, inputs) == (&it.source_id, &it.inputs))
        };
        self.progress.current = is_rolled_back || is_pin_missing || about.is_some_and(is_asked);
        self.progress.unkept = self.selection.unkept;
        self.progress.remarks =
            chosen.as_ref().map(|chosen| chosen.remarks.clone()).unwrap_or_default();

        // Behind a new revision that is on its way, an unhealthy one is not worth going back from.
        let is_settled = passed_over.is_none() || self.progress.unusable.is_some();
        self.progress.hold = hold;
        let pending = demand.offered.as_ref().filter(|_| hold.is_some());
        self.preview(pending, chosen.as_deref(), record, pass).await?;

        let Some(loaded) = chosen else {
            (self.target, self.progress.survey) = (None, None);
            return Ok(());
        };
        if !is_rolled_back && demand.wanted.as_ref() == Some(&loaded.revision) {
            record.header.rollback = None;
        }
        Box::pin(self.converge(&loaded, record, pass)).await?;
        let is_back = is_settled && self.heed_health(&demand, record, pass).await;
        // A rollback to what is wanted anyway is over as soon as it has begun.
        if is_back
            || is_rolled_back
                && record.rollback_target().is_none()
                && demand.wanted.as_ref() == Some(&loaded.revision)
        {
            self.progress.interrupted = true;
        }
        Ok(())
    }

    /// Also why a pinned revision cannot be had.
    async fn demand(
        &mut self,
        asked: Option<(String, Box<Inputs>)>,
        record: &Record,
        pass: Pass<'_>,
    ) -> (Demand, Option<Problem>) {
        let offered = self.progress.offered.clone();
        let wanted =
            if let (Some(pin), Some(asked)) = (pass.component.revisions().pin, asked.clone()) {
                self.pin
                    .locate(
                        &pin,
                        asked,
                        offered.as_ref(),
                        record,
                        pass.subscription.map(|_| &self.context.cache),
                    )
                    .await
                    .map(Some)
            } else {
                self.pin.forget();
                Ok(offered.clone())
            };
        let (missing, is_unknown) =
            (wanted.clone().err(), matches!(pass.look.health, Health::Unknown(_)));
        (Demand { asked, offered, wanted: wanted.unwrap_or_default(), is_unknown }, missing)
    }

    /// New bytes count from when the cache took them, and anything else from now.
    fn note_wanted(&mut self, wanted: &Revision, latest: Option<&Revision>, look: &Look) {
        if self.wanted_since.as_ref().is_some_and(|(known, _)| known == wanted) {
            return;
        }
        if Some(wanted) != latest {
            trace::keep();
        }
        let published = look.offer.as_ref().and_then(|offer| offer.changed_at);
        let published = published.filter(|_| latest.is_some_and(|latest| wanted.follows(latest)));
        self.wanted_since = Some((wanted.clone(), published.unwrap_or_else(SystemTime::now)));
    }
}
