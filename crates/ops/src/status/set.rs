//! What the status of a ComponentSet and of its members mean to a person. No I/O.

use freshet_api::{ComponentSetStatus, HeldPrune, READY, SET_LABEL, WaveStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::next_step::NextStep;
use super::report::{Readiness, StatusReport, wave_number};
use crate::component::ComponentName;
use crate::session::name_of_set;

/// How one ComponentSet stands. It is serialized as `freshet status -o json` prints it.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SetReport {
    /// The set's namespace.
    pub namespace: String,
    /// The set's name.
    pub name: String,
    /// Whether every wave is done, and why not.
    #[serde(rename = "ready", serialize_with = "as_word")]
    pub readiness: Readiness,
    /// The reason of the `Ready` condition, unless the set is ready.
    pub reason: Option<String>,
    /// The reconciler's one line. `None` until the reconciler has answered the present spec.
    pub summary: Option<String>,
    /// The waves, in order.
    pub waves: Vec<WaveReport>,
    /// The members whose entries are gone.
    pub left_over: Vec<String>,
    /// The deletions of members that wait for approval.
    pub held_prune: Option<HeldPrune>,
    /// The commands that a person can run next, in the order to try them.
    pub next_steps: Vec<String>,
}

/// How one wave stands.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct WaveReport {
    /// Counted from 1.
    pub number: usize,
    /// `Waiting`, `Progressing`, `Verifying`, `Failed` or `Done`.
    pub state: String,
    /// How many members the wave should have.
    pub total: usize,
    /// How many have the newest template and content.
    pub updated: usize,
    /// How many are ready, on any revision.
    pub ready: usize,
    /// What the wave waits for, or why it has failed.
    pub message: Option<String>,
    /// When the wave will have been healthy for long enough.
    pub until: Option<Time>,
    /// The members that exist and that the user may list. Those that are not ready come first.
    #[serde(serialize_with = "as_members")]
    pub members: Vec<StatusReport>,
}

impl SetReport {
    /// Interprets a set as the API server gave it. Its members are looked for among `components`.
    pub fn of(set: &Value, components: &[Value]) -> Self {
        let ComponentName { namespace, name } = ComponentName::of_object(set);
        let status = ComponentSetStatus::deserialize(&set["status"]).unwrap_or_default();
        let is_answered = status.observed_generation == set["metadata"]["generation"].as_i64();
        let ready = status.condition(READY);
        let readiness = match ready {
            _ if set["spec"]["suspend"] == true => Readiness::Suspended,
            _ if !is_answered => Readiness::NotAnswered,
            None => Readiness::Unknown,
            Some(ready) if ready.status == "True" => Readiness::Ready,
            Some(ready) => Readiness::NotReady(ready.message.clone()),
        };
        let is_member = |component: &&Value| {
            let metadata = &component["metadata"];
            metadata["namespace"] == *namespace
                && metadata["labels"][SET_LABEL] == *name
                && !status.left_over.iter().any(|gone| metadata["name"] == **gone)
        };
        let members: Vec<_> = components.iter().filter(is_member).collect();
        let waves = (1..).zip(&status.waves).map(|(at, wave)| WaveReport::of(at, wave, &members));
        let waves: Vec<_> = waves.collect();
        Self {
            next_steps: next_steps(set, &readiness, &waves, status.held_prune.as_ref()),
            reason: ready.filter(|it| it.status != "True").map(|it| it.reason.clone()),
            summary: status.summary.clone().filter(|_| is_answered),
            left_over: status.left_over.clone(),
            held_prune: status.held_prune.clone(),
            namespace,
            name,
            readiness,
            waves,
        }
    }
}

impl WaveReport {
    fn of(number: usize, wave: &WaveStatus, members: &[&Value]) -> Self {
        let own = members.iter().filter(|member| wave_number(member) == Some(number));
        let mut members: Vec<_> = own.map(|member| StatusReport::of(member)).collect();
        members.sort_by_cached_key(|it| (it.readiness == Readiness::Ready, it.name.name.clone()));
        Self {
            number,
            state: wave.state.clone(),
            total: wave.members,
            updated: wave.updated,
            ready: wave.ready,
            message: wave.message.clone(),
            until: wave.until.clone(),
            members,
        }
    }

    /// Whether the wave has stopped the rollout.
    pub fn has_failed(&self) -> bool {
        self.state == "Failed"
    }

