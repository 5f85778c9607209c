//! All that one shard remembers for one Notifier: what the receiver was told, and the outbox.
//!
//! Both are stored in one write. So after a restart a change is either in the outbox, or is found again.

use std::collections::{BTreeMap, HashSet};
use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_api::NotifierEvent;
use freshet_reason::Reason;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::change::{Change, Finding, Message, SET_PREFIX};
use crate::outbox::{Outbox, SUMMARY_FROM};
use crate::reading::Reading;
use crate::told::{Rules, Told};

/// Begins the stored form. A new field needs a default, and any other change needs a new prefix.
const FORMAT: &str = "1:";
/// An object in etcd may have 1.5 MiB, and the shards share the Notifier's status.
const MAX_STORED_BYTES: usize = 384 << 10;
const MAX_UNPACKED_BYTES: u64 = 16 << 20;

/// What was told, and what is still to tell.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// By the name of the Component.
    told: BTreeMap<String, Told>,
    outbox: Outbox,
}

impl Ledger {
    /// Queues what is new in `reading`. `trace_id` is the trace of the pass that wrote that status.
    pub fn observe(
        &mut self,
        reading: &Reading,
        trace_id: Option<&str>,
        rules: &Rules,
        now: Timestamp,
    ) {
        if !rules.selects(reading) {
            return;
        }
        let mut told = self.told.remove(&reading.name).unwrap_or_default();
        for (event, mut finding) in told.advance(&reading.state, rules, now) {
            // A revision was applied in the trace that its history names.
            if event != NotifierEvent::Applied || finding.trace_id.is_none() {
                finding.trace_id = trace_id.map(str::to_owned).or(finding.trace_id);
            }
            self.queue(event, reading, finding, rules, now);
        }
        if told != Told::default() {
            self.told.insert(reading.name.clone(), told);
        }
    }

    /// The event for a Kubernetes Event with this reason, if the status does not show the same.
    pub fn event_for(reason: Reason) -> Option<NotifierEvent> {
        match reason {
            Reason::Repaired => Some(NotifierEvent::Drifted),
            Reason::Republished => Some(NotifierEvent::Republished),
            _ => None,
        }
    }

    /// Queues a Kubernetes Event of the Component.
    pub fn observe_event(
        &mut self,
        reading: &Reading,
        (reason, message): (Reason, &str),
        trace_id: Option<&str>,
        rules: &Rules,
        now: Timestamp,
    ) {
        let event = Self::event_for(reason).filter(|it| rules.wants(*it) && rules.selects(reading));
        let Some(event) = event else { return };
        let mut finding = Finding::new(reason.as_str(), message);
        finding.trace_id = trace_id.map(str::to_owned);
        if event == NotifierEvent::Drifted {
            if self.told.get(&reading.name).is_some_and(|told| told.drifted) {
                return;
            }
            // A pass has one Event for each object that it has repaired.
            let last = self.outbox.waiting.iter_mut().rfind(|it| it.component == reading.name);
            if let Some(last) = last.filter(|it| it.finding.reason == reason) {
                if !last.finding.message.contains(&finding.message) {
                    last.finding.append(&finding.message);
                }
                return;
            }
            finding.revision =
                reading.state.applied.as_ref().and_then(|it| it.finding.revision.clone());
        }
        self.queue(event, reading, finding, rules, now);
    }

    fn queue(
        &mut self,
        event: NotifierEvent,
        reading: &Reading,
        finding: Finding,
        rules: &Rules,
        time: Timestamp,
    ) {
        if !rules.is_per_commit || finding.commit_id().is_some() {
            let repository = reading.repository.clone().filter(|_| rules.is_per_commit);
            let component = reading.name.clone();
            self.outbox.push(Change { event, component, time, finding, repository });
        }
    }

    /// Forgets every Component and set that is not among those `present`, or is no longer selected.
    /// Sets stay until `present` is known to have all of them.
    pub fn retain<'a>(
        &mut self,
        present: impl Iterator<Item = &'a Reading>,
        has_all_sets: bool,
        rules: &Rules,
    ) {
        let names: HashSet<_> = present.filter(|it| rules.selects(it)).map(Reading::name).collect();
        let is_unlisted = |name: &str| !has_all_sets && name.starts_with(SET_PREFIX);
        self.told.retain(|name, _| names.contains(name.as_str()) || is_unlisted(name));
    }

    /// The number of changes that are not delivered yet.
    pub fn pending(&self) -> usize {
        self.outbox.pending()
    }

    /// The number of changes that were given up.
    pub fn dropped(&self) -> usize {
        self.outbox.dropped
    }

    /// Whether so many changes wait that a summary is likely.
    pub fn is_crowded(&self) -> bool {
        self.outbox.waiting.len() >= SUMMARY_FROM
    }

    /// Chooses the next message, unless one is chosen already or nothing waits.
    pub fn seal(&mut self, rules: &Rules) {
        self.outbox.seal(rules.has_summaries());
    }

    /// The message to send.
    pub fn sealed(&self) -> Option<&Message> {
        self.outbox.sealed.as_ref()
    }

    /// The sealed message needs no further attempt.
    pub fn finish(&mut self) {
        self.outbox.sealed = None;
    }

    /// The sealed message will never be delivered.
    pub fn give_up(&mut self) {
        self.outbox.drop_sealed();
    }

    /// The form to store. If that would be too large, the oldest changes are dropped first.
    pub fn encode(&mut self) -> String {
        if *self == Self::default() {
            return String::new();
        }
        loop {
            let json = serde_json::to_vec(self).unwrap_or_default();
            let packed = zstd::bulk::compress(&json, 1).unwrap_or_default();
            let text = format!("{FORMAT}{}", BASE64_STANDARD.encode(packed));
            if text.len() <= MAX_STORED_BYTES || self.outbox.waiting.is_empty() {
                return text;
            }
            self.outbox.drop_oldest(self.outbox.waiting.len().div_ceil(8));
        }
    }

    /// Reads what [`Self::encode`] gave. `None` if `text` is damaged, or has a later format.
    pub fn decode(text: &str) -> Option<Self> {
        if text.is_empty() {
            return Some(Self::default());
        }
        let packed = BASE64_STANDARD.decode(text.strip_prefix(FORMAT)?).ok()?;
        let mut json = Vec::new();
        let unpacked = zstd::Decoder::new(&packed[..]).ok()?;
        unpacked.take(MAX_UNPACKED_BYTES).read_to_end(&mut json).ok()?;
        serde_json::from_slice(&json).ok()
    }
}
