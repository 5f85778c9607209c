//! `freshet create`: creates a Component from a URL.

use anyhow::{Result, bail};
use freshet_ops::create::{Created, NewComponent, create};

use crate::output::{self, FAINT, Format, PLAIN, Page};
use crate::session;
use crate::wait::{self, ProgressPrinter};

/// The flags of `freshet create`.
#[derive(clap::Args)]
#[command(override_usage = "freshet create [OPTIONS] [NAME] <URL>")]
pub struct Args {
    /// The source: the URL of a file, an archive, a release asset, a Git repository, a folder on
    /// GitHub, or an OCI artifact (oci://…). To name the Component, put a NAME before the URL.
    /// Otherwise the name is taken from the URL
    // One list, because clap can skip an optional first argument only if no flag follows it.
    #[arg(value_name = "URL", required = true)]
    words: Vec<String>,

    /// The folder or file to deliver, inside the archive or repository
    #[arg(long)]
    path: Option<String>,

    /// The namespace to put the objects in [default: the namespace in each manifest, or else the
    /// Component's namespace]
    #[arg(long, value_name = "NAMESPACE")]
    target_namespace: Option<String>,

    /// How often to poll the source for changes [default: 1m, or 10m for a GitHub release]
    #[arg(long, value_name = "DURATION")]
    interval: Option<String>,

    /// The Secret with the credentials for downloading the source
    #[arg(long, value_name = "NAME")]
    secret: Option<String>,

    /// The ServiceAccount that Freshet impersonates to apply the objects
    #[arg(long, value_name = "NAME")]
    service_account: Option<String>,

    /// Apply a new digest only after `freshet approve`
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
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        let manifest = self.new_component()?.manifest()?;
        if self.dry_run {
            return self.output.format.unwrap_or(Format::Yaml).print(&manifest);
        }
        let session = self.session.open().await?;
        let created = create(&session, manifest).await?;
        self.output.show(&created.object, |page| self.write_created(page, &created))?;
        if !self.waiting.wait {
            return Ok(());
        }
        let mut printer = ProgressPrinter::new(&self.output);
        let result = created.wait(&session, self.waiting.deadline(), |it| printer.show(&it)).await;
        printer.finish(result).map(drop)
    }

    fn new_component(&self) -> Result<NewComponent> {
        let (name, url) = match &self.words[..] {
            [url] => (None, url),
            [name, url] => (Some(name.clone()), url),
            _ => bail!("too many arguments: expected URL, or NAME and URL"),
        };
        let mut component = NewComponent::default();
        component.url.clone_from(url);
        component.name = name;
        component.namespace.clone_from(&self.session.namespace);
        component.path.clone_from(&self.path);
        component.target_namespace.clone_from(&self.target_namespace);
        component.interval.clone_from(&self.interval);
        component.secret.clone_from(&self.secret);
        component.service_account.clone_from(&self.service_account);
        component.requires_approval = self.require_approval;
        Ok(component)
    }

    fn write_created(&self, page: &mut Page, created: &Created) {
        page.line(PLAIN, format!("created {}", created.component));
        if created.may_act_as_default_account {
            page.line(
                FAINT,
                "Freshet applies the objects as that namespace's default ServiceAccount, \
                 unless the namespace is one of its trusted namespaces.",
            );
        }
        if !self.waiting.wait {
            let arguments = created.component.arguments();
            page.line(FAINT, format!("To follow the rollout: freshet status {arguments}"));
        }
    }
}
