//! What a revision or a file would change, field by field.
//!
//! A [`Comparison`] has two sides. The newer side is a revision from the Component's record, or what
//! the source has now. The older side is another revision, or the cluster. Against the cluster, the
//! API server's dry run says what a write would change, so defaults and webhooks count. Nothing is
//! written, and values from Secrets are masked. A [`PullRequest`] compares two checkouts, with no
//! cluster.

pub(crate) mod checkouts;
pub(crate) mod compare;
pub(crate) mod fields;
#[doc(hidden)]
pub mod lines;
mod select;

use std::fmt;

use freshet_apply::ApiError;
use freshet_lifecycle::{COMPONENTS, ObservedComponent};
use freshet_manifest::{Location, Object};
use freshet_reason::Fault;
use freshet_render::{Inputs, RenderContext, Revision};

pub use self::checkouts::{PullRequest, ReviewedComponent};
use self::compare::{ClusterComparison, Differences, between_revisions, hook_changes};
pub use self::fields::{Change, ChangeNote, FieldChange};
use self::select::{DiffSubject, KnownRevisions, digests_of};
use crate::component::ComponentName;
use crate::component_files::ComponentFiles;
use crate::record::{DestinationError, RecordError, open_destination, open_record};
use crate::render::{ComponentError, RenderError, RenderRequest, RenderWarning, Renderer};
use crate::session::{Session, SessionError};
use crate::text::short_digest;

/// The differences that one Component would make.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Comparison {
    /// The Component.
    pub component: ComponentName,
    /// The older side.
    pub from: Side,
    /// The newer side.
    pub to: Side,
    /// The objects that differ, and the hooks that would run.
    pub changes: Vec<Change>,
    /// The objects that could not be compared.
    pub failures: Vec<NotCompared>,
    /// The digest of the newer side, if approving that digest would apply it.
    pub approvable: Option<String>,
}

/// One side of a [`Comparison`]. It is displayed as a phrase, such as `the cluster`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Side {
    /// The live objects.
    Cluster,
    /// The revision with this digest, from the Component's record.
    Revision(String),
    /// What the source has now, fetched for this comparison.
    Source,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cluster => "the cluster",
            Self::Revision(digest) => short_digest(digest),
            Self::Source => "the current content of its source",
        })
    }
}

/// An object whose dry run failed.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{object}: {fault}")]
#[non_exhaustive]
pub struct NotCompared {
    /// The object, as `Kind namespace/name`.
    pub object: String,
    /// Why the dry run failed.
    pub fault: Fault,
}

