//! The flags of the fetcher.

use std::time::Duration;

use freshet_service::flag;

use crate::web::WebArgs;

/// The flags of the fetcher.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Fetcher")]
#[group(id = "fetcher")]
pub struct Args {
    /// The flags for downloads.
    #[command(flatten)]
    pub web: WebArgs,

    /// How often to download a source in full, even if its ETag or Last-Modified says that nothing
    /// has changed
    #[arg(long, env = "FRESHET_REFETCH_INTERVAL", default_value = "1h", value_name = "DURATION", value_parser = flag::duration)]
    pub refetch_interval: Duration,

    /// The minimum polling interval. A source with a shorter interval is polled at this interval
    #[arg(long, env = "FRESHET_MIN_INTERVAL", default_value = "1s", value_name = "DURATION", value_parser = flag::duration)]
    pub min_interval: Duration,

    /// The maximum number of polls per second to one host. Invalidations are not limited
    #[arg(long, env = "FRESHET_MAX_POLL_RATE", default_value_t = 100, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_poll_rate: u32,
}
