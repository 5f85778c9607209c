//! Decides when a Notifier sends: it lets changes gather, and repeats a message that failed.

use std::time::Duration;

use freshet_notify::{Failure, Ledger, Retry};
use freshet_reason::Fault;
use freshet_service::Backoff;
use tokio::time::Instant;

/// A message waits until no change has come for this long, so that changes with one cause become one
/// summary.
const QUIET: Duration = Duration::from_secs(2);
const QUIET_IN_A_CROWD: Duration = Duration::from_secs(5);
const LONGEST_GATHERING: Duration = Duration::from_mins(1);
/// For a message that the receiver rejects.
const ATTEMPTS: u32 = 3;

pub struct Courier {
    /// When the first and the last of the waiting changes came.
    gathering: Option<(Instant, Instant)>,
    retry_at: Option<Instant>,
    backoff: Backoff,
    rejections: u32,
    /// Why the last attempt failed.
    pub fault: Option<Fault>,
}

impl Courier {
    pub fn new(fault: Option<Fault>) -> Self {
        let backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
        Self { gathering: None, retry_at: None, backoff, rejections: 0, fault }
    }

    pub fn on_change(&mut self) {
        let now = Instant::now();
        self.gathering = Some((self.gathering.map_or(now, |(first, _)| first), now));
    }

    /// The URL or the credentials are new, so what the receiver said before no longer counts.
    pub fn on_new_receiver(&mut self, ledger: &Ledger) {
        // A message that waits is sent at once, and its answer replaces the fault.
        let fault = self.fault.take().filter(|_| ledger.sealed().is_some());
        *self = Self { gathering: self.gathering, ..Self::new(fault) };
    }

    /// When to seal the next message. `None` if that is now.
    pub fn gathers_until(&mut self, ledger: &Ledger) -> Option<Instant> {
        let (first, last) = self.gathering?;
        let quiet = if ledger.is_crowded() { QUIET_IN_A_CROWD } else { QUIET };
        let until = (last + quiet).min(first + LONGEST_GATHERING);
        self.gathering.take_if(|_| until <= Instant::now());
        self.gathering.map(|_| until)
    }

    /// When to send the sealed message again. `None` if that is now.
    pub fn pauses_until(&self) -> Option<Instant> {
        self.retry_at.filter(|at| *at > Instant::now())
    }

    /// Takes in the result of an attempt to send the sealed message.
    pub fn on_answer(&mut self, answer: Result<(), Failure>, ledger: &mut Ledger) {
        let Err(Failure { mut fault, retry, .. }) = answer else {
            *self = Self { gathering: self.gathering, ..Self::new(None) };
            return ledger.finish();
        };
        let mut pause = self.backoff.next_delay();
        match retry {
            Retry::UntilDelivered(asked) => pause = pause.max(asked),
            Retry::AFewTimes => self.rejections += 1,
        }
        if self.rejections >= ATTEMPTS {
            ledger.give_up();
            fault.message.push_str("; the message was dropped");
            *self = Self { gathering: self.gathering, ..Self::new(Some(fault)) };
        } else {
            self.retry_at = Some(Instant::now() + pause);
            self.fault = Some(fault);
        }
    }
}

#[cfg(test)]
mod tests {
    use freshet_reason::Reason;
    use tokio::time::advance;

    use super::*;

    fn failure(retry: Retry) -> Result<(), Failure> {
        Err(Failure::new(Fault::new(Reason::DeliveryFailed, "no"), retry))
    }

    #[tokio::test(start_paused = true)]
    async fn changes_gather_until_they_pause_and_for_no_more_than_a_minute() {
        let (mut courier, ledger, began) = (Courier::new(None), Ledger::default(), Instant::now());
        assert_eq!(courier.gathers_until(&ledger), None);
        courier.on_change();
        assert_eq!(courier.gathers_until(&ledger), Some(began + QUIET));
        while courier.gathers_until(&ledger).is_some() {
            advance(Duration::from_secs(1)).await;
            courier.on_change();
        }
        assert_eq!(began.elapsed(), LONGEST_GATHERING);
    }

    #[tokio::test(start_paused = true)]
    async fn a_pause_is_kept_until_the_receiver_changes() {
        let (mut courier, mut ledger) = (Courier::new(None), Ledger::default());
        let pause = Duration::from_mins(5);
        courier.on_answer(failure(Retry::UntilDelivered(pause)), &mut ledger);
        assert_eq!(courier.pauses_until(), Some(Instant::now() + pause));
        courier.on_new_receiver(&ledger);
        assert_eq!((courier.pauses_until(), courier.fault), (None, None));
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_rejected_message_is_given_up() {
        for (retry, message) in [
            (Retry::UntilDelivered(Duration::ZERO), "no"),
            (Retry::AFewTimes, "no; the message was dropped"),
        ] {
            let (mut courier, mut ledger) = (Courier::new(None), Ledger::default());
            (0..ATTEMPTS).for_each(|_| courier.on_answer(failure(retry), &mut ledger));
            assert_eq!(courier.fault.unwrap().message, message);
        }
    }
}
