//! Converts the settings for a folder of plain manifests to `spec.exclude`.

use freshet_manifest::is_manifest;

use crate::input::Folder;
use crate::spec_reader::{Refusal, SpecReader};

/// Leaves out the subfolders of a plain folder, and keeps those that a chart needs.
pub const UNLESS_CHART: [&str; 4] = ["/*/", "!/templates/", "!/charts/", "!/crds/"];

pub(super) fn exclusions(
    path: &str,
    folder: Option<&Folder>,
    reader: &mut SpecReader,
) -> Result<Vec<String>, Refusal> {
    let mut names = folder.iter().flat_map(|it| &it.names);
    if reader.has("directory.jsonnet") || names.any(|it| it.rsplit('.').next() == Some("jsonnet")) {
        reader.discard("directory.jsonnet");
        let why = "Freshet does not render Jsonnet; render it in CI, and deliver the result";
        reader.hold("directory.jsonnet", why);
    }
    let mut names = folder.iter().flat_map(|it| &it.names);
    if let Some(name) =
        names.find(|it| it.starts_with('.') && is_manifest(it) && !it.starts_with(".argocd-source"))
    {
        reader.note("path", format!("Freshet reads no hidden file, such as {name}"));
    }
    // Patterns that all begin with the path cannot be taken to start from another folder.
    let root = if path.is_empty() { String::new() } else { format!("/{path}") };
    let mut globs = |field| -> Result<Vec<String>, Refusal> {
        let all = reader.text(field)?.map(|it| expand_braces(&it)).unwrap_or_default();
        Ok(all.iter().flat_map(|glob| patterns_of(glob)).map(|it| format!("{root}/{it}")).collect())
    };
    let (included, excluded) = (globs("directory.include")?, globs("directory.exclude")?);
    let mut patterns = Vec::new();
    if !included.is_empty() {
        patterns.extend([format!("{root}/**/*"), format!("!{root}/**/*/")]);
        patterns.extend(included.iter().map(|it| format!("!{it}")));
    }
    patterns.extend(excluded);
    if !reader.flag("directory.recurse")? {
        patterns.push(if patterns.is_empty() { "/*/".into() } else { format!("{root}/*/") });
    }
    Ok(patterns)
}

fn expand_braces(glob: &str) -> Vec<String> {
    let parts = glob.split_once('}').and_then(|(start, end)| Some((start.rsplit_once('{')?, end)));
    let Some(((start, choices), end)) = parts else { return vec![glob.into()] };
    choices
        .split(',')
        .flat_map(|it| expand_braces(&format!("{start}{it}{end}")))
        .take(100)
        .collect()
}

/// In Argo CD, `*` also matches slashes. These patterns of a .gitignore file match the same files.
fn patterns_of(glob: &str) -> Vec<String> {
    let glob = glob.trim_start_matches("./");
    let Some((start, rest)) = glob.split_once('*') else { return vec![glob.into()] };
    let ends = patterns_of(rest.trim_start_matches('*'));
    let forms = ends.iter().flat_map(|end| {
        let across = if start.is_empty() || start.ends_with('/') { "**/*" } else { "*/**/*" };
        let within = (across != "**/*").then(|| format!("{start}*{end}"));
        within.into_iter().chain([format!("{start}{across}{end}")])
    });
    forms.take(16).collect()
}
