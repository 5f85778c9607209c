//! Adds and removes Freshet's finalizer on a Component.

use freshet_apply::{ApiError, Client};
use freshet_lifecycle::{FINALIZER, ObservedComponent};
use serde::de::IgnoredAny;
use serde_json::json;

/// Adds or removes the finalizer. It fails with a conflict if the Component has changed since it was
/// observed.
pub async fn set_finalizer(
    client: &Client,
    component: &ObservedComponent,
    is_wanted: bool,
) -> Result<(), ApiError> {
    let others = component.finalizers.iter().map(String::as_str).filter(|it| *it != FINALIZER);
    let finalizers: Vec<_> = others.chain(is_wanted.then_some(FINALIZER)).collect();
    let operation = json!({"op": "add", "path": "/metadata/finalizers", "value": finalizers});
    let version = component.resource_version.as_str().into();
    client.patch_if_unchanged::<IgnoredAny>(&component.path(), &version, operation).await.map(drop)
}
