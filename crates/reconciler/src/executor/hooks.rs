//! The steps that start, check and delete hooks.

use freshet_apply::{Client, Cluster, HookState, Hooks, Owner, Policy, Redactor};
use freshet_lifecycle::{
    DeleteRequest, DestinationKey, HookCleanup, HookRequest, ObservedComponent, Outcome,
    RenderedRevision,
};
use freshet_reason::Fault;
use serde_json::Value;

use super::{Executor, namespace};

/// The log of the last failed attempt of a running hook, for when its pod is gone.
pub(super) struct AttemptLog {
    mark: String,
    restarts: i64,
    text: String,
}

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
        &mut self,
        request: HookRequest,
        component: &ObservedComponent,
    ) -> Result<Outcome, Fault> {
        let access =
            self.hook_access(&request.destination, &request.rendered.redactor, component)?;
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
        if result.is_ok() {
            self.record.set_holder(&component.uid);
            request.replaced_objects().for_each(|id| self.record.inventory.yield_to_hook(id));
        }
        Ok(Outcome::HooksPrepared(request, result))
    }

    pub(super) async fn run_hook(
        &mut self,
        request: HookRequest,
        component: &ObservedComponent,
    ) -> Result<Outcome, Fault> {
        let HookRequest { rendered, hook, mark, has_started, destination, .. } = &request;
        let access = self.hook_access(destination, &rendered.redactor, component)?;
        let hooks = access.hooks();
        let advance = hooks.advance(hook, mark, *has_started, component.timeout());
        let wanted = namespace::to_create(component, &rendered.revision)
            .filter(|_| !has_started && !request.is_for_deletion());
        let mut state =
            namespace::create_before_hook(&access.client, wanted, hook.id(), advance).await;
        let earlier = self.attempt_log.take().filter(|log| log.mark == *mark);
        let read_log = async || hooks.describe_log(hook, &secrets_of(rendered)).await;
        match &mut state {
            Ok(HookState::Failed(why)) => {
                if let Some(cause) = hooks.describe_cause(hook).await {
                    *why = format!("{why}: {cause}");
                }
                if let Some(log) = read_log().await.or(earlier.map(|log| log.text)) {
                    *why = format!("{why}. {log}");
                }
            }
            Ok(HookState::Running) => {
                let is_new = |count: &i64| earlier.as_ref().is_none_or(|it| it.restarts != *count);
                let mut later = None;
                if let Some(restarts) = hooks.failed_attempt(hook).await.filter(is_new) {
                    let log = |text| AttemptLog { mark: mark.clone(), restarts, text };
                    later = read_log().await.map(log);
                }
                self.attempt_log = later.or(earlier);
                if *has_started && let Some(cause) = hooks.describe_cause(hook).await {
                    return Ok(Outcome::HookStuck(request, cause));
                }
            }
            Ok(HookState::Succeeded) => {}
            Ok(HookState::Queued) | Err(_) => self.attempt_log = earlier,
        }
        let state = state.map_err(|failure| failure.redact_name(hook.id()).into());
        Ok(Outcome::HookChecked(request, state))
    }

    pub(super) async fn check_handover(
        &self,
        request: &DeleteRequest,
        component: &ObservedComponent,
    ) -> Result<Outcome, Fault> {
        let access = self.hook_access(&request.destination, &Redactor::default(), component)?;
        let is_known = self.barrier.may_delete(component, request.source.as_ref(), &self.wake);
        let is_taken = if is_known {
            access.hooks().check_handover(&self.record.inventory).await.ok()
        } else {
            None
        };
        Ok(Outcome::HandoverChecked(is_taken))
    }

    pub(super) async fn clean_up_hooks(
        &self,
        HookCleanup { rendered, destination, ended, to_delete, .. }: &HookCleanup,
        component: &ObservedComponent,
    ) -> Result<Outcome, Fault> {
        let access = self.hook_access(destination, &rendered.redactor, component)?;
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
        destination: &DestinationKey,
        redactor: &Redactor,
        component: &ObservedComponent,
    ) -> Result<HookAccess, Fault> {
        let destination = self.destinations.get(destination)?;
        Ok(HookAccess {
            client: destination.client(),
            owner: destination.owner(component),
            policy: component.policy(redactor.clone(), &self.context.args.protected_kinds),
            cluster: destination.cluster,
        })
    }
}

/// The Secrets among the objects and the hooks of a revision.
fn secrets_of(rendered: &RenderedRevision) -> Vec<Value> {
    let objects = rendered.bundle.as_sent().filter(|(id, _)| id.is("", "Secret"));
    let hooks = rendered.chart.all_hooks().filter(|hook| hook.object.id().is("", "Secret"));
    let objects = objects.filter_map(|(_, body)| serde_json::from_str(body).ok());
    objects.chain(hooks.map(|hook| hook.object.body().clone())).collect()
}
