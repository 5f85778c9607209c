//! Makes the plan that a person reads before an action.

use std::time::Duration;

use freshet_api::{HeldPrune, REFRESH_ANNOTATION};
use freshet_record::RecordReader;
use jiff::Timestamp;
use serde::Deserialize;

use super::command::CommandFlags;
use super::effects::{self, Effects};
use super::{Action, ActionError, Actor, component_of, object_of, prepare_approval, seal};
use crate::approve::ApproveError;
use crate::component::{ComponentName, has_local_source, refuse_if_suspended};
use crate::inspect::ObjectRef;
use crate::overview::fingerprint;
use crate::session::Named;

/// What an action will do, and how to take it.
#[derive(Debug)]
pub struct Plan {
    /// The action with every default filled in, so that it cannot come to mean something else.
    pub action: Action,
    /// What the action will do.
    pub effects: Effects,
    /// The command that does the same.
    pub command: String,
    /// The Component's [`Summary::fingerprint`](crate::overview::Summary::fingerprint).
    pub fingerprint: String,
    /// Stands for all that the plan rests on. [`Actor::perform`] takes it.
    pub seal: String,
}

impl Actor {
    /// Says what `action` would do now. Writes nothing.
    pub async fn plan(
        &self,
        name: &ComponentName,
        mut action: Action,
    ) -> Result<Plan, ActionError> {
        let named = self.session.get_named(&name.to_string()).await?;
        let object = object_of(&named);
        let mut sealed_record = None;
        let command = |verb: &str, more: &[&str]| {
            self.flags.command(&[&[verb, &name.name, "-n", &name.namespace], more].concat())
        };
        let (effects, command) = match &mut action {
            Action::Approve { in_window } => {
                sealed_record = self.record_of(&named).await?;
                let component = component_of(&named)?;
                let approval = prepare_approval(component.clone(), *in_window)?;
                *in_window = approval.in_window;
                let mut effects = effects::of_approval(&component, &approval);
                effects.warnings.extend(
                    sealed_record.as_ref().and_then(|it| effects::republication(&component, it)),
                );
                let digest = approval.exact_digest();
                let words = [&*digest].into_iter().chain(in_window.then_some("--in-window"));
                (effects, command("approve", &words.collect::<Vec<_>>()))
            }
            Action::ApproveDeletions => {
                let held = HeldPrune::deserialize(&object["status"]["heldPrune"]);
                let held = held.map_err(|_| ApproveError::NoDeletionsWait(name.to_string()))?;
                let effects = match &named {
                    Named::Component(_) => effects::of_deletions(&component_of(&named)?, &held)?,
                    Named::Set(set) => effects::of_member_deletions(
                        set,
                        &self.session.members_of(set).await?,
                        &held,
                    ),
                };
                (effects, command("approve", &["--prune", &held.id]))
            }
            Action::RollBack(to) => {
                let component = component_of(&named)?;
                refuse_if_suspended(&component)?;
                if let Some(record) = &self.record_of(&named).await? {
                    *to = Some(rollback_target(record, *to)?);
                }
                let number = to.map(|number| number.to_string());
                let words: Vec<_> = number.iter().flat_map(|number| ["--to", number]).collect();
                (effects::of_rollback(&component, *to)?, command("rollback", &words))
            }
            Action::Invalidate => {
                // Only with `--wait` does the command have a source in the cluster read again.
                let is_local = component_of(&named).is_ok_and(|it| has_local_source(&it));
                let cache = self.flags.cache.iter().map(String::as_str).filter(|_| !is_local);
                let words: Vec<_> = cache.chain(is_local.then_some("--wait")).collect();
                (effects::of_invalidation(is_local), command("invalidate", &words))
            }
            Action::RetryHook => {
                refuse_if_suspended(&component_of(&named)?)?;
                let token = format!("{REFRESH_ANNOTATION}={}", Timestamp::now().as_second());
                let words = [
                    "annotate",
                    "--overwrite",
                    "component",
                    &name.name,
                    "-n",
                    &name.namespace,
                    &token,
                ];
                (effects::of_retry(), self.flags.command_of("kubectl", &words))
            }
            Action::Suspend => (effects::of_suspension(&named, true), command("suspend", &[])),
            Action::Resume => (effects::of_suspension(&named, false), command("resume", &[])),
            Action::Pause(object, duration) => self.plan_pause(name, object, *duration).await?,
        };
        let fingerprint = fingerprint(object);
        let seal = seal(&fingerprint, sealed_record.as_ref());
        Ok(Plan { action, effects, command, fingerprint, seal })
    }

    async fn plan_pause(
        &self,
        name: &ComponentName,
        object: &ObjectRef,
        duration: Option<Duration>,
    ) -> Result<(Effects, String), ActionError> {
        let destination = self.inspect_owner(name, object).await?.cluster;
        let kind = format!("{}.{}", object.kind.to_lowercase(), object.group());
        let target = format!("{}/{}", kind.trim_end_matches('.'), object.name);
        let time = duration.map(|it| humantime::format_duration(it).to_string());
        let mut words = vec!["pause", &target];
        words.extend(object.namespace.iter().flat_map(|namespace| ["-n", namespace]));
        words.extend(time.as_ref().map_or(vec!["--end"], |time| vec!["--for", time]));

        let mut effects = effects::of_pause(object, time.as_deref());
        if destination.shares_connections_with(&self.session.cluster) {
            return Ok((effects, self.flags.command(&words)));
        }
        effects.sentences.push(format!(
            "The object is in the cluster at {}, so the command needs a kubeconfig for that cluster.",
            destination.url()
        ));
        Ok((effects, CommandFlags::default().command(&words)))
    }
}

fn rollback_target(record: &RecordReader, asked: Option<i64>) -> Result<i64, ActionError> {
    let number = asked.or(record.previous()).ok_or(ActionError::NoEarlierRevision)?;
    match record.past(number) {
        None => Err(ActionError::NoEarlierRevision),
        target if target == record.current() => Err(ActionError::IsCurrent(number)),
        Some(_) => Ok(number),
    }
}
