//! What the CRD, the chart's pods and the Components say about an installation. No I/O.

use std::collections::BTreeSet;
use std::fmt;

use freshet_api::{CRD_NAME, FETCHED, READY};
use freshet_lifecycle::ObservedComponent;
use serde::Serialize;
use serde_json::Value;

use crate::cache::pods::ChartPod;
use crate::component::{ComponentName, is_answered};
use crate::session::name_of_set;

/// What to do about finalizers and records that an uninstall has left.
pub const RELEASE_ADVICE: &str = "if you will not reinstall Freshet, run: freshet check --release";
const INSTALL_ADVICE: &str = "install or upgrade Freshet's Helm chart. Without the chart, run: \
     freshet crds | kubectl apply --server-side -f -";

/// One thing that a check found.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How serious it is.
    pub level: Level,
    /// What was found.
    pub message: String,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
}

/// How serious a [`Finding`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// This part works.
    Ok,
    /// Freshet works, and something deserves a look.
    Warning,
    /// Freshet does not work.
    Problem,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Problem => "problem",
        })
    }
}

impl Finding {
    pub(super) fn ok(message: impl Into<String>) -> Self {
        Self { level: Level::Ok, message: message.into(), advice: None }
    }

    pub(super) fn warning(message: String, advice: Option<String>) -> Self {
        Self { level: Level::Warning, message, advice }
    }

    pub(super) fn problem(message: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { level: Level::Problem, message: message.into(), advice: Some(advice.into()) }
    }
}

/// Whether the CRD is installed, and has every field that this build knows.
pub fn about_crd(installed: Option<&Value>) -> Finding {
    let Some(installed) = installed else {
        return Finding::problem(format!("the CRD {CRD_NAME} is not installed"), INSTALL_ADVICE);
    };
    if installed["metadata"]["deletionTimestamp"].is_string() {
        let message =
            "the CRD is being deleted, and the deletion is waiting for the remaining Components";
        return Finding::problem(message, RELEASE_ADVICE);
    }
    let lacking = Vec::from_iter(&fields_of(&freshet_api::crd()) - &fields_of(installed));
    if lacking.is_empty() {
        return Finding::ok("the CRD is installed");
    }
    let message = format!(
        "the installed CRD is older than this freshet binary, and lacks {}",
        lacking.join(", ")
    );
    Finding::problem(message, INSTALL_ADVICE)
}

/// What is wrong with the CRD of ComponentSets or of Notifiers. Components work without those.
pub fn about_other_crd(wanted: &Value, installed: Option<&Value>) -> Option<Finding> {
    let name = wanted["metadata"]["name"].as_str().unwrap_or_default();
    let lacking = installed.map(|it| Vec::from_iter(&fields_of(wanted) - &fields_of(it)));
    let message = match lacking {
        None => format!("the CRD {name} is not installed"),
        Some(lacking) if lacking.is_empty() => return None,
        Some(lacking) => {
            format!(
                "the CRD {name} is older than this freshet binary, and lacks {}",
                lacking.join(", ")
            )
        }
    };
    Some(Finding::warning(message, Some(INSTALL_ADVICE.into())))
}

/// A warning for a ComponentSet or a Notifier that is not ready, or has deletions that wait.
pub fn about_readiness(object: &Value) -> Option<Finding> {
    let (name, status) = (ComponentName::of_object(object), &object["status"]);
    let kind = object["kind"].as_str().unwrap_or_default();
    let ready =
        status["conditions"].as_array().into_iter().flatten().find(|it| it["type"] == READY);
    let problem = match ready {
        None => "no reconciler has processed it",
        Some(ready) if ready["status"] != "True" => ready["message"].as_str().unwrap_or_default(),
        Some(_) if status["heldPrune"].is_object() => "deletions of members await approval",
        Some(_) => return None,
    };
    let advice = match kind {
        "ComponentSet" => format!("freshet status {}", name_of_set(object).arguments()),
        _ => format!("kubectl describe notifier {}", name.arguments()),
    };
    Some(Finding::warning(format!("{kind} {name}: {problem}"), Some(advice)))
}

/// The fields directly under `spec` and `status`.
fn fields_of(crd: &Value) -> BTreeSet<String> {
    let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
    let under = |part: &'static str| {
        let fields = schema[part]["properties"].as_object().into_iter().flatten();
        fields.map(move |(field, _)| format!("{part}.{field}"))
    };
    under("spec").chain(under("status")).collect()
}

