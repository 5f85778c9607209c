//! The flags that set the budgets.

use std::time::Duration;

use freshet_service::flag;

const STORED_SIZE: &str = "256MiB";
const COMPONENTS: u64 = 5_000;
const INCLUDES: u64 = 10_000;
const FETCHES: u64 = 120_000;
const RENDER_TIME: &str = "30m";
const REMOTE_MEMORY: &str = "128MiB";

/// What each namespace that is not trusted may use.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Budgets of each namespace that is not trusted")]
#[group(id = "budgets")]
#[non_exhaustive]
pub struct BudgetArgs {
    /// The maximum size of the records of the namespace's Components, as they are stored in
    /// Freshet's namespace
    #[arg(long, env = "FRESHET_BUDGET_STORED_SIZE", default_value = STORED_SIZE, value_name = "SIZE", value_parser = flag::size)]
    pub budget_stored_size: usize,

    /// The maximum number of the namespace's Components that Freshet delivers
    #[arg(long, env = "FRESHET_BUDGET_COMPONENTS", default_value_t = COMPONENTS, value_name = "COUNT")]
    pub budget_components: u64,

    /// The maximum number of different includes that are fetched for the namespace
    #[arg(long, env = "FRESHET_BUDGET_INCLUDES", default_value_t = INCLUDES, value_name = "COUNT")]
    pub budget_includes: u64,

    /// The maximum number of polls in a minute that the intervals of the namespace's sources and
    /// includes add up to
    #[arg(long, env = "FRESHET_BUDGET_FETCHES", default_value_t = FETCHES, value_name = "COUNT")]
    pub budget_fetches: u64,

    /// The time that the namespace's renders may take. What is used is given back evenly, the whole
    /// budget in an hour
    #[arg(long, env = "FRESHET_BUDGET_RENDER_TIME", default_value = RENDER_TIME, value_name = "DURATION", value_parser = flag::duration)]
    pub budget_render_time: Duration,

    /// The maximum memory for the other clusters of the namespace: their
    /// connections, and what their watches have sent. All such namespaces together may use twice this
    #[arg(long, env = "FRESHET_MAX_REMOTE_MEMORY", default_value = REMOTE_MEMORY, value_name = "SIZE", value_parser = flag::size)]
    pub max_remote_memory: usize,
}

impl Default for BudgetArgs {
    fn default() -> Self {
        Self {
            budget_stored_size: flag::size(STORED_SIZE).unwrap_or(usize::MAX),
            budget_components: COMPONENTS,
            budget_includes: INCLUDES,
            budget_fetches: FETCHES,
            budget_render_time: flag::duration(RENDER_TIME).unwrap_or(Duration::MAX),
            max_remote_memory: flag::size(REMOTE_MEMORY).unwrap_or(usize::MAX),
        }
    }
}
