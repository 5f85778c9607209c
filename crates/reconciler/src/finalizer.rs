//! The finalizer that `deletionPolicy: Delete` needs, and `Orphan` does not.

use freshet_apply::{ApiError, Client};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::component::Observed;

const FINALIZER: &str = "freshet.dev/delete-objects";

pub fn is_set(component: &Observed) -> bool {
    component.finalizers.iter().any(|finalizer| finalizer == FINALIZER)
}

pub async fn set(client: &Client, component: &Observed, wanted: bool) -> Result<(), ApiError> {
    let others =
        component.finalizers.iter().map(String::as_str).filter(|finalizer| *finalizer != FINALIZER);
    let finalizers: Vec<_> = others.chain(wanted.then_some(FINALIZER)).collect();
    let operation = json!({"op": "add", "path": "/metadata/finalizers", "value": finalizers});
    let version = component.resource_version.as_str().into();
    client.patch_exactly::<IgnoredAny>(&component.path(), &version, operation).await.map(drop)
}
