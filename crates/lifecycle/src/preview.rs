//! What a held revision would change. It is rendered once, and compared with the revision in force.

use std::sync::Arc;

use freshet_api::{Opening, PendingRevision, RevisionStatus};
use freshet_apply::{ChangeKind, ChartCrds};
use freshet_reason::Fault;
use freshet_render::Revision;

use crate::blocker::blocker_of_render;
use crate::hold::Hold;
use crate::observation::api_time;
use crate::rendered::{RenderOutput, RenderedRevision};
use crate::select::Selection;
use crate::situation::Situation;
use crate::state::Preview;
use crate::step::Step;
use crate::timer::Setback;
use crate::window;

const MAX_NAMED_OBJECTS: usize = 20;
const MAX_NAME_CHARS: usize = 400;

/// Renders the held revision, unless its preview is up to date.
pub fn step(selection: &Selection, situation: Situation<'_>) -> Option<Step> {
    let held = selection.held.as_ref()?;
    if situation.lacks_read_set(held) {
        return situation
            .state
            .setbacks
            .of(held)
            .is_none()
            .then(|| Step::FindReadSet(held.clone()));
    }
    let base = situation.in_force().map(|rendered| &rendered.revision);
    let is_up_to_date = preview_of(held, situation).is_some_and(|preview| {
        preview.base.as_ref() == base && preview.result.as_ref().err().is_none_or(Setback::stands)
    });
    if is_up_to_date
        || changes_nothing(held, situation)
        || blocker_of_render(held, situation).is_some()
    {
        return None;
    }
    let cluster = situation.cluster_of(held)?.ok()?;
    Some(Step::Preview(situation.render_request(held, cluster)))
}

/// What the held revision would change, or why it cannot be rendered.
pub fn result(
    selection: &Selection,
    situation: Situation<'_>,
) -> Option<Result<PendingRevision, Fault>> {
    let held = selection.held.as_ref()?;
    if situation.lacks_read_set(held) {
        return Some(Err(situation.state.setbacks.of(held)?.fault.clone()));
    }
    if let Some(blocker) = blocker_of_render(held, situation) {
        return Some(Err(blocker.into_fault()));
    }
    let changes = match preview_of(held, situation) {
        _ if changes_nothing(held, situation) => Ok(PendingRevision::default()),
        preview => preview?.result.clone().map_err(|setback| setback.fault),
    };
    let RevisionStatus { digest, content_digest, commit, version, includes, .. } = held.to_status();
    let held_until = match selection.hold {
        Some(Hold::Window(opening @ Opening::At(_))) => window::time_of(opening).map(api_time),
        _ => None,
    };
    let content_digest = content_digest.filter(|content| commit.is_some() || *content != digest);
    Some(changes.map(|changes| PendingRevision {
        digest,
        content_digest,
        commit,
        version,
        includes,
        held_until,
        ..changes
    }))
}

/// A pin holds another commit, even one that reads as the current revision does.
fn changes_nothing(held: &Revision, situation: Situation<'_>) -> bool {
    let is_pinned = situation.component.revisions().pin.is_some();
    is_pinned
        && situation.stored.current().is_some_and(|it| **it == *held && it.digest != held.digest)
}

fn preview_of<'a>(held: &Revision, situation: Situation<'a>) -> Option<&'a Preview> {
    situation.state.preview.as_deref().filter(|preview| *preview.revision == *held)
}

pub fn from_render(
    revision: Arc<Revision>,
    result: Result<RenderOutput, Fault>,
    situation: Situation<'_>,
) -> Preview {
    let base = situation.in_force();
    let earlier = preview_of(&revision, situation).and_then(|it| it.result.as_ref().err());
    let result = match result {
        Ok(output) => {
            let crds = situation.component.chart_crds(&output.rendered.chart);
            Ok(summarize(&output.rendered, base.map(Arc::as_ref), &crds))
        }
        Err(fault) => Err(Setback::after(earlier, fault, situation.now)),
    };
    Preview { revision, base: base.map(|base| base.revision.clone()), result }
}

fn summarize(
    held: &RenderedRevision,
    base: Option<&RenderedRevision>,
    crds: &ChartCrds,
) -> PendingRevision {
    let mut changes = held.bundle.changes_from(base.map(|base| &base.bundle));
    let only_created: std::collections::HashSet<_> = held.bundle.only_created().collect();
    changes.retain(|(id, kind)| {
        let is_left_alone = held.chart.unmanaged.contains(id) && *kind == ChangeKind::Delete
            || only_created.contains(id) && *kind == ChangeKind::Configure;
        !(is_left_alone || crds.skips(id))
    });
    let count = |kind| changes.iter().filter(|(_, other)| *other == kind).count();
    // Hooks come first, because a hook runs whether or not it has changed.
    let hooks = held.chart.hooks().map(|hook| format!("! {}", hook.id()));
    let lines = hooks.chain(changes.iter().map(|(id, kind)| format!("{} {id}", kind.sign())));
    let shorten = |line: String| line.chars().take(MAX_NAME_CHARS).collect();
    PendingRevision {
        created: count(ChangeKind::Create),
        configured: count(ChangeKind::Configure),
        deleted: count(ChangeKind::Delete),
        hooks: held.chart.hooks().count(),
        objects: lines.take(MAX_NAMED_OBJECTS).map(shorten).collect(),
        ..PendingRevision::default()
    }
}
