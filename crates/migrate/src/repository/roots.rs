//! Finds where the clusters of a repository begin.
//!
//! 1. A folder that `flux bootstrap` has written to, or that a FluxInstance names, is one cluster.
//! 2. An old object that no other delivers is a root too: someone applies it by hand. It is left out
//!    if it looks switched off, because a kustomization above it is in use and does not name it.
//! 3. Those roots are one cluster, unless they lead to different objects of the same name.

mod undeclared;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use freshet_manifest::{Object, assign_namespaces};
use freshet_service::with_causes;
use itertools::Itertools;
use serde_json::{Value, json};

use super::Repository;
use super::documents::Document;
use super::estate::{Delivery, Estate};
use super::follow::{Follower, Walk};
use super::local::LocalCheckout;
use crate::fields::{ancestors, below, child, clean_path, object, parent, text};
use crate::input::put_into_argo_namespace;

/// How many files a message names.
const SAMPLE_SIZE: usize = 5;

#[derive(Default)]
pub struct Found {
    pub estates: Vec<Estate>,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
}

/// Where following begins.
#[derive(Clone, PartialEq)]
enum Root {
    /// The folder of a cluster of Flux.
    Flux(String),
    Kustomization(String),
    Chart(String),
    /// Files of one folder, which are taken as they are.
    Files(Vec<String>),
}

