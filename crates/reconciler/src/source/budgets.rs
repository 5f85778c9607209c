//! What the namespace's budgets of includes and of fetches mean for one Component's source.

use freshet_lifecycle::{ObservedComponent, SourceHealth, Stored};

use super::SourceResolver;
use crate::budgets::{Budget, IncludeAccount};
use crate::feed::Subscription;
use crate::trust::Trust;

impl SourceResolver {
    /// `stored` is empty in the first pass, which reads the record only later.
    pub(super) fn reserve_includes(&mut self, component: &ObservedComponent, stored: &Stored) {
        let ObservedComponent { namespace, uid, .. } = component;
        let account = &mut self.read_sets.includes.account;
        if let Some(account) = account {
            account.reserve(stored.current().map(|it| it.includes.iter().map(|it| it.key)));
        } else if !Trust::of(namespace, &self.context.args).trusted {
            let budgets = self.context.budgets.clone();
            *account = Some(IncludeAccount::new(budgets, namespace, uid, self.wake.clone()));
        }
    }

    /// The head stays in use. Any other fault says more.
    pub(super) fn show_refused_interval(
        &self,
        component: &ObservedComponent,
        health: &mut SourceHealth,
    ) {
        let is_slowed = self.subscription.as_ref().is_some_and(Subscription::is_slowed)
            || self.read_sets.includes.is_any_slowed();
        if is_slowed && *health == SourceHealth::Fine {
            let fault = self.context.budgets.refuse(&component.namespace, Budget::FetchesPerMinute);
            *health = SourceHealth::Failing(fault);
        }
    }
}
