//! The budget of stored bytes. The `freshet-record` crate keeps the account.

use freshet_reason::Fault;
use freshet_record::StorageBudget;

use crate::args::Args;
use crate::budgets::{Budget, Budgets};
use crate::trust::Trust;

pub struct TenantStorage {
    pub args: Args,
    pub budgets: Budgets,
}

impl StorageBudget for TenantStorage {
    fn limit(&self, namespace: &str) -> Option<usize> {
        (!Trust::of(namespace, &self.args).trusted)
            .then_some(self.budgets.limits.budget_stored_size)
    }

    #[expect(clippy::cast_precision_loss, reason = "exact below 2^53")]
    fn on_usage(&self, namespace: &str, bytes: usize) {
        self.budgets.set_used(namespace, Budget::StoredBytes, bytes as f64);
    }

    fn refuse(&self, namespace: &str) -> Fault {
        self.budgets.refuse(namespace, Budget::StoredBytes)
    }
}
