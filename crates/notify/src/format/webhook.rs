//! The JSON of the generic webhook. It is a public format: add fields, and change none.

use aws_lc_rs::hmac;
use serde_json::{Value, json};

use super::{Request, Sender, title};
use crate::change::{Change, Message};
use crate::receiver::Receiver;

pub fn fill(request: &mut Request, receiver: &Receiver, sender: Sender<'_>, message: &Message) {
    let body = json!({
        "id": message.id,
        "event": message.first.event,
        "text": title(sender, message),
        "cluster": sender.cluster,
        "namespace": sender.namespace,
        "notifier": sender.name,
        "components": message.changes().map(component).collect::<Vec<_>>(),
    });
    request.body = without_nulls(body).to_string();
    request.headers.push(("x-freshet-delivery", message.id.clone()));
    if let Some(key) = &receiver.token {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), request.body.as_bytes());
        request.headers.push(("x-freshet-signature", format!("sha256={}", hex::encode(tag))));
    }
}

fn component(change: &Change) -> Value {
    let Change { time, finding, .. } = change;
    let revision = finding.revision.as_ref();
    without_nulls(json!({
        "kind": change.kind(),
        "name": change.name(),
        "time": format!("{time:.0}"),
        "condition": finding.condition,
        "reason": finding.reason,
        "message": finding.message,
        "digest": revision.map(|it| &it.digest),
        "version": revision.map(|it| &it.version),
        "commit": revision.map(|it| &it.commit),
        "traceId": finding.trace_id,
    }))
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
