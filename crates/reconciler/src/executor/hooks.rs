//! The steps that start, check and delete a chart's hooks.

use freshet_apply::{Client, Cluster, Hooks, Owner, Policy};
use freshet_lifecycle::{HookCleanup, HookRequest, ObservedComponent, Outcome, RenderedRevision};
use freshet_reason::Fault;

use super::{Executor, namespace};

/// Owns what [`Hooks`] borrows.
struct HookAccess {
    cluster: Cluster,
    client: Client,
    owner: Owner,
    policy: Policy,
}

impl HookAccess {
    fn hooks(&self) -> Hooks<'_> {
        let Self { cluster, client, owner, policy } = self;
        Hooks { cluster, client, owner, policy }
    }
}

impl Executor {
    pub(super) async fn prepare_hooks(
        &self,
        request: HookRequest,
        component: &ObservedComponent,
    ) -> Result<Outcome, Fault> {
        let access = self.hook_access(&request.rendered, component)?;
        let mut result = Ok(());
        let crds = component.chart_crds(&request.rendered.chart);
        for object in request.prerequisites().iter().filter(|it| !crds.skips(it.id())) {
            if let Err(failure) = access.hooks().create_prerequisite(object).await {
                let id = object.id();
                let reason = failure.typed_reason();
                let message = format!(
                    "cannot create {id}, which the hooks may need: {}",
                    failure.redact_name(id)
                );
                result = Err(Fault::new(reason, message));
                break;
            }
        }
        Ok(Outcome::HooksPrepared(request, result))
    }

    pub(super) async fn run_hook(
        &self,
        request: HookRequest,
        component: &ObservedComponent,
    ) -> Result<Outcome, Fault> {
        let HookRequest { rendered, hook, mark, has_started, .. } = &request;
        let access = self.hook_access(rendered, component)?;
        let hooks = access.hooks();
        let advance = hooks.advance(hook, mark, *has_started, component.timeout());
        let wanted = namespace::to_create(component, &rendered.revision).filter(|_| !has_started);
        let state = namespace::create_before_hook(&access.client, wanted, hook.id(), advance).await;
        let state = state.map_err(|failure| failure.redact_name(hook.id()).into());
        Ok(Outcome::HookChecked(request, state))
    }

    pub(super) async fn clean_up_hooks(
        &self,
        HookCleanup { rendered, ended, to_delete, .. }: &HookCleanup,
        component: &ObservedComponent,
    ) -> Result<Outcome, Fault> {
        let access = self.hook_access(rendered, component)?;
        let name = &access.owner.name;
        if let Err(failure) = access.hooks().restore_ttl(ended).await {
            let id = ended.id();
            let failure = failure.redact_name(id);
            tracing::warn!(
                component = name,
                "cannot restore ttlSecondsAfterFinished on the hook {id}: {failure}"
            );
        }
        for hook in to_delete {
            if let Err(failure) = access.hooks().remove(hook).await {
                let id = hook.id();
                let failure = failure.redact_name(id);
                tracing::warn!(component = name, "cannot delete the hook {id}: {failure}");
            }
        }
        Ok(Outcome::HooksCleanedUp)
    }

    fn hook_access(
        &self,
        rendered: &RenderedRevision,
        component: &ObservedComponent,
    ) -> Result<HookAccess, Fault> {
        let destination = self.destinations.of(&rendered.revision)?;
        Ok(HookAccess {
            client: destination.client(),
            owner: destination.owner(component),
            policy: component.policy(rendered.redactor.clone(), &self.context.args.protected_kinds),
            cluster: destination.cluster,
        })
    }
}
