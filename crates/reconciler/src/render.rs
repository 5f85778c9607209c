//! From a source's blob to objects: plain files, kustomize or Helm.

mod drawn;
mod helm;
mod kustomize;

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use freshet_apply::{Client, Cluster};
use freshet_manifest::{Content, File, Object, Tree, is_manifest};
use freshet_service::program::Program;

pub use self::drawn::Drawn;
pub use self::helm::Chart;
use crate::{Inputs, LimitArgs, Problem};

/// Each is a process, and may take all of `--render-timeout`.
const MAX_BUILDS: usize = 100;

pub struct Rendered {
    pub objects: Vec<Object>,
    pub chart: Chart,
}

/// What a chart's render depends on, beside the revision.
#[derive(Default)]
pub struct Site<'a> {
    /// With a client that has the Component's rights.
    pub cluster: Option<(&'a Cluster, Client)>,
    pub is_upgrade: bool,
    /// By the last render.
    pub drawn: Drawn,
}

pub async fn render(
    blob: Bytes,
    inputs: &Inputs,
    site: Site<'_>,
    args: &LimitArgs,
) -> Result<Rendered, Problem> {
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
    let mut rendered = match content {
        Content::File(_) if !path.is_empty() => {
            return Err(Problem::new(
                "NotFound",
                "path is set, but the source is one file and no archive",
            ));
        }
        Content::File(_) if inputs.release.is_some() => return Err(no_chart()),
        Content::File(bytes) => {
            Rendered { objects: read(vec![(None, bytes)], args).await?, chart: Chart::default() }
        }
        Content::Tree(tree) => match helm::root_of(&tree, &path) {
            Some(root) => helm::render(tree.into(), &root, inputs, site, args).await?,
            None if inputs.release.is_some() => return Err(no_chart()),
            None => Rendered {
                objects: read_folder(&tree.into(), &path, inputs, args).await?,
                chart: Chart::default(),
            },
        },
    };
    if rendered.objects.is_empty() {
        return Err(freshet_manifest::Error::from(freshet_manifest::Problem::Empty).into());
    }
    freshet_manifest::place(&mut rendered.objects, &inputs.target_namespace)?;
    Ok(rendered)
}

/// Every manifest in it and below it, in byte order. A folder with a kustomization is built instead.
async fn read_folder(
    tree: &Arc<Tree>,
    path: &str,
    inputs: &Inputs,
    args: &LimitArgs,
) -> Result<Vec<Object>, Problem> {
    if let Some(bytes) = tree.get(path) {
        return read(vec![(Some(path.into()), bytes.clone())], args).await;
    } else if !tree.is_folder(path) {
        return Err(Problem::new("NotFound", format!("the source has no path {path}")));
    }
    let (mut files, mut built) = (Vec::new(), BTreeSet::new());
    for (name, bytes) in tree.under(path) {
        let is_named = inputs.named.contains(name);
        if !is_named && name[path.len()..].split('/').any(|part| part.starts_with('.')) {
            continue;
        }
        let deeper = name
            .match_indices('/')
            .map(|(at, _)| &name[..at])
            .filter(|folder| folder.len() > path.len());
        match [path]
            .into_iter()
            .chain(deeper)
            .find(|folder| kustomize::file_in(tree, folder).is_some())
        {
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
                files.push((
                    Some(format!("the output of kustomize for ./{folder}")),
                    kustomize::build(tree, folder, args).await?,
                ));
            }
            None if is_named || is_manifest(name) => {
                files.push((Some(name.clone()), bytes.clone()));
            }
            _ => {}
        }
    }
    read(files, args).await
}

async fn read(
    files: Vec<(Option<String>, Bytes)>,
    args: &LimitArgs,
) -> Result<Vec<Object>, Problem> {
    let limits = args.limits();
    blocking(move || {
        Ok(freshet_manifest::read_each(
            files.iter().map(|(name, bytes)| File { name: name.as_deref(), bytes }),
            &limits,
        )?)
    })
    .await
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
