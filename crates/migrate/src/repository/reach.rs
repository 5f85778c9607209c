//! Which files a path leads to, by reading kustomizations. No program runs, so this is an estimate.

use std::collections::BTreeSet;

use freshet_manifest::join_path;
use serde_json::Value;

use super::Repository;
use crate::fields::{ancestors, below, child, clean_path, items, parent, text};

/// The fields of a kustomization that name objects.
pub const RESOURCE_LISTS: [&str; 3] = ["resources", "bases", "components"];

impl Repository {
    /// The files that `path` leads to, kustomizations among them.
    pub fn reach(&self, path: &str, is_recursive: bool) -> BTreeSet<String> {
        let mut files = BTreeSet::new();
        self.extend_reach(path, is_recursive, &mut files);
        files
    }

    /// The files that a Component with this spec reads.
    pub fn reach_of_spec(&self, spec: &Value) -> BTreeSet<String> {
        let path = clean_path(text(&spec["path"]));
        let mut files = self.reach(&path, !items(&spec["exclude"]).contains(&"/*/".into()));
        for component in items(&spec["kustomize"]["components"])
            .iter()
            .filter_map(|it| join_path(&path, text(it)))
        {
            self.extend_reach(&component, false, &mut files);
        }
        files
    }

    fn extend_reach(&self, path: &str, is_recursive: bool, files: &mut BTreeSet<String>) {
        if let Some((file, content)) = self.kustomizations.get(path) {
            if files.insert(file.clone()) {
                let named = RESOURCE_LISTS.iter().flat_map(|list| items(&content[list]));
                for next in named.filter_map(|it| join_path(path, text(it))) {
                    self.extend_reach(&next, false, files);
                }
            }
        } else if self.files.contains(path) {
            files.insert(path.into());
        } else {
            let is_recursive = is_recursive || self.charts.contains(path);
            for file in self.files_under(path).filter(|it| is_recursive || parent(it) == path) {
                let inside = ancestors(parent(file)).filter(|it| below(path, it).is_some());
                let outermost = inside.filter(|it| self.kustomizations.contains_key(*it)).last();
                self.extend_reach(outermost.unwrap_or(file), false, files);
            }
        }
    }

    /// Whether one of `files` declares an old object, or is a template for old objects.
    pub fn has_old_objects_in(&self, files: &BTreeSet<String>) -> bool {
        self.documents.iter().any(|it| it.is_old() && files.contains(&it.file))
            || self.unreadable.iter().any(|(file, _)| files.contains(file))
            || self.charts.iter().any(|it| files.contains(&child(it, "Chart.yaml")))
    }
}
