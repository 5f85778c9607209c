//! `freshet health`: shows the health of the objects in files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use freshet_manifest::{File, Limits, Object};
use freshet_ops::health;
use freshet_ops::spec::is_component;
use freshet_ops::tree::{ObjectHealth, TreeObject};
use serde_json::json;

use crate::exit::{self, Exit};
use crate::input;
use crate::output::{self, BAD, GOOD, PLAIN, Page, WARNING};

/// The flags of `freshet health`.
#[derive(clap::Args)]
#[group(id = "health")]
pub struct Args {
    /// Files or folders with objects, as `kubectl get -o yaml` prints them. Use - for standard input
    #[arg(short, long, value_name = "FILE", required = true, num_args = 1..)]
    filename: Vec<PathBuf>,

    /// A file with one Component, whose spec.health then counts for the objects
    #[arg(long, value_name = "FILE")]
    component: Option<PathBuf>,

    #[command(flatten)]
    output: output::Args,
}

impl Args {
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        match self.show().await {
            Ok(true) => Ok(()),
            Ok(false) => Err(Exit::silent(exit::UNHEALTHY).into()),
            Err(error) => Err(Exit::with_error(exit::NOT_JUDGED, error).into()),
        }
    }

    /// Returns whether every object is healthy.
    async fn show(&self) -> Result<bool> {
        let piped = self.filename.iter().chain(&self.component).filter(|path| *path == "-");
        ensure!(piped.count() <= 1, "standard input can be read only once");
        let component = self.component.as_deref().map(read_component).transpose()?;
        let mut objects = Vec::new();
        for path in &self.filename {
            objects.extend(read_objects(path)?);
        }
        ensure!(!objects.is_empty(), "the input has no objects");
        let judged = health::judge(&objects, component.as_ref()).await?;
        self.output.show(&json!(judged), |page| write_table(page, &judged))?;
        Ok(judged.iter().all(|object| object.health == ObjectHealth::Healthy))
    }
}

/// An object may occur twice, so that several of its states can be tried at once.
fn read_objects(path: &Path) -> Result<Vec<Object>> {
    let files = if path.is_dir() { health::files_in(path)? } else { vec![path.to_owned()] };
    let mut objects = Vec::new();
    for file in files {
        let bytes = &input::read_bytes(&file)?;
        let read = freshet_manifest::read_partial([File { name: None, bytes }], &Limits::default());
        objects.extend(read.context(file.display().to_string())?);
    }
    Ok(objects)
}

fn read_component(path: &Path) -> Result<Object> {
    let mut objects = input::read_component_file(path, "default")?;
    objects.retain(is_component);
    match <[Object; 1]>::try_from(objects) {
        Ok([component]) => Ok(component),
        Err(all) => {
            bail!("{} has {} Components, and --component takes one", path.display(), all.len())
        }
    }
}

fn write_table(page: &mut Page, objects: &[TreeObject]) {
    let row = |object: &TreeObject| {
        let style = match object.health {
            ObjectHealth::Healthy => GOOD,
            ObjectHealth::Failed => BAD,
            _ => WARNING,
        };
        let health = format!("{}: {}", object.health, object.message);
        vec![
            (PLAIN, object.namespace.clone().unwrap_or_else(|| "-".into())),
            (PLAIN, format!("{}/{}", object.kind, object.name)),
            (style, health.trim_end_matches(": ").into()),
        ]
    };
    page.table("NAMESPACE OBJECT HEALTH", objects.iter().map(row));
}
