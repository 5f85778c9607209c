//! Chooses one cause from all pods and Events of a workload.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::cause::{Cause, ExitKind, Problem};
use super::container::text;
use super::summary::{PodSummary, Stage};
use super::warning::{Warning, last_seen};
use super::workload::Workload;

/// The most warnings that are kept for one object.
const MAX_WARNINGS: usize = 8;
/// For how many objects warnings are kept, beyond the known pods. An Event can arrive before its pod.
const MAX_OTHER_OBJECTS: usize = 256;
/// Warnings that are this close in time are about problems that exist together. After a first burst,
/// the kubelet sends one Event for a pod every five minutes.
const SAME_TIME: SignedDuration = SignedDuration::from_mins(10);

/// What is known about the pods of one workload.
#[derive(Debug, Clone)]
pub struct Evidence {
    workload: Workload,
    pods: BTreeMap<String, PodSummary>,
    /// When each warning was last seen, by the name and the UID of its object.
    warnings: BTreeMap<(String, String), BTreeMap<Warning, Timestamp>>,
    /// A Job that restarts its containers in place deletes its pods when it fails.
    deleted: Option<Cause>,
}

/// What the evidence says at one time.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnosis {
    /// `None` if nothing is known to be wrong, as in an ordinary rollout.
    pub cause: Option<Cause>,
    /// Whether Events could say more than the pods do.
    pub needs_events: bool,
    /// When the diagnosis may change by time alone.
    pub changes_at: Option<Timestamp>,
}

type NamedPod<'a> = (&'a String, &'a PodSummary);

impl Evidence {
    /// Evidence with no pod and no Event.
    pub fn new(workload: Workload) -> Self {
        Self { workload, pods: BTreeMap::new(), warnings: BTreeMap::new(), deleted: None }
    }

    /// Takes in any new or changed pod of the workload's namespace.
    pub fn add_pod(&mut self, pod: &Value) {
        let name = text(&pod["metadata"]["name"]);
        let Some(mut summary) = PodSummary::of(pod, &self.workload) else {
            return self.remove_pod(name);
        };
        if let Some(earlier) = self.pods.get(name).filter(|it| it.uid == summary.uid) {
            summary.keep_pull_errors_of(earlier);
        }
        self.pods.insert(name.into(), summary);
    }

    /// Forgets a pod that was deleted.
    pub fn remove_pod(&mut self, name: &str) {
        let Some(pod) = self.pods.remove(name) else { return };
        if self.workload.kind == "Job" {
            let lasting = pod.findings.iter().filter(|it| it.from.is_none());
            let problem = lasting.map(|it| it.problem.clone()).chain(self.setup(name, &pod)).min();
            let cause = problem.map(|problem| Cause { pod: name.into(), problem });
            self.deleted = cause.or(self.deleted.take());
        }
        self.warnings.remove(&(name.into(), pod.uid));
    }

    /// Forgets the pods that a new list does not have.
    pub fn retain_pods(&mut self, is_listed: impl Fn(&str) -> bool) {
        let gone: Vec<_> = self.pods.keys().filter(|name| !is_listed(name)).cloned().collect();
        for name in gone {
            self.remove_pod(&name);
        }
    }

    /// Takes in any Event of the workload's namespace.
    pub fn add_event(&mut self, event: &Value) {
        let Some(warning) = Warning::of(event) else { return };
        let object = &event["involvedObject"];
        let (name, uid) = (text(&object["name"]), text(&object["uid"]));
        let key = if matches!(warning, Warning::NotCreated { .. }) {
            let is_earlier =
                object["kind"] == *self.workload.kind && ![&*self.workload.uid, ""].contains(&uid);
            if is_earlier || !self.workload.is_controller(object) {
                return;
            }
            <_>::default()
        } else if object["kind"] == "Pod" {
            let has_room = self.warnings.len() < self.pods.len() + MAX_OTHER_OBJECTS;
            if !has_room && !self.pods.contains_key(name) {
                return;
            }
            (name.into(), uid.into())
        } else {
            return;
        };
        let known = self.warnings.entry(key).or_default();
        let seen = known.entry(warning).or_insert(Timestamp::MIN);
        *seen = last_seen(event).max(*seen);
        if known.len() > MAX_WARNINGS {
            let oldest = known.iter().min_by_key(|(_, seen)| **seen).map(|(it, _)| it.clone());
            known.retain(|warning, _| Some(warning) != oldest.as_ref());
        }
    }

    /// The cause in a pod of the newest template, or else why no such pod can be created, or else
    /// the cause in an older pod.
    pub fn diagnose(&self, now: Timestamp) -> Diagnosis {
        let has_controlled = self.pods.values().any(|pod| pod.is_controlled);
        let pods: Vec<_> =
            self.pods.iter().filter(|(_, pod)| pod.is_controlled || !has_controlled).collect();
        let (newest, older) = split_by_template(&pods);
        let is_starting =
            newest.iter().any(|(_, pod)| matches!(pod.stage, Stage::SettingUp | Stage::Unready));
        let running = pods.iter().filter(|(_, pod)| pod.has_template && pod.stage != Stage::Ended);
        let is_short = self.workload.replicas.map(|replicas| running.count() < replicas);

        let own = self.first_cause(&newest, now);
        let refusal = self.refusal(&pods, is_short);
        let is_own_first = newest.iter().any(|(_, pod)| pod.has_template);
        let cause = if is_own_first { own.or(refusal) } else { refusal.or(own) }
            // While new pods start, the problem of an old pod is about to end.
            .or_else(|| self.first_cause(&older, now).filter(|_| !is_starting))
            .or_else(|| self.deleted.clone().filter(|_| pods.is_empty()));

        let may_be_refused = !is_starting && is_short != Some(false);
        let needs_events = match &cause {
            None => may_be_refused || newest.iter().any(|(_, pod)| pod.stage == Stage::SettingUp),
            Some(cause) => self.is_partly_in_events(cause),
        };
        let findings = pods.iter().flat_map(|(_, pod)| &pod.findings);
        let times = findings.flat_map(|finding| [finding.from, finding.until]).flatten();
        Diagnosis { cause, needs_events, changes_at: times.filter(|time| *time > now).min() }
    }