    /// Whether the change has passed this wave.
    pub fn is_done(&self) -> bool {
        self.state == "Done"
    }
}

fn next_steps(
    set: &Value,
    readiness: &Readiness,
    waves: &[WaveReport],
    held: Option<&HeldPrune>,
) -> Vec<String> {
    let name = name_of_set(set);
    match readiness {
        Readiness::Suspended => return vec![NextStep::Resume.instruction(&name)],
        Readiness::NotAnswered => return vec![NextStep::CheckInstallation.instruction(&name)],
        _ => {}
    }
    let present = waves.iter().find(|wave| !wave.is_done());
    let needs_a_person = |member: &&StatusReport| {
        let has_failed = present.is_some_and(WaveReport::has_failed);
        let is_asked =
            |it: &NextStep| matches!(it, NextStep::ApproveRevision(_) | NextStep::Resume);
        has_failed && !member.reasons.is_empty() || member.next_steps.iter().any(is_asked)
    };
    let member = present.and_then(|wave| wave.members.iter().find(needs_a_person));
    let explain = member.map(|member| format!("freshet status {}", member.name.arguments()));
    let approve = held.map(|it| NextStep::ApproveDeletions(it.id.clone()).instruction(&name));
    explain.into_iter().chain(approve).collect()
}

fn as_word<S: Serializer>(readiness: &Readiness, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(readiness.word())
}

fn as_members<S: Serializer>(members: &[StatusReport], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(members.iter().map(|member| {
        json!({
            "name": member.name.name,
            "ready": member.readiness.word(),
            "summary": member.summary,
            "appliedRevision": member.applied,
        })
    }))
}

#[cfg(test)]
mod tests {
    use freshet_reason::Reason;

    use super::*;
    use crate::fixture::{condition, object};

    fn set(status: &Value) -> Value {
        let mut set = object(&json!({}), &json!({}));
        set["metadata"]["name"] = "fleet".into();
        set["status"] = status.clone();
        set
    }

    fn member(name: &str, wave: &str, ready: &str) -> Value {
        let reason = if ready == "True" { Reason::Ready } else { Reason::Unhealthy };
        let status = json!({"conditions": [condition(READY, ready, reason)]});
        let mut member = object(&json!({}), &status);
        member["metadata"]["name"] = name.into();
        member["metadata"]["labels"] =
            json!({SET_LABEL: "fleet", freshet_api::SET_WAVE_LABEL: wave});
        member
    }

    fn stopped() -> Value {
        let wave = |state| json!({"state": state, "members": 2, "updated": 0, "ready": 1});
        set(&json!({
            "observedGeneration": 2,
            "conditions": [condition(READY, "False", Reason::WaveFailed)],
            "waves": [wave("Failed"), wave("Waiting")],
            "leftOver": ["gone"],
            "heldPrune": {"id": "abc", "objects": 1},
        }))
    }

    #[test]
    fn a_wave_has_only_its_own_members_with_the_failed_ones_first() {
        let mut stranger = member("stranger", "1", "True");
        stranger["metadata"]["namespace"] = "other".into();
        let components = [
            member("a", "1", "True"),
            member("b", "1", "False"),
            member("c", "2", "True"),
            member("gone", "1", "True"),
            stranger,
            object(&json!({}), &json!({})),
        ];
        let report = SetReport::of(&stopped(), &components);
        let names = |at: usize| -> Vec<_> {
            report.waves[at].members.iter().map(|it| &*it.name.name).collect()
        };
        assert_eq!((names(0), names(1)), (vec!["b", "a"], vec!["c"]));
        assert_eq!(
            report.next_steps,
            ["freshet status b -n shop", "freshet approve componentset:fleet -n shop --prune abc"]
        );
    }

    #[test]
    fn a_status_about_an_earlier_spec_is_no_answer() {
        let mut set = stopped();
        set["metadata"]["generation"] = 3.into();
        let report = SetReport::of(&set, &[]);
        assert_eq!(report.readiness, Readiness::NotAnswered);
        assert_eq!(report.next_steps, ["freshet check"]);
        set["spec"]["suspend"] = true.into();
        let steps = SetReport::of(&set, &[]).next_steps;
        assert_eq!(steps, ["freshet resume componentset:fleet -n shop"]);
    }
}
