//! Decides when an applier checks that the namespace for its objects exists.
//!
//! The namespace is not watched. It is checked only in a pass that writes anyway, and only if no
//! watch shows an object in it. If the namespace is deleted, so are its objects, and their repair
//! creates the namespace again.

use super::Applier;
use crate::NamespaceNotCreated;
use crate::live::LiveView;
use crate::write::WriteStep;

/// The namespace that an applier creates if it is absent.
#[derive(Default)]
pub(super) enum NamespaceRule {
    /// The owner has not said yet, as after a restart.
    #[default]
    Unset,
    Off,
    Create {
        name: String,
        /// The rule has changed since the last pass.
        is_new: bool,
    },
}

impl Applier {
    /// Sets the namespace to create, if it is absent, before objects are written. A namespace that
    /// the bundle declares is applied like any other object.
    pub fn set_namespace_to_create(&mut self, wanted: Option<&str>) {
        let is_new = match (&self.namespace, wanted) {
            (NamespaceRule::Create { name, .. }, Some(wanted)) if name == wanted => return,
            (NamespaceRule::Unset, _) | (_, None) => false,
            _ => true,
        };
        self.namespace = wanted
            .map_or(NamespaceRule::Off, |name| NamespaceRule::Create { name: name.into(), is_new });
        if is_new {
            self.retry_failures();
        }
    }

    /// Creates the namespace if `steps` may need it.
    pub(super) async fn ensure_namespace(
        &mut self,
        steps: &[WriteStep],
    ) -> Option<NamespaceNotCreated> {
        let NamespaceRule::Create { name, is_new } = &mut self.namespace else { return None };
        let repairs = !self.context.policy.drift.report_only;
        let writes = |step: &WriteStep| match &step.inspection {
            None => true,
            Some(_) => repairs && step.id.namespace.as_ref() == Some(name),
        };
        if !(std::mem::take(is_new) || steps.iter().any(writes)) {
            return None;
        }
        let is_taken_care_of = self.objects.iter().any(|(id, tracked)| {
            let is_declared = id.is("", "Namespace") && id.name == *name;
            is_declared
                || id.namespace.as_ref() == Some(name)
                    && matches!(tracked.view(id, &self.kinds), LiveView::Present(_))
        });
        if is_taken_care_of {
            return None;
        }
        let not_created = self.context.client.ensure_namespace(name).await.err()?;
        // With no write to fail, the status has no place for this.
        if let Some(failure) = not_created.if_absent().filter(|_| steps.is_empty()) {
            tracing::warn!(component = self.context.owner.name, "{failure}");
        }
        Some(not_created)
    }
}
