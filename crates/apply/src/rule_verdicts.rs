//! The verdicts of one owner's health rules.
//!
//! A shared watch never evaluates a rule. It *offers* each new state of an object to that object's
//! owner, and goes on. A task of the owner evaluates the newest state of each object, keeps only the
//! verdict, and wakes the owner if the verdict has changed. So at most one state of each object waits.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use freshet_health::Health;
use freshet_manifest::ObjectId;
use freshet_service::sync::lock;
use serde_json::Value;
use tokio::sync::Notify;

use crate::client::{Account, Charge, json_footprint};
use crate::health_policy::KindRule;
use crate::live::version_of;

pub struct RuleVerdicts {
    table: Mutex<Table>,
    wake: Arc<Notify>,
    evaluated: Notify,
}

#[derive(Default)]
struct Table {
    slots: HashMap<ObjectId, Slot>,
    /// The objects whose slot has a state waiting.
    queue: VecDeque<ObjectId>,
    is_evaluating: bool,
}

/// What replaces Freshet's own verdict on an object.
#[derive(PartialEq)]
pub enum Override {
    Ignored,
    /// A rule, and the API version in which it sees the object.
    Rule(Arc<KindRule>, String),
}

/// One state of one object.
#[derive(Clone)]
pub struct ObjectVersion {
    pub uid: String,
    pub version: u64,
}

struct Slot {
    by: Override,
    offered: Option<ObjectVersion>,
    waiting: Option<(Value, Charge)>,
    verdict: Option<(ObjectVersion, Health)>,
    /// A pass had to do without a verdict, so the next verdict wakes the owner even if it is the same.
    is_missed: bool,
}

impl ObjectVersion {
    fn covers(&self, needed: &Self) -> bool {
        self.uid == needed.uid && self.version >= needed.version
    }
}

impl RuleVerdicts {
    pub fn new(wake: Arc<Notify>) -> Self {
        Self { table: Mutex::default(), wake, evaluated: Notify::new() }
    }

    /// Says which objects have an override. An object keeps its verdict while its override is the same.
    pub fn track(&self, overrides: Vec<(ObjectId, Override)>) {
        let table = &mut *lock(&self.table);
        let mut earlier = std::mem::take(&mut table.slots);
        for (id, by) in overrides {
            let same = earlier.remove(&id).filter(|slot| slot.by == by);
            let new = Slot { by, offered: None, waiting: None, verdict: None, is_missed: false };
            table.slots.insert(id, same.unwrap_or(new));
        }
        table.queue.retain(|id| table.slots.get(id).is_some_and(|slot| slot.waiting.is_some()));
    }

    /// Whether Freshet's own verdict on the object does not count.
    pub fn overrides(&self, id: &ObjectId) -> bool {
        lock(&self.table).slots.contains_key(id)
    }

    /// Takes a state that a watch of the API version `version` has seen.
    pub fn offer(
        self: &Arc<Self>,
        id: &ObjectId,
        version: &str,
        object: &Value,
        account: &Account,
    ) {
        self.enqueue(
            id,
            (object, account),
            version_of(object),
            |slot| matches!(&slot.by, Override::Rule(_, own) if own == version),
        );
    }

    /// Takes a state that was read after `needed` was known, unless a watch has brought one since.
    pub fn offer_read(
        self: &Arc<Self>,
        id: &ObjectId,
        needed: &ObjectVersion,
        object: &Value,
        account: &Account,
    ) {
        self.enqueue(id, (object, account), version_of(object).max(needed.version), |slot| {
            !slot.offered.as_ref().is_some_and(|it| it.covers(needed))
        });
    }

    /// Whether the verdict on `needed`, or on a later state, is there or on its way.
    pub fn was_offered(&self, id: &ObjectId, needed: &ObjectVersion) -> bool {
        let table = lock(&self.table);
        table
            .slots
            .get(id)
            .and_then(|slot| slot.offered.as_ref())
            .is_some_and(|it| it.covers(needed))
    }

    /// The verdict on `needed`, or on a later state. If there is none, the next one wakes the owner.
    pub fn verdict(&self, id: &ObjectId, needed: &ObjectVersion) -> Option<Health> {
        let mut table = lock(&self.table);
        let slot = table.slots.get_mut(id)?;
        let verdict = slot.verdict.as_ref().filter(|(of, _)| of.covers(needed));
        slot.is_missed |= verdict.is_none();
        verdict.map(|(_, health)| health.clone())
    }

