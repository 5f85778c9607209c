//! Version 1 of Rekor's API. Each entry is the only leaf of a tree of its own.

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::log::{LogKey, sha256};
use crate::{Reply, Request};

pub fn answer(key: &LogKey, request: &Request) -> Result<Reply> {
    let mut entry: Value = serde_json::from_slice(&request.body)?;
    if entry["kind"] == "dsse" {
        let proposed = entry["spec"]["proposedContent"].take();
        let text = proposed["envelope"].as_str().context("no envelope")?;
        let envelope: Value = serde_json::from_str(text)?;
        let payload =
            BASE64_STANDARD.decode(envelope["payload"].as_str().context("no payload")?)?;
        let hash =
            |bytes: &[u8]| json!({"algorithm": "sha256", "value": hex::encode(sha256(bytes))});
        entry["spec"] = json!({
            "envelopeHash": hash(text.as_bytes()),
            "payloadHash": hash(&payload),
            "signatures": [{"signature": envelope["signatures"][0]["sig"], "verifier": proposed["verifiers"][0]}],
        });
    }
    entry.sort_all_objects();
    let body = entry.to_string();
    let leaf = sha256(format!("\0{body}"));
    let mut logged = json!({
        "body": BASE64_STANDARD.encode(body),
        "integratedTime": jiff::Timestamp::now().as_second(),
        "logID": hex::encode(key.id()),
        "logIndex": 0,
    });
    let promise = BASE64_STANDARD.encode(key.sign(logged.to_string())?);
    let note = format!("127.0.0.1 - 1\n1\n{}\n", BASE64_STANDARD.encode(&leaf));
    let signature = BASE64_STANDARD.encode([&key.id()[..4], &key.sign(&note)?].concat());
    let proof = json!({
        "checkpoint": format!("{note}\n\u{2014} 127.0.0.1 {signature}\n"),
        "hashes": [],
        "logIndex": 0,
        "rootHash": hex::encode(&leaf),
        "treeSize": 1,
    });
    logged["verification"] = json!({"signedEntryTimestamp": promise, "inclusionProof": proof});
    let id = hex::encode(leaf);
    let reply = Reply { status: 201, ..Reply::ok(json!({&id: logged}).to_string()) };
    Ok(reply.header("Content-Type", "application/json").header("ETag", id))
}
