//! The budget of render time. What a namespace has used is given back evenly, the whole budget in an
//! hour.

use freshet_reason::Fault;
use freshet_service::sync::lock;
use tokio::time::Instant;

use super::{Account, Budget, Budgets};

const PERIOD_SECONDS: f64 = 3600.0;

/// Charges a namespace for the time until this is dropped.
pub struct RenderClock<'a> {
    budgets: &'a Budgets,
    namespace: &'a str,
    began: Instant,
}

impl Budgets {
    pub fn start_render<'a>(&'a self, namespace: &'a str) -> RenderClock<'a> {
        RenderClock { budgets: self, namespace, began: Instant::now() }
    }

    /// Refuses a render while the namespace has no time left. A render that has begun may end.
    pub fn check_render_time(&self, namespace: &str) -> Result<(), Fault> {
        let limit = Budget::RenderSeconds.limit(&self.limits);
        let mut accounts = lock(&self.accounts);
        let account = accounts.get_mut(namespace).and_then(|it| it.get_mut(&Budget::RenderSeconds));
        let is_spent = account.is_some_and(|account| account.give_back(limit) >= limit);
        drop(accounts);
        if is_spent { Err(self.refuse(namespace, Budget::RenderSeconds)) } else { Ok(()) }
    }

    /// Brings every account up to date, and forgets a namespace that no longer uses anything.
    pub(super) fn give_back_render_time(&self) {
        let limit = Budget::RenderSeconds.limit(&self.limits);
        lock(&self.accounts).retain(|_, own| {
            let left = own.get_mut(&Budget::RenderSeconds).map(|it| it.give_back(limit));
            left.is_none() || own.values().any(|account| account.used > 0.0)
        });
    }
}

impl Account {
    /// Returns what is still used.
    fn give_back(&mut self, limit: f64) -> f64 {
        let now = Instant::now();
        let passed = now - self.given_back_at.replace(now).unwrap_or(now);
        self.used = (self.used - limit * passed.as_secs_f64() / PERIOD_SECONDS).max(0.0);
        self.used
    }
}

impl Drop for RenderClock<'_> {
    fn drop(&mut self) {
        let mut accounts = lock(&self.budgets.accounts);
        let own = accounts.entry(self.namespace.into()).or_default();
        let account = own.entry(Budget::RenderSeconds).or_default();
        account.give_back(Budget::RenderSeconds.limit(&self.budgets.limits));
        account.used += self.began.elapsed().as_secs_f64();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::advance;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn time_that_is_used_up_comes_back_evenly() {
        let budgets = Budgets::with(|limits| limits.budget_render_time = Duration::from_mins(1));
        let clock = budgets.start_render("a");
        advance(Duration::from_secs(70)).await;
        drop(clock);
        assert!(budgets.check_render_time("a").is_err() && budgets.check_render_time("b").is_ok());
        advance(Duration::from_mins(9)).await;
        assert!(budgets.check_render_time("a").is_err());
        advance(Duration::from_mins(2)).await;
        assert!(budgets.check_render_time("a").is_ok());
        advance(Duration::from_hours(1)).await;
        budgets.give_back_render_time();
        assert!(lock(&budgets.accounts).is_empty());
    }
}
