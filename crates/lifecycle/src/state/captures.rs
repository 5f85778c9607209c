//! Which candidates for promotion were looked for, and which were copied into the record.

use std::time::Instant;

use freshet_proto::Digest;
use freshet_reason::Fault;

use crate::observation::Now;
use crate::timer::Setback;

/// How many answers are remembered. There are fewer candidates, and fewer revisions to look for.
const REMEMBERED: usize = 12;

#[derive(PartialEq)]
pub enum Subject {
    /// One of the leader's revisions, and the head that the follower's source had at the time.
    Located {
        leader: String,
        number: i64,
        head: Option<Digest>,
    },
    Kept(Digest),
}

/// What the steps have answered, oldest first.
#[derive(Default)]
pub struct Captures(Vec<(Subject, Option<Setback>)>);

impl Captures {
    pub fn setbacks(&mut self) -> impl Iterator<Item = &mut Setback> {
        self.0.iter_mut().filter_map(|(_, setback)| setback.as_mut())
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// A search may succeed now, and the record may have lost a copy.
    pub fn forget_answers(&mut self) {
        self.0.retain(|(_, setback)| setback.is_some());
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.0.iter().filter_map(|(_, setback)| setback.as_ref()?.retry_at()).min()
    }

    pub fn answer(&self, subject: &Subject) -> Option<Result<(), &Setback>> {
        let (_, setback) = self.0.iter().find(|(known, _)| known == subject)?;
        Some(setback.as_ref().map_or(Ok(()), Err))
    }

    pub fn is_due(&self, subject: &Subject) -> bool {
        self.answer(subject).is_none_or(|answer| answer.is_err_and(|it| !it.stands()))
    }

    pub fn note(&mut self, subject: Subject, fault: Option<Fault>, now: Now) {
        let setback =
            fault.map(|it| Setback::after(self.answer(&subject).and_then(Result::err), it, now));
        self.0.retain(|(known, _)| *known != subject);
        self.0.drain(..self.0.len().saturating_sub(REMEMBERED));
        self.0.push((subject, setback));
    }
}
