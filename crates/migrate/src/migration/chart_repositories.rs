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
use serde_json::{Map, Value};

use crate::fields::{given, items, namespace_of, text};
use crate::import::ChartRepository;
use crate::input::ImportInput;
use crate::kind::HELM;

pub(super) fn of(input: &ImportInput, named: &[String]) -> BTreeMap<ObjectId, ChartRepository> {
    let pairs = named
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
    let added = if input.of_kind(HELM, "Release").next().is_some() {
        added_repositories()
    } else {
        Vec::new()
    };
    for (entry, index) in added.iter().filter(|_| !unknown.is_empty()) {
        let index = fs::read_to_string(index).unwrap_or_default();
        let has = |package: &str| {
            ['/', ' ', '"'].iter().any(|it| index.contains(&format!("{it}{package}")))
        };
        for (id, _) in unknown.iter().filter(|(_, package)| has(package)) {
            urls.entry((*id).clone()).or_insert_with(|| text(&entry["url"]).into());
        }
    }
    let with_login = |url: String| {
        let is_it =
            |entry: &&Value| text(&entry["url"]).trim_end_matches('/') == url.trim_end_matches('/');
        let login =
            added.iter().map(|(entry, _)| entry).find(is_it).map(login_of).unwrap_or_default();
        ChartRepository { url, login }
    };
    urls.into_iter().map(|(id, url)| (id, with_login(url))).collect()
}

/// The keys of a Secret for an entry of Helm's list of repositories.
fn login_of(entry: &Value) -> Map<String, Value> {
    let words = ["username", "password"].map(|key| (key, given(&entry[key]).map(str::to_owned)));
    let files = [("ca.crt", "caFile"), ("tls.crt", "certFile"), ("tls.key", "keyFile")];
    let files = files
        .map(|(key, field)| (key, given(&entry[field]).and_then(|it| fs::read_to_string(it).ok())));
    words.into_iter().chain(files).filter_map(|(key, it)| Some((key.into(), it?.into()))).collect()
}

/// Each repository of `helm repo add`, and the file with its index.
fn added_repositories() -> Vec<(Value, PathBuf)> {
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
    all.map(|it| (it.clone(), cache.join(format!("{}-index.yaml", text(&it["name"]))))).collect()
}
