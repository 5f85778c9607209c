//! `freshet render`: prints the objects of the Components in a file, with no cluster.

use std::path::PathBuf;

use anyhow::Result;
use freshet_manifest::Object;
use freshet_ops::render::{RenderWarning, Renderer};
use freshet_render::LimitArgs;

use crate::input;
use crate::output::{self, Format};

/// The flags of `freshet render`.
#[derive(clap::Args)]
pub struct Args {
    /// A file with Components, and the Secrets and ConfigMaps that they refer to. Use - for
    /// standard input
    #[arg(short, long, value_name = "FILE")]
    filename: PathBuf,

    /// The namespace for objects in the file that have no namespace
    #[arg(short, long, default_value = "freshet-system")]
    namespace: String,

    /// The output format. With json, the objects are printed as one List
    #[arg(short, long, value_enum, default_value = "yaml")]
    output: Format,

    #[command(flatten)]
    renderer: RendererArgs,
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
        let file = input::read_component_file(&self.filename, &self.namespace)?;
        let objects = self.renderer.renderer().render_file(&file, print_warning).await?;
        let bodies: Vec<_> = objects.into_iter().map(Object::into_body).collect();
        match self.output {
            Format::Json => Format::Json.print(&output::list(&bodies)),
            Format::Yaml => {
                let documents: Vec<_> = bodies.iter().map(freshet_manifest::to_yaml).collect();
                output::print(&documents.join("---\n"))
            }
        }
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
    eprintln!("warning: {warning}");
}
