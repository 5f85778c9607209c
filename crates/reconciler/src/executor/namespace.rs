//! `spec.createNamespace`: which namespace to create, and creating it for a hook.
//!
//! For the other objects, the applier creates the namespace, because only it knows when a pass
//! writes.

use freshet_apply::{Client, Failure};
use freshet_lifecycle::ObservedComponent;
use freshet_manifest::ObjectId;
use freshet_render::Revision;

/// The namespace is that of the revision. The field is not part of a revision, so it is read from
/// the present spec.
pub(super) fn to_create<'a>(
    component: &ObservedComponent,
    revision: &'a Revision,
) -> Option<&'a str> {
    let is_wanted = component.spec.as_ref().is_ok_and(|spec| spec.create_namespace);
    is_wanted.then_some(&revision.inputs.target_namespace)
}

/// Creates `namespace` if it is absent, and then runs `start`, which starts the hook `id`.
pub(super) async fn create_before_hook<T>(
    client: &Client,
    namespace: Option<&str>,
    id: &ObjectId,
    start: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let Some(namespace) = namespace else { return start.await };
    let Err(not_created) = client.ensure_namespace(namespace).await else { return start.await };
    match not_created.if_absent() {
        Some(failure) => Err(failure),
        None => start.await.map_err(|failure| not_created.explain(id, failure)),
    }
}
