//! Tells what a folder of the source is: a chart, a kustomization, or plain files. No I/O.

use bytes::Bytes;
use freshet_manifest::Tree;

/// The text of one or more manifests, with the name that errors give it.
pub type NamedFile = (Option<String>, Bytes);

/// The file names that kustomize looks for, in its order.
pub const KUSTOMIZATION_NAMES: [&str; 3] =
    ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The folder of the chart, if there is one: `path`, or the only folder of a packaged chart.
pub fn chart_root(tree: &Tree, path: &str) -> Option<String> {
    let is_chart = |folder: &&str| {
        freshet_manifest::join_path(folder, "Chart.yaml")
            .is_some_and(|file| tree.get(&file).is_some())
    };
    let first = tree.files_under("").next().and_then(|(name, _)| name.split('/').next());
    let only = first.filter(|folder| {
        path.is_empty() && tree.files_under(folder).count() == tree.files_under("").count()
    });
    [path].into_iter().chain(only).find(is_chart).map(Into::into)
}

/// The kustomization file that is directly in `folder`.
pub fn kustomization_in<'a>(tree: &'a Tree, folder: &str) -> Option<&'a Bytes> {
    KUSTOMIZATION_NAMES
        .iter()
        .find_map(|name| tree.get(&freshet_manifest::join_path(folder, name)?))
}

/// The outermost folder with a kustomization, on the way from `root` down to the file `name`.
pub fn kustomization_over<'a>(tree: &Tree, root: &'a str, name: &'a str) -> Option<&'a str> {
    let deeper = name
        .match_indices('/')
        .map(|(at, _)| &name[..at])
        .filter(|folder| folder.len() > root.len());
    [root].into_iter().chain(deeper).find(|folder| kustomization_in(tree, folder).is_some())
}

/// Whether the file `name`, or a folder between `folder` and that file, begins with a dot.
pub fn is_hidden(name: &str, folder: &str) -> bool {
    name[folder.len()..].split('/').any(|part| part.starts_with('.'))
}
