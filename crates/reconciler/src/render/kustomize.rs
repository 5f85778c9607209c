//! `kustomize build`, with no plugins, and on the source's own files alone.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use freshet_api::Kustomize;
use freshet_manifest::{Limits, Tree};
use serde_json::{Value, json};

use super::{Tailor, blocking, complaint, is_hidden, prepare};
use crate::{LimitArgs, Problem};

const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The lists whose entries can be a folder or a URL. kustomize itself keeps a file within its folder.
const REFERENCES: [&str; 6] =
    ["resources", "bases", "components", "generators", "transformers", "validators"];
const REASON: &str = "KustomizeFailed";

pub fn file_in<'a>(tree: &'a Tree, folder: &str) -> Option<&'a Bytes> {
    NAMES.iter().find_map(|name| tree.get(&freshet_manifest::join(folder, name)?))
}

/// The outermost folder with a kustomization, from `root` down to the file `name`.
pub fn folder_over<'a>(tree: &Tree, root: &'a str, name: &'a str) -> Option<&'a str> {
    let deeper = name
        .match_indices('/')
        .map(|(at, _)| &name[..at])
        .filter(|folder| folder.len() > root.len());
    [root].into_iter().chain(deeper).find(|folder| file_in(tree, folder).is_some())
}

/// The output, with what errors call it.
pub async fn build(
    tree: &Arc<Tree>,
    folder: &str,
    overlay: Option<&Kustomize>,
    tailor: &Tailor,
    args: &LimitArgs,
) -> Result<(Option<String>, Bytes), Problem> {
    let (written, start, limits) = (tree.clone(), folder.to_owned(), args.limits());
    let (tailor, overlay) = (tailor.clone(), overlay.cloned());
    let (tree, folders) = blocking(move || {
        let mut tree = written.clone();
        if let Some(overlay) = &overlay {
            tree = overlaid(&written, &start, overlay, &limits)?.into();
            tailor.learn_quotes(overlay.patches.iter().map(|it| it.patch.as_bytes()));
        }
        let folders = reach(&tree, start, &limits)?;
        tailor
            .learn_quotes(folders.iter().flat_map(|it| written.under(it)).map(|file| &file.1[..]));
        Ok((tree, folders))
    })
    .await?;
    let kustomize = prepare("kustomize", &tree, folders, args).await?;
    let output =
        kustomize.run(&["build", &format!("source/{folder}")], b"", limits.unpacked_bytes).await?;
    let output = output.map_err(|failure| {
        Problem::new(REASON, format!("kustomize failed in ./{folder}: {}", complaint(&failure.0)))
    })?;
    Ok((Some(format!("the output of kustomize for ./{folder}")), output.into()))
}

/// In the same kustomization and not in one around it, so that a patch sees names before their
/// prefix and their hash.
fn overlaid(
    tree: &Tree,
    folder: &str,
    overlay: &Kustomize,
    limits: &Limits,
) -> Result<Tree, Problem> {
    let path_of = |name: &str| freshet_manifest::join(folder, name).unwrap_or_default();
    let own = NAMES.map(path_of).into_iter().find_map(|path| Some((tree.get(&path)?, path)));
    let (fields, path) = match own {
        Some((bytes, path)) => (freshet_manifest::parse(bytes, limits).ok(), path),
        None => (Some(json!({"resources": resources(tree, folder)})), path_of(NAMES[0])),
    };
    let (Some(Value::Object(mut fields)), Value::Object(overlay)) = (fields, json!(overlay)) else {
        return Err(Problem::new(
            REASON,
            format!("the kustomization in ./{folder} is no YAML mapping"),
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

/// For a folder with no kustomization, and relative to it.
fn resources<'a>(tree: &'a Tree, root: &'a str) -> BTreeSet<&'a str> {
    let found =
        tree.under(root).filter(|(name, _)| !is_hidden(name, root)).filter_map(|(name, _)| {
            let is_yaml = matches!(name.rsplit('.').next(), Some("yaml" | "yml"));
            folder_over(tree, root, name).or(is_yaml.then_some(name))
        });
    found.map(|path| path[root.len()..].trim_start_matches('/')).collect()
}

/// The folders that a kustomization draws on. It refuses what is not in the source, so that the
/// message is clear, and so that this holds on a kernel with no Landlock.
fn reach(tree: &Tree, start: String, limits: &Limits) -> Result<BTreeSet<String>, Problem> {
    let (mut folders, mut open) = (BTreeSet::new(), vec![start]);
    while let Some(folder) = open.pop() {
        let refuse =
            |why: String| Problem::new(REASON, format!("the kustomization in ./{folder} {why}"));
        let Some(file) = file_in(tree, &folder).filter(|_| !folders.contains(&folder)) else {
            continue;
        };
        let fields = freshet_manifest::parse(file, limits)
            .map_err(|error| refuse(format!("cannot be read: {error}")))?;
        // kustomize takes its keys in any case.
        for (key, list) in
            fields.as_object().into_iter().flatten().map(|(key, list)| (key.to_lowercase(), list))
        {
            if key.starts_with("helmchart") {
                return Err(refuse("has Helm charts, which need a Component of their own".into()));
            }
            let entries = list.as_array().into_iter().flatten().filter_map(Value::as_str);
            // An entry of several lines is an object itself.
            for entry in
                entries.filter(|entry| REFERENCES.contains(&&*key) && !entry.contains('\n'))
            {
                let is_url = entry.contains("://")
                    || entry.contains('@') && entry.contains(':')
                    || entry.starts_with("github.com/");
                match freshet_manifest::join(&folder, entry).filter(|_| !is_url) {
                    Some(path) if tree.get(&path).is_some() => {}
                    Some(path) if tree.is_folder(&path) => open.push(path),
                    // A URL may have a credential.
                    _ if is_url => {
                        return Err(refuse(format!(
                            "has a URL in {key}; nothing remote is fetched"
                        )));
                    }
                    _ => return Err(refuse(format!("names {entry}, which is not in the source"))),
                }
            }
        }
        folders.insert(folder);
    }
    Ok(folders)
}