/// Why no comparison could be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DiffError {
    /// The Component could not be found.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// The live Component of the same name as one in a file could not be read.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// The Component's record could not be read.
    #[error(transparent)]
    Record(#[from] RecordError),
    /// The cluster with the Component's objects could not be opened.
    #[error(transparent)]
    Destination(#[from] DestinationError),
    /// One side could not be rendered.
    #[error(transparent)]
    Render(#[from] RenderError),
    /// The record has no revision.
    #[error("the Component has no revision yet")]
    NoRevision,
    /// The record has no revision of this name.
    #[error("{} has no revision {}; see freshet history {}", .component.name, short_digest(.revision), .component.arguments())]
    UnknownRevision {
        /// The Component.
        component: ComponentName,
        /// The name that was given.
        revision: String,
    },
}

impl From<Fault> for DiffError {
    fn from(fault: Fault) -> Self {
        Self::Render(fault.into())
    }
}

/// Compares two sides of a live Component. `from` and `to` are each a digest, its start, or a number
/// from the history.
///
/// Without `from`, the older side is the cluster. Without `to`, the newer side is the revision that
/// waits. If none waits it is the latest revision, and the comparison shows drift.
pub async fn of_component(
    session: &Session,
    renderer: &Renderer,
    name: &str,
    from: Option<&str>,
    to: Option<&str>,
    mut on_warning: impl FnMut(&RenderWarning),
) -> Result<Comparison, DiffError> {
    let object = session.get(name).await?;
    let component = ObservedComponent::new(&object);
    let mut record = open_record(session, &component).await?;
    let known = KnownRevisions::of(&component, &record);
    let DiffSubject::Revisions { from, to, runs_hooks, is_approvable } = known.select(from, to)?
    else {
        let object = Object::new(object, Location::default()).map_err(Fault::from)?;
        let request =
            RenderRequest { component: &object, near: &[], downloads: &renderer.downloads() };
        let (mut comparison, hooks) =
            Box::pin(of_spec(session, renderer, request, &mut on_warning)).await?;
        comparison.changes.extend(hooks);
        return Ok(comparison);
    };

    let secret = to.inputs.kube_config.as_ref();
    let destination = &open_destination(session, secret, &component.namespace).await?;
    let limits = &renderer.limits;
    let rendered = record.render(to, destination, limits).await?;
    let hooks = if runs_hooks { hook_changes(&rendered) } else { Vec::new() };
    let Differences { mut changes, failures } = if let Some(from) = from {
        between_revisions(record.render(from, destination, limits).await?, rendered, &component)
    } else {
        let comparison = ClusterComparison {
            home: &session.cluster,
            destination,
            component: &component,
            limits,
            turns_pruning_on: false,
            masks_changes: true,
        };
        Box::pin(comparison.run(rendered, Some(&mut record))).await
    };
    changes.extend(hooks);
    // Two revisions of one state of the source may differ in an include.
    let needs_content =
        from.is_some_and(|from| from.digest == to.digest && from.includes != to.includes);
    let side = |revision: &Revision| {
        Side::Revision(
            if needs_content { revision.content_digest() } else { revision.digest }.to_string(),
        )
    };
    Ok(Comparison {
        component: ComponentName::of(&component),
        from: from.map_or(Side::Cluster, side),
        to: side(to),
        changes,
        failures,
        approvable: is_approvable.then(|| digests_of(to).exact().into()),
    })
}

/// Compares the cluster with what each Component in `files` would apply.
pub async fn of_files(
    session: &Session,
    renderer: &Renderer,
    files: &ComponentFiles,
    mut on_warning: impl FnMut(&RenderWarning),
) -> Result<Vec<Comparison>, ComponentError<DiffError>> {
    let mut all = Vec::new();
    let downloads = &renderer.downloads();
    for (file, component) in files.components() {
        let request = RenderRequest { component, near: &files.references_near(file), downloads };
        let compared = Box::pin(of_spec(session, renderer, request, &mut on_warning)).await;
        let (mut comparison, hooks) =
            compared.map_err(|error| ComponentError::new(component, error))?;
        // With no other difference, the file is taken to be the revision in force.
        if !comparison.changes.is_empty() {
            comparison.changes.extend(hooks);
        }
        all.push(comparison);
    }
    Ok(all)
}

/// Compares the cluster with what the source of one Component has now. The hooks are returned apart,
/// because they run only if this is a new revision.
async fn of_spec(
    session: &Session,
    renderer: &Renderer,
    request: RenderRequest<'_>,
    on_warning: &mut impl FnMut(&RenderWarning),
) -> Result<(Comparison, Vec<Change>), DiffError> {
    let mut component = ObservedComponent::new(request.component.body());
    let kube_config = component.spec.as_ref().ok().and_then(|spec| spec.kube_config.as_ref());
    let secret = kube_config.map(|kube_config| &kube_config.secret_ref);
    let destination = &open_destination(session, secret, &component.namespace).await?;

    let path = COMPONENTS.object(Some(&component.namespace), &component.name);
    let live = session.client().get(&path).await?.map(|live| ObservedComponent::new(&live));
    let mut record = None;
    let mut turns_pruning_on = false;
    if let Some(live) = live.filter(|live| live.status.record_namespace.is_some()) {
        record = Some(open_record(session, &live).await?);
        turns_pruning_on = prunes(&component) && !prunes(&live);
        component.uid = live.owner().uid;
        (component.record, component.status.record) = (None, None);
    }

    let mut as_it_is = None;
    let context = if let Some(record) = &mut record {
        as_it_is = record.current_context(destination).await?.zip(record.current().cloned());
        record.render_context(destination, None)
    } else {
        let mut context = RenderContext::default();
        context.cluster = Some((destination, destination.client().clone()));
        let adopting = component.spec.as_ref().ok().filter(|spec| spec.adopt);
        context.adopts_from =
            adopting.map(|spec| spec.helm_storage_namespace(&component.namespace).into());
        context
    };
    // With no change there is no new revision, so a chart must not be shown as one.
    let context = |content, inputs: &Inputs| match as_it_is {
        Some((same, it)) if it.content_digest() == content && *it.inputs == *inputs => same,
        _ => context,
    };
    let client = Some(session.client());
    let rendered = Box::pin(renderer.render(request, client, context, on_warning)).await?;
    let hooks = hook_changes(&rendered);
    let comparison = ClusterComparison {
        home: &session.cluster,
        destination,
        component: &component,
        limits: &renderer.limits,
        turns_pruning_on,
        masks_changes: true,
    };
    let Differences { mut changes, failures } =
        Box::pin(comparison.run(rendered, record.as_mut())).await;
    if let Some(namespace) = comparison.created_namespace(&changes).await {
        changes.insert(0, namespace);
    }
    let comparison = Comparison {
        component: ComponentName::of(&component),
        from: Side::Cluster,
        to: Side::Source,
        changes,
        failures,
        approvable: None,
    };
    Ok((comparison, hooks))
}

fn prunes(component: &ObservedComponent) -> bool {
    component.spec.as_ref().is_ok_and(|spec| spec.prune.enabled)
}
