//! What the first revision of a Component would do to a cluster.

use std::collections::BTreeSet;

use freshet_apply::{Cluster, Redactor};
use freshet_lifecycle::{DEFAULT_PROTECTED_KINDS, ObservedComponent};
use freshet_manifest::{Object, ObjectId};
use freshet_render::{ReferenceReader, RenderContext};

use super::Previewer;
use crate::diff::compare::{ClusterComparison, Differences, hook_changes};
use crate::diff::{Change, DiffError, NotCompared};
use crate::record::open_kubeconfig;
use crate::render::{FileThenCluster, RenderError, RenderRequest, RenderWarning};
use crate::spec::read_spec;

/// The result of a dry run.
pub struct Preview {
    /// The objects that would be applied.
    pub applied: BTreeSet<ObjectId>,
    /// The other objects of the source: hooks, and those that are ignored.
    pub unmanaged: BTreeSet<ObjectId>,
    /// The objects that would change, and the hooks that would run. They may have secret values.
    pub changes: Vec<Change>,
    /// Masks what is shown of `changes`.
    pub redactor: Redactor,
    /// The hooks that would replace an object of their name. Jobs and Pods are left out.
    pub replaceable_hooks: Vec<ObjectId>,
    /// The objects whose dry run failed.
    pub failures: Vec<NotCompared>,
    /// The warnings of the render.
    pub warnings: Vec<String>,
}

/// The cluster that `component` delivers to. Its kubeconfig is among `near`, or else in `home`.
pub async fn destination_of(
    home: &Cluster,
    component: &Object,
    near: &[&Object],
) -> Result<Cluster, DiffError> {
    let spec = read_spec(component).map_err(RenderError::from)?;
    let Some(reference) = spec.kube_config.map(|it| it.secret_ref) else { return Ok(home.clone()) };
    let mut references = FileThenCluster::of(component, near, Some(home.client()));
    let secret = references.secret(&reference.reference()).await?;
    Ok(open_kubeconfig(home, secret, &reference).await?)
}

impl Previewer {
    /// Fetches and renders `component`, which is in `home`, and compares it with `destination`.
    pub async fn dry_run(
        &self,
        object: &Object,
        near: &[&Object],
        [home, destination]: [&Cluster; 2],
    ) -> Result<Preview, RenderError> {
        let (spec, component) = (read_spec(object)?, &ObservedComponent::new(object.body()));
        let mut context = RenderContext::default();
        context.cluster = Some((destination, destination.client().clone()));
        context.adopts_from = Some(spec.helm_storage_namespace(&component.namespace).into());
        let request = RenderRequest { component: object, near, downloads: &self.online };
        let mut warnings = Vec::new();
        let mut warn = |warning: &RenderWarning| warnings.push(warning.text());
        let render = self.renderer.render(request, Some(home.client()), |_, _| context, &mut warn);
        let rendered = Box::pin(render).await?;
        let applied = rendered.objects.iter().map(|it| it.id().clone()).collect();
        let (hooks, unmanaged) = (hook_changes(&rendered), rendered.chart.unmanaged.clone());
        let protected: Vec<_> = DEFAULT_PROTECTED_KINDS.split(',').map(Into::into).collect();
        let policy = component.policy(Redactor::default(), &protected);
        let is_exempt =
            |id: &ObjectId| policy.protects(id) || id.is("batch", "Job") || id.is("", "Pod");
        let named =
            rendered.chart.hooks().filter(|it| !it.has_generated_name() && !is_exempt(it.id()));
        let replaceable_hooks = named.map(|it| it.id().clone()).collect();
        let (limits, redactor) = (&self.renderer.limits, rendered.redactor.clone());
        let comparison = ClusterComparison {
            home,
            destination,
            component,
            limits,
            turns_pruning_on: false,
            masks_changes: false,
        };
        let Differences { mut changes, failures } = Box::pin(comparison.run(rendered, None)).await;
        changes.extend(hooks);
        Ok(Preview { applied, unmanaged, changes, redactor, replaceable_hooks, failures, warnings })
    }
}
