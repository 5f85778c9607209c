//! The flags of the cache.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use freshet_service::flag;

/// The flags of the cache.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Cache")]
#[group(id = "cache")]
pub struct Args {
    /// How long a source that nobody tracks, and a blob that nothing uses, is kept
    #[arg(long, env = "FRESHET_RETENTION", default_value = "24h", value_name = "DURATION", value_parser = flag::duration)]
    pub retention: Duration,

    /// How many revisions of each source are kept
    #[arg(long, env = "FRESHET_KEEP_REVISIONS", default_value_t = 10, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub keep_revisions: u16,

    /// How many changes the log holds for subscribers that resume
    #[arg(long, env = "FRESHET_LOG_LENGTH", default_value_t = 10_000, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..=10_000_000))]
    pub log_length: u64,

    /// How often an idle Watch gets a bookmark
    #[arg(long, env = "FRESHET_BOOKMARK_INTERVAL", default_value = "10s", value_name = "DURATION", value_parser = flag::duration)]
    pub bookmark_interval: Duration,

    /// How long a subscriber may take nothing before it is cut off
    #[arg(long, env = "FRESHET_SUBSCRIBER_TIMEOUT", default_value = "30s", value_name = "DURATION", value_parser = flag::duration)]
    pub subscriber_timeout: Duration,

    /// Become ready only once a fetcher has attached, so that a new replica gets no invalidation before
    #[arg(long, env = "FRESHET_AWAIT_FETCHER")]
    pub await_fetcher: bool,

    /// The largest blob that may be published
    #[arg(long, env = "FRESHET_MAX_BLOB_SIZE", default_value = "256MiB", value_name = "SIZE", value_parser = flag::size)]
    pub max_blob_size: usize,

    /// Where to receive webhooks, over HTTP, and with --tls-cert over HTTPS [default: nowhere]
    #[arg(
        long,
        env = "FRESHET_WEBHOOK_LISTEN",
        value_name = "ADDR",
        requires = "webhook_secret_file"
    )]
    pub webhook_listen: Option<SocketAddr>,

    /// The secrets that a webhook must prove one of, one on each line
    #[arg(
        long,
        env = "FRESHET_WEBHOOK_SECRET_FILE",
        value_name = "FILE",
        requires = "webhook_listen"
    )]
    pub webhook_secret_file: Option<PathBuf>,
}
