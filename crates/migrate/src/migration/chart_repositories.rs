//! Finds the repository of each Helm release, which Helm itself does not record.
//!
//! The first rule that gives an answer counts:
//!
//! 1. a `NAME=URL` of the user, whose name is the release's or the chart's;
//! 2. a URL of the user that ends in the chart's name, or else the first URL without a name;
//! 3. the first repository of `helm repo add` whose cached index has the chart in that version.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs};

use freshet_manifest::{Limits, ObjectId};

use crate::fields::{items, namespace_of, text};
use crate::input::ImportInput;
use crate::kind::HELM;

pub(super) fn of(input: &ImportInput, given: &[String]) -> BTreeMap<ObjectId, String> {
    let pairs = given
        .iter()
        .map(|it| it.split_once('=').filter(|(name, _)| !name.contains(':')).unwrap_or(("", it)));
    let url_named =
        |wanted: &str| pairs.clone().find(|(name, _)| *name == wanted).map(|(_, url)| url);
    let (mut urls, mut unknown) = (BTreeMap::new(), Vec::new());
    for release in input.of_kind(HELM, "Release") {
        let (id, spec) = (release.id(), &release.body()["spec"]);
        let chart = text(&spec["chart"]);
        let names = [&format!("{}/{}", namespace_of(id), id.name), &id.name, chart];
        let of_chart = || {
            pairs.clone().find(|(name, url)| name.is_empty() && url.ends_with(&format!("/{chart}")))
        };
        let url = names
            .into_iter()
            .find_map(url_named)
            .or_else(|| Some(of_chart()?.1))
            .or_else(|| url_named(""));
        match url {
            Some(url) => drop(urls.insert(id.clone(), url.to_owned())),
            None => unknown.push((id, format!("{chart}-{}.tgz", text(&spec["version"])))),
        }
    }
    for (url, index) in added_repositories().into_iter().filter(|_| !unknown.is_empty()) {
        let index = fs::read_to_string(index).unwrap_or_default();
        let has = |package: &str| {
            ['/', ' ', '"'].iter().any(|it| index.contains(&format!("{it}{package}")))
        };
        for (id, _) in unknown.iter().filter(|(_, package)| has(package)) {
            urls.entry((*id).clone()).or_insert_with(|| url.clone());
        }
    }
    urls
}

/// The URL of each repository of `helm repo add`, and the file with its index.
fn added_repositories() -> Vec<(String, PathBuf)> {
    let place = |own: &str, kind: &str, [linux, macos]: [&str; 2], name: &str| {
        let variable = |name: &str| env::var_os(name).map(PathBuf::from);
        let shared = variable(&format!("XDG_{kind}_HOME")).or_else(|| {
            Some(env::home_dir()?.join(if cfg!(target_os = "macos") { macos } else { linux }))
        });
        let home = variable(&format!("HELM_{kind}_HOME")).or(shared.map(|it| it.join("helm")));
        variable(own).or(home.map(|it| it.join(name))).unwrap_or_default()
    };
    let config = place(
        "HELM_REPOSITORY_CONFIG",
        "CONFIG",
        [".config", "Library/Preferences"],
        "repositories.yaml",
    );
    let cache = place("HELM_REPOSITORY_CACHE", "CACHE", [".cache", "Library/Caches"], "repository");
    let config = freshet_manifest::parse(&fs::read(config).unwrap_or_default(), &Limits::default());
    let config = config.unwrap_or_default();
    let all = items(&config["repositories"]).iter();
    all.map(|it| (text(&it["url"]).into(), cache.join(format!("{}-index.yaml", text(&it["name"])))))
        .collect()
}
