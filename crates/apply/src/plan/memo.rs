//! What is remembered of one object between passes, and may be forgotten at any time.

use std::time::Duration;

use freshet_service::Backoff;
use tokio::time::Instant;

use crate::Failure;
use crate::change::{Drift, backoff_for};
use crate::hash::Hash;
use crate::seen::{Seen, View};

const FIRST_FIGHT_DELAY: Duration = Duration::from_secs(2);
const QUICK_REPAIRS: u32 = 10;
/// A fight is over once a repair has stood this long.
const TRUCE: Duration = Duration::from_mins(1);
const LONGEST_FIGHT_DELAY: Duration = Duration::from_mins(5);

/// Our fields and people's, or `None` for an absent object.
type Look = Option<(Hash, Option<Hash>)>;

#[derive(Default)]
pub struct Memo {
    /// The answer to our last write.
    pub written: Option<Seen>,
    /// Drift that was found and left.
    pub drift: Option<Drift>,
    inspected: Option<Look>,
    trouble: Option<Box<Trouble>>,
    fight: Option<Box<Fight>>,
}

struct Trouble {
    hash: Hash,
    failure: Failure,
    /// `None` if no timer retries a failure of this reason.
    retry_at: Option<Instant>,
    backoff: Option<Backoff>,
}

struct Fight {
    repairs: u32,
    /// The next repair waits until then.
    hold: Instant,
    last: Drift,
}

fn look(view: &View) -> Look {
    match view {
        View::Present(state) => Some((state.fingerprint, state.people)),
        View::Absent(_) | View::Unknown => None,
    }
}

impl Memo {
    pub fn has_inspected(&self, view: &View) -> bool {
        self.inspected == Some(look(view))
    }

    pub fn is_waiting(&self, hash: Hash, is_repair: bool, now: Instant) -> bool {
        self.trouble.as_ref().is_some_and(|trouble| {
            trouble.hash == hash && trouble.retry_at.is_none_or(|at| now < at)
        }) || is_repair && self.fight.as_ref().is_some_and(|fight| now < fight.hold)
    }

    pub fn failure(&self, hash: Hash) -> Option<&Failure> {
        self.trouble.as_ref().filter(|trouble| trouble.hash == hash).map(|trouble| &trouble.failure)
    }

    /// The last drift of a fight that is past its quick repairs.
    pub fn contest(&self, now: Instant) -> Option<&Drift> {
        self.fight
            .as_ref()
            .filter(|fight| fight.repairs >= QUICK_REPAIRS && now < fight.hold + TRUCE)
            .map(|fight| &fight.last)
    }

    /// The first moment after `since` at which something here runs out.
    pub fn wake_at(&self, since: Instant) -> Option<Instant> {
        let fight = self
            .fight
            .iter()
            .filter(|f| f.repairs >= QUICK_REPAIRS)
            .flat_map(|f| [f.hold, f.hold + TRUCE]);
        fight
            .chain(self.trouble.as_ref().and_then(|trouble| trouble.retry_at))
            .filter(|at| *at > since)
            .min()
    }

    pub fn hurry(&mut self, now: Instant) {
        if let Some(trouble) = &mut self.trouble {
            trouble.retry_at = Some(now);
            trouble.backoff.iter_mut().for_each(Backoff::reset);
        }
    }

    /// For when the rules have changed.
    pub fn reconsider(&mut self) {
        (self.inspected, self.fight) = (None, None);
    }

    pub fn on_intact(&mut self) {
        (self.trouble, self.drift, self.inspected) = (None, None, None);
    }

    pub fn on_inspected(&mut self, view: &View, drift: Option<Drift>) {
        (self.trouble, self.drift, self.inspected) = (None, drift, Some(look(view)));
    }

    /// True if the repair is one of the quick ones, which are each reported.
    pub fn on_repaired(&mut self, drift: &Drift, now: Instant) -> bool {
        let before = self
            .fight
            .take()
            .filter(|fight| now < fight.hold + TRUCE)
            .map_or(0, |fight| fight.repairs);
        let repairs = before.saturating_add(1);
        let delay = repairs
            .checked_sub(QUICK_REPAIRS)
            .map(|over| (FIRST_FIGHT_DELAY * (1 << over.min(10))).min(LONGEST_FIGHT_DELAY));
        self.fight = Some(Box::new(Fight {
            repairs,
            hold: now + delay.unwrap_or_default(),
            last: drift.clone(),
        }));
        repairs <= QUICK_REPAIRS
    }

    /// True if the failure is news. Of several mistakes in a manifest the server names any, so the
    /// first wording of those stands.
    pub fn on_failed(&mut self, hash: Hash, failure: Failure, now: Instant) -> bool {
        let earlier = self
            .trouble
            .take()
            .filter(|earlier| earlier.hash == hash && earlier.failure.reason == failure.reason);
        let is_news = earlier
            .as_ref()
            .is_none_or(|earlier| !failure.is_permanent() && earlier.failure != failure);
        let reason = failure.typed_reason();
        let (failure, mut backoff) = match earlier {
            Some(earlier) => (if is_news { failure } else { earlier.failure }, earlier.backoff),
            None => (failure, backoff_for(reason)),
        };
        let retry_at = backoff.as_mut().map(|backoff| now + backoff.next_delay());
        self.trouble = Some(Box::new(Trouble { hash, failure, retry_at, backoff }));
        is_news
    }
}
