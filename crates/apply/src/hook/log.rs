//! Explains a hook that is stuck or has failed, with the cause in its pod and the end of its log.
//!
//! A log can hold any secret that the pod can read. So the Secrets that the pod names are read too,
//! and their values are masked. If one cannot be read, the log is not shown.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_health::Health;
use freshet_manifest::Object;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Hooks, runs_to_completion};
use crate::resource::escape;
use crate::{ApiError, Redactor, Resource, causes};

const PODS: Resource = Resource::from_static("", "v1", "pods", true);
/// For all requests together, so that a node that does not answer delays the failure only briefly.
const TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_SECONDS: SignedDuration = SignedDuration::from_secs(3);
const LINES: usize = 20;
const MAX_READ_BYTES: usize = 256 << 10;
const MAX_SHOWN_CHARS: usize = 2000;
const MAX_ERROR_CHARS: usize = 300;
/// A shorter word inside a secret value is not taken for a password.
const SHORTEST_PASSWORD: usize = 8;

impl Hooks<'_> {
    /// The end of the log of a Job or a Pod, or why there is none. `None` for any other kind, and
    /// if the object is gone. The values of `secrets`, which are Secret objects, are masked too.
    pub async fn describe_log(&self, hook: &Object, secrets: &[Value]) -> Option<String> {
        if !runs_to_completion(hook) {
            return None;
        }
        let mut redactor = self.policy.hidden.clone();
        for secret in secrets {
            add_secret(&mut redactor, secret);
        }
        let read = tokio::time::timeout(TIMEOUT, self.read_log(hook, &mut redactor)).await;
        let error = match read.unwrap_or(Err(ApiError::Timeout(TIMEOUT))) {
            Ok(text) => return text,
            Err(error) => error,
        };
        let error: String =
            redactor.redact(&error.to_string()).chars().take(MAX_ERROR_CHARS).collect();
        Some(format!("Its log cannot be shown: {error}"))
    }

    /// Why the pod of a Job or a Pod that has not ended does not get on, such as a pull error. A hook
    /// that is only a few seconds old costs no list of pods.
    pub async fn describe_cause(&self, hook: &Object) -> Option<String> {
        let describe = async {
            let path = self.path_of(Some(hook).filter(|it| runs_to_completion(it))?).await.ok()?;
            let live: Value = self.client.get(&path).await.ok()??;
            let created: Timestamp =
                live["metadata"]["creationTimestamp"].as_str()?.parse().ok()?;
            let (id, redactor) = (hook.id(), &self.policy.hidden);
            let symptom = Health::of(&id.group, &id.kind, &live);
            if Timestamp::now().duration_since(created) < FIRST_SECONDS {
                return None;
            }
            match causes::explain(self.client, id, &live, redactor, symptom.clone()).await {
                same if same == symptom => None,
                Health::InProgress(why) | Health::Failed(why) => Some(why.into()),
                Health::Current => None,
            }
        };
        tokio::time::timeout(TIMEOUT, describe).await.ok()?
    }

    /// For a Job that restarts its container in place: the restart count of a container that has
    /// just failed. Kubernetes deletes the pods of such a Job before the Job fails, and their logs too.
    pub async fn failed_attempt(&self, hook: &Object) -> Option<i64> {
        if hook.body()["spec"]["template"]["spec"]["restartPolicy"] != "OnFailure" {
            return None;
        }
        let pod = tokio::time::timeout(TIMEOUT, self.pod_of(hook)).await.ok()?.ok()??;
        let failed = statuses_of(&pod).find(|status| has_failed(status))?;
        failed["restartCount"].as_i64().filter(|_| failed["state"]["running"].is_null())
    }

    async fn read_log(
        &self,
        hook: &Object,
        redactor: &mut Redactor,
    ) -> Result<Option<String>, ApiError> {
        let namespace = hook.id().namespace.as_deref();
        let Some(pod) = self.pod_of(hook).await? else { return Ok(None) };
        let mut names = BTreeSet::new();
        find_secret_names(&pod["spec"], &mut names);
        for name in names {
            let secret = self.client.get(&Resource::SECRETS.object(namespace, name)).await?;
            add_secret(redactor, &secret.unwrap_or_default());
        }
        let container = container_of(&pod);
        let path = format!(
            "{}/log?container={}&tailLines={LINES}&limitBytes={MAX_READ_BYTES}",
            PODS.object(namespace, pod["metadata"]["name"].as_str().unwrap_or_default()),
            escape(container),
        );
        let end = end_of(&self.client.get_text(&path).await?, redactor);
        let container = redactor.redact(container);
        Ok(Some(match &*end {
            "" => format!("The log of its container {container} is empty"),
            _ => format!("The log of its container {container} ends with:\n{end}"),
        }))
    }

    /// For a Job, the newest pod that has failed, or else the newest pod.
    async fn pod_of(&self, hook: &Object) -> Result<Option<Value>, ApiError> {
        let (namespace, name) = (hook.id().namespace.as_deref(), &hook.id().name);
        if hook.id().is("", "Pod") {
            return self.client.get(&PODS.object(namespace, name)).await;
        }
        let jobs = Resource::from_static("batch", "v1", "jobs", true);
        let Some(job) = self.client.get::<Value>(&jobs.object(namespace, name)).await? else {
            return Ok(None);
        };
        let selector = format!("job-name={name}");
        let pods = self.client.list_objects(&PODS.collection(namespace), &selector).await?;
        // The pods of an earlier Job with this name may not be gone yet.
        let is_its_own = |pod: &Value| {
            let owner = &pod["metadata"]["ownerReferences"][0]["uid"];
            owner.is_null() || *owner == job["metadata"]["uid"]
        };
        Ok(pods.into_iter().filter(is_its_own).max_by_key(|pod| {
            let created = pod["metadata"]["creationTimestamp"].as_str().map(str::to_owned);
            (pod["status"]["phase"] == "Failed", created)
        }))
    }
}

