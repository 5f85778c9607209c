//! Matches the Components of a pull request's base with those of its source.
//!
//! A Component is known by its namespace and name, so that moving its file changes nothing. If one
//! side has that name twice, as with a folder for each cluster, the file is part of the name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use freshet_manifest::Object;
use serde_json::Value;

use crate::component_files::ComponentFiles;

/// One side of a Component.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub file: &'a str,
    pub component: &'a Object,
}

/// One Component. It is on at least one side.
pub struct Pair<'a> {
    pub title: String,
    pub base: Option<Version<'a>>,
    pub source: Option<Version<'a>>,
}

impl Pair<'_> {
    /// What happens to the Component itself.
    pub fn notes(&self) -> Vec<String> {
        let specs = [self.base, self.source].map(|side| Some(&side?.component.body()["spec"]));
        let (old, new) = match specs {
            [Some(old), Some(new)] => (old, new),
            [None, _] => return vec!["the Component is new".into()],
            [_, None] => return vec!["the Component is removed".into()],
        };
        let fields = [old, new].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
        let changed: BTreeSet<_> = fields.filter(|field| old[field] != new[field]).collect();
        let changed: Vec<_> = changed.into_iter().map(|field| format!("spec.{field}")).collect();
        if changed.is_empty() {
            return Vec::new();
        }
        vec![format!("the Component changes in {}", changed.join(", "))]
    }
}

/// The Components of `[base, source]`, by title. A Component whose file cannot be parsed in the
/// source is left out, because it may not have been removed.
pub fn pair_up(files: &[ComponentFiles; 2]) -> Vec<Pair<'_>> {
    let name_of = |component: &Object| {
        let id = component.id();
        format!("{}/{}", id.namespace.as_deref().unwrap_or_default(), id.name)
    };
    let mut repeated = BTreeSet::new();
    for side in files {
        let mut seen = BTreeSet::new();
        let names = side.components().map(|(_, component)| name_of(component));
        repeated.extend(names.filter(|name| !seen.insert(name.clone())));
    }
    let mut pairs = BTreeMap::<String, [Option<Version<'_>>; 2]>::new();
    for (side, found) in files.iter().enumerate() {
        for (file, component) in found.components() {
            let mut title = name_of(component);
            if repeated.contains(&title) {
                title = format!("{title} in {file}");
            }
            while pairs.get(&title).is_some_and(|pair| pair[side].is_some()) {
                title.push_str(", again");
            }
            pairs.entry(title).or_default()[side] = Some(Version { file, component });
        }
    }
    let is_unreadable = |file: &str| files[1].unreadable.iter().any(|(other, _)| other == file);
    let pairs = pairs.into_iter().map(|(title, [base, source])| Pair { title, base, source });
    pairs
        .filter(|it| it.source.is_some() || !it.base.is_some_and(|base| is_unreadable(base.file)))
        .collect()
}

/// The path of `path` from the innermost of `roots` that contains it. `path` need not exist.
pub fn place_in(roots: [&Path; 2], path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let real = path.ancestors().find_map(|above| {
        let rest = path.strip_prefix(above).ok()?;
        Some(above.canonicalize().ok()?.components().chain(rest.components()).collect::<PathBuf>())
    })?;
    let places = roots.into_iter().filter_map(|root| real.strip_prefix(root).ok());
    places.min_by_key(|place| place.components().count()).map(Into::into)
}

#[cfg(test)]
mod tests {
    use freshet_manifest::Location;
    use serde_json::json;

    use super::*;

    fn files(components: &[(&str, &str)]) -> ComponentFiles {
        let object = |&(file, name): &(&str, &str)| {
            let metadata = json!({"name": name, "namespace": "a"});
            let body = json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": metadata});
            (file.to_owned(), Object::new(body, Location::default()).unwrap())
        };
        ComponentFiles { objects: components.iter().map(object).collect(), unreadable: Vec::new() }
    }

    #[test]
    fn a_component_is_known_by_its_name_and_by_its_file_only_if_the_name_repeats() {
        let sides = [
            files(&[("old.yaml", "moved"), ("eu/app.yaml", "app"), ("gone.yaml", "gone")]),
            files(&[("new.yaml", "moved"), ("eu/app.yaml", "app"), ("us/app.yaml", "app")]),
        ];
        let pairs = pair_up(&sides);
        let shown = pairs.iter().map(|it| (&*it.title, it.base.is_some(), it.source.is_some()));
        assert_eq!(
            shown.collect::<Vec<_>>(),
            [
                ("a/app in eu/app.yaml", true, true),
                ("a/app in us/app.yaml", false, true),
                ("a/gone", true, false),
                ("a/moved", true, true),
            ]
        );
    }
}
