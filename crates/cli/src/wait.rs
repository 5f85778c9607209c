//! `--wait`: its flags, and the progress that a command prints while it waits.
//!
//! On a terminal, each step of a rollout overwrites the step before it. In a pipe, each step gets a
//! line. With `-o`, progress goes to standard error, so that standard output has only data.

use std::time::Duration;

use anstyle::Style;
use anyhow::Result;
use freshet_ops::wait::{Healthy, Progress, WaitError};
use freshet_ops::{short_digest, with_commas};
use freshet_service::flag;
use tokio::time::Instant;

use crate::exit::{AWAITS_APPROVAL, Exit};
use crate::output::{self, FAINT, GOOD, PLAIN, WARNING};

const CLEAR_LINE: &str = "\r\x1b[K";
/// Adding a much longer time to an `Instant` could overflow.
const MAX_TIMEOUT: Duration = Duration::from_hours(24 * 365);

/// Whether a command waits for the rollout, and for how long.
#[derive(clap::Args)]
#[group(id = "waiting")]
pub struct Args {
    /// Wait until the revision is applied and healthy. Fail if the rollout fails or times out
    #[arg(long)]
    pub wait: bool,

    /// How long to wait before the command fails [default: 10m with --wait, otherwise 1m]
    #[arg(long, value_name = "DURATION", value_parser = flag::duration)]
    timeout: Option<Duration>,
}

impl Args {
    /// When work that begins now must give up.
    pub fn deadline(&self) -> Instant {
        let timeout = self.timeout.unwrap_or(Duration::from_mins(if self.wait { 10 } else { 1 }));
        Instant::now() + timeout.min(MAX_TIMEOUT)
    }
}

/// Prints the progress and the end of one wait.
pub struct ProgressPrinter<'a> {
    output: &'a output::Args,
    /// The first failed write. It does not stop the wait, and [`Self::finish`] returns it.
    write_error: Option<anyhow::Error>,
}

impl<'a> ProgressPrinter<'a> {
    /// A printer that follows the output flags.
    pub fn new(output: &'a output::Args) -> Self {
        Self { output, write_error: None }
    }

    /// Prints one piece of progress.
    pub fn show(&mut self, progress: &Progress) {
        let text = progress.to_string();
        let terminal = terminal_size::terminal_size().filter(|_| output::is_terminal());
        match (progress, terminal) {
            (Progress::Step(_), Some((width, _))) => {
                // A line that wraps could not be overwritten.
                let columns = usize::from(width.0).saturating_sub(1);
                self.write(FAINT, &text.chars().take(columns).collect::<String>(), "");
            }
            _ => self.line(PLAIN, &text),
        }
    }

    /// Prints that the revision is healthy, or returns the error with its exit code.
    pub fn finish(mut self, result: Result<Healthy, WaitError>) -> Result<Healthy> {
        let healthy = match result {
            Ok(healthy) => healthy,
            Err(error @ (WaitError::AwaitsApproval { .. } | WaitError::OutsideWindow { .. })) => {
                return Err(Exit::with_error(AWAITS_APPROVAL, error).into());
            }
            Err(error) => return Err(error.into()),
        };
        let objects = with_commas(&healthy.objects);
        self.line(PLAIN, &format!("{objects} of {objects} applied"));
        if let Some(held) = &healthy.held_deletions {
            let command = format!("freshet approve {} --prune", healthy.component.arguments());
            self.line(WARNING, &format!("{} deletions await approval: {command}", held.objects));
        }
        let digest = short_digest(&healthy.digest);
        self.line(GOOD, &format!("healthy: {} is at {digest}", healthy.component));
        self.write_error.take().map_or(Ok(healthy), Err)
    }

    fn line(&mut self, style: Style, text: &str) {
        self.write(style, text, "\n");
    }

    fn write(&mut self, style: Style, text: &str, end: &str) {
        let mut page = self.output.page();
        page.push(style, text);
        if self.output.format.is_some() {
            eprintln!("{}", page.text);
            return;
        }
        let clear = if output::is_terminal() { CLEAR_LINE } else { "" };
        if let Err(error) = output::print(&format!("{clear}{}{end}", page.text)) {
            self.write_error.get_or_insert(error);
        }
    }
}

impl Drop for ProgressPrinter<'_> {
    /// Clears the last step, so that an error message begins on an empty line.
    fn drop(&mut self) {
        if output::is_terminal() && self.output.format.is_none() {
            self.write(PLAIN, "", "");
        }
    }
}
