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
    /// How long to keep a source that no Component uses, and stored content that nothing refers to
    #[arg(long, env = "FRESHET_RETENTION", default_value = "24h", value_name = "DURATION", value_parser = flag::duration)]
    pub retention: Duration,

    /// How many revisions of each source the cache keeps
    #[arg(long, env = "FRESHET_KEEP_REVISIONS", default_value_t = 10, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub keep_revisions: u16,

    /// How many entries the change log keeps, so that a Watch client can resume after a disconnect
    #[arg(long, env = "FRESHET_LOG_LENGTH", default_value_t = 10_000, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..=10_000_000))]
    pub log_length: u64,

    /// How often to send a bookmark on an idle Watch stream
    #[arg(long, env = "FRESHET_BOOKMARK_INTERVAL", default_value = "10s", value_name = "DURATION", value_parser = flag::duration)]
    pub bookmark_interval: Duration,

    /// How long a Watch client may stop reading before the cache disconnects it
    #[arg(long, env = "FRESHET_SUBSCRIBER_TIMEOUT", default_value = "30s", value_name = "DURATION", value_parser = flag::duration)]
    pub subscriber_timeout: Duration,

    /// Report ready only after a fetcher has connected, so that a new replica gets no invalidation
    /// that it cannot handle yet
    #[arg(long, env = "FRESHET_AWAIT_FETCHER")]
    pub await_fetcher: bool,

    /// The maximum size of the content (blob) that a fetcher may publish for one revision
    #[arg(long, env = "FRESHET_MAX_BLOB_SIZE", default_value = "256MiB", value_name = "SIZE", value_parser = flag::size)]
    pub max_blob_size: usize,

    /// The address on which to receive webhooks. Serves HTTPS with --tls-cert, otherwise HTTP
    /// [default: no webhooks]
    #[arg(
        long,
        env = "FRESHET_WEBHOOK_LISTEN",
        value_name = "ADDR",
        requires = "webhook_secret_file"
    )]
    pub webhook_listen: Option<SocketAddr>,

    /// A file with the webhook secrets, one per line. A webhook must be authenticated with one of
    /// these secrets
    #[arg(
        long,
        env = "FRESHET_WEBHOOK_SECRET_FILE",
        value_name = "FILE",
        requires = "webhook_listen"
    )]
    pub webhook_secret_file: Option<PathBuf>,
}
