//! Finds out why the pods of a workload are not ready.
//!
//! [`explain`] looks once, for a command. An [`Applier`](crate::Applier) watches instead, for as long
//! as a workload is not healthy.

mod report;
mod source;
mod watch;

use freshet_health::Health;
use freshet_health::pod::{Cause, Evidence, Workload};
use freshet_manifest::ObjectId;
use jiff::Timestamp;
use serde_json::Value;

pub(crate) use self::report::Report;
use self::source::Source;
pub(crate) use self::watch::{CauseWatch, Start};
use crate::{Client, Redactor};

/// Returns `verdict` with the pod and its cause in place of the symptom, such as
/// `pod web-0 cannot pull image web:2: not found (ErrImagePull, ImagePullBackOff)`.
///
/// `live` is the object `id`, as the API server has it. If that is a workload and `verdict` is not
/// [`Health::Current`], this lists its pods with `client`, and the namespace's warning Events if the
/// pods do not say enough. Any other object costs no request.
///
/// Only the message changes. It stays as it is if no cause is found or a request fails, and it names
/// the missing right if a request is forbidden. The cause passes through `redactor`.
pub async fn explain(
    client: &Client,
    id: &ObjectId,
    live: &Value,
    redactor: &Redactor,
    verdict: Health,
) -> Health {
    let metadata = &live["metadata"];
    let uid = metadata["uid"].as_str().unwrap_or_default();
    let needs_cause = verdict != Health::Current && metadata["deletionTimestamp"].is_null();
    let Some(workload) = Workload::of(&id.group, &id.kind, uid, live).filter(|_| needs_cause)
    else {
        return verdict;
    };
    let namespace = id.namespace.as_deref().unwrap_or_default();
    let pods = Source::pods(namespace, &[&workload]);
    let mut evidence = Evidence::new(workload);
    let mut listed = client.list(&pods.path, false, |pod| evidence.add_pod(&pod)).await;
    if listed.is_ok() && evidence.diagnose(Timestamp::now()).needs_events {
        let events = Source::events(namespace);
        listed = client.list(&events.path, false, |event| evidence.add_event(&event)).await;
    }
    let report = Report {
        cause: evidence.diagnose(Timestamp::now()).cause.or_else(|| Cause::in_status(live)),
        is_forbidden: listed.is_err_and(|error| error.code() == Some(403)),
    };
    let is_builtin = verdict == Health::of(&id.group, &id.kind, live);
    report.explain(verdict, is_builtin, id, client.identity(), redactor)
}