    /// Waits until the verdict on `needed` is there, or is not on its way.
    pub async fn evaluation_of(&self, id: &ObjectId, needed: &ObjectVersion) {
        loop {
            let evaluated = self.evaluated.notified();
            if !self.was_offered(id, needed) || self.verdict(id, needed).is_some() {
                return;
            }
            evaluated.await;
        }
    }

    fn enqueue(
        self: &Arc<Self>,
        id: &ObjectId,
        (object, account): (&Value, &Account),
        version: u64,
        is_wanted: impl FnOnce(&Slot) -> bool,
    ) {
        let table = &mut *lock(&self.table);
        let Some(slot) = table.slots.get_mut(id).filter(|slot| is_wanted(slot)) else { return };
        let uid = object["metadata"]["uid"].as_str().unwrap_or_default().into();
        slot.offered = Some(ObjectVersion { uid, version });
        let charge = account.charge(|| json_footprint(object));
        if slot.waiting.replace((object.clone(), charge)).is_none() {
            table.queue.push_back(id.clone());
        }
        if !std::mem::replace(&mut table.is_evaluating, true) {
            // The task ends with the owner.
            let verdicts = Arc::downgrade(self);
            tokio::spawn(async move {
                while let Some(verdicts) = verdicts.upgrade()
                    && verdicts.evaluate_next().await
                {}
            });
        }
    }

    /// Returns false if no state was waiting.
    async fn evaluate_next(&self) -> bool {
        let (id, rule, version, of, (object, _charge)) = {
            let table = &mut *lock(&self.table);
            let Some(id) = table.queue.pop_front() else {
                table.is_evaluating = false;
                return false;
            };
            let Some(Slot {
                by: Override::Rule(rule, version), offered: Some(of), waiting, ..
            }) = table.slots.get_mut(&id)
            else {
                return true;
            };
            (id, rule.clone(), version.clone(), of.clone(), waiting.take().unwrap_or_default())
        };
        let health = rule.clone().judge(&id, &version, object).await;
        let by = Override::Rule(rule, version);
        if let Some(slot) = lock(&self.table).slots.get_mut(&id).filter(|slot| slot.by == by) {
            let has_changed = slot.verdict.as_ref().is_none_or(|(_, before)| *before != health);
            slot.verdict = Some((of, health));
            if std::mem::take(&mut slot.is_missed) || has_changed {
                self.wake.notify_one();
            }
        }
        self.evaluated.notify_waiters();
        true
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use serde_json::json;

    use super::*;
    use crate::HealthPolicy;

    #[tokio::test]
    async fn only_a_new_verdict_wakes_the_owner_and_an_old_one_does_not_count() {
        let id = json!({"group": "example.com", "kind": "Widget", "name": "w"});
        let id: ObjectId = serde_json::from_value(id).unwrap();
        let wake = Arc::new(Notify::new());
        let verdicts = Arc::new(RuleVerdicts::new(wake.clone()));
        let track = |current| {
            let mut policy = HealthPolicy::default();
            policy.add_rule("example.com/v1", None, current, None, None);
            let rule = policy.rule_for(&id).unwrap().clone();
            verdicts.track(vec![(id.clone(), Override::Rule(rule, "v1".into()))]);
        };
        let at = |version| ObjectVersion { uid: "u".into(), version };
        let wakes_for = async |version: u64, ready: u32| {
            let metadata = json!({"uid": "u", "resourceVersion": version.to_string()});
            let evaluated = verdicts.evaluated.notified();
            let object = json!({"metadata": metadata, "status": {"ready": ready}});
            verdicts.offer(&id, "v1", &object, &Account::default());
            evaluated.await;
            wake.notified().now_or_never().is_some()
        };
        track("status.ready > 2");
        assert!(wakes_for(1, 1).await);
        assert!(!wakes_for(2, 2).await);
        assert!(wakes_for(3, 3).await);

        track("status.ready > 2");
        assert_eq!(verdicts.verdict(&id, &at(3)), Some(Health::Current));
        assert_eq!(verdicts.verdict(&id, &at(4)), None);
        assert!(wakes_for(4, 4).await);
        track("status.ready > 9");
        assert_eq!(verdicts.verdict(&id, &at(4)), None);
    }
}
