//! What people, the source and the cluster can do to a Component.

use std::time::Duration;

use freshet_api::{
    APPROVE_ANNOTATION, ROLLBACK_ANNOTATION, SKIP_DELETE_HOOKS_ANNOTATION, START_FROM_ANNOTATION,
};
use freshet_proto::Digest;
use serde_json::{Value, json};

use super::world::World;
use crate::Signal;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    /// The source has this content from now on.
    Publish(&'static str),

    /// Sets `spec.path`.
    Edit(&'static str),
    /// Changes a Secret that the spec names. It adds these words, as the path does.
    RotateSecret(&'static str),
    /// Points the spec at another source, which has this content.
    SwitchSource(&'static str),
    NeedApproval(bool),
    Pin(Option<&'static str>),
    RollBackOnFailure(bool),
    /// Follows the leader, with this `healthyFor` in seconds.
    Follow(Option<u64>),
    /// Sets a window that is open in the first minute of every two.
    Windows(bool),
    Suspend(bool),
    /// Sets `spec.timeout`, in seconds. It starts at 60.
    Timeout(u64),
    /// Sets `deletionPolicy` to `Delete`, or to `Orphan`.
    DeleteWithComponent(bool),
    /// Makes the Component a Cluster API provider.
    BeProvider,
    /// Sets `helmRelease.test`.
    Test(bool),

    /// Approves this content as `freshet approve` does, with a value that is new each time.
    Approve(&'static str),
    /// Approves this content as a tool does, with the same value each time.
    ApplyApproval(&'static str),
    /// Approves this content, and leaves it to wait for a window.
    ApproveInWindow(&'static str),
    /// The Component is in a set, which has promoted this content to it.
    Promote(Option<&'static str>),
    /// The Component joins a set, and starts from the leader.
    Join,
    /// This happens to the leader alone.
    InLeader(&'static Action),
    /// Asks for a rollback to this target, with a value that is new each time.
    RollBack(&'static str),
    RemoveAnnotations,
    Refresh,
    SkipDeleteHooks,
    /// Another Component waits to take the objects.
    AddSuccessor,
    /// Deletes the Component. Another finalizer keeps it for ever.
    Delete,

    /// Every running hook succeeds, or fails. The next timer then fires.
    EndHook(bool),
    /// Someone deletes the hooks' objects. The next timer then fires.
    DeleteHooks,
    /// Whether `slow` objects are healthy.
    Healthy(bool),
    /// Someone deletes `app`.
    Drift,
    /// What the source looks up changes. It adds these words, as the path does.
    ChangeLookup(&'static str),
    DeleteRecord,
    /// The record is deleted while no process runs.
    LoseRecord,
    /// The record loses its objects, and so is like one of the first release. A restart follows.
    AgeRecord,
    /// The record loses its copies of the source's bytes. A restart follows.
    LoseContent,
    /// The kubeconfig leads to the other of two clusters.
    MoveCluster,
    Down(Part),
    Up(Part),

    /// Lets this many seconds pass.
    Wait(u64),
    Restart,
    /// The next apply gives way to a newer revision before its first write.
    Interrupt,
    /// The process dies at the request after this many more, and starts again.
    CrashAfter(usize),
    /// The request after this many more fails.
    FailAfter(usize),
    /// The request after this many more is carried out, and its answer is lost.
    LoseAnswerAfter(usize),
}

/// Something that Freshet relies on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Origin,
    Cache,
    /// An include, without which it is not known what the source reads as.
    Include,
    /// The Secret that the spec names.
    Secret,
    /// The watch of the objects.
    Watch,
    /// Another Component, which may want the objects that this one deletes.
    Neighbour,
    Cluster,
    /// The namespace of the hooks, which is being deleted.
    Namespace,
    Dependency,
    /// A Component that depends on this one is being deleted, and has not gone.
    Dependent,
    /// A Component that depends on this one exists, and is not being deleted.
    LiveDependent,
    /// The controller that removes the finalizer of a deleted object.
    Finalizer,
    CertManager,
    /// Helm is killed whenever it runs.
    Helm,
    Record,
    /// Writes of the record alone.
    RecordWrites,
    /// The right to read the leader.
    Leader,
    /// The leader's first pass after a restart.
    LeaderCheck,
}

/// What happens to a request.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trouble {
    Crash,
    Failure,
    LostAnswer,
}

impl World {
    /// Carries out `action`, and the passes that follow from it.
    #[expect(clippy::too_many_lines, reason = "one arm for each action")]
    pub fn act(&mut self, action: Action) {
        self.promises.on_action(action);
        self.share_with_leader(action);
        let digest = |content| Digest::of(content).to_string();
        let nonce = self.component["metadata"]["resourceVersion"].clone();
        match action {
            Action::Publish(content) => self.publish(content),
            Action::Edit(path) => self.edit(&["path"], path),
            Action::RotateSecret(words) => self.secret = words,
            Action::SwitchSource(content) => {
                self.edit(
                    &["source", "http", "url"],
                    format!("https://example.com/{}", digest(content)),
                );
                self.publish(content);
            }
            Action::NeedApproval(is_on) => {
                self.edit(&["revision", "policy"], if is_on { "Approve" } else { "Follow" });
            }
            Action::Pin(content) => self.edit(&["revision", "pin"], content.map(digest)),
            Action::RollBackOnFailure(is_on) => {
                self.edit(&["revision", "rollbackOnFailure"], is_on);
            }
            Action::Follow(seconds) => {
                let follow = seconds
                    .map(|it| json!({"component": "staging", "healthyFor": format!("{it}s")}));
                self.edit(&["revision", "follow"], follow);
            }
            Action::Windows(is_on) => {
                let window = json!({"kind": "Allow", "schedule": "*/2 * * * *", "duration": "1m"});
                self.edit(&["revision", "windows"], Vec::from_iter(is_on.then_some(window)));
            }
            Action::Suspend(is_on) => self.edit(&["suspend"], is_on),
            Action::Timeout(seconds) => self.edit(&["timeout"], format!("{seconds}s")),
            Action::DeleteWithComponent(is_on) => {
                self.edit(&["deletionPolicy"], if is_on { "Delete" } else { "Orphan" });
            }
            Action::BeProvider => self.edit(&["clusterAPI"], json!({"type": "Core", "name": "a"})),
            Action::Test(is_on) => self.edit(&["helmRelease", "test"], is_on),

            Action::Approve(content) => {
                self.annotate(APPROVE_ANNOTATION, format!("{} {nonce}", digest(content)));
            }
            Action::ApplyApproval(content) => self.annotate(APPROVE_ANNOTATION, digest(content)),
            Action::ApproveInWindow(content) => {
                self.annotate(APPROVE_ANNOTATION, format!("{} {nonce} in-window", digest(content)));
            }
            Action::Promote(content) => self.promote(content),
            Action::Join => {
                self.promote(Some("nothing"));
                self.annotate(START_FROM_ANNOTATION, "staging".into());
            }
            Action::InLeader(action) => self.in_leader(*action),
            Action::RollBack(to) => self.annotate(ROLLBACK_ANNOTATION, format!("{to} {nonce}")),
            Action::RemoveAnnotations => self.metadata()["annotations"] = json!({}),
            Action::Refresh => self.signals.push(Signal::Refreshed),
            Action::SkipDeleteHooks => self.annotate(SKIP_DELETE_HOOKS_ANNOTATION, "true".into()),
            Action::AddSuccessor => self.has_successor = true,
            Action::Delete => {
                let now = self.now().timestamp;
                let since = &mut self.metadata()["deletionTimestamp"];
                if since.is_null() {
                    *since = json!(crate::observation::api_time(now));
                }
            }

            Action::EndHook(succeeds) => {
                self.cluster
                    .hooks
                    .values_mut()
                    .for_each(|hook| _ = hook.result.get_or_insert(succeeds));
                return self.wait_for_timer();
            }
            Action::DeleteHooks => {
                self.cluster.hooks.clear();
                return self.wait_for_timer();
            }
            Action::Healthy(is_healthy) => self.cluster.is_slow_healthy = is_healthy,
            Action::Drift => drop(self.cluster.objects.remove("app")),
            Action::ChangeLookup(words) => {
                self.looked_up = words;
                self.signals.push(Signal::LookupChanged);
            }
            Action::DeleteRecord => {
                self.record = None;
                self.signals.push(Signal::RecordDeleted);
            }
            Action::LoseRecord => {
                self.record = None;
                self.restart();
            }
            Action::AgeRecord => {
                self.record.iter_mut().for_each(|record| record.items.objects = None);
                self.restart();
            }
            Action::LoseContent => {
                self.record.iter_mut().for_each(|record| record.items.content.clear());
                self.restart();
            }
            Action::MoveCluster => std::mem::swap(&mut self.cluster, &mut self.other_cluster),
            Action::Down(part) => drop(self.down.insert(part)),
            Action::Up(part) => {
                if self.down.remove(&part) && part == Part::Cluster {
                    self.signals.push(Signal::Reconnected);
                }
            }

            Action::Wait(seconds) => return self.wait(Duration::from_secs(seconds)),
            Action::Restart => self.restart(),
            Action::Interrupt => return self.is_superseded = true,
            Action::CrashAfter(requests) => return self.trouble = Some((requests, Trouble::Crash)),
            Action::FailAfter(requests) => {
                return self.trouble = Some((requests, Trouble::Failure));
            }
            Action::LoseAnswerAfter(requests) => {
                return self.trouble = Some((requests, Trouble::LostAnswer));
            }
        }
        self.reconcile();
    }

    fn publish(&mut self, content: &'static str) {
        self.published.push((self.source_id(), content));
    }

    fn edit(&mut self, field: &[&str], value: impl Into<Value>) {
        let value = value.into();
        let field =
            field.iter().fold(&mut self.component["spec"], |parent, name| &mut parent[name]);
        if std::mem::replace(field, value.clone()) != value {
            let generation = &mut self.metadata()["generation"];
            *generation = (generation.as_i64().unwrap() + 1).into();
        }
    }

    fn annotate(&mut self, name: &str, value: String) {
        self.metadata()["annotations"][name] = value.into();
    }
}
