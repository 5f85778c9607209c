//! Sets the annotation with which a Component names its record.

use freshet_api::RECORD_ANNOTATION;
use freshet_apply::{ApiError, Client, Owner};
use freshet_lifecycle::ObservedComponent;
use serde::de::IgnoredAny;
use serde_json::json;

/// Not the engine's manager, so that a Component that delivers this one sees no drift.
const MANAGER: &str = "freshet-record";

/// Makes the Component name the record of `owner`, or no record.
pub async fn mark_component(
    client: &Client,
    component: &ObservedComponent,
    owner: Option<&Owner>,
) -> Result<(), ApiError> {
    let annotations = json!({RECORD_ANNOTATION: owner.map(ObservedComponent::record_mark)});
    // The UID keeps the annotation off a new Component with the same name.
    let patch = json!({"metadata": {"uid": component.uid, "annotations": annotations}});
    client.merge_patch_as::<IgnoredAny>(MANAGER, &component.path(), &patch).await.map(drop)
}
