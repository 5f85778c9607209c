//! `freshet create`.

mod source;

use anyhow::{Context, Result, anyhow, bail};
use freshet_api::FETCHED;
use freshet_reconciler::{COMPONENTS, Observed};
use serde_json::{Value, json};

use self::source::Guess;
use crate::output::{self, FAINT, Format, PLAIN};
use crate::session::{self, explain, words_for};
use crate::stack::USUAL_NAMESPACE;
use crate::wait::{self, Follower};

#[derive(clap::Args)]
#[command(override_usage = "freshet create [OPTIONS] [NAME] <URL>")]
pub struct Args {
    /// A file or an archive, an asset of a release, a Git repository or a folder in one on GitHub, or
    /// oci://…. The Component's name comes from it, unless a NAME stands before it
    // clap takes a missing first positional only if no flag stands between the two.
    #[arg(value_name = "URL", required = true)]
    words: Vec<String>,

    /// The folder or the file to use, in an archive or a repository
    #[arg(long)]
    path: Option<String>,

    /// Where its objects go [default: where they say, else the Component's namespace]
    #[arg(long, value_name = "NAMESPACE")]
    target_namespace: Option<String>,

    /// How often the origin is asked [default: 1m, and 10m for a release on GitHub]
    #[arg(long, value_name = "DURATION")]
    interval: Option<String>,

    /// A Secret with credentials for the origin
    #[arg(long, value_name = "NAME")]
    secret: Option<String>,

    /// The ServiceAccount to act as
    #[arg(long, value_name = "NAME")]
    service_account: Option<String>,

    /// Have each new digest wait for freshet approve
    #[arg(long)]
    require_approval: bool,

    /// Print the Component, and create nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,

    #[command(flatten)]
    waiting: wait::Args,

    #[command(flatten)]
    session: session::Args,

    #[command(flatten)]
    output: output::Args,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let mut object = self.component()?;
        if self.dry_run {
            return self.output.format.unwrap_or(Format::Yaml).print(&object);
        }
        let session = self.session.open().await?;
        object["metadata"]["namespace"] = session.namespace.as_str().into();
        let created = session
            .cluster
            .client()
            .create(&COMPONENTS.collection(Some(&session.namespace)), &object)
            .await;
        let created: Value = created.map_err(|error| match error.code() {
            Some(409) => anyhow!("{error}; give another name before the URL, or edit that one"),
            Some(404) if error.to_string().contains("namespaces") => {
                anyhow!("{error}; create it, or pass another -n")
            }
            _ => explain(error),
        })?;
        let component = Observed::new(&created);
        self.output.show(&created, |page| {
            page.line(PLAIN, format!("created {}", component.owner().name));
            if component.namespace != USUAL_NAMESPACE && self.service_account.is_none() {
                page.line(FAINT, "Unless Freshet trusts that namespace, it acts as the ServiceAccount default there.");
            }
            if !self.waiting.wait {
                page.line(FAINT, format!("See how it goes: freshet status {}", words_for(&component)));
            }
        })?;
        if self.waiting.wait {
            follow(Follower::new(&session, component, &self.output, self.waiting.deadline()))
                .await?;
        }
        Ok(())
    }

    fn component(&self) -> Result<Value> {
        let (given, url) = match &self.words[..] {
            [url] => (None, url),
            [name, url] => (Some(name.clone()), url),
            _ => bail!("give one URL, and at most a name before it"),
        };
        let Guess { source, path, name } = source::of(url)?;
        let name = given
            .or(Some(name))
            .filter(|name| !name.is_empty())
            .context("give a name before the URL")?;
        let mut object = json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": {"name": name}, "spec": {"source": source}});
        let mut set = |pointer: &str, value: Option<String>| {
            if let Some(value) = value {
                *pointer.split('.').fold(&mut object, |at, key| &mut at[key]) = value.into();
            }
        };
        set("metadata.namespace", self.session.namespace.clone());
        set("spec.path", self.path.clone().or(path));
        set("spec.targetNamespace", self.target_namespace.clone());
        set("spec.source.interval", self.interval.clone());
        set("spec.source.secretRef.name", self.secret.clone());
        set("spec.serviceAccountName", self.service_account.clone());
        set("spec.revision.policy", self.require_approval.then(|| "Approve".into()));
        Observed::new(&object).spec?.check().map_err(anyhow::Error::msg)?;
        Ok(object)
    }
}

async fn follow(mut follower: Follower<'_>) -> Result<()> {
    follower.until_fetched().await?;
    loop {
        let status = &follower.component.status;
        let Some(available) = status.available_revision.clone() else {
            let why = status.condition(FETCHED).map(|it| it.message.clone()).unwrap_or_default();
            bail!(
                "{why}. The Component stays, and tries again; see freshet status {}",
                words_for(&follower.component)
            );
        };
        follower.say(PLAIN, format!("fetched {}", output::short(&available.digest)))?;
        if follower.until_healthy(&available.digest, None).await? {
            return Ok(());
        }
    }
}
