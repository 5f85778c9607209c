//! Renders a folder with `kustomize build`.
//!
//! kustomize runs with no plugins and no network. It gets a copy of only those folders of the
//! source that the kustomization refers to.

use std::collections::BTreeSet;
use std::sync::Arc;

use freshet_api::Kustomize;
use freshet_manifest::{Limits, Tree};
use freshet_reason::{Fault, Reason};
use serde_json::{Value, json};

use crate::files::{
    KUSTOMIZATION_NAMES, NamedFile, is_hidden, kustomization_in, kustomization_over,
};
use crate::limits::LimitArgs;
use crate::post_render::PostRenderer;
use crate::program::{blocking, error_line, prepare, run};

/// The fields whose entries can be a folder or a URL. Other fields name files, and kustomize itself
/// refuses a file outside the kustomization's folder.
const REFERENCES: [&str; 6] =
    ["resources", "bases", "components", "generators", "transformers", "validators"];

/// Builds `folder`, with the fields of `overlay` added to its kustomization.
pub async fn build(
    tree: &Arc<Tree>,
    folder: &str,
    overlay: Option<&Kustomize>,
    post_renderer: &PostRenderer,
    args: &LimitArgs,
) -> Result<NamedFile, Fault> {
    let original = tree.clone();
    let start = folder.to_owned();
    let limits = args.limits();
    let post_renderer = post_renderer.clone();
    let overlay = overlay.cloned();
    let (tree, folders) = blocking(move || {
        let mut tree = original.clone();
        if let Some(overlay) = &overlay {
            tree = with_overlay(&original, &start, overlay, &limits)?.into();
            post_renderer.learn_quotes(overlay.patches.iter().map(|it| it.patch.as_bytes()));
        }
        let folders = referenced_folders(&tree, start, &limits)?;
        post_renderer.learn_quotes(
            folders.iter().flat_map(|it| original.files_under(it)).map(|file| &file.1[..]),
        );
        Ok((tree, folders))
    })
    .await?;
    let kustomize = prepare("kustomize", &tree, folders, args).await?;
    let refused = |stderr: &str| {
        let message = format!("kustomize failed in ./{folder}: {}", error_line(stderr));
        Fault::new(Reason::KustomizeFailed, message)
    };
    let output =
        run(&kustomize, &["build", &format!("source/{folder}")], b"", args, refused).await?;
    Ok((Some(format!("the output of kustomize for ./{folder}")), output))
}

/// Adds the fields of `overlay` to the kustomization in `folder`, which is created if it is absent.
///
/// An outer kustomization would not do: its patches would see names with their prefix and hash.
fn with_overlay(
    tree: &Tree,
    folder: &str,
    overlay: &Kustomize,
    limits: &Limits,
) -> Result<Tree, Fault> {
    let path_of = |name: &str| freshet_manifest::join_path(folder, name).unwrap_or_default();
    let own = KUSTOMIZATION_NAMES
        .map(path_of)
        .into_iter()
        .find_map(|path| Some((tree.get(&path)?, path)));
    let (fields, path) = match own {
        Some((bytes, path)) => (freshet_manifest::parse(bytes, limits).ok(), path),
        None => {
            (Some(json!({"resources": resources(tree, folder)})), path_of(KUSTOMIZATION_NAMES[0]))
        }
    };
    let (Some(Value::Object(mut fields)), Value::Object(overlay)) = (fields, json!(overlay)) else {
        return Err(Fault::new(
            Reason::KustomizeFailed,
            format!("the kustomization in ./{folder} is not a YAML mapping"),
        ));
    };
    for (key, added) in overlay {
        match (fields.get_mut(&key), added) {
            (Some(Value::Array(own)), Value::Array(added)) => {
                for item in added {
                    match own.iter_mut().find(|own| key == "images" && own["name"] == item["name"])
                    {
                        Some(same) => *same = item,
                        None => own.push(item),
                    }
                }
            }
            (_, added) => drop(fields.insert(key, added)),
        }
    }
    Ok(tree.with(path, Value::Object(fields).to_string().into()))
}

/// The `resources` for a folder that has no kustomization, as paths relative to that folder.
fn resources<'a>(tree: &'a Tree, root: &'a str) -> BTreeSet<&'a str> {
    let found = tree.files_under(root).filter(|(name, _)| !is_hidden(name, root)).filter_map(
        |(name, _)| {
            let is_yaml = matches!(name.rsplit('.').next(), Some("yaml" | "yml"));
            kustomization_over(tree, root, name).or(is_yaml.then_some(name))
        },
    );
    found.map(|path| path[root.len()..].trim_start_matches('/')).collect()
}

