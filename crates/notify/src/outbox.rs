//! The changes that wait to be sent, and how they are grouped into messages.

use std::collections::{HashSet, VecDeque};

use serde::{Deserialize, Serialize};

use crate::change::{Change, Message};

/// When one more change arrives, the oldest is dropped.
pub const CAPACITY: usize = 2000;
/// Changes beyond this many keep only the beginning of their cause.
const DETAILED: usize = 200;
/// The same event for this many Components is one message.
pub const SUMMARY_FROM: usize = 6;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outbox {
    /// The message that is being sent. It does not change between attempts.
    pub sealed: Option<Message>,
    pub waiting: VecDeque<Change>,
    pub dropped: usize,
}

impl Outbox {
    pub fn pending(&self) -> usize {
        self.waiting.len() + self.sealed.as_ref().map_or(0, Message::count)
    }

    pub fn push(&mut self, mut change: Change) {
        if self.pending() >= DETAILED {
            change.finding.shorten();
        }
        self.waiting.push_back(change);
        self.drop_oldest(self.waiting.len().saturating_sub(CAPACITY));
    }

    pub fn drop_oldest(&mut self, count: usize) {
        let dropped = self.waiting.drain(..count.min(self.waiting.len())).count();
        self.dropped = self.dropped.saturating_add(dropped);
    }

    pub fn drop_sealed(&mut self) {
        let dropped = self.sealed.take().map_or(0, |it| it.count());
        self.dropped = self.dropped.saturating_add(dropped);
    }

    /// Makes the oldest change the next message, unless there is one already.
    pub fn seal(&mut self, may_summarize: bool) {
        if self.sealed.is_some() {
            return;
        }
        let Some(first) = self.waiting.pop_front() else { return };
        // Only a Component's oldest change may join, so each Component's changes stay in order.
        let mut seen = HashSet::from([&first.component]);
        let is_alike = |it: &Change| (it.event, it.kind()) == (first.event, first.kind());
        let joins: Vec<_> = self
            .waiting
            .iter()
            .map(|it| may_summarize && seen.insert(&it.component) && is_alike(it))
            .collect();
        let mut others = Vec::new();
        if 1 + joins.iter().filter(|joins| **joins).count() >= SUMMARY_FROM {
            for (change, joins) in std::mem::take(&mut self.waiting).into_iter().zip(joins) {
                if joins {
                    others.push(change);
                } else {
                    self.waiting.push_back(change);
                }
            }
        }
        let id = format!("{:032x}", rand::random::<u128>());
        self.sealed = Some(Message { id, first, others });
    }
}
