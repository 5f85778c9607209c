//! A checkout with old objects, read as Flux or Argo CD would read it.
//!
//! The files are not taken as they stand. A [`Follower`] begins at the roots, renders each old object
//! as its Component, and finds the next old objects in the result. So the namespaces, the patches and
//! the variables that a parent gives its children count, and a file that nothing delivers does not.

mod application_set;
mod documents;
mod estate;
mod follow;
mod local;
mod reach;
mod roots;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use freshet_manifest::{Limits, ListingEntry, Object, is_manifest};
use freshet_ops::checkout::{Checkout, CheckoutError, repository_of};
use freshet_render::KUSTOMIZATION_NAMES;
use itertools::Itertools;
use serde_json::Value;

pub use self::application_set::{Generator, add_generated, with_one_template, with_strings};
pub use self::documents::{Document, PATCH_LISTS, split_documents};
pub use self::estate::{Delivery, Estate, Origin};
pub use self::follow::Follower;
pub use self::local::LocalCheckout;
use crate::fields::{ancestors, below, child, clean_path, given, items, parent, text};

/// A larger file is data.
const MAX_FILE_BYTES: u64 = 32 << 20;

pub struct Repository {
    pub checkout: Checkout,
    /// The folder that the user has chosen, from the root.
    pub scope: String,
    /// The URLs of the repository. The first is the user's, if there is one.
    urls: Vec<String>,
    /// The kustomizations, and the files that may matter to an import.
    pub texts: BTreeMap<String, String>,
    /// The file and the content of each kustomization, by folder.
    pub kustomizations: BTreeMap<String, (String, Value)>,
    pub documents: Vec<Document>,
    /// The folders of the charts whose templates have old objects.
    pub charts: BTreeSet<String>,
    /// The files that seem to have old objects and cannot be parsed, each with the error.
    pub unreadable: Vec<(String, String)>,
    files: BTreeSet<String>,
}

impl Repository {
    /// Reads the repository that `folder` is in. `url` is its URL, if the user has named that.
    pub async fn open(folder: &Path, url: Option<&str>) -> Result<Self, CheckoutError> {
        let chosen = Self::read(folder, url).await?;
        let folder = chosen.checkout.root();
        let paths: Vec<_> =
            chosen.documents.iter().flat_map(Document::paths).filter(|it| !it.is_empty()).collect();
        let has_paths = |root: &&Path| paths.iter().any(|path| root.join(path).exists());
        let of_git = folder.ancestors().find(|it| it.join(".git").exists());
        // A folder that was copied into another repository is still its own root.
        let root =
            of_git.filter(has_paths).or_else(|| folder.ancestors().find(has_paths)).or(of_git);
        let Some(root) = root.filter(|root| *root != folder && root.parent().is_some()) else {
            return Ok(chosen);
        };
        let scope = folder.strip_prefix(root).unwrap_or(folder).to_string_lossy().into();
        Ok(Self { scope, ..Self::read(root, url).await? })
    }

    async fn read(root: &Path, url: Option<&str>) -> Result<Self, CheckoutError> {
        let checkout = Checkout::open(root, None).await?.without_ignored().await;
        let files: BTreeSet<_> = checkout.entries().map(|(path, _)| path.clone()).collect();
        let mut texts = BTreeMap::new();
        for (path, entry) in checkout.entries() {
            let is_small =
                matches!(entry, ListingEntry::Deferred { size, .. } if *size <= MAX_FILE_BYTES);
            if !is_small || !is_kustomization(path) && !is_manifest(path) {
                continue;
            }
            let file = checkout.root().join(path);
            let bytes = fs::read(&file)
                .map_err(|source| CheckoutError::Unreadable { path: file, source })?;
            let text = freshet_manifest::decode_text(&bytes)
                .unwrap_or_else(|_| String::from_utf8_lossy(&bytes));
            if is_kustomization(path) || documents::may_matter(&text) {
                texts.insert(path.clone(), text.into_owned());
            }
        }
        let parsed =
            texts.iter().filter(|(path, _)| is_kustomization(path)).filter_map(|(path, text)| {
                let content = freshet_manifest::parse(text.as_bytes(), &Limits::default()).ok()?;
                // Some repositories give that name to a file with a Kustomization of Flux.
                (!is_of_flux(&content)).then(|| (parent(path).to_owned(), (path.clone(), content)))
            });
        let urls =
            url.map(Into::into).into_iter().chain(checkout.remotes().iter().cloned()).collect();
        let mut repository = Self {
            kustomizations: parsed.collect(),
            scope: String::new(),
            documents: Vec::new(),
            charts: BTreeSet::new(),
            unreadable: Vec::new(),
            checkout,
            urls,
            texts,
            files,
        };
        repository.read_documents();
        Ok(repository)
    }

