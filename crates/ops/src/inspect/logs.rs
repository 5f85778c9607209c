//! The end of a container's log, with secret values masked.

use std::time::Duration;

use freshet_apply::pod_log::{LogRequest, add_secrets_of, container_of};
use freshet_apply::{Cluster, Redactor};
use futures::AsyncReadExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::LogParams;
use serde_json::Value;

use super::{InspectError, Inspection, ObjectRef};
use crate::trigger::Trigger;

/// How many lines of a log are read.
pub const LOG_LINES: usize = 500;
const MAX_BYTES: usize = 2 << 20;
/// How long one request follows a log, and how long after its end the next one begins.
const FOLLOW_TIMEOUT: Duration = Duration::from_mins(4);
const FOLLOW_PAUSE: Duration = Duration::from_secs(5);
/// Output that comes within this time fires once.
const GATHERING: Duration = Duration::from_millis(600);

/// The log of one container of a pod.
#[derive(Debug)]
pub struct Log {
    /// The names of all containers of the pod.
    pub containers: Vec<String>,
    /// The index of the container whose log this is.
    pub container: usize,
    /// Whether that container has run before, and so has a previous log.
    pub has_restarted: bool,
    /// The last lines.
    pub text: Result<String, InspectError>,
}

impl Inspection {
    /// `container` is an index of [`Log::containers`], because a name may be masked. Without it, the log
    /// is that of a container that has failed, or else of one that runs.
    pub async fn log(
        &mut self,
        reference: &ObjectRef,
        container: Option<usize>,
        previous: bool,
        triggers: &mut Vec<Trigger>,
    ) -> Result<Log, InspectError> {
        let (pod, mut redactor) = self.read(reference, triggers).await?;
        let containers =
            items(&pod["spec"], ["initContainers", "containers", "ephemeralContainers"]);
        let names: Vec<_> = containers.filter_map(|it| it["name"].as_str()).collect();
        let index = container.or(names.iter().position(|name| *name == container_of(&pod)));
        let index = index.filter(|at| reference.is_pod() && *at < names.len());
        let index = index.ok_or(InspectError::NoContainer)?;
        let container = names[index];
        let statuses = ["initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"];
        let status = items(&pod["status"], statuses).find(|status| status["name"] == container);
        let status = status.unwrap_or(&Value::Null);

        let request = LogRequest { container, previous, lines: LOG_LINES, bytes: MAX_BYTES };
        let text = self.read_log(&pod, &request, &mut redactor).await;
        if text.is_ok() && !previous && status["state"]["running"].is_object() {
            triggers.push(on_output(&self.cluster, reference, container, &status["restartCount"]));
        }
        Ok(Log {
            containers: names.iter().map(|name| redactor.redact(name)).collect(),
            container: index,
            has_restarted: status["restartCount"].as_u64().is_some_and(|count| count > 0),
            text,
        })
    }

    async fn read_log(
        &self,
        pod: &Value,
        request: &LogRequest<'_>,
        redactor: &mut Redactor,
    ) -> Result<String, InspectError> {
        if redactor.is_incomplete() {
            return Err(InspectError::CannotMask);
        }
        let client = self.cluster.client();
        add_secrets_of(client, pod, redactor).await.map_err(InspectError::PodSecrets)?;
        Ok(clean(&request.send(client, pod).await?, redactor))
    }
}

fn items<'a>(object: &'a Value, lists: [&'static str; 3]) -> impl Iterator<Item = &'a Value> {
    lists.into_iter().filter_map(|list| object[list].as_array()).flatten()
}

/// Such a message may be the end of the log, cut off in the middle of a secret.
pub fn mask_termination_messages(status: &mut Value) {
    let lists = status.as_object_mut().into_iter().flat_map(|fields| fields.values_mut());
    for container in lists.filter_map(Value::as_array_mut).flatten() {
        for pointer in ["/state/terminated/message", "/lastState/terminated/message"] {
            if let Some(message) = container.pointer_mut(pointer) {
                *message = "***".into();
            }
        }
    }
}

/// A secret would not be found if it was cut, or if it had colour codes in it.
fn clean(log: &str, redactor: &Redactor) -> String {
    let is_cut = log.len() >= MAX_BYTES;
    let whole = if is_cut { log.rsplit_once('\n').map_or("", |(lines, _)| lines) } else { log };
    let plain = anstream::adapter::strip_str(whole).to_string().replace("\r\n", "\n");
    let end = if is_cut { "\n… the rest of these lines is too long to show" } else { "" };
    redactor.redact(plain.trim_end()) + end
}

/// Fires when the container writes to its log.
fn on_output(cluster: &Cluster, pod: &ObjectRef, container: &str, run: &Value) -> Trigger {
    let namespace = pod.namespace.as_deref().unwrap_or_default();
    let pods = kube::Api::<Pod>::namespaced(cluster.client().kube_client(), namespace);
    let name = pod.name.clone();
    let parameters = LogParams {
        container: Some(container.into()),
        follow: true,
        tail_lines: Some(0),
        ..LogParams::default()
    };
    Trigger::new(format!("log {container} {run}"), async move |fire| {
        loop {
            let follow = async {
                let mut output = Box::pin(pods.log_stream(&name, &parameters).await.ok()?);
                let mut buffer = [0];
                loop {
                    fire.notify_one();
                    output.read(&mut buffer).await.ok().filter(|read| *read > 0)?;
                    let mut sink = futures::io::sink();
                    drop(
                        tokio::time::timeout(GATHERING, futures::io::copy(&mut output, &mut sink))
                            .await,
                    );
                }
            };
            let _: Result<Option<()>, _> = tokio::time::timeout(FOLLOW_TIMEOUT, follow).await;
            tokio::time::sleep(FOLLOW_PAUSE).await;
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_secret_survives_colours_or_a_cut() {
        let mut redactor = Redactor::default();
        redactor.add_phrase("swordfish");
        assert_eq!(clean("\u{1b}[31msword\u{1b}[0mfish\r\nnext\n", &redactor), "***\nnext");
        let cut = clean(&format!("first\n{}swordf", "x".repeat(MAX_BYTES)), &redactor);
        assert!(cut.starts_with("first\n…"), "{cut}");
    }
}
