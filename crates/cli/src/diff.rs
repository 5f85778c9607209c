//! `freshet diff`: shows what a revision or a file would change.
//!
//! The exit codes are those of `kubectl diff`: 0 for no difference, 1 for a difference, and 2 for
//! an error.

mod markdown;
mod report;
mod text;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use freshet_ops::diff::{self, PullRequest};
use serde_json::json;

use self::report::Section;
use crate::exit::{DIFF_FAILED, DIFFERENT, Exit};
use crate::interrupt::until_signal;
use crate::output::{ColorArgs, Format};
use crate::render::{CheckoutArgs, DEFAULT_NAMESPACE, RendererArgs, print_warning};
use crate::{input, output, session};

/// The variants have no doc comments, because clap would show them in help.
#[derive(Clone, Copy, clap::ValueEnum)]
enum DiffFormat {
    Yaml,
    Json,
    Markdown,
}

/// The flags of `freshet diff`.
#[derive(clap::Args)]
pub struct Args {
    /// The Component, as NAME or NAMESPACE/NAME. Shows what its waiting revision would change. If
    /// no revision is waiting, shows how the cluster has drifted
    #[arg(required_unless_present = "filename", conflicts_with_all = ["source", "repository", "base"])]
    name: Option<String>,

    /// The old side of the comparison: a digest, a prefix of a digest, or a revision number
    /// [default: the objects in the cluster]
    #[arg(long, value_name = "REVISION")]
    from: Option<String>,

    /// The new side of the comparison: a digest, a prefix of a digest, or a revision number
    /// [default: the waiting revision, or else the latest revision]
    #[arg(long, value_name = "REVISION")]
    to: Option<String>,

    /// Show what the Components in this file or folder would change. Use - for standard input
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["name", "from", "to"])]
    filename: Option<PathBuf>,

    #[command(flatten)]
    checkout: CheckoutArgs,

    /// Compare --source with this earlier checkout instead of the cluster. Needs no kubeconfig, and
    /// the default namespace is freshet-system
    #[arg(long, value_name = "DIR", requires = "source")]
    base: Option<PathBuf>,

    #[command(flatten)]
    session: session::Args,

    /// Print YAML, JSON, or Markdown for a comment on a pull request, instead of text
    #[arg(short = 'o', long = "output", value_enum, value_name = "FORMAT")]
    format: Option<DiffFormat>,

    #[command(flatten)]
    color: ColorArgs,

    #[command(flatten)]
    renderer: RendererArgs,
}

impl Args {
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        match Box::pin(self.compare()).await.and_then(|sections| self.print(&sections)) {
            Ok(0) => Ok(()),
            Ok(_) => Err(Exit::silent(DIFFERENT).into()),
            Err(error) if error.is::<Exit>() => Err(error),
            Err(error) => Err(Exit::with_error(DIFF_FAILED, error).into()),
        }
    }

    async fn compare(&self) -> Result<Vec<Section>> {
        if let (Some(path), Some(base), Some(source)) =
            (&self.filename, &self.base, &self.checkout.source)
        {
            return self.compare_checkouts(path, [base, source]).await;
        }
        let session = self.session.open().await?;
        let renderer = self.renderer.renderer();
        let comparisons = if let Some(path) = &self.filename {
            let files = input::read_components(path, session.namespace())?;
            let renderer = self.checkout.add_to(renderer, &files).await?;
            let comparisons = diff::of_files(&session, &renderer, &files, print_warning);
            until_signal(Box::pin(comparisons)).await??
        } else {
            let name = self.name.as_deref().unwrap_or_default();
            let from = self.from.as_deref();
            let to = self.to.as_deref();
            let comparison = diff::of_component(&session, &renderer, name, from, to, print_warning);
            vec![until_signal(Box::pin(comparison)).await??]
        };
        Ok(comparisons.into_iter().map(Section::from).collect())
    }

    async fn compare_checkouts(&self, path: &Path, folders: [&Path; 2]) -> Result<Vec<Section>> {
        let namespace = self.session.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE);
        // Standard input and a pipe can be read only once, and are in no checkout.
        let is_stream = path == "-" || path.exists() && !(path.is_file() || path.is_dir());
        let request = if is_stream {
            PullRequest::with_components(folders, input::read_components(path, namespace)?).await?
        } else {
            PullRequest::open(folders, path, namespace).await?
        };
        let renderer = self.renderer.renderer();
        let reviewed = request.review(&renderer, self.checkout.repository.as_deref());
        let reviewed = until_signal(Box::pin(reviewed)).await??;
        ensure!(!reviewed.is_empty(), input::no_component(path));
        Ok(reviewed.into_iter().map(Section::from).collect())
    }

    /// Returns the number of changes. Fails if something could not be compared.
    fn print(&self, sections: &[Section]) -> Result<usize> {
        let mut changes = Vec::new();
        for section in sections {
            for change in &section.changes {
                let mut change = json!(change);
                if self.base.is_some() {
                    change["component"] = section.title.clone().into();
                }
                changes.push(change);
            }
        }
        let count = changes.len();
        let (unchanged, changed): (Vec<_>, Vec<_>) =
            sections.iter().partition(|section| section.changes.is_empty());
        match self.format {
            Some(DiffFormat::Yaml) => Format::Yaml.print(&changes.into())?,
            Some(DiffFormat::Json) => Format::Json.print(&changes.into())?,
            Some(DiffFormat::Markdown) => output::print(&markdown::of(sections))?,
            None => {
                let mut page = self.color.page();
                for section in changed {
                    text::write_section(&mut page, section);
                }
                output::print(&page.text)?;
            }
        }
        let errors: Vec<_> = sections.iter().flat_map(|it| &it.errors).map(|it| &**it).collect();
        ensure!(errors.is_empty(), "{}", errors.join("\n"));
        self.say_what_is_unchanged(&unchanged);
        Ok(count)
    }

    /// This goes to standard error, so that no difference means no output, as with kubectl.
    fn say_what_is_unchanged(&self, unchanged: &[&Section]) {
        let (counted, named): (Vec<&Section>, Vec<&Section>) =
            unchanged.iter().partition(|section| self.base.is_some() && section.is_empty());
        for Section { title, notes, .. } in named {
            let notes = (!notes.is_empty()).then(|| format!(" ({})", notes.join("; ")));
            let line = format!("no difference: {title}{}", notes.unwrap_or_default());
            eprintln!("{}", output::escape_controls(&line));
        }
        match &counted[..] {
            [] => {}
            [only] => eprintln!("no difference: {}", output::escape_controls(&only.title)),
            all => eprintln!("no difference: {} Components", all.len()),
        }
    }
}
