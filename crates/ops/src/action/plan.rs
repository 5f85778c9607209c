//! What an action will do, in sentences, and the command that does the same.

use std::time::Duration;

use freshet_api::{HeldPrune, HistoryEntry, PRUNED, SET_LABEL};
use freshet_lifecycle::{ObservedComponent, exact_version};
use freshet_record::RecordReader;
use serde::Deserialize;
use serde_json::Value;

use super::{Action, ActionError, Actor, component_of, foresee_approval, object_of};
use crate::approve::{Approval, ApprovalEffect, ApproveError, WindowEffect};
use crate::component::{ComponentName, has_local_source, latest_number, refuse_if_suspended};
use crate::inspect::ObjectRef;
use crate::overview::fingerprint;
use crate::record::open_record;
use crate::session::Named;
use crate::status::SetReport;
use crate::text::{short_digest, without_advice};

/// The flags that the user gave, each a word of a command line.
#[derive(Debug, Clone, Default)]
pub struct CommandFlags {
    /// Those that choose the cluster.
    pub cluster: Vec<String>,
    /// Those that say where the cache is.
    pub cache: Vec<String>,
}

/// What an action will do.
#[derive(Debug, Default)]
pub struct Plan {
    /// The action in a few words, such as `Roll back to revision 3`.
    pub title: String,
    /// What will happen, in sentences.
    pub effects: Vec<String>,
    /// What a person may not expect.
    pub warnings: Vec<String>,
    /// The objects that the status names as affected. A [`Self::preview`] says more.
    pub objects: Vec<String>,
    /// The comparison with the cluster that shows what will be written.
    pub preview: Option<Preview>,
    /// Whether the action would pass a window, and could keep to the windows instead.
    pub passes_windows: bool,
    /// The command that does the same, quoted for a POSIX shell.
    pub command: String,
    /// What [`Actor::perform`] takes as `seen`.
    pub fingerprint: String,
}

/// Which comparison with the cluster shows what an action will write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Preview {
    /// The revision to compare, as `freshet diff --to` takes it.
    pub revision: String,
    /// Whether only the deletions belong to the action.
    pub only_deletions: bool,
}

impl Actor {
    /// Says what `action` would do now. Writes nothing.
    pub async fn plan(&self, name: &ComponentName, action: &Action) -> Result<Plan, ActionError> {
        let named = self.session.get_named(&name.to_string()).await?;
        let command = |verb: &str, more: &[&str]| {
            self.command(&[&[verb, &name.name, "-n", &name.namespace], more].concat())
        };
        let plan = match action {
            Action::Approve { in_window } => {
                let component = component_of(&named)?;
                let approval = foresee_approval(component.clone(), *in_window)?;
                let digest = approval.exact_digest();
                let words = [&*digest].into_iter().chain(in_window.then_some("--in-window"));
                let mut plan = of_approval(&approval);
                let record = self.record_if_readable(&component).await;
                plan.warnings.extend(record.and_then(|record| republication(&component, &record)));
                Plan { command: command("approve", &words.collect::<Vec<_>>()), ..plan }
            }
            Action::ApproveDeletions => {
                let held = HeldPrune::deserialize(&object_of(&named)["status"]["heldPrune"]);
                let held = held.map_err(|_| ApproveError::NoDeletionsWait(name.to_string()))?;
                Plan {
                    command: command("approve", &["--prune", &held.id]),
                    ..of_deletions(&named, &held)?
                }
            }
            Action::RollBack(to) => {
                let component = component_of(&named)?;
                refuse_if_suspended(&component)?;
                let record =
                    if to.is_none() { self.record_if_readable(&component).await } else { None };
                let previous = record.map(|it| it.previous().ok_or(ActionError::NoEarlierRevision));
                let to = to.or(previous.transpose()?);
                let number = to.map(|number| number.to_string());
                let words: Vec<_> = number.iter().flat_map(|number| ["--to", number]).collect();
                Plan { command: command("rollback", &words), ..of_rollback(&component, to)? }
            }
            Action::Invalidate => {
                // Only with this flag does the command have a source in the cluster read again.
                let is_local = component_of(&named).is_ok_and(|it| has_local_source(&it));
                let cache = self.flags.cache.iter().map(String::as_str).filter(|_| !is_local);
                let words: Vec<_> = cache.chain(is_local.then_some("--wait")).collect();
                Plan { command: command("invalidate", &words), ..of_invalidation(is_local) }
            }
            Action::Suspend => {
                Plan { command: command("suspend", &[]), ..of_suspension(&named, true) }
            }
            Action::Resume => {
                Plan { command: command("resume", &[]), ..of_suspension(&named, false) }
            }
            Action::Pause(object, duration) => self.plan_pause(name, object, *duration).await?,
        };
        Ok(Plan { fingerprint: fingerprint(object_of(&named)), ..plan })
    }

