//! Finds the values that a chart has looked up in Secrets, so that no message shows them. No I/O.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_apply::Redactor;
use memchr::memmem;
use serde_json::Value;

use crate::cluster_reads::Query;

/// The words of a longer value are not masked one by one. Such a value is a key or a whole file.
const MAX_SPLIT_BYTES: usize = 512;

/// A redactor for the Secrets among `answers`.
///
/// A list may have every Secret of the cluster, and the record stores the redactor. So of a list,
/// only the values count that are in `output`.
pub fn looked_up(answers: &BTreeMap<Query, Vec<Value>>, output: &[u8]) -> Redactor {
    let mut redactor = Redactor::default();
    let secrets =
        answers.iter().filter(|(query, _)| query.group.is_empty() && query.kind == "Secret");
    for (query, objects) in secrets {
        let data = objects.iter().filter_map(|secret| secret["data"].as_object());
        for encoded in data.flat_map(|data| data.values()).filter_map(Value::as_str) {
            let bytes = BASE64_STANDARD.decode(encoded).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            let is_in_output = |part: &str| memmem::find(output, part.as_bytes()).is_some();
            let longest_line = text.lines().max_by_key(|line| line.len()).unwrap_or_default();
            if query.name.is_none() && !is_in_output(encoded) && !is_in_output(longest_line) {
                continue;
            }
            redactor.add_phrase(encoded);
            if text.len() <= MAX_SPLIT_BYTES {
                redactor.add(&text.into());
            } else {
                redactor.add_phrase(&text);
            }
        }
    }
    redactor
}
