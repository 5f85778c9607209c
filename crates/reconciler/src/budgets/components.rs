//! The budget of Components: which of a namespace's Components are reconciled.
//!
//! A Component that has a record is admitted even beyond the budget. Only an admitted Component gets a
//! record, and no tenant can write one. The others are admitted in the order of their arrival, once
//! all Components are listed.

use std::collections::{BTreeMap, HashMap};
use std::sync::Weak;

use freshet_lifecycle::Claims;
use freshet_service::sync::lock;
use tokio::sync::watch;

use super::{Budget, Budgets};
use crate::prune_barrier::BarrierMember;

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
    waiting: BTreeMap<u64, Waiting>,
}

struct Waiting {
    admission: watch::Sender<Admission>,
    barrier: Weak<BarrierMember>,
}

impl Waiting {
    /// A deletion must not wait for a refused Component. But the one that makes the room must wait for the
    /// Component that gets it, which may be the same under a new name.
    fn decide(&self, admission: Admission) {
        if let Some(barrier) = self.barrier.upgrade() {
            let is_refused = admission == Admission::Refused;
            barrier.set(if is_refused { Claims::Complete } else { Claims::Unknown });
        }
        self.admission.send_replace(admission);
    }
}

impl Namespace {
    fn admit_up_to(&mut self, limit: u64) {
        while u64::from(self.admitted) < limit
            && let Some((_, next)) = self.waiting.pop_first()
        {
            self.admitted += 1;
            next.decide(Admission::Admitted);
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
    pub fn claim_component(
        &self,
        namespace: &str,
        has_record: bool,
        barrier: Weak<BarrierMember>,
    ) -> ComponentClaim {
        let mut ledger = lock(&self.components);
        ledger.last_ticket += 1;
        let (ticket, is_listed) = (ledger.last_ticket, ledger.is_listed);
        let (sender, admission) =
            watch::channel(if has_record { Admission::Admitted } else { Admission::Undecided });
        self.edit_components(&mut ledger, namespace, |own| {
            if has_record {
                own.admitted += 1;
            } else {
                own.waiting.insert(ticket, Waiting { admission: sender, barrier });
            }
        });
        let waiting = ledger.namespaces.get(namespace).and_then(|own| own.waiting.get(&ticket));
        waiting.filter(|_| is_listed).inspect(|it| it.decide(Admission::Refused));
        ComponentClaim { budgets: self.clone(), namespace: namespace.into(), ticket, admission }
    }

    /// How many more Components `namespace` has room for.
    pub fn room_for_components(&self, namespace: &str) -> usize {
        let ledger = lock(&self.components);
        let used = ledger.namespaces.get(namespace).map_or(0, |it| u64::from(it.admitted));
        self.limits.budget_components.saturating_sub(used).try_into().unwrap_or(usize::MAX)
    }

    pub(super) fn set_components_listed(&self, is_listed: bool) {
        let mut ledger = lock(&self.components);
        if std::mem::replace(&mut ledger.is_listed, is_listed) || !is_listed {
            return;
        }
        for (namespace, own) in &mut ledger.namespaces {
            own.admit_up_to(self.limits.budget_components);
            for refused in own.waiting.values() {
                refused.decide(Admission::Refused);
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
                waiting.decide(Admission::Admitted);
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
        let mut claims: Vec<_> = [false, false, true, true, true]
            .map(|it| budgets.claim_component("a", it, Weak::new()))
            .into();
        assert_eq!(admissions(&claims), [Undecided, Undecided, Admitted, Admitted, Admitted]);
        budgets.set_listed(true);
        assert_eq!(admissions(&claims), [Refused, Refused, Admitted, Admitted, Admitted]);
        assert_eq!(admissions(&[budgets.claim_component("b", false, Weak::new())]), [Admitted]);

        claims.pop();
        assert_eq!(admissions(&claims), [Refused, Refused, Admitted, Admitted]);
        claims.pop();
        assert_eq!(admissions(&claims), [Admitted, Refused, Admitted]);
        claims.remove(1);
        assert_eq!(admissions(&[budgets.claim_component("a", false, Weak::new())]), [Refused]);
        claims.clear();
        assert!(lock(&budgets.components).namespaces.is_empty());
        assert!(lock(&budgets.accounts).is_empty());
    }
}