    /// A `freshet` command with these words, for the user's cluster.
    pub fn command(&self, words: &[&str]) -> String {
        command(words.iter().copied().chain(self.flags.cluster.iter().map(String::as_str)))
    }

    /// A user may have the right to act on a Component, and not to read its record.
    async fn record_if_readable(&self, component: &ObservedComponent) -> Option<RecordReader> {
        Box::pin(open_record(&self.session, component)).await.ok()
    }

    async fn plan_pause(
        &self,
        name: &ComponentName,
        object: &ObjectRef,
        duration: Option<Duration>,
    ) -> Result<Plan, ActionError> {
        let destination = self.inspect_owner(name, object).await?.cluster;
        let kind = format!("{}.{}", object.kind.to_lowercase(), object.group());
        let target = format!("{}/{}", kind.trim_end_matches('.'), object.name);
        let time = duration.map(|it| humantime::format_duration(it).to_string());
        let mut words = vec!["pause", &target];
        words.extend(object.namespace.iter().flat_map(|namespace| ["-n", namespace]));
        words.extend(time.as_ref().map_or(vec!["--end"], |time| vec!["--for", time]));

        let object = format!("{} {}", object.kind, object.name);
        let mut plan = match &time {
            Some(time) => titled(
                format!("Pause for {time}"),
                format!(
                    "For {time}, Freshet will not apply, repair or prune {object}, so a manual change \
                     stays. After that, Freshet reverts manual changes."
                ),
            ),
            None => titled(
                "End the pause",
                format!("Freshet will revert manual changes to {object} now."),
            ),
        };
        if destination.shares_connections_with(&self.session.cluster) {
            plan.command = self.command(&words);
        } else {
            plan.command = command(words.into_iter());
            plan.effects.push(format!(
                "The object is in the cluster at {}, so the command needs a kubeconfig for that cluster.",
                destination.url()
            ));
        }
        Ok(plan)
    }
}

fn command<'a>(words: impl Iterator<Item = &'a str>) -> String {
    // Only a NUL cannot be quoted, and no name or flag has one.
    shlex::try_join(["freshet"].into_iter().chain(words)).unwrap_or_default()
}

fn titled(title: impl Into<String>, effect: impl Into<String>) -> Plan {
    Plan { title: title.into(), effects: vec![effect.into()], ..Plan::default() }
}

fn named_revision(digest: &str, version: Option<&String>) -> String {
    let digest = short_digest(digest);
    version.map_or(digest.into(), |version| format!("{version} ({digest})"))
}

fn of_approval(approval: &Approval) -> Plan {
    let title = format!("Approve {}", short_digest(&approval.digest));
    let ApprovalEffect::Releases(pending) = &approval.effect else {
        let effect =
            "The Component's record is lost. Freshet will apply the source without the record.";
        let warning = "Passwords that a chart generates may change, and the history begins again.";
        return Plan { warnings: vec![warning.into()], ..titled(title, effect) };
    };
    let revision = named_revision(&pending.digest, pending.version.as_ref());
    let changes = pending.describe_changes();
    let mut plan = titled(title, format!("Freshet will apply {revision}. It will {changes}."));
    plan.objects.clone_from(&pending.objects);
    plan.preview = Some(Preview { revision: approval.exact_digest(), only_deletions: false });
    if let Some(commit) = &pending.commit {
        plan.effects.push(format!("The commit is {}: {}", commit.short_id(), commit.subject));
    }
    if let Some(content) = pending.content_digest.as_ref().filter(|it| **it != pending.digest) {
        plan.effects.push(format!(
            "The approval names {}, the digest of the files that this Component reads.",
            short_digest(content)
        ));
    }
    if approval.awaits_promotion {
        plan.effects.push("The revision will still await promotion.".into());
    }
    match approval.window {
        Some(WindowEffect::Kept { opens: Some(time) }) => {
            plan.effects
                .push(format!("The revision will wait for the window that opens at {time:.0}."));
        }
        Some(WindowEffect::Kept { opens: None }) => {
            plan.effects.push("The revision will begin only within a window.".into());
        }
        Some(WindowEffect::LetThrough | WindowEffect::Ignored) => {
            plan.passes_windows = true;
            plan.warnings.push("The revision will begin now, even if no window is open.".into());
        }
        None => {}
    }
    plan
}

/// A warning, if the waiting revision has other bytes than the present one under the same version.
fn republication(component: &ObservedComponent, record: &RecordReader) -> Option<String> {
    let source = &component.spec.as_ref().ok()?.source;
    let (before, waiting) = record.current().zip(record.pending())?;
    let version = exact_version(source, &waiting.version)?;
    let is_same_version =
        (&before.source_id, &before.version) == (&waiting.source_id, &waiting.version);
    (is_same_version && before.digest != waiting.digest).then(|| {
        format!("{version} was republished: its bytes have changed, and its version has not.")
    })
}

/// Such as `2 deletions`.
pub fn deletions(count: i64) -> String {
    format!("{count} deletion{}", if count == 1 { "" } else { "s" })
}