/// No pods give no finding, because the services may run outside the cluster.
pub fn about_pods(pods: &[ChartPod]) -> Vec<Finding> {
    let Some(namespace) = pods.first().map(ChartPod::namespace) else { return Vec::new() };
    let mut found = Vec::new();
    for pod in pods.iter().filter(|pod| !pod.is_ready()) {
        let state = format!("{} {}", pod.waiting_reason(), pod.phase());
        found.push(Finding::problem(
            format!("pod {} is not ready: {}", pod.name(), state.trim()),
            format!("kubectl -n {} describe pod {}", pod.namespace(), pod.name()),
        ));
    }
    for service in ["cache", "fetcher", "reconciler"] {
        if pods.iter().all(|pod| pod.service() != service) {
            found.push(Finding::problem(
                format!("namespace {namespace} has no {service} pod"),
                format!("kubectl -n {namespace} describe deployments"),
            ));
        }
    }
    if found.is_empty() {
        found.push(Finding::ok(format!("the {} pods in {namespace} are ready", pods.len())));
    }
    found
}

/// `is_running` says whether a reconciler may be running.
pub fn about_components(components: &[ObservedComponent], is_running: bool) -> Vec<Finding> {
    let mut found: Vec<_> =
        components.iter().filter_map(|component| about_component(component, is_running)).collect();
    if found.is_empty() && is_running {
        found
            .push(Finding::ok(format!("all Components are ready ({} in total)", components.len())));
    }
    found
}

fn about_component(component: &ObservedComponent, is_running: bool) -> Option<Finding> {
    let name = ComponentName::of(component);
    let is_deleted = component.deleted_at.is_some();
    if component.has_finalizer() && !is_running {
        let (level, state) = if is_deleted {
            (Level::Problem, "is stuck in deletion")
        } else {
            (Level::Warning, "would get stuck in deletion")
        };
        let message = format!("{name} {state}: no reconciler is running to remove its finalizer");
        return Some(Finding { level, message, advice: Some(RELEASE_ADVICE.into()) });
    }
    if !is_answered(component) && !is_deleted {
        let advice = "if this continues, check the reconciler's --selector, --shard and log";
        let message = format!("no reconciler has processed the current spec of {name}");
        return Some(Finding::warning(message, is_running.then(|| advice.into())));
    }
    let status = &component.status;
    let is_true = |name| status.condition(name).is_some_and(|it| it.status == "True");
    if is_true(FETCHED) && is_true(READY) && !component.is_suspended() {
        return None;
    }
    let message = format!("{name}: {}", status.summary.as_deref().unwrap_or_default());
    Some(Finding::warning(message, Some(format!("freshet status {}", name.arguments()))))
}

#[cfg(test)]
mod tests {
    use freshet_reason::Reason;
    use serde_json::json;

    use super::*;
    use crate::fixture::{component, condition};

    #[test]
    fn an_older_crd_is_a_problem_that_names_the_missing_field() {
        let mut crd = freshet_api::crd();
        assert_eq!(about_crd(Some(&crd)).level, Level::Ok);
        let spec = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
        crd.pointer_mut(spec).unwrap().as_object_mut().unwrap().remove("suspend");
        let finding = about_crd(Some(&crd));
        assert_eq!(finding.level, Level::Problem);
        assert!(finding.message.ends_with("and lacks spec.suspend"), "{finding:?}");
    }

    #[test]
    fn each_service_needs_a_ready_pod() {
        let pod = |service, ready| {
            ChartPod(json!({
                "metadata": {"namespace": "a", "name": service, "labels": {"app.kubernetes.io/component": service}},
                "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]},
            }))
        };
        let messages = |pods: &[ChartPod]| -> Vec<_> {
            about_pods(pods).into_iter().map(|finding| finding.message).collect()
        };
        assert_eq!(
            messages(&[pod("cache", "True"), pod("fetcher", "False")]),
            ["pod fetcher is not ready: Running", "namespace a has no reconciler pod"]
        );
        let all = ["cache", "fetcher", "reconciler"].map(|service| pod(service, "True"));
        assert_eq!(messages(&all), ["the 3 pods in a are ready"]);
    }

    #[test]
    fn a_finalizer_matters_only_with_no_reconciler_and_is_a_problem_once_it_blocks_a_deletion() {
        let conditions =
            [condition(FETCHED, "True", Reason::Fetched), condition(READY, "True", Reason::Ready)];
        let mut component = component(&json!({}), &json!({"conditions": conditions}));
        component.finalizers = vec!["freshet.dev/delete-objects".into()];
        let level = |component: &_, is_running| Some(about_component(component, is_running)?.level);
        assert_eq!(level(&component, true), None);
        assert_eq!(level(&component, false), Some(Level::Warning));
        component.deleted_at = Some(jiff::Timestamp::UNIX_EPOCH);
        assert_eq!(level(&component, false), Some(Level::Problem));
    }
}
