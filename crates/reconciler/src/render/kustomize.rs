//! `kustomize build`, with no plugins, and on the source's own files alone.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use freshet_manifest::{Limits, Tree};
use serde_json::Value;

use super::{Tailor, blocking, complaint, prepare};
use crate::{LimitArgs, Problem};

const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The lists whose entries can be a folder or a URL. kustomize itself keeps a file within its folder.
const REFERENCES: [&str; 6] =
    ["resources", "bases", "components", "generators", "transformers", "validators"];
const REASON: &str = "KustomizeFailed";

pub fn file_in<'a>(tree: &'a Tree, folder: &str) -> Option<&'a Bytes> {
    NAMES.iter().find_map(|name| tree.get(&freshet_manifest::join(folder, name)?))
}

pub async fn build(
    tree: &Arc<Tree>,
    folder: &str,
    tailor: &Tailor,
    args: &LimitArgs,
) -> Result<Bytes, Problem> {
    let (all, start, limits) = (tree.clone(), folder.to_owned(), args.limits());
    let tailor = tailor.clone();
    let folders = blocking(move || {
        let folders = reach(&all, start, &limits)?;
        tailor.learn_quotes(folders.iter().flat_map(|folder| all.under(folder)).map(|file| file.1));
        Ok(folders)
    })
    .await?;
    let kustomize = prepare("kustomize", tree, folders, args).await?;
    let output =
        kustomize.run(&["build", &format!("source/{folder}")], b"", limits.unpacked_bytes).await?;
    output.map(Bytes::from).map_err(|failure| {
        Problem::new(REASON, format!("kustomize failed in ./{folder}: {}", complaint(&failure.0)))
    })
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