impl Follower<'_> {
    pub async fn find_estates(&self) -> Found {
        let repository = self.repository;
        let local = LocalCheckout::of(repository, &BTreeMap::new());
        let mut found = self.follow_all("", &local).await;
        if !found.estates.iter().any(|it| it.begins_in(repository)) && !repository.scope.is_empty()
        {
            found = self.follow_all(&repository.scope, &local).await;
        }
        let read: BTreeSet<_> = found.estates.iter().flat_map(Estate::files).collect();
        let own = found.estates.iter().filter(|it| it.begins_in(repository));
        let unread: BTreeSet<_> = own.flat_map(|it| &it.unread).collect();
        let old = repository.documents.iter().filter(|it| it.is_old()).map(|it| &it.file).dedup();
        let (failed, unused): (Vec<_>, Vec<_>) =
            old.filter(|it| !read.contains(it)).partition(|it| unread.contains(it));
        let unused: Vec<_> = unused.into_iter().filter(|it| repository.is_in_scope(it)).collect();
        if !failed.is_empty() {
            found.errors.push(format!(
                "not imported, because what delivers them could not be rendered: {}",
                sample(&failed)
            ));
        }
        if !unused.is_empty() {
            found.warnings.push(format!(
                "not imported, because nothing seems to deliver them: {}",
                sample(&unused)
            ));
        }
        for (file, why) in repository
            .unreadable
            .iter()
            .filter(|(file, _)| repository.is_in_scope(file) || unread.contains(file))
        {
            let is_switched_off =
                !read.contains(file) && repository.kustomizations.contains_key(parent(file));
            let list = if is_switched_off && !unread.contains(file) {
                &mut found.warnings
            } else {
                &mut found.errors
            };
            list.push(format!("{file}: {why}"));
        }
        found
    }

    /// Follows every root below `top`.
    async fn follow_all(&self, top: &str, local: &LocalCheckout) -> Found {
        let (repository, mut found) = (self.repository, Found::default());
        let entries: Vec<_> =
            repository.flux_folders().into_iter().filter(|it| below(top, it).is_some()).collect();
        for folder in &entries {
            let empty = Estate::new(folder, self.more.clone());
            let (estate, _) =
                self.walk(&Root::Flux(folder.clone()), empty, local, &mut found).await;
            found.estates.push(estate);
        }
        let mut begun = Vec::new();
        let candidates = repository.candidates(top, !entries.is_empty());
        for file in &candidates {
            let seen: BTreeSet<_> =
                found.estates.iter().flat_map(|it| it.files().chain(&it.unread)).cloned().collect();
            let mut above =
                ancestors(parent(file)).filter_map(|it| repository.kustomizations.get(it));
            if seen.contains(file) || above.any(|(own, _)| seen.contains(own)) {
                continue;
            }
            let mut roots = repository.roots_for(file, top);
            if roots.is_empty() {
                let beside = candidates
                    .iter()
                    .filter(|it| parent(it) == parent(file) && !seen.contains(*it));
                let beside = beside.filter(|it| *it == file || !it.ends_with("Chart.yaml"));
                roots = repository.as_they_are(beside.cloned().collect());
            }
            for root in roots {
                if !begun.contains(&root) {
                    self.place(&root, local, &mut found).await;
                    begun.push(root);
                }
            }
        }
        found.estates.retain(|it| !it.origins.is_empty());
        found
    }

    /// Adds a root to the first cluster that has none of its old objects in another form.
    async fn place(&self, root: &Root, local: &LocalCheckout, found: &mut Found) {
        for index in 0..found.estates.len() {
            let (estate, fits) = self.walk(root, found.estates[index].clone(), local, found).await;
            if fits {
                found.estates[index] = estate;
                return;
            }
        }
        let folder = match root {
            Root::Flux(folder) | Root::Kustomization(folder) | Root::Chart(folder) => folder,
            Root::Files(files) => files.first().map_or("", |it| parent(it)),
        };
        let (estate, _) =
            self.walk(root, Estate::new(folder, self.more.clone()), local, found).await;
        found.estates.push(estate);
    }

    /// Also says whether the root fits into `estate`.
    async fn walk(
        &self,
        root: &Root,
        estate: Estate,
        local: &LocalCheckout,
        found: &mut Found,
    ) -> (Estate, bool) {
        let earlier = estate.origins.keys().cloned().collect();
        let mut walk = Walk {
            follower: self,
            local,
            estate,
            queue: VecDeque::new(),
            earlier,
            has_conflict: false,
        };
        walk.add(self.deliver(root, local, found).await, 0);
        if let Root::Flux(folder) = root {
            walk.put_root_first(folder);
        }
        Box::pin(walk.run()).await;
        (walk.estate, !walk.has_conflict)
    }

    async fn deliver(&self, root: &Root, local: &LocalCheckout, found: &mut Found) -> Delivery {
        let repository = self.repository;
        let (folder, mut spec) = match root {
            Root::Files(files) => return repository.deliver_files(files.iter().cloned().collect()),
            Root::Flux(folder) => (folder, json!({"kustomize": {}})),
            Root::Kustomization(folder) | Root::Chart(folder) => (folder, json!({})),
        };
        let files = repository.reach(folder, true);
        let is_argo = repository
            .documents
            .iter()
            .any(|it| it.object.id().kind == "Application" && files.contains(&it.file));
        let namespace =
            if is_argo || matches!(root, Root::Chart(_)) { "argocd" } else { "default" };
        let shared = json!({"source": {"inline": "{}"}, "path": folder, "targetNamespace": namespace, "keepNamespaces": true});
        json_patch::merge(&mut spec, &shared);
        let name = folder
            .rsplit('/')
            .next()
            .filter(|it| it.bytes().all(|it| it.is_ascii_lowercase()) && !it.is_empty());
        let metadata = json!({"name": name.unwrap_or("root"), "namespace": self.options.namespace});
        let body = json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": metadata, "spec": spec});
        let Some(component) = object(body) else { return repository.deliver_files(files) };
        match local.outline(self.previewer, &component, &[]).await {
            Ok(outline) => Delivery {
                component: Some(component),
                objects: outline.objects,
                ..repository.deliver_files(outline.files.into_iter().collect())
            },
            Err(error) => {
                // The root of Flux may need the decryption or the variables of its own Kustomization.
                if !matches!(root, Root::Flux(_)) && repository.is_in_scope(folder) {
                    let why = with_causes(&error);
                    found.warnings.push(format!(
                        "./{folder} was not rendered, and its files are taken as they are: {why}"
                    ));
                }
                repository.deliver_files(files)
            }
        }
    }
}

impl Repository {
    /// The folders where the clusters of Flux begin.
    fn flux_folders(&self) -> BTreeSet<String> {
        let bootstrapped =
            self.files.iter().filter_map(|it| it.strip_suffix("flux-system/gotk-sync.yaml"));
        let bootstrapped = bootstrapped.filter(|it| it.is_empty() || it.ends_with('/'));
        let synced = self.flux_syncs().map(|it| text(&it["path"]));
        bootstrapped.chain(synced).map(clean_path).filter(|it| self.has(it)).collect()
    }

    /// The `sync` of each FluxInstance, also from the values of its chart.
    fn flux_syncs(&self) -> impl Iterator<Item = &Value> {
        let specs =
            self.documents.iter().map(|it| (&it.object.id().kind, &it.object.body()["spec"]));
        let syncs = specs
            .map(|(kind, it)| if kind == "FluxInstance" { it } else { &it["values"]["instance"] });
        syncs.map(|it| &it["sync"]).filter(|it| it["path"].is_string())
    }

