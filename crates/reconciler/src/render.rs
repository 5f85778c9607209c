//! From a source's blob to objects: plain files, kustomize or Helm.

mod drawn;
mod helm;
mod kustomize;
pub mod provider;
mod tailor;

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use freshet_apply::{Client, Cluster, Hidden};
use freshet_manifest::{Content, Object, Tree, is_manifest};
use freshet_service::program::Program;

pub use self::drawn::Drawn;
pub use self::helm::Chart;
use self::tailor::{Files, Tailor};
use crate::{Inputs, LimitArgs, Problem};

/// Each is a process, and may take all of `--render-timeout`.
const MAX_BUILDS: usize = 100;

pub struct Rendered {
    pub objects: Vec<Object>,
    pub chart: Chart,
    /// What the objects have from Secrets.
    pub hidden: Hidden,
    pub remarks: Remarks,
}

/// What is worth a warning, and stops nothing.
#[derive(Clone, Default)]
pub struct Remarks {
    /// What the source uses and does not get.
    pub unsupported: BTreeSet<String>,
    /// The patches and overrides that found no object.
    pub unmatched: Vec<String>,
}

/// What a render depends on, beside the bytes and the inputs.
#[derive(Default)]
pub struct Site<'a> {
    /// With a client that has the Component's rights.
    pub cluster: Option<(&'a Cluster, Client)>,
    /// The origin's name for the bytes.
    pub version: String,
    pub is_upgrade: bool,
    pub is_rollback: bool,
    /// By the last render.
    pub drawn: Drawn,
}

pub async fn render(
    blob: Bytes,
    inputs: &Inputs,
    site: Site<'_>,
    args: &LimitArgs,
) -> Result<Rendered, Problem> {
    let tailor = Tailor::new(inputs, &args.limits())?;
    let event = match site {
        Site { is_rollback: true, .. } => "rollback",
        Site { is_upgrade: true, .. } => "upgrade",
        _ => "install",
    };
    // Its error waits, so that one list has the unset variables of both.
    let additional = tailor.read(provider::additional_manifests(inputs)).await;
    let (mut objects, chart) = read_source(blob, inputs, site, &tailor, args).await?;
    refuse_empty(&objects)?;
    objects.extend(additional?);

    let (hidden, is_chart) = (tailor.hidden(), chart.is_some());
    let (mut objects, mut remarks) = blocking(move || tailor.finish(objects, is_chart)).await?;
    let mut chart = chart.unwrap_or_default();
    if is_chart {
        objects = chart.take_hooks(objects, event);
        remarks.unsupported.append(&mut chart.unsupported);
    }
    refuse_empty(&objects)?;
    freshet_manifest::place(&mut objects, &inputs.target_namespace)?;
    Ok(Rendered { objects, chart, hidden, remarks })
}

fn refuse_empty(objects: &[Object]) -> Result<(), freshet_manifest::Error> {
    if objects.is_empty() { Err(freshet_manifest::Problem::Empty.into()) } else { Ok(()) }
}