    pub fn is_in_scope(&self, path: &str) -> bool {
        below(&self.scope, path).is_some()
    }

    /// Whether `path` is a file, or a folder with files.
    pub fn has(&self, path: &str) -> bool {
        self.files.contains(path) || self.files_under(path).next().is_some()
    }

    fn files_under(&self, folder: &str) -> impl Iterator<Item = &String> {
        let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        self.files.range(start.clone()..).take_while(move |it| it.starts_with(&start))
    }

    /// The folder of the chart that has `file` as a template.
    fn chart_of<'a>(&self, file: &'a str) -> Option<&'a str> {
        let is_chart = |folder: &&str| self.files.contains(&child(folder, "Chart.yaml"));
        ancestors(parent(file))
            .filter(is_chart)
            .find(|it| below(&child(it, "templates"), file).is_some())
    }

    /// `component`, with the path that it has in this repository. `None` if it has another source.
    ///
    /// An artifact may have been made from a folder of the repository.
    pub fn local_component(&self, component: &Object) -> Option<Object> {
        let spec = &component.body()["spec"];
        if self.is_source_of(spec) {
            return Some(component.clone());
        }
        let path = clean_path(text(&spec["path"]));
        let is_artifact = ["oci", "bucket"].iter().any(|it| spec["source"][it].is_object());
        if !is_artifact || spec["helmRelease"].is_object() || path.is_empty() {
            return None;
        }
        let tops = self.files.iter().filter_map(|it| Some(it.split_once('/')?.0)).dedup();
        let path =
            tops.map(|top| child(top, &path)).filter(|it| self.has(it)).exactly_one().ok()?;
        component.clone().edited(|body| body["spec"]["path"] = path.into()).ok()
    }

    /// Whether this repository is the source of a Component's spec.
    ///
    /// The URL may differ in a fork, and a pipeline may publish the repository as an artifact. So a
    /// source also counts if the repository has its path, unless it has the name of another one.
    fn is_source_of(&self, spec: &Value) -> bool {
        let (source, path) = (&spec["source"], clean_path(text(&spec["path"])));
        let url = given(&source["git"]["url"]).map(repository_of);
        let mut own = self.urls.iter().map(|it| repository_of(it));
        let last = |url: &str| url.rsplit('/').next().map(str::to_owned);
        let is_plausible = match &url {
            _ if source["helm"].is_object() || spec["helmRelease"].is_object() && url.is_none() => {
                false
            }
            Some(url) if !self.urls.is_empty() => own.any(|it| last(&it) == last(url)),
            _ => {
                !path.is_empty() || url.is_some() && self.is_named_by_others(&source["git"]["url"])
            }
        };
        is_plausible && self.has(&path)
    }

    /// Whether an old object reads a folder that this repository has from `url`.
    fn is_named_by_others(&self, url: &Value) -> bool {
        let specs = self.documents.iter().map(|it| &it.object.body()["spec"]);
        let mut sources =
            specs.flat_map(|it| [&it["source"]].into_iter().chain(items(&it["sources"])));
        let has_folder = |path: &Value| {
            Some(clean_path(text(path))).is_some_and(|it| !it.is_empty() && self.has(&it))
        };
        sources.any(|it| it["repoURL"] == *url && has_folder(&it["path"]))
            || self.documents.iter().any(|it| {
                it.object.id().name == "flux-system" && it.object.body()["spec"]["url"] == *url
            })
    }

    /// The URL in the form that Flux takes.
    fn url(&self) -> Option<String> {
        let url = self.urls.first()?;
        Some(if url.contains("://") {
            url.clone()
        } else {
            format!("ssh://{}", url.replacen(':', "/", 1))
        })
    }

    /// The branch that is checked out, or else `HEAD`.
    fn branch(&self) -> String {
        let head = fs::read_to_string(self.checkout.root().join(".git/HEAD")).unwrap_or_default();
        head.trim().strip_prefix("ref: refs/heads/").unwrap_or("HEAD").into()
    }
}

fn is_kustomization(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| KUSTOMIZATION_NAMES.contains(&name))
}

fn is_of_flux(content: &Value) -> bool {
    text(&content["apiVersion"]).contains(".fluxcd.io/")
}