/// The folder `start`, and all folders that its kustomization refers to, directly or not.
///
/// A reference to anything outside the source is refused here. That gives a clear message, and it
/// also holds on a kernel with no Landlock.
fn referenced_folders(
    tree: &Tree,
    start: String,
    limits: &Limits,
) -> Result<BTreeSet<String>, Fault> {
    let mut folders = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(folder) = pending.pop() {
        let refuse = |why: String| {
            Fault::new(Reason::KustomizeFailed, format!("the kustomization in ./{folder} {why}"))
        };
        let Some(file) = kustomization_in(tree, &folder).filter(|_| !folders.contains(&folder))
        else {
            continue;
        };
        let fields = freshet_manifest::parse(file, limits)
            .map_err(|error| refuse(format!("cannot be read: {error}")))?;
        // kustomize ignores the case of a key.
        for (key, list) in
            fields.as_object().into_iter().flatten().map(|(key, list)| (key.to_lowercase(), list))
        {
            if key.starts_with("helmchart") {
                return Err(refuse(
                    "uses Helm charts, which is not supported; \
                    deliver each chart with its own Component"
                        .into(),
                ));
            }
            let entries = list.as_array().into_iter().flatten().filter_map(Value::as_str);
            // An entry of several lines is an inline object, and not a path.
            for entry in
                entries.filter(|entry| REFERENCES.contains(&&*key) && !entry.contains('\n'))
            {
                let is_url = entry.contains("://")
                    || entry.contains('@') && entry.contains(':')
                    || entry.starts_with("github.com/");
                match freshet_manifest::join_path(&folder, entry).filter(|_| !is_url) {
                    Some(path) if tree.get(&path).is_some() => {}
                    Some(path) if tree.is_folder(&path) => pending.push(path),
                    // The message leaves the URL out, because a URL may hold a credential.
                    _ if is_url => {
                        return Err(refuse(format!(
                            "has a URL in {key}; Freshet does not fetch remote resources for \
                             kustomize"
                        )));
                    }
                    _ => {
                        return Err(refuse(format!(
                            "refers to {entry}, which is not in the source"
                        )));
                    }
                }
            }
        }
        folders.insert(folder);
    }
    Ok(folders)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{tree, yaml};

    fn folders_of(kustomization: &str) -> Result<BTreeSet<String>, Fault> {
        let tree = tree(&[
            ("app/kustomization.yaml", kustomization),
            ("base/Kustomization", "resources: [a.yaml, ../app]"),
            ("base/a.yaml", ""),
            ("other/kustomization.yaml", "{}"),
        ]);
        referenced_folders(&tree, "app".into(), &Limits::default())
    }

    #[test]
    fn only_referenced_folders_are_copied_even_in_a_cycle() {
        assert_eq!(Vec::from_iter(folders_of("Resources: [../base]").unwrap()), ["app", "base"]);
    }

    #[test]
    fn anything_outside_the_source_is_refused_and_no_url_is_quoted() {
        for (kustomization, words) in [
            ("resources: ['https://me:hunter2@example.com/a']", "has a URL in resources"),
            ("components: [../../outside]", "not in the source"),
            ("helmCharts: []", "uses Helm charts"),
        ] {
            let fault = folders_of(kustomization).unwrap_err();
            assert_eq!(fault.reason, Reason::KustomizeFailed);
            assert!(fault.message.contains(words) && !fault.message.contains("hunter2"), "{fault}");
        }
    }

    #[test]
    fn an_overlay_replaces_an_image_of_the_same_name_and_can_create_the_kustomization() {
        let tree = tree(&[
            ("app/kustomization.yaml", "images: [{name: a, newTag: old}, {name: b}]"),
            ("app/inner.yaml", ""),
            ("plain.yaml", ""),
            (".hidden.yaml", ""),
        ]);
        let overlay = yaml("images: [{name: a, newTag: new}]");
        let result = |folder| {
            let tree = with_overlay(&tree, folder, &overlay, &Limits::default()).unwrap();
            serde_json::from_slice::<Value>(kustomization_in(&tree, folder).unwrap()).unwrap()
        };
        assert_eq!(result("app")["images"], json!([{"name": "a", "newTag": "new"}, {"name": "b"}]));
        assert_eq!(result("")["resources"], json!(["app", "plain.yaml"]));
    }
}