/// A chart's hooks are among the objects.
async fn read_source(
    blob: Bytes,
    inputs: &Inputs,
    site: Site<'_>,
    tailor: &Tailor,
    args: &LimitArgs,
) -> Result<(Vec<Object>, Option<Chart>), Problem> {
    let limits = args.limits();
    let outside = || Problem::new("InvalidSpec", "path leads out of the source");
    let path =
        freshet_manifest::join("", inputs.path.trim_start_matches('/')).ok_or_else(outside)?;
    let content = blocking(move || Ok(Content::from_blob(blob, &limits)?)).await?;
    let no_chart = || {
        Problem::new(
            "NotFound",
            "helmRelease is set, but there is no Chart.yaml at the source's path",
        )
    };
    let overlay = inputs.tailoring.kustomize.as_deref();
    let files = match content {
        Content::File(_) if !path.is_empty() => {
            return Err(Problem::new(
                "NotFound",
                "path is set, but the source is one file and no archive",
            ));
        }
        Content::Tree(tree) if let Some(overlay) = overlay.filter(|_| tree.is_folder(&path)) => {
            vec![kustomize::build(&tree.into(), &path, Some(overlay), tailor, args).await?]
        }
        _ if overlay.is_some() => {
            return Err(Problem::new(
                "NotFound",
                "kustomize is set, but the source has no folder at its path",
            ));
        }
        Content::File(_) if inputs.release.is_some() => return Err(no_chart()),
        Content::File(bytes) => vec![(None, bytes)],
        Content::Tree(tree) => {
            let components = match &inputs.tailoring.provider {
                Some(wanted) => provider::components(&tree, &path, wanted, &site.version)?,
                None => None,
            };
            match (helm::root_of(&tree, &path), components) {
                (Some(root), _) => {
                    let (objects, chart) =
                        helm::render(tree.into(), &root, inputs, site, tailor, args).await?;
                    return Ok((objects, Some(chart)));
                }
                _ if inputs.release.is_some() => return Err(no_chart()),
                (_, Some(files)) => files,
                _ => files_of(&tree.into(), &path, inputs, tailor, args).await?,
            }
        }
    };
    Ok((tailor.read(files).await?, None))
}

/// Every manifest in it and below it, in byte order. A folder with a kustomization is built instead.
async fn files_of(
    tree: &Arc<Tree>,
    path: &str,
    inputs: &Inputs,
    tailor: &Tailor,
    args: &LimitArgs,
) -> Result<Files, Problem> {
    if let Some(bytes) = tree.get(path) {
        return Ok(vec![(Some(path.into()), bytes.clone())]);
    } else if !tree.is_folder(path) {
        return Err(Problem::new("NotFound", format!("the source has no path {path}")));
    }
    let (mut files, mut built) = (Vec::new(), BTreeSet::new());
    for (name, bytes) in tree.under(path) {
        let is_named = inputs.named.contains(name);
        if !is_named && is_hidden(name, path) {
            continue;
        }
        match kustomize::folder_over(tree, path, name) {
            Some(folder) if built.insert(folder) => {
                let held: usize = files.iter().map(|(_, bytes): &(_, Bytes)| bytes.len()).sum();
                if built.len() > MAX_BUILDS || held > args.unpack.max_unpacked_size {
                    return Err(Problem::new(
                        "LimitExceeded",
                        format!(
                            "path has more than {MAX_BUILDS} kustomizations, or they give more than --max-unpacked-size"
                        ),
                    ));
                }
                files.push(kustomize::build(tree, folder, None, tailor, args).await?);
            }
            None if is_named || is_manifest(name) => {
                files.push((Some(name.clone()), bytes.clone()));
            }
            _ => {}
        }
    }
    Ok(files)
}

/// Whether the file `name`, or a folder between `folder` and it, begins with a dot.
fn is_hidden(name: &str, folder: &str) -> bool {
    name[folder.len()..].split('/').any(|part| part.starts_with('.'))
}

/// A confined program, with the files of `folders` under `source/` in its own.
async fn prepare(
    name: &'static str,
    tree: &Arc<Tree>,
    folders: BTreeSet<String>,
    args: &LimitArgs,
) -> Result<Program, Problem> {
    let (program, tree) =
        (Program::find(name, args.render_timeout)?.confined(args.max_render_memory), tree.clone());
    blocking(move || {
        let mut files = folders.iter().flat_map(|folder| tree.under(folder));
        files.try_for_each(|(path, bytes)| program.write(&format!("source/{path}"), bytes))?;
        Ok(program)
    })
    .await
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work).await?
}

/// What a program said of its failure, on one line and without the warnings before it.
fn complaint(text: &str) -> String {
    let error = text
        .split_once("Error: ")
        .map_or(text, |(_, error)| error)
        .split("\nUse --debug")
        .next()
        .unwrap_or_default();
    error.split_whitespace().collect::<Vec<_>>().join(" ").replace("source/", "")
}
