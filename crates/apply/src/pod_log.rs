//! Reads the end of a container's log, and finds the secrets that it may hold.
//!
//! A log can hold any secret that the pod can read. So the Secrets that the pod names are read too,
//! and their values are masked. If one cannot be read, the log is not shown.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::resource::escape;
use crate::{ApiError, Client, Redactor, Resource};

/// A shorter word inside a secret value is not taken for a password.
const SHORTEST_PASSWORD: usize = 8;

/// Which part of a pod's logs to read.
pub struct LogRequest<'a> {
    /// The container's name.
    pub container: &'a str,
    /// Whether to read the log of the container's run before its last restart.
    pub previous: bool,
    /// How many lines to read, from the end.
    pub lines: usize,
    /// Those lines are cut off after this many bytes.
    pub bytes: usize,
}

impl LogRequest<'_> {
    /// The log, with nothing masked.
    pub async fn send(&self, client: &Client, pod: &Value) -> Result<String, ApiError> {
        let Self { container, previous, lines, bytes } = self;
        let name = pod["metadata"]["name"].as_str().unwrap_or_default();
        let path = format!(
            "{}/log?container={}&tailLines={lines}&limitBytes={bytes}{}",
            Resource::PODS.object(pod["metadata"]["namespace"].as_str(), name),
            escape(container),
            if *previous { "&previous=true" } else { "" },
        );
        client.get_text(&path).await
    }
}

/// Adds the values of every Secret that `pod` names.
pub async fn add_secrets_of(
    client: &Client,
    pod: &Value,
    redactor: &mut Redactor,
) -> Result<(), ApiError> {
    let mut names = BTreeSet::new();
    find_secret_names(&pod["spec"], &mut names);
    for name in names {
        let path = Resource::SECRETS.object(pod["metadata"]["namespace"].as_str(), name);
        add_secret(redactor, &client.get(&path).await?.unwrap_or_default());
    }
    Ok(())
}

pub(crate) fn statuses_of(pod: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    let lists = ["initContainerStatuses", "containerStatuses"].into_iter();
    lists.filter_map(|list| pod["status"][list].as_array()).flatten()
}

pub(crate) fn has_failed(status: &Value) -> bool {
    let code = |state: &str| status[state]["terminated"]["exitCode"].as_i64();
    code("state").or_else(|| code("lastState")).is_some_and(|code| code != 0)
}

/// The container that has failed, or else one that still runs, or else the first.
pub fn container_of(pod: &Value) -> &str {
    // An init container that runs beside the others is a sidecar.
    let running = || statuses_of(pod).rfind(|status| status["state"]["running"].is_object());
    let found = statuses_of(pod).find(|status| has_failed(status)).or_else(running);
    found.unwrap_or(&pod["spec"]["containers"][0])["name"].as_str().unwrap_or_default()
}

/// The Secrets that a pod's variables and volumes come from.
fn find_secret_names<'a>(value: &'a Value, names: &mut BTreeSet<&'a str>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| find_secret_names(item, names)),
        Value::Object(fields) => {
            for (key, inner) in fields {
                if matches!(key.as_str(), "secretKeyRef" | "secretRef" | "secret") {
                    names.extend(inner["name"].as_str().or(inner["secretName"].as_str()));
                }
                find_secret_names(inner, names);
            }
        }
        _ => {}
    }
}

/// Adds each value, the password of each URL in it, and each word that looks like a password. Masking
/// every word of a configuration file would leave little of the log.
pub fn add_secret(redactor: &mut Redactor, secret: &Value) {
    let texts = |field: &str| {
        secret[field].as_object().into_iter().flat_map(|map| map.values()).filter_map(Value::as_str)
    };
    let decoded = texts("data").filter_map(|text| BASE64_STANDARD.decode(text.trim()).ok());
    for bytes in decoded.chain(texts("stringData").map(|text| text.as_bytes().to_vec())) {
        let text = String::from_utf8_lossy(&bytes);
        redactor.add_phrase(&text);
        redactor.add_phrase(&BASE64_STANDARD.encode(&bytes));
        let logins = text.split("://").skip(1).filter_map(|url| url.split_once('@')).map(|it| it.0);
        for login in logins.filter(|login| !login.contains(char::is_whitespace)) {
            redactor.add_phrase(login.split_once(':').map_or("", |(_, password)| password));
        }
        let words = text.split(|c: char| c.is_whitespace() || ":@=/&?,;'\"".contains(c));
        let is_plain_word = |word: &str| word.chars().all(|c| c.is_lowercase() || c == '_');
        for word in words.filter(|word| word.len() >= SHORTEST_PASSWORD && !is_plain_word(word)) {
            redactor.add_phrase(word);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_log_is_that_of_the_container_that_failed() {
        let ended = |name, code| json!({"name": name, "state": {"terminated": {"exitCode": code}}});
        let mut pod = json!({"spec": {"containers": [{"name": "first"}]}});
        assert_eq!(container_of(&pod), "first");
        pod["status"]["initContainerStatuses"] = json!([ended("init", 0)]);
        pod["status"]["containerStatuses"] = json!([ended("first", 0), ended("second", 1)]);
        assert_eq!(container_of(&pod), "second");
    }

    #[test]
    fn every_secret_that_a_pod_names_is_found() {
        let container = json!({
            "env": [{"valueFrom": {"secretKeyRef": {"name": "a"}}}],
            "envFrom": [{"secretRef": {"name": "b"}}, {"configMapRef": {"name": "no"}}],
        });
        let projected = json!({"projected": {"sources": [{"secret": {"name": "d"}}]}});
        let spec = json!({"containers": [container], "volumes": [{"secret": {"secretName": "c"}}, projected]});
        let mut names = BTreeSet::new();
        find_secret_names(&spec, &mut names);
        assert_eq!(Vec::from_iter(names), ["a", "b", "c", "d"]);
    }
}
