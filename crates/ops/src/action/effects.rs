//! What an action will do, in sentences. No I/O.

use freshet_api::{HeldPrune, HistoryEntry, PRUNED, SET_LABEL};
use freshet_apply::ChangeKind;
use freshet_lifecycle::{ObservedComponent, exact_version};
use freshet_record::RecordReader;
use serde_json::Value;

use super::{ActionError, object_of};
use crate::approve::{Approval, ApprovalEffect, WindowEffect};
use crate::component::{is_rolled_back_revision_waiting, latest_number, refuse_if_suspended};
use crate::diff::Comparison;
use crate::inspect::ObjectRef;
use crate::session::Named;
use crate::status::SetReport;
use crate::text::{short_digest, without_advice};

/// What an action will do.
#[derive(Debug, Default)]
pub struct Effects {
    /// The action in a few words, such as `Roll back to revision 3`.
    pub title: String,
    /// What will happen.
    pub sentences: Vec<String>,
    /// What a person may not expect.
    pub warnings: Vec<String>,
    /// The objects that the status names as affected. A [`Self::preview`] says more.
    pub objects: Vec<String>,
    /// The comparison with the cluster that shows what will be written.
    pub preview: Option<Preview>,
    /// Whether the action would pass a window, and could keep to the windows instead.
    pub passes_windows: bool,
}

/// Which comparison with the cluster shows what an action will write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Preview {
    /// The revision to compare, as `freshet diff --to` takes it.
    pub revision: String,
    /// The number of held deletions, if the action is only about those.
    deletions: Option<i64>,
}

impl Preview {
    /// The part of `comparison` that the action will write. `None` if the comparison cannot tell that,
    /// as when the reconciler must delete a protected CRD to replace it.
    pub fn narrow(&self, mut comparison: Comparison) -> Option<Comparison> {
        let Some(held) = self.deletions else { return Some(comparison) };
        let is_crd = |object: &str| object.starts_with("CustomResourceDefinition ");
        comparison.failures.clear();
        comparison.changes.retain(|change| change.verb == ChangeKind::Delete);
        let has_kept_crd =
            comparison.changes.iter().any(|it| it.note.is_some() && is_crd(&it.object));
        comparison.changes.retain(|change| change.note.is_none());
        (i64::try_from(comparison.changes.len()) == Ok(held) && !has_kept_crd).then_some(comparison)
    }
}

fn titled(title: impl Into<String>, effect: impl Into<String>) -> Effects {
    Effects { title: title.into(), sentences: vec![effect.into()], ..Effects::default() }
}

fn named_revision(digest: &str, version: Option<&String>) -> String {
    let digest = short_digest(digest);
    version.map_or(digest.into(), |version| format!("{version} ({digest})"))
}

pub fn of_approval(component: &ObservedComponent, approval: &Approval) -> Effects {
    let title = format!("Approve {}", short_digest(&approval.digest));
    let ApprovalEffect::Releases(pending) = &approval.effect else {
        let effect =
            "The Component's record is lost. Freshet will apply the source without the record.";
        let warning = "Passwords that a chart generates may change, and the history begins again.";
        return Effects { warnings: vec![warning.into()], ..titled(title, effect) };
    };
    let revision = named_revision(&pending.digest, pending.version.as_ref());
    let changes = pending.describe_changes();
    let mut effects = titled(title, format!("Freshet will apply {revision}. It will {changes}."));
    effects.objects.clone_from(&pending.objects);
    effects.preview = Some(Preview { revision: approval.exact_digest(), deletions: None });
    if let Some(commit) = &pending.commit {
        effects.sentences.push(format!("The commit is {}: {}", commit.short_id(), commit.subject));
    }
    if let Some(content) = pending.content_digest.as_ref().filter(|it| **it != pending.digest) {
        effects.sentences.push(format!(
            "The approval names {}, the digest of the files that this Component reads.",
            short_digest(content)
        ));
    }
    if is_rolled_back_revision_waiting(component) {
        let warning = "This is the revision that was rolled back. Approving it ends the rollback.";
        effects.warnings.push(warning.into());
    }
    if approval.awaits_promotion {
        effects.sentences.push("The revision will still await promotion.".into());
    }
    if matches!(approval.window, Some(WindowEffect::Kept { .. })) {
        effects.title += " for the next window";
    }
    match approval.window {
        Some(WindowEffect::Kept { opens: Some(time) }) => {
            effects
                .sentences
                .push(format!("The revision will wait for the window that opens at {time:.0}."));
        }
        Some(WindowEffect::Kept { opens: None }) => {
            effects.sentences.push("The revision will begin only within a window.".into());
        }
        Some(WindowEffect::LetThrough) => {
            effects.title += " outside the window";
            effects
                .warnings
                .push("No window is open. The revision will begin now all the same.".into());
        }
        Some(WindowEffect::Ignored) => {
            effects.passes_windows = true;
            effects.warnings.push("The revision will begin even if no window is open.".into());
        }
        None => {}
    }
    effects
}