fn of_deletions(named: &Named, held: &HeldPrune) -> Result<Plan, ActionError> {
    let title = format!("Approve {}", deletions(held.objects));
    if let Named::Set(set) = named {
        let effect = "Freshet will delete the members whose entries are gone. Each member's \
            deletionPolicy says whether its objects are deleted too.";
        return Ok(Plan { objects: SetReport::of(set, &[]).left_over, ..titled(title, effect) });
    }
    let component = component_of(named)?;
    refuse_if_suspended(&component)?;
    let mut plan = titled(title, "Freshet will delete these objects from the cluster.");
    plan.warnings
        .push("A rollback can create the objects again, but not the data that they held.".into());
    if let Some(held) = component.status.condition(PRUNED) {
        plan.effects.push(format!("They are held because {}.", without_advice(&held.message)));
        plan.objects.push(held.message.clone());
    }
    let revision = latest_number(&component).to_string();
    plan.preview = Some(Preview { revision, only_deletions: true });
    Ok(plan)
}

/// `to` is `None` if only the reconciler can tell which revision is the previous one.
fn of_rollback(component: &ObservedComponent, to: Option<i64>) -> Result<Plan, ActionError> {
    let mut earlier = component.status.history.iter().skip(1);
    let entry: &HistoryEntry = earlier
        .find(|entry| to.is_none_or(|number| entry.revision == number))
        .ok_or(ActionError::NoEarlierRevision)?;
    let (title, target) = match to {
        Some(number) => (
            format!("Roll back to revision {number}"),
            named_revision(&entry.digest, entry.version.as_ref()),
        ),
        None => ("Roll back".into(), "the last revision that was applied before this one".into()),
    };
    let effect = format!(
        "Freshet will restore {target}, with the values and patches that it had, and prune the \
         objects that it does not have."
    );
    let mut plan = titled(title, effect);
    plan.effects.push("The rollback lasts until the source or the spec changes.".into());
    if to.is_some() && !entry.healthy {
        plan.warnings.push("That revision was never healthy.".into());
    }
    plan.preview = to.map(|it| Preview { revision: it.to_string(), only_deletions: false });
    Ok(plan)
}

fn of_invalidation(is_local: bool) -> Plan {
    let effect = if is_local {
        "Freshet will read the source again now."
    } else {
        "Freshet will download the source again now, even if its version and its ETag have not changed."
    };
    let mut plan = titled("Invalidate", effect);
    plan.effects.push(
        "New content is applied as usual, so an approval or a window still holds it back.".into(),
    );
    plan
}

fn of_suspension(named: &Named, suspend: bool) -> Plan {
    let effect = match (named, suspend) {
        (Named::Component(_), true) => {
            "Freshet will not apply, repair or prune any object of this Component until you resume it. \
             The objects stay as they are."
        }
        (Named::Component(_), false) => {
            "Freshet will apply what the source has now, revert manual changes, and prune."
        }
        (Named::Set(_), true) => {
            "Freshet will not create, change or delete any member until you resume the set. The members \
             still repair drift, and those of the first wave still follow their sources."
        }
        (Named::Set(_), false) => "Freshet will go on with the rollout, wave by wave.",
    };
    let mut plan = titled(if suspend { "Suspend" } else { "Resume" }, effect);
    plan.warnings.extend(owner_warning(object_of(named)));
    plan
}

/// Whatever delivers a Component may put its `spec.suspend` back.
fn owner_warning(object: &Value) -> Option<String> {
    let set =
        object["metadata"]["labels"][SET_LABEL].as_str().map(|it| format!("The ComponentSet {it}"));
    let owner =
        set.or(freshet_apply::Owner::of(object).map(|it| format!("The Component {}", it.name)))?;
    Some(format!("{owner} writes this spec. If it sets spec.suspend, change that field there."))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixture::{component, history_entry};

    #[test]
    fn a_name_stays_one_word_of_a_command() {
        let words = ["pause", "clusterrole/a b; $(c)", "--for", "1h"];
        assert_eq!(command(words.into_iter()), "freshet pause 'clusterrole/a b; $(c)' --for 1h");
    }

    #[test]
    fn a_rollback_goes_only_to_an_earlier_revision_of_the_history() {
        let history = [history_entry(3, 'c', "Applied"), history_entry(2, 'b', "Failed")];
        let component = component(&json!({}), &json!({"history": history}));
        let plan = of_rollback(&component, Some(2)).unwrap();
        assert!(plan.effects[0].contains("restore sha256:bbbbbbbbbbbb,"), "{plan:?}");
        assert_eq!(plan.warnings, ["That revision was never healthy."]);
        assert_eq!(plan.preview.unwrap().revision, "2");
        for number in [1, 3] {
            let refusal = of_rollback(&component, Some(number));
            assert!(matches!(refusal, Err(ActionError::NoEarlierRevision)), "{number}");
        }
    }
}