    /// Of pods with the same problem, the oldest, because that pod stays the same as more appear.
    fn first_cause(&self, pods: &[NamedPod<'_>], now: Timestamp) -> Option<Cause> {
        let causes = pods.iter().filter_map(|&(name, pod)| {
            let present = pod.findings.iter().filter(|finding| finding.counts_at(now));
            let problem =
                present.map(|it| it.problem.clone()).chain(self.setup(name, pod)).min()?;
            Some((problem.rank(), pod.created, name, pod, problem))
        });
        let (_, _, name, pod, mut problem) = causes.min_by_key(|it| (it.0, it.1, it.2))?;
        self.complete(&mut problem, name, pod);
        Some(Cause { pod: name.clone(), problem })
    }

    /// The warnings about a pod, each with the time at which it was last seen.
    fn warnings_of(&self, name: &str, pod: &PodSummary) -> Vec<(&Warning, &Timestamp)> {
        let known = [&*pod.uid, ""].map(|uid| self.warnings.get(&(name.into(), uid.into())));
        known.into_iter().flatten().flatten().collect()
    }

    /// With two missing Secrets, the kubelet warns of each in turn. So the problem names both.
    fn setup(&self, name: &str, pod: &PodSummary) -> Option<Problem> {
        if pod.stage != Stage::SettingUp {
            return None;
        }
        let failures = self.warnings_of(name, pod).into_iter().filter_map(|(it, seen)| match it {
            Warning::Setup { reason, detail } => Some((*seen, *reason, detail.as_str())),
            _ => None,
        });
        let failures: Vec<_> = failures.collect();
        let &(latest, reason, _) = failures.iter().max()?;
        let present =
            failures.iter().filter(|it| it.1 == reason && latest.duration_since(it.0) < SAME_TIME);
        let detail = present.map(|it| it.2).collect::<Vec<_>>().join(", ");
        Some(Problem::Setup { reason, detail })
    }

    fn complete(&self, problem: &mut Problem, name: &str, pod: &PodSummary) {
        let mut warnings = self.warnings_of(name, pod);
        warnings.sort_by_key(|(_, seen)| std::cmp::Reverse(**seen));
        for (warning, _) in warnings {
            let may_be_killed = may_be_killed(problem, pod);
            match (&mut *problem, warning) {
                (
                    Problem::Pull { image, detail, .. },
                    Warning::Pull { image: of, detail: said },
                ) if detail.is_empty() && image == of => {
                    detail.clone_from(said);
                }
                (
                    Problem::Crash { container, failed_probe, .. },
                    Warning::Probe { container: of, probe },
                ) if may_be_killed && container.name == *of => {
                    failed_probe.get_or_insert(*probe);
                }
                _ => {}
            }
        }
    }

    fn is_partly_in_events(&self, Cause { pod, problem }: &Cause) -> bool {
        match problem {
            Problem::Setup { .. } | Problem::NotCreated { .. } => true,
            Problem::Pull { detail, reason: None, .. } => detail.is_empty(),
            _ => self.pods.get(pod).is_some_and(|pod| may_be_killed(problem, pod)),
        }
    }

    /// The controller's last refused attempt to create a pod, unless it has created one since.
    fn refusal(&self, pods: &[NamedPod<'_>], is_short: Option<bool>) -> Option<Cause> {
        let refusals = self.warnings.get(&<_>::default())?;
        let (Warning::NotCreated { detail }, &seen) = refusals.iter().max_by_key(|it| it.1)? else {
            return None;
        };
        let created = pods.iter().filter_map(|(_, pod)| pod.created).max();
        // Times have whole seconds, and a quota lets the first pods of a batch through.
        let is_present = match is_short {
            Some(is_short) => is_short && Some(seen) >= created,
            None => Some(seen) > created,
        };
        let problem = Problem::NotCreated { detail: detail.clone() };
        is_present.then_some(Cause { pod: String::new(), problem })
    }
}

/// Whether the container may have ended on the signal that the kubelet sends after a failed probe.
fn may_be_killed(problem: &Problem, pod: &PodSummary) -> bool {
    matches!(problem, Problem::Crash { container, exit: Some(exit), .. }
        if exit.kind == ExitKind::Exited
            && matches!(exit.code, 0 | 137 | 143)
            && pod.probed.contains(&container.name))
}

/// The pods of the newest template, and the others. The newest is the one that looks like the
/// workload's. Among several such, it is the one whose first pod was created last.
fn split_by_template<'a>(pods: &[NamedPod<'a>]) -> (Vec<NamedPod<'a>>, Vec<NamedPod<'a>>) {
    let mut began = HashMap::new();
    for (_, pod) in pods {
        let first = began.entry(&pod.revision).or_insert(pod.created);
        *first = pod.created.min(*first);
    }
    let age = |pod: &PodSummary| (pod.has_template, began.get(&pod.revision).copied());
    let newest = pods.iter().map(|(_, pod)| age(pod)).max();
    pods.iter().partition(|(_, pod)| Some(age(pod)) == newest)
}
