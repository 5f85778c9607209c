//! Following a Component until a revision is healthy: one line that changes on a terminal, and a
//! line for each step in a pipe.

mod verdict;

use std::time::Duration;

use anstyle::Style;
use anyhow::{Result, anyhow, bail};
use freshet_api::FETCHED;
use freshet_reconciler::Observed;
use freshet_service::flag;
use tokio::time::Instant;

use self::verdict::{Verdict, judge};
use crate::exit::{AWAITS_APPROVAL, Exit};
use crate::output::{self, FAINT, GOOD, PLAIN, WARY, number, short};
use crate::session::{Changes, Session, words_for};

/// A status that tells of a fault may be from just before what has mended it.
const DOUBT: Duration = Duration::from_secs(1);
/// How long a reconciler that runs may take to say anything of a new spec or a command.
const ANSWER: Duration = Duration::from_secs(90);

#[derive(clap::Args)]
#[group(id = "waiting")]
pub struct Args {
    /// Follow the Component until the revision is applied and healthy, and fail if it is not
    #[arg(long)]
    pub wait: bool,

    /// When to give up [default: 10m with --wait, else 1m]
    #[arg(long, value_name = "DURATION", value_parser = flag::duration)]
    timeout: Option<Duration>,
}

impl Args {
    pub fn deadline(&self) -> Instant {
        let timeout = self.timeout.unwrap_or(Duration::from_mins(if self.wait { 10 } else { 1 }));
        Instant::now() + timeout.min(Duration::from_hours(24 * 365))
    }
}

pub struct Follower<'a> {
    session: &'a Session,
    output: &'a output::Args,
    changes: Changes,
    deadline: Instant,
    /// As it was last read.
    pub component: Observed,
    /// What it waits for.
    step: String,
}

impl<'a> Follower<'a> {
    pub fn new(
        session: &'a Session,
        component: Observed,
        output: &'a output::Args,
        deadline: Instant,
    ) -> Self {
        let changes = session.changes(Some(&component.namespace), Some(&component.name));
        Self { session, output, changes, deadline, component, step: String::new() }
    }

    /// A line that stays.
    pub fn say(&mut self, style: Style, text: impl AsRef<str>) -> Result<()> {
        self.write(style, text.as_ref(), "\n")
    }

    fn write(&self, style: Style, text: &str, end: &str) -> Result<()> {
        let mut page = self.output.page();
        page.put(style, text);
        if self.output.format.is_some() {
            eprintln!("{}", page.text);
            return Ok(());
        }
        let wipe = if output::is_terminal() { "\r\x1b[K" } else { "" };
        output::print(&format!("{wipe}{}{end}", page.text))
    }

    fn show_step(&mut self, step: String) -> Result<()> {
        if step.is_empty() || step == self.step {
            return Ok(());
        }
        self.step = step;
        match terminal_size::terminal_size().filter(|_| output::is_terminal()) {
            // A line that wraps could not be wiped.
            Some((width, _)) => {
                let line: String =
                    self.step.chars().take(usize::from(width.0).saturating_sub(1)).collect();
                self.write(FAINT, &line, "")
            }
            None => self.write(PLAIN, &self.step, "\n"),
        }
    }

    pub async fn refresh(&mut self) -> Result<()> {
        let now = self.session.component(&self.component.owner().name).await?;
        if now.uid != self.component.uid {
            bail!("{} was deleted, and another has its name", now.name);
        }
        self.component = now;
        Ok(())
    }

    async fn next(&mut self, deadline: Instant) -> Result<()> {
        if tokio::time::timeout_at(deadline, self.changes.next()).await.is_err() {
            let words = words_for(&self.component);
            if self.step.is_empty() {
                bail!(
                    "Freshet has not answered in time; see freshet status {words}, and freshet check"
                );
            }
            bail!("timed out at: {}. It goes on; see freshet status {words}", self.step);
        }
        self.refresh().await
    }

    /// For an answer that the reconciler gives at once.
    pub async fn until(&mut self, holds: impl Fn(&Observed) -> bool) -> Result<()> {
        let deadline = self.deadline.min(Instant::now() + ANSWER);
        while !holds(&self.component) {
            self.next(if self.component.status.progress.is_some() {
                self.deadline
            } else {
                deadline
            })
            .await?;
        }
        Ok(())
    }

    /// Until the source of the present spec has been asked.
    pub async fn until_fetched(&mut self) -> Result<()> {
        self.until(|it| {
            let fetched = it.status.condition(FETCHED);
            fetched.is_some_and(|said| {
                said.observed_generation == Some(it.generation) && said.status != "Unknown"
            })
        })
        .await
    }

    /// False if the source has moved on to another digest first. See [`judge`].
    pub async fn until_healthy(
        &mut self,
        digest: &str,
        released_after: Option<i64>,
    ) -> Result<bool> {
        let offered = |it: &Observed| it.status.available_revision.clone().map(|it| it.digest);
        let (mut known, mut failing_since) = (offered(&self.component), None);
        loop {
            match judge(&self.component, digest, released_after) {
                Verdict::Healthy => return self.say_healthy(digest).map(|()| true),
                Verdict::AwaitsApproval(summary) => {
                    let words = words_for(&self.component);
                    let advice = format!(
                        "{summary}.\nSee it:     freshet diff {words}\nApprove it: freshet approve {words} {}",
                        short(digest)
                    );
                    return Err(Exit(AWAITS_APPROVAL, Some(anyhow!(advice))).into());
                }
                Verdict::Failed(why) => {
                    if failing_since.get_or_insert_with(Instant::now).elapsed() >= DOUBT {
                        bail!("{}: {why}", self.component.name);
                    }
                    tokio::time::sleep(DOUBT).await;
                    self.refresh().await?;
                    continue;
                }
                Verdict::Waiting(step) => self.show_step(step)?,
            }
            let now = offered(&self.component);
            if std::mem::replace(&mut known, now.clone()) != now && now.as_deref() != Some(digest) {
                return Ok(false);
            }
            failing_since = None;
            self.next(self.deadline).await?;
        }
    }

    /// For a digest that a command has let through when `before` was the latest revision.
    pub async fn see_through(&mut self, digest: &str, before: i64) -> Result<()> {
        while !self.until_healthy(digest, Some(before)).await? {
            if self.component.status.history.first().is_none_or(|it| it.digest != digest) {
                bail!("the source has changed again before {} was applied", short(digest));
            }
        }
        Ok(())
    }

    fn say_healthy(&mut self, digest: &str) -> Result<()> {
        let objects = number(&self.component.status.objects.unwrap_or(0));
        self.say(PLAIN, format!("{objects} of {objects} applied"))?;
        if let Some(held) = self.component.status.held_prune.clone() {
            let words = words_for(&self.component);
            self.say(
                WARY,
                format!("{} deletions await: freshet approve {words} --prune", held.objects),
            )?;
        }
        self.say(GOOD, format!("healthy: {} is at {}", self.component.owner().name, short(digest)))
    }
}

impl Drop for Follower<'_> {
    /// So that an error does not stand behind the last step.
    fn drop(&mut self) {
        if output::is_terminal() && self.output.format.is_none() {
            let _ = self.write(PLAIN, "", "");
        }
    }
}
