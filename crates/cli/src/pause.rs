//! `freshet pause`: leaves one object alone for a while, so that a change by hand stays.

use std::time::Duration;

use anyhow::{Result, bail};
use freshet_ops::pause::set_pause;
use freshet_service::flag;
use serde_json::json;

use crate::output::{self, PLAIN};
use crate::session;

/// The flags of `freshet pause`.
#[derive(clap::Args)]
pub struct Args {
    /// The object to pause, such as deployment/web. A Component must manage the object
    #[arg(value_name = "KIND/NAME")]
    object: String,

    /// The object's name, if the first argument is only a kind, as in `deployment web`
    name: Option<String>,

    /// How long Freshet does not apply, repair or prune the object, such as 2h
    #[arg(long = "for", value_name = "DURATION", value_parser = flag::duration, required_unless_present = "end")]
    duration: Option<Duration>,

    /// End the object's pause now
    #[arg(long, conflicts_with = "duration")]
    end: bool,

    #[command(flatten)]
    session: session::Args,

    #[command(flatten)]
    output: output::Args,
}

impl Args {
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        let object = match &self.name {
            Some(name) => format!("{}/{name}", self.object),
            None => self.object.clone(),
        };
        let Some((kind, name)) = object.split_once('/').filter(|(_, name)| !name.is_empty()) else {
            bail!(
                "name the object as KIND/NAME, such as deployment/{object}; \
                 to pause a whole Component, use freshet suspend"
            );
        };
        let pause = set_pause(&self.session.open().await?, kind, name, self.duration).await?;
        let until = pause.until.map(|until| until.to_string());
        let owner = pause.owner.as_deref().unwrap_or("Freshet");
        let sentence = match &until {
            Some(until) => format!(
                "{object} is paused until {until}; after that, {owner} reverts manual changes"
            ),
            None => format!("{object} is no longer paused; {owner} now reverts manual changes"),
        };
        self.output
            .show(&json!({"object": object, "until": until}), |page| page.line(PLAIN, sentence))
    }
}
