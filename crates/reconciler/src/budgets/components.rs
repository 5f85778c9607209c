//! The budget of Components: which of a namespace's Components are reconciled.
//!
//! A Component that has a record is admitted even beyond the budget. Only an admitted Component gets a
//! record, and no tenant can write one. The others are admitted in the order of their arrival, once
//! all Components are listed.

use std::collections::{BTreeMap, HashMap};

use freshet_service::sync::lock;
use tokio::sync::watch;

use super::{Budget, Budgets};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Admission {
    /// Components with a record may still be missing from the count.
    Undecided,
    Refused,
    Admitted,
}

#[derive(Default)]
pub struct Ledger {
    is_listed: bool,
    last_ticket: u64,
    namespaces: HashMap<String, Namespace>,
}

#[derive(Default)]
struct Namespace {
    admitted: u32,
    /// By ticket.
    waiting: BTreeMap<u64, watch::Sender<Admission>>,
}

impl Namespace {
    fn admit_up_to(&mut self, limit: u64) {
        while u64::from(self.admitted) < limit
            && let Some((_, next)) = self.waiting.pop_first()
        {
            self.admitted += 1;
            next.send_replace(Admission::Admitted);
        }
    }
}

/// One Component's share of the budget, or its place in the queue. Dropping this gives either up.
pub struct ComponentClaim {
    budgets: Budgets,
    namespace: String,
    ticket: u64,
    pub admission: watch::Receiver<Admission>,
}

impl Budgets {
    pub fn claim_component(&self, namespace: &str, has_record: bool) -> ComponentClaim {
        let mut ledger = lock(&self.components);
        ledger.last_ticket += 1;
        let (ticket, is_listed) = (ledger.last_ticket, ledger.is_listed);
        let (sender, admission) = watch::channel(match (has_record, is_listed) {
            (true, _) => Admission::Admitted,
            (false, true) => Admission::Refused,
            (false, false) => Admission::Undecided,
        });
        self.edit_components(&mut ledger, namespace, |own| {
            if has_record {
                own.admitted += 1;
            } else {
                own.waiting.insert(ticket, sender);
            }
        });
        ComponentClaim { budgets: self.clone(), namespace: namespace.into(), ticket, admission }
    }

    pub(super) fn set_components_listed(&self, is_listed: bool) {
        let mut ledger = lock(&self.components);
        if std::mem::replace(&mut ledger.is_listed, is_listed) || !is_listed {
            return;
        }
        for (namespace, own) in &mut ledger.namespaces {
            own.admit_up_to(self.limits.budget_components);
            for refused in own.waiting.values() {
                refused.send_replace(Admission::Refused);
            }
            self.set_used(namespace, Budget::Components, own.admitted.into());
        }
    }

    fn edit_components(
        &self,
        ledger: &mut Ledger,
        namespace: &str,
        edit: impl FnOnce(&mut Namespace),
    ) {
        let own = ledger.namespaces.entry(namespace.into()).or_default();
        edit(own);
        if ledger.is_listed {
            own.admit_up_to(self.limits.budget_components);
        }
        self.set_used(namespace, Budget::Components, own.admitted.into());
        if own.admitted == 0 && own.waiting.is_empty() {
            ledger.namespaces.remove(namespace);
        }
    }
}

impl ComponentClaim {
    /// For a Component whose record has turned up since the claim was made.
    pub fn admit(&self) {
        let mut ledger = lock(&self.budgets.components);
        self.budgets.edit_components(&mut ledger, &self.namespace, |own| {
            if let Some(waiting) = own.waiting.remove(&self.ticket) {
                own.admitted += 1;
                waiting.send_replace(Admission::Admitted);
            }
        });
    }
}

impl Drop for ComponentClaim {
    fn drop(&mut self) {
        let mut ledger = lock(&self.budgets.components);
        self.budgets.edit_components(&mut ledger, &self.namespace, |own| {
            if own.waiting.remove(&self.ticket).is_none() {
                own.admitted -= 1;
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::Admission::{Admitted, Refused, Undecided};
    use super::*;

    fn admissions(claims: &[ComponentClaim]) -> Vec<Admission> {
        claims.iter().map(|claim| *claim.admission.borrow()).collect()
    }

    #[test]
    fn those_with_a_record_come_first_whatever_the_order_of_the_list() {
        let budgets = Budgets::with(|limits| limits.budget_components = 2);
        let mut claims: Vec<_> =
            [false, false, true, true, true].map(|it| budgets.claim_component("a", it)).into();
        assert_eq!(admissions(&claims), [Undecided, Undecided, Admitted, Admitted, Admitted]);
        budgets.set_listed(true);
        assert_eq!(admissions(&claims), [Refused, Refused, Admitted, Admitted, Admitted]);
        assert_eq!(admissions(&[budgets.claim_component("b", false)]), [Admitted]);

        claims.pop();
        assert_eq!(admissions(&claims), [Refused, Refused, Admitted, Admitted]);
        claims.pop();
        assert_eq!(admissions(&claims), [Admitted, Refused, Admitted]);
        claims.remove(1);
        assert_eq!(admissions(&[budgets.claim_component("a", false)]), [Refused]);
        claims.clear();
        assert!(lock(&budgets.components).namespaces.is_empty());
        assert!(lock(&budgets.accounts).is_empty());
    }
}
