//! Which revision of its release a chart is rendered as, also when a Component adopts a release.

use freshet_manifest::{Limits, Object};
use freshet_reason::{Fault, Reason};
use serde_json::Value;

use super::adoption::LiveRelease;
use super::generated::read_live;
use crate::context::RenderContext;
use crate::release_revision::ReleaseRevision;

/// How many objects of a release are read, or named in a message.
const SAMPLE_SIZE: usize = 10;

impl ReleaseRevision {
    /// The revision that `context` asks for.
    pub(crate) fn of(context: &RenderContext<'_>) -> Self {
        Self {
            number: context.release_number.max(1),
            is_upgrade: context.is_upgrade,
            ..Self::default()
        }
    }

    /// The revision that goes on from `live`. `is_deployed` says that it has the same chart and values.
    pub(crate) fn after(live: &LiveRelease, is_deployed: bool) -> Self {
        let number = live.number.saturating_add(u32::from(!is_deployed));
        Self { number, is_upgrade: number > 1, is_adopted: true, is_deployed }
    }

    /// Helm's name for what happens, as in the hook `pre-upgrade`.
    pub(crate) fn hook_event(self, is_rollback: bool) -> &'static str {
        match self {
            Self { is_deployed: true, .. } => "adoption",
            _ if is_rollback => "rollback",
            Self { is_upgrade: true, .. } => "upgrade",
            _ => "install",
        }
    }
}

/// Helm's release `name`, if the Component adopts one.
pub async fn to_adopt(
    context: &RenderContext<'_>,
    namespace: &str,
    name: &str,
    limits: &Limits,
) -> Result<Option<LiveRelease>, Fault> {
    let (Some(own_namespace), Some((_, client))) = (&context.adopts_from, &context.cluster) else {
        return Ok(None);
    };
    LiveRelease::find(client, name, [namespace, own_namespace], limits).await.map_err(|error| {
        let reason =
            if error.code() == Some(403) { Reason::Forbidden } else { Reason::ServerError };
        Fault::new(reason, format!("cannot read the Helm release {name} to adopt it: {error}"))
    })
}

/// The warning for the objects of `live` that are neither taken over nor deleted.
pub fn left_behind(live: &LiveRelease, objects: &[Object], limits: &Limits) -> Option<String> {
    let left = live.objects_not_among(objects, limits);
    let names: Vec<_> = left.iter().take(SAMPLE_SIZE).map(ToString::to_string).collect();
    (!left.is_empty()).then(|| {
        format!(
            "deleting what only the adopted Helm release has ({} in all: {})",
            left.len(),
            names.join(", ")
        )
    })
}

/// Whether `objects` have hooks that Helm may have run already.
pub async fn may_repeat_hooks(
    objects: &[Object],
    context: &RenderContext<'_>,
    namespace: &str,
) -> bool {
    let Some((cluster, client)) = &context.cluster else { return false };
    let has = |body: &Value, annotation| body["metadata"]["annotations"][annotation].is_string();
    let (hooks, others): (Vec<_>, Vec<_>) =
        objects.iter().partition(|it| has(it.body(), "helm.sh/hook"));
    let sample = others.into_iter().filter(|it| !hooks.is_empty() && !it.id().is_crd());
    for object in sample.take(SAMPLE_SIZE) {
        let live = read_live(cluster, client, object, namespace).await;
        if live.is_ok_and(|live| has(&live, "meta.helm.sh/release-name")) {
            return true;
        }
    }
    false
}
