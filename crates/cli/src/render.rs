//! `freshet render`: prints the objects of the Components in a file, and the Components of its sets.

use std::path::PathBuf;

use anyhow::{Context, Result};
use freshet_manifest::Object;
use freshet_ops::ComponentFiles;
use freshet_ops::checkout::Checkout;
use freshet_ops::render::{RenderWarning, Renderer};
use freshet_render::LimitArgs;

use crate::input;
use crate::interrupt::until_signal;
use crate::output::{self, Format};
use crate::session::ClusterArgs;

/// The namespace of Components that name none, where there is no kubeconfig to ask.
pub const DEFAULT_NAMESPACE: &str = "freshet-system";

/// The flags of `freshet render`.
#[derive(clap::Args)]
pub struct Args {
    /// A file or a folder with Components or ComponentSets, and the Secrets and ConfigMaps that they
    /// refer to. Use - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: PathBuf,

    #[command(flatten)]
    checkout: CheckoutArgs,

    /// The namespace for objects in the file that have no namespace
    #[arg(short, long, default_value = DEFAULT_NAMESPACE)]
    namespace: String,

    /// The output format. With json, the objects are printed as one List
    #[arg(short, long, value_enum, default_value = "yaml")]
    output: Format,

    #[command(flatten, next_help_heading = "For a ComponentSet with forEach.clusters")]
    cluster: ClusterArgs,

    #[command(flatten)]
    renderer: RendererArgs,
}

/// The flags that put a folder in place of a source.
#[derive(clap::Args)]
pub struct CheckoutArgs {
    /// Read this checkout instead of the Components' Git repository. Components with other sources
    /// keep their own
    #[arg(long, value_name = "DIR", requires = "filename")]
    pub source: Option<PathBuf>,

    /// The URL of the Git repository that --source is a checkout of [default: found from the
    /// checkout's remotes and folders]
    #[arg(long, value_name = "URL", requires = "source")]
    pub repository: Option<String>,
}

/// The limits for fetching and rendering a source in this process.
#[derive(clap::Args)]
pub struct RendererArgs {
    #[command(flatten, next_help_heading = "Limits")]
    web: freshet_fetcher::WebArgs,

    #[command(flatten)]
    limits: LimitArgs,
}

impl Args {
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        let files = input::read_components_and_sets(&self.filename, &self.namespace)?;
        let renderer = self.checkout.add_to(self.renderer.renderer(), &files).await?;
        let mut cluster = None;
        if files.needs_cluster() {
            let opened = self.cluster.open().await;
            cluster = Some(opened.context("spec.forEach.clusters needs a kubeconfig")?);
        }
        let render = async {
            let mut bodies = renderer.render_sets(&files, cluster.as_ref(), print_warning).await?;
            let objects = renderer.render_files(&files, print_warning).await?;
            bodies.extend(objects.into_iter().map(Object::into_body));
            anyhow::Ok(bodies)
        };
        let bodies = until_signal(Box::pin(render)).await??;
        match self.output {
            Format::Json => Format::Json.print(&output::list(&bodies)),
            Format::Yaml => {
                let documents: Vec<_> = bodies.iter().map(freshet_manifest::to_yaml).collect();
                output::print(&documents.join("---\n"))
            }
        }
    }
}

impl CheckoutArgs {
    /// Gives `renderer` the checkout, if there is one.
    pub async fn add_to(&self, renderer: Renderer, files: &ComponentFiles) -> Result<Renderer> {
        let Some(folder) = &self.source else { return Ok(renderer) };
        let checkout = Checkout::open(folder, None).await?;
        Ok(renderer.with_checkout(checkout, files, self.repository.as_deref())?)
    }
}

impl RendererArgs {
    /// A renderer with these limits.
    pub fn renderer(&self) -> Renderer {
        Renderer::new(self.web.clone(), self.limits.clone())
    }
}

/// Prints a warning on standard error.
pub fn print_warning(warning: &RenderWarning) {
    eprintln!("warning: {}", output::escape_controls(&warning.to_string()));
}
