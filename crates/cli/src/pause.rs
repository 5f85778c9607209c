//! `freshet pause`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use freshet_api::PAUSE_ANNOTATION;
use freshet_apply::{Owner, Served};
use freshet_service::flag;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{output, session};

#[derive(clap::Args)]
pub struct Args {
    /// An object that a Component manages, as kubectl names it
    #[arg(value_name = "KIND/NAME")]
    object: String,

    /// Its name, if only the kind stands before
    name: Option<String>,

    /// How long it is not repaired, applied or pruned, such as 2h
    #[arg(long = "for", value_name = "DURATION", value_parser = flag::duration, required_unless_present = "end")]
    duration: Option<Duration>,

    /// End its pause now
    #[arg(long, conflicts_with = "duration")]
    end: bool,

    #[command(flatten)]
    session: session::Args,

    #[command(flatten)]
    output: output::Args,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let object = &[Some(&*self.object), self.name.as_deref()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("/");
        let (kind, name) = object.split_once('/').filter(|(_, name)| !name.is_empty()).with_context(|| {
            format!("name an object as KIND/NAME, such as deployment/{object}; for a whole Component there is freshet suspend")
        })?;
        let session = self.session.open().await?;
        let mut served = session.cluster.served().await?.into_iter();
        let served = served.find(|it| is_called(it, &kind.to_lowercase()));
        let resource = served
            .with_context(|| format!("the cluster has no kind {kind}; see kubectl api-resources"))?
            .resource;
        let (client, path) =
            (session.cluster.client(), resource.object(Some(&session.namespace), name));
        let live: Option<Value> = client.get(&path).await?;
        let place = if resource.namespaced {
            format!(" in {}; -n is the object's own namespace", session.namespace)
        } else {
            String::new()
        };
        let owner = Owner::of(&live.with_context(|| format!("there is no {object}{place}"))?);
        ensure!(
            owner.is_some() || self.end,
            "no Component manages {object}, so a change to it stays anyway"
        );

        let end = |duration| {
            Timestamp::from_second(Timestamp::now().checked_add(duration)?.as_second() + 1)
        };
        let until = self.duration.map(end).transpose().context("--for is too long")?;
        let patch = json!({"metadata": {"annotations": {PAUSE_ANNOTATION: until.map(|it| it.to_string())}}});
        client.merge_patch::<Value>(&path, &patch).await?;
        let owner = owner.map_or("Freshet".into(), |owner| owner.name);
        self.output.show(
            &json!({"object": object, "until": until.map(|it| it.to_string())}),
            |page| {
                page.line(
                    output::PLAIN,
                    match until {
                        Some(until) => {
                            format!("{object} is paused until {until}; then {owner} puts it back")
                        }
                        None => format!("{object} is no longer paused; {owner} puts it back"),
                    },
                );
            },
        )
    }
}

/// By its kind, its plural or a short name, and then perhaps its group.
fn is_called(served: &Served, word: &str) -> bool {
    let (word, group) =
        word.split_once('.').map_or((word, None), |(word, group)| (word, Some(group)));
    group.is_none_or(|group| group == served.resource.group)
        && (served.kind.eq_ignore_ascii_case(word)
            || served.resource.plural == word
            || served.short_names.iter().any(|it| it == word))
}
