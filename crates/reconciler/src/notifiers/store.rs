//! Keeps one shard's ledger in the Notifier's status.
//!
//! The status arrives with the watch and goes with the Notifier, so nothing is read or cleaned up. Shards
//! share the status by compare-and-set.

use freshet_api::NotifierShard;
use freshet_apply::{ApiError, Client};
use freshet_notify::{Ledger, with_shard};
use freshet_reason::{Fault, Reason};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::notifier::{NOTIFIERS, ObservedNotifier};

pub struct LedgerStore {
    client: Client,
    shard: String,
    /// The answer to the last write, until the watch has shown it.
    unseen: Option<ObservedNotifier>,
    /// The ledger that was last encoded, and its text.
    encoded: (Ledger, String),
}

impl LedgerStore {
    /// Also returns the stored ledger, and the failure to deliver that the status shows.
    pub fn open(
        client: Client,
        shard: String,
        notifier: &ObservedNotifier,
    ) -> (Self, Ledger, Option<Fault>) {
        let entry = notifier.status.shards.iter().find(|it| it.name == shard);
        let text = entry.map_or("", |it| &it.state);
        let decoded = Ledger::decode(text).map(|it| (it, text.to_owned()));
        let encoded = decoded.unwrap_or_else(|| {
            tracing::warn!(
                notifier = notifier.full_name(),
                "cannot read what the Notifier has reported, so present failures are reported again"
            );
            (Ledger::default(), String::new())
        });
        let ledger = encoded.0.clone();
        let fault =
            entry.filter(|it| it.observed_generation == notifier.generation).and_then(|it| {
                let reason = Reason::parse(&it.reason)?;
                let is_of_delivery = reason == Reason::DeliveryFailed
                    || reason == Reason::AddressRefused && ledger.sealed().is_some();
                is_of_delivery.then(|| Fault::new(reason, &it.message))
            });
        (Self { client, shard, unseen: None, encoded }, ledger, fault)
    }

    /// Writes the shard's entry if it differs. Without a `verdict`, the shard has no entry.
    pub async fn save(
        &mut self,
        notifier: &ObservedNotifier,
        ledger: &mut Ledger,
        verdict: Option<&Fault>,
    ) -> Result<(), ApiError> {
        if *ledger != self.encoded.0 {
            let text = ledger.encode();
            self.encoded = (ledger.clone(), text);
        }
        let entry = verdict.map(|verdict| NotifierShard {
            name: self.shard.clone(),
            observed_generation: notifier.generation,
            reason: verdict.reason.to_string(),
            message: verdict.message.clone(),
            pending: ledger.pending(),
            dropped: ledger.dropped(),
            state: self.encoded.1.clone(),
        });
        self.unseen.take_if(|it| it.resource_version <= notifier.resource_version);
        let shown = self.unseen.as_ref().unwrap_or(notifier);
        let own = shown.status.shards.iter().find(|it| it.name == self.shard);
        if own == entry.as_ref() {
            return Ok(());
        }
        let status =
            with_shard(&shown.status, &self.shard, entry, notifier.generation, Timestamp::now());
        let path = NOTIFIERS.object(Some(&notifier.namespace), &notifier.name) + "/status";
        let version = shown.resource_version.to_string().into();
        let operation = json!({"op": "add", "path": "/status", "value": status});
        let written: Value = self.client.patch_if_unchanged(&path, &version, operation).await?;
        self.unseen = Some(ObservedNotifier::new(&written));
        Ok(())
    }
}
