//! The hooks of a Component, which are not in its inventory.
//!
//! They are shown only while one runs or has failed. A pre-hook comes from a revision that the record
//! does not have yet, so what to mask in it is read from the Secrets that the spec names.

use freshet_apply::Redactor;
use freshet_render::gather_inputs;
use serde_json::Value;

use super::Inspection;
use crate::component::is_at_hook;
use crate::render::FileThenCluster;

impl Inspection {
    /// The namespace in which hooks run unless they name another. `None` while no hook is shown.
    pub(super) fn hook_namespace(&self) -> Option<&String> {
        let spec = self.component.spec.as_ref().ok().filter(|_| is_at_hook(&self.component))?;
        Some(spec.target_namespace.as_ref().unwrap_or(&self.component.namespace))
    }

    pub(super) fn shows_hook(&self, live: &Value) -> bool {
        is_at_hook(&self.component) && self.component.owner().has_hook(live)
    }

    /// What a hook may have from Secrets, besides what the record knows.
    pub(super) async fn hook_redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        let Some(spec) =
            self.component.spec.as_ref().ok().filter(|_| self.record.is_at_pre_hooks())
        else {
            return redactor;
        };
        let namespace = &*self.component.namespace;
        let mut references = FileThenCluster { file: &[], namespace, client: Some(&self.home) };
        match Box::pin(gather_inputs(spec, (namespace, &self.component.name), &[], &mut references))
            .await
        {
            Ok(inputs) if !inputs.can_decrypt() => {
                redactor.extend(&inputs.redactor());
                inputs.secret_variables().for_each(|value| redactor.add(&value.into()));
            }
            _ => redactor.mark_incomplete(),
        }
        redactor
    }
}
