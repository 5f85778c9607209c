//! Keeps a Component from delivering the old objects that other Components replace.
//!
//! The source still has those objects. Delivering them would bring them back after the takeover, and
//! would fail once the old tool is uninstalled.

use std::collections::BTreeSet;

use freshet_manifest::ObjectId;
use serde_json::json;

use super::{Delivered, ignoring, ignoring_each};
use crate::conversion::Conversion;
use crate::kind::{ARGO, OldKind, needs_old_tool};

/// The charts that install Flux or Argo CD.
const TOOL_CHARTS: [&str; 4] = ["argo-cd", "flux-instance", "flux-operator", "flux2"];

pub(super) fn leave_old_objects(
    conversions: &mut [Conversion],
    delivered: &Delivered,
    is_whole: bool,
) {
    let imported = conversions.iter().filter(|it| it.refusal.is_none()).map(|it| it.from.clone());
    let imported: BTreeSet<_> = imported.collect();
    let can_leave_all = is_whole && imported.len() == conversions.len();
    for conversion in conversions.iter_mut().filter(|it| it.refusal.is_none()) {
        let mut charts =
            conversion.components.iter().map(|it| &it["spec"]["source"]["helm"]["chart"]);
        if charts.any(|chart| TOOL_CHARTS.iter().any(|it| chart == it)) {
            conversion.note(
                "spec",
                "this installs the old tool; delete the Component before you uninstall that",
            );
        }
        // The old objects of another cluster are not the imported ones.
        let is_local = conversion.components.iter().all(|it| it["spec"]["kubeConfig"].is_null());
        let Some(own) = delivered.get(&conversion.from).filter(|_| is_local) else { continue };
        if own.iter().any(is_flux_controller) {
            conversion
                .handover
                .push(ignoring(&json!({"labelSelector": "app.kubernetes.io/part-of=flux"})));
        }
        let replaced: Vec<_> = own.iter().filter(|id| imported.contains(id)).collect();
        let is_of = |groups: &dyn Fn(&str) -> bool| {
            let is_imported = imported.iter().any(|id| groups(&id.group));
            can_leave_all
                && is_imported
                && own.iter().any(|id| needs_old_tool(id) && groups(&id.group))
        };
        let (has_flux, has_argo) =
            (is_of(&|it| it.ends_with(".fluxcd.io")), is_of(&|it| it == ARGO));
        let handover = &mut conversion.handover;
        handover.extend(has_flux.then(|| ignoring(&json!({"group": r".*\.fluxcd\.io"}))));
        let kinds = "Application|ApplicationSet|AppProject";
        handover.extend(has_argo.then(|| ignoring(&json!({"group": ARGO, "kind": kinds}))));
        let others = replaced.iter().copied().filter(|id| !can_leave_all || !needs_old_tool(id));
        handover.extend(ignoring_each(&others.collect::<Vec<_>>()));

        let lost =
            own.iter().filter(|id| can_leave_all && needs_old_tool(id) && is_unconverted(id));
        let lost: BTreeSet<_> = lost.map(|id| &*id.kind).collect();
        if !lost.is_empty() && (has_flux || has_argo) {
            let kinds = Vec::from_iter(lost).join(", ");
            conversion.note("spec", format!("not carried over: the objects of the kinds {kinds}"));
        }
        if !replaced.is_empty() {
            conversion.note("spec", STALE_SOURCE);
        }
    }
}

/// The note for a Component whose source has old objects.
pub const STALE_SOURCE: &str = "the Component leaves out the old objects that its source has, so a change \
    to those has no effect. freshet import -f FOLDER --write puts Components in their place";

fn is_flux_controller(id: &ObjectId) -> bool {
    id.is("apps", "Deployment") && id.name == "source-controller"
}

/// Whether no Component has the settings of an object of this kind.
fn is_unconverted(id: &ObjectId) -> bool {
    id.group != ARGO && OldKind::of(id).is_none() && !id.group.starts_with("source.")
}
