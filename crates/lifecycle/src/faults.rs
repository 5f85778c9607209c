//! Tells the conditions that report a fault from those that report a wait.

use freshet_api::{APPLIED, ComponentStatus, FETCHED, HEALTHY};
use freshet_reason::Reason;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

/// The reasons for which a condition is false although nothing is wrong.
const WAITS: [Reason; 11] = [
    Reason::Applying,
    Reason::AwaitingApproval,
    Reason::AwaitingHealth,
    Reason::AwaitingPromotion,
    Reason::CertManagerMissing,
    Reason::DependencyNotReady,
    Reason::HookRunning,
    Reason::NoRevision,
    Reason::OutsideWindow,
    Reason::Pinned,
    Reason::RecordIncomplete,
];

/// Those of `Fetched`, `Applied` and `Healthy` that are false because of a fault, in that order.
pub fn faults_in(status: &ComponentStatus) -> impl Iterator<Item = &Condition> {
    let failures = &status.failures;
    let only_pauses = !failures.is_empty() && failures.iter().all(|it| it.reason == Reason::Paused);
    let is_wait = move |it: &Condition| {
        only_pauses && it.reason == Reason::ApplyFailed
            || WAITS.iter().any(|wait| it.reason == *wait)
    };
    let conditions = [FETCHED, APPLIED, HEALTHY].into_iter().filter_map(|it| status.condition(it));
    conditions.filter(move |it| it.status == "False" && !is_wait(it))
}
