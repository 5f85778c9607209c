//! Parsers for the values of flags.

use std::time::Duration;

/// Parses a size such as `64MiB` into bytes.
pub fn size(text: &str) -> Result<usize, String> {
    let size: bytesize::ByteSize = text.parse().map_err(|_| "expected a size, such as 64MiB")?;
    usize::try_from(size.as_u64()).map_err(|_| "the size is too large".into())
}

/// Parses a duration such as `1m30s`. The upper bound keeps `Instant + duration` from overflowing.
pub fn duration(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_millis(1)..=Duration::from_hours(24 * 3650);
    humantime::parse_duration(text)
        .ok()
        .filter(|duration| allowed.contains(duration))
        .ok_or_else(|| "expected a duration between 1ms and ten years, such as 30s or 1h".into())
}

/// The limits on archives, which the fetcher and the reconciler both unpack.
#[derive(Debug, Clone, clap::Args)]
#[group(id = "unpack")]
pub struct UnpackArgs {
    /// The maximum size of one source, after its archives and gzip files are unpacked
    #[arg(long, env = "FRESHET_MAX_UNPACKED_SIZE", default_value = "256MiB", value_name = "SIZE", value_parser = size)]
    pub max_unpacked_size: usize,

    /// The maximum number of files in one source
    #[arg(long, env = "FRESHET_MAX_FILES", default_value_t = 20_000, value_name = "COUNT")]
    pub max_files: usize,
}
