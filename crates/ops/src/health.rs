//! The health of objects in files, with no cluster.
//!
//! The verdicts and their words are those of [`crate::tree`]. Where a verdict depends on a CRD or a
//! storage class, that object is looked for among the others.

use std::path::{Path, PathBuf};

use freshet_apply::{HealthPolicy, Surroundings};
use freshet_lifecycle::ObservedComponent;
use freshet_manifest::Object;

use crate::checkout::CheckoutError;
use crate::component_files::manifests_at;
use crate::tree::{ObjectHealth, TreeObject};

/// The rules of a Component cannot be used. Each entry says what is wrong with one rule.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("; "))]
pub struct InvalidRules(Vec<String>);

/// The manifests in a folder and below it, in order. Hidden files, kustomizations with their
/// patches, and the templates of charts are left out.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>, CheckoutError> {
    Ok(manifests_at(folder, None)?.into_iter().map(|(_, path)| path).collect())
}

/// The verdict on each object, in order. With `component`, its `spec.health` counts.
pub async fn judge(
    objects: &[Object],
    component: Option<&Object>,
) -> Result<Vec<TreeObject>, InvalidRules> {
    let policy_of = |component: &Object| ObservedComponent::new(component.body()).health_policy();
    let mut policy = component.map_or_else(HealthPolicy::default, policy_of);
    // The Component's status may be about other objects than these.
    policy.was_healthy = false;
    let mistakes = policy.mistakes().await;
    if !mistakes.is_empty() {
        return Err(InvalidRules(mistakes));
    }
    let mut judged = Vec::new();
    for object in objects {
        let id = object.id();
        let surroundings = Surroundings::Objects(objects);
        let judgement = policy.judge(id, object.version(), object.body(), surroundings).await;
        let (health, message) = ObjectHealth::of(judgement);
        judged.push(TreeObject {
            group: id.group.clone(),
            kind: id.kind.clone(),
            namespace: id.namespace.clone(),
            name: id.name.clone(),
            health,
            message,
        });
    }
    Ok(judged)
}