    /// The files below `top` that may be roots, those that lead to most files first. A chart is
    /// named by its Chart.yaml.
    fn candidates(&self, top: &str, has_flux_root: bool) -> Vec<String> {
        let old = self.documents.iter().filter(|it| it.is_old() && below(top, &it.file).is_some());
        let mut leads = BTreeMap::<String, BTreeSet<String>>::new();
        let charts = self.charts.iter().filter(|it| below(top, it).is_some());
        leads.extend(charts.map(|it| (child(it, "Chart.yaml"), BTreeSet::new())));
        for document in
            old.filter(|it| !has_flux_root || !it.object.id().group.ends_with(".fluxcd.io"))
        {
            leads
                .entry(document.file.clone())
                .or_default()
                .extend(self.reach_of_document(document));
        }
        let closures: BTreeMap<_, _> =
            leads.keys().map(|file| (file, closure(&leads, file))).collect();
        // Old objects may deliver each other in a circle, as when Argo CD manages itself.
        let is_root = |file: &&String| {
            leads
                .iter()
                .all(|(other, files)| !files.contains(*file) || closures[*file].contains(other))
        };
        let roots = leads.keys().filter(is_root);
        roots
            .sorted_by_key(|it| (it.ends_with("Chart.yaml"), Reverse(closures[it].len())))
            .cloned()
            .collect()
    }

    fn reach_of_document(&self, document: &Document) -> BTreeSet<String> {
        let spec = &document.object.body()["spec"];
        let is_recursive = document.object.id().kind == "Kustomization"
            || spec.to_string().contains(r#""recurse":true"#);
        let is_own = |path: &String| {
            let url = &spec["source"]["repoURL"];
            url.is_null() && !path.is_empty()
                || self.is_source_of(&json!({"source": {"git": {"url": url}}, "path": path}))
        };
        document
            .paths()
            .into_iter()
            .filter(is_own)
            .flat_map(|it| self.reach(&it, is_recursive))
            .collect()
    }

    /// The chart that `file` is, or the outermost kustomizations below `top` that have `file`.
    fn roots_for(&self, file: &str, top: &str) -> Vec<Root> {
        if self.charts.contains(parent(file)) && file.ends_with("Chart.yaml") {
            return vec![Root::Chart(parent(file).into())];
        }
        let all = self.kustomizations.iter().filter(|(folder, _)| below(top, folder).is_some());
        let all = all.map(|(folder, own)| (folder, own, self.reach(folder, false)));
        let all: Vec<_> = all.filter(|(_, _, files)| files.contains(file)).collect();
        let outermost = all.iter().filter(|(folder, (own, content), _)| {
            content["kind"] != "Component"
                && !all.iter().any(|(other, _, files)| other != folder && files.contains(own))
        });
        outermost.map(|(folder, ..)| Root::Kustomization((*folder).clone())).collect()
    }

    /// One root for the files of a folder, or one for each if two of them declare the same object.
    fn as_they_are(&self, files: Vec<String>) -> Vec<Root> {
        let old = self.documents.iter().filter(|it| it.is_old() && files.contains(&it.file));
        if old.map(|it| it.object.id()).all_unique() {
            vec![Root::Files(files)]
        } else {
            files.into_iter().map(|it| Root::Files(vec![it])).collect()
        }
    }

    fn deliver_files(&self, files: BTreeSet<String>) -> Delivery {
        let own = self.documents.iter().filter(|it| !it.is_patch && files.contains(&it.file));
        let mut objects: Vec<Object> = own.map(|it| it.object.clone()).collect();
        objects.iter_mut().for_each(put_into_argo_namespace);
        assign_namespaces(&mut objects, "default");
        Delivery {
            by: None,
            component: None,
            near: Vec::new(),
            lacking: Vec::new(),
            objects,
            files,
        }
    }
}

fn sample(files: &[&String]) -> String {
    let more = files.len().checked_sub(SAMPLE_SIZE + 1).map(|it| format!("{} more files", it + 1));
    files.iter().take(SAMPLE_SIZE).map(|it| it.as_str()).chain(more.as_deref()).join(", ")
}

/// The files that `file` leads to, directly or not.
fn closure<'a>(
    leads: &'a BTreeMap<String, BTreeSet<String>>,
    file: &'a String,
) -> BTreeSet<&'a String> {
    let (mut all, mut open) = (BTreeSet::new(), vec![file]);
    while let Some(next) = open.pop() {
        open.extend(leads.get(next).into_iter().flatten().filter(|it| all.insert(*it)));
    }
    all
}
