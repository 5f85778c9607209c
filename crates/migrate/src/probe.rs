//! Looks at the folder that an old object delivers, for what only the files can say.

use freshet_manifest::{Limits, ObjectId};
use freshet_ops::preview::{Previewer, Subject};

use crate::fields::{ancestors, child, clean_path, parent, text};
use crate::input::Folder;
use crate::kind::OldKind;

/// `subject` is a Component of `old`. `None` if its files do not matter, or cannot be read.
pub async fn folder(previewer: &Previewer, old: &ObjectId, subject: Subject<'_>) -> Option<Folder> {
    let spec = &subject.component.body()["spec"];
    let matters = matches!(OldKind::of(old), Some(OldKind::Kustomization | OldKind::Application));
    if !matters || spec["source"]["helm"].is_object() {
        return None;
    }
    let path = clean_path(text(&spec["path"]));
    let ignore_files: Vec<_> = ancestors(&path).map(|it| child(it, ".sourceignore")).collect();
    let overrides = [".argocd-source.yaml".into(), format!(".argocd-source-{}.yaml", old.name)];
    let overrides = overrides.map(|name| child(&path, &name));
    let wanted = |file: &str| {
        let is_listed = parent(file) == path
            || file == ".gitmodules"
            || ignore_files.iter().any(|it| it == file);
        is_listed.then(|| overrides.iter().any(|it| it == file))
    };
    let files = Box::pin(previewer.files(subject, wanted)).await.ok()?;
    let own = files.keys().filter(|file| parent(file) == path);
    let overrides = overrides.iter().filter_map(|file| files.get(file));
    Some(Folder {
        names: own.filter_map(|file| file.rsplit('/').next()).map(Into::into).collect(),
        overrides: overrides
            .filter_map(|it| freshet_manifest::parse(it, &Limits::default()).ok())
            .collect(),
        has_sourceignore: ignore_files.iter().any(|file| files.contains_key(file)),
        has_submodules: files.contains_key(".gitmodules"),
    })
}