/// A warning, if the waiting revision has other bytes than the present one under the same version.
pub fn republication(component: &ObservedComponent, record: &RecordReader) -> Option<String> {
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

pub fn of_member_deletions(set: &Value, members: &[Value], held: &HeldPrune) -> Effects {
    let with_outcome = |name: String| {
        let member = members.iter().find(|it| it["metadata"]["name"] == *name);
        match member.map(|it| it["spec"]["deletionPolicy"] == "Delete") {
            Some(true) => format!("{name}: its objects are deleted too"),
            Some(false) => format!("{name}: its objects stay in the cluster"),
            None => name,
        }
    };
    let objects = SetReport::of(set, &[]).left_over.into_iter().map(with_outcome).collect();
    let title = format!("Approve {}", deletions(held.objects));
    Effects {
        objects,
        ..titled(title, "Freshet will delete these members, whose entries are gone.")
    }
}

pub fn of_deletions(
    component: &ObservedComponent,
    held: &HeldPrune,
) -> Result<Effects, ActionError> {
    let title = format!("Approve {}", deletions(held.objects));
    refuse_if_suspended(component)?;
    let mut effects = titled(title, "Freshet will delete these objects from the cluster.");
    effects
        .warnings
        .push("A rollback can create the objects again, but not the data that they held.".into());
    if let Some(pruned) = component.status.condition(PRUNED) {
        effects.sentences.push(format!("Why they are held: {}.", without_advice(&pruned.message)));
        let named = pruned.message.split_once("Objects to delete: ").map_or("", |(_, list)| list);
        effects.objects.extend(named.split("; ").map(Into::into));
    }
    let revision = latest_number(component).to_string();
    effects.preview = Some(Preview { revision, deletions: Some(held.objects) });
    Ok(effects)
}

/// `to` is `None` if only the reconciler can tell which revision is the previous one.
pub fn of_rollback(component: &ObservedComponent, to: Option<i64>) -> Result<Effects, ActionError> {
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
    let mut effects = titled(
        title,
        format!("Freshet will restore {target}, with the values and patches that it had."),
    );
    if component.spec.as_ref().is_ok_and(|spec| spec.prune.enabled) {
        effects.sentences.push("The objects that it does not have are pruned as usual.".into());
    }
    let or_approval = if component.revisions().pin.is_none() {
        ", or you approve the source's revision"
    } else {
        ""
    };
    effects
        .sentences
        .push(format!("The rollback lasts until the source or the spec changes{or_approval}."));
    if to.is_some() && !entry.healthy {
        effects.warnings.push("That revision was never healthy.".into());
    }
    effects.preview = to.map(|it| Preview { revision: it.to_string(), deletions: None });
    Ok(effects)
}

pub fn of_invalidation(is_local: bool) -> Effects {
    let effect = if is_local {
        "Freshet will read the source again now."
    } else {
        "Freshet will download the source again now, even if its version and its ETag have not changed."
    };
    let mut effects = titled("Invalidate", effect);
    effects.sentences.push(
        "New content is applied as usual, so an approval or a window still holds it back.".into(),
    );
    effects
}

pub fn of_retry() -> Effects {
    let effect = "Freshet will fetch the source again, and run the hook or the test that has failed once more.";
    titled("Run the hook again", effect)
}

pub fn of_suspension(named: &Named, suspend: bool) -> Effects {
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
    let mut effects = titled(if suspend { "Suspend" } else { "Resume" }, effect);
    effects.warnings.extend(owner_warning(object_of(named)));
    effects
}

/// Whatever delivers a Component may put its `spec.suspend` back.
fn owner_warning(object: &Value) -> Option<String> {
    let set =
        object["metadata"]["labels"][SET_LABEL].as_str().map(|it| format!("The ComponentSet {it}"));
    let owner =
        set.or(freshet_apply::Owner::of(object).map(|it| format!("The Component {}", it.name)))?;
    Some(format!("{owner} writes this spec. If it sets spec.suspend, change that field there."))
}

/// `time` is `None` for the end of a pause.
pub fn of_pause(object: &ObjectRef, time: Option<&str>) -> Effects {
    let object = format!("{} {}", object.kind, object.name);
    let Some(time) = time else {
        return titled(
            "End the pause",
            format!("Freshet will revert manual changes to {object} now."),
        );
    };
    let effect = format!(
        "For {time}, Freshet will not apply, repair or prune {object}, so a manual change stays. \
         After that, Freshet reverts manual changes."
    );
    titled(format!("Pause for {time}"), effect)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixture::{component, history_entry};

    #[test]
    fn a_rollback_goes_only_to_an_earlier_revision_of_the_history() {
        let history = [history_entry(3, 'c', "Applied"), history_entry(2, 'b', "Failed")];
        let component = component(&json!({}), &json!({"history": history}));
        let plan = of_rollback(&component, Some(2)).unwrap();
        assert!(plan.sentences[0].contains("restore sha256:bbbbbbbbbbbb,"), "{plan:?}");
        assert_eq!(plan.warnings, ["That revision was never healthy."]);
        assert_eq!(plan.preview.unwrap().revision, "2");
        for number in [1, 3] {
            let refusal = of_rollback(&component, Some(number));
            assert!(matches!(refusal, Err(ActionError::NoEarlierRevision)), "{number}");
        }
    }
}
