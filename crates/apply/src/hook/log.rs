//! Explains a hook that is stuck or has failed, with the cause in its pod and the end of its log.

use std::time::Duration;

use freshet_health::Health;
use freshet_manifest::Object;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Hooks, runs_to_completion};
use crate::pod_log::{self, LogRequest, add_secret, container_of, has_failed, statuses_of};
use crate::{ApiError, Redactor, Resource, causes};

/// For all requests together, so that a node that does not answer delays the failure only briefly.
const TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_SECONDS: SignedDuration = SignedDuration::from_secs(3);
const LINES: usize = 20;
const MAX_READ_BYTES: usize = 256 << 10;
const MAX_SHOWN_CHARS: usize = 2000;
const MAX_ERROR_CHARS: usize = 300;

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
        let Some(pod) = self.pod_of(hook).await? else { return Ok(None) };
        pod_log::add_secrets_of(self.client, &pod, redactor).await?;
        let container = container_of(&pod);
        let request =
            LogRequest { container, previous: false, lines: LINES, bytes: MAX_READ_BYTES };
        let end = end_of(&request.send(self.client, &pod).await?, redactor);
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
            return self.client.get(&Resource::PODS.object(namespace, name)).await;
        }
        let jobs = Resource::from_static("batch", "v1", "jobs", true);
        let Some(job) = self.client.get::<Value>(&jobs.object(namespace, name)).await? else {
            return Ok(None);
        };
        let selector = format!("job-name={name}");
        let pods =
            self.client.list_objects(&Resource::PODS.collection(namespace), &selector).await?;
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
}
