//! Tests of the decisions, the formats and the sending, and the statuses that they use.

mod decisions;
mod formats;
mod receivers;
mod sending;
mod sets;

use std::collections::BTreeMap;

use freshet_api::{ComponentSpec, ComponentStatus, NotifierSpec};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{Ledger, Message, Reading, Receiver, Request, Rules, Sender};

const CREATED: &str = "2026-01-01T00:00:00Z";
const LATER: &str = "2026-01-01T00:01:00Z";
const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const SENDER: Sender<'_> = Sender { namespace: "shop", name: "team", cluster: None };

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

fn commit_id(number: i64) -> String {
    number.to_string().repeat(40)
}

fn revision(number: i64) -> Value {
    let commit = json!({"id": commit_id(number), "subject": "Change it", "author": "Ada"});
    json!({"digest": format!("sha256:{}", number.to_string().repeat(64)), "commit": commit})
}

/// The status of a Component whose revision `number` is applied and healthy.
fn healthy(number: i64) -> Value {
    let entry = json!({
        "revision": number, "digest": revision(number)["digest"], "commit": revision(number)["commit"],
        "time": LATER, "cause": "SourceChanged", "outcome": "Applied", "healthy": true,
        "created": 0, "configured": 1, "deleted": 0,
    });
    let status = json!({
        "appliedRevision": revision(number), "availableRevision": revision(number), "history": [entry],
        "conditions": [],
    });
    ["Fetched", "Applied", "Healthy"].iter().fold(status, |it, name| with(it, name, "True", name))
}

fn with(status: Value, name: &str, value: &str, reason: &str) -> Value {
    saying(status, name, value, reason, "the cause")
}

fn saying(mut status: Value, name: &str, value: &str, reason: &str, message: &str) -> Value {
    let conditions = status["conditions"].as_array_mut().unwrap();
    conditions.retain(|it| it["type"] != name);
    conditions.push(json!({
        "type": name, "status": value, "reason": reason, "message": message, "lastTransitionTime": LATER,
    }));
    status
}

fn unhealthy(number: i64) -> Value {
    with(healthy(number), "Healthy", "False", "Unhealthy")
}

fn component_spec() -> Value {
    let source = json!({"git": {"url": "git@github.com:acme/shop.git"}});
    json!({"source": source, "revision": {"rollbackOnFailure": true}})
}

fn reading_with(name: &str, spec: Value, status: &Value) -> Reading {
    let spec: ComponentSpec = serde_json::from_value(spec).unwrap();
    let status: ComponentStatus = serde_json::from_value(status.clone()).unwrap();
    let labels = BTreeMap::from([("name".to_owned(), name.to_owned())]);
    Reading::new(name, &labels, Some(&spec), &status, false)
}

fn reading(name: &str, status: &Value) -> Reading {
    reading_with(name, component_spec(), status)
}

fn spec(spec: &Value) -> NotifierSpec {
    serde_json::from_value(spec.clone()).unwrap()
}

fn receiver(notifier: &Value, keys: &[(&str, &str)]) -> Result<Receiver, String> {
    let data = keys.iter().map(|(key, value)| ((*key).to_owned(), value.as_bytes().to_vec()));
    Receiver::new(&spec(notifier), &data.collect()).map_err(|fault| fault.message)
}

/// One Notifier, which restarts after each thing that it sees.
struct Observer {
    rules: Rules,
    ledger: Ledger,
}

impl Observer {
    fn new(notifier: &Value) -> Self {
        Self { rules: Rules::new(&spec(notifier), time(CREATED)), ledger: Ledger::default() }
    }

    fn see(&mut self, reading: &Reading) {
        self.ledger.observe(reading, Some(TRACE), &self.rules, time(LATER));
        self.ledger = Ledger::decode(&self.ledger.encode()).unwrap();
    }

    fn messages(&mut self) -> Vec<Message> {
        std::iter::from_fn(|| {
            self.ledger.seal(&self.rules);
            let message = self.ledger.sealed().cloned();
            self.ledger.finish();
            message
        })
        .collect()
    }
}

/// The request for the first message about these Components.
fn request(notifier: &Value, keys: &[(&str, &str)], readings: &[Reading]) -> Option<Request> {
    let mut observer = Observer::new(notifier);
    for reading in readings {
        observer.ledger.observe(reading, Some(TRACE), &observer.rules, time(LATER));
    }
    Request::new(&receiver(notifier, keys).unwrap(), SENDER, &observer.messages()[0])
}
