//! The flags of the fetcher.

use std::path::PathBuf;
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

/// The flags for the clones of Git repositories that the fetcher keeps.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Fetcher")]
#[group(id = "clones")]
#[non_exhaustive]
pub struct CloneArgs {
    /// The folder in which to keep clones of Git repositories and buckets, and downloads until they are
    /// unpacked. It should be on a disk. Each fetcher needs its own folder. No credential is written
    /// there [default: a temporary folder]
    #[arg(long, env = "FRESHET_CLONE_DIR", value_name = "DIR")]
    pub clone_dir: Option<PathBuf>,

    /// The maximum size of all clones together. One clone may take half of this size. To make
    /// room, the fetcher deletes the clones that were used least recently
    #[arg(long, env = "FRESHET_MAX_CLONE_DISK", default_value = "8GiB", value_name = "SIZE", value_parser = flag::size)]
    pub max_clone_disk: usize,
}

impl Default for CloneArgs {
    fn default() -> Self {
        Self { clone_dir: None, max_clone_disk: usize::try_from(8_u64 << 30).unwrap_or(usize::MAX) }
    }
}