fn statuses_of(pod: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    let lists = ["initContainerStatuses", "containerStatuses"].into_iter();
    lists.filter_map(|list| pod["status"][list].as_array()).flatten()
}

fn has_failed(status: &Value) -> bool {
    let code = |state: &str| status[state]["terminated"]["exitCode"].as_i64();
    code("state").or_else(|| code("lastState")).is_some_and(|code| code != 0)
}

/// The container that has failed, or else one that still runs, or else the first.
fn container_of(pod: &Value) -> &str {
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
fn add_secret(redactor: &mut Redactor, secret: &Value) {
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

/// Masks before it cuts, because a secret that was cut would not be found.
fn end_of(log: &str, redactor: &Redactor) -> String {
    let is_cut = log.len() >= MAX_READ_BYTES;
    let whole = if is_cut { log.rsplit_once('\n').map_or("", |(lines, _)| lines) } else { log };
    let masked = redactor.redact(whole);
    let lines: Vec<_> = masked.trim_end().lines().collect();
    let end = lines[lines.len().saturating_sub(LINES)..].join("\n");
    let shown: Vec<_> = end.chars().filter(|c| !c.is_control() || "\n\t".contains(*c)).collect();
    let skipped = shown.len().saturating_sub(MAX_SHOWN_CHARS);
    let text = (skipped > 0).then_some('…').into_iter().chain(shown.into_iter().skip(skipped));
    text.chain(is_cut.then_some('…')).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_end_is_bounded_and_has_no_part_of_a_secret() {
        let mut redactor = Redactor::default();
        let values =
            json!({"url": "postgres://app:horse@database/shop?key=s3cretPass", "pin": "swordfish"});
        add_secret(&mut redactor, &json!({"stringData": values}));
        let log = "s3cretPass or horse is wrong for the database\n\u{1b}c3dvcmRmaXNo\n";
        assert_eq!(end_of(log, &redactor), "*** or *** is wrong for the database\n***");

        let long = format!("swordfish{}", "é".repeat(MAX_SHOWN_CHARS - 2));
        assert!(end_of(&long, &redactor).starts_with("…**é"));
        let cut = format!("first\n{}swordf", "x".repeat(MAX_READ_BYTES));
        assert_eq!(end_of(&cut, &redactor), "first…");
        assert_eq!(end_of(&"line\n".repeat(99), &redactor).lines().count(), LINES);
    }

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
