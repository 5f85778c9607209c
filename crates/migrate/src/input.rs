//! The objects that an import reads, from files or from a cluster.

use std::collections::{BTreeMap, BTreeSet};

use freshet_manifest::{Error, Object, ObjectId};
use serde_json::Value;

use crate::kind::ARGO;
use crate::tool::CROSSPLANE;

/// The old objects, and the objects that they refer to, such as Secrets and sources.
#[derive(Clone)]
pub struct ImportInput {
    pub(crate) objects: Vec<Object>,
    /// Whether the objects were read from a cluster. Their namespaces exist then, and a referenced
    /// object that is missing here does not exist.
    pub(crate) is_live: bool,
    /// What is known about the folder that an old object delivers, by the number of its source.
    pub(crate) folders: BTreeMap<(ObjectId, usize), Folder>,
}

/// What a source has at the path of an old object, and what the old tool reads beside the manifests.
#[derive(Clone, Default)]
pub struct Folder {
    /// The names of the files in the folder itself.
    pub names: BTreeSet<String>,
    /// The content of Argo CD's files `.argocd-source*.yaml`, in the order in which they apply.
    pub overrides: Vec<Value>,
    pub has_sourceignore: bool,
    pub has_submodules: bool,
}

impl ImportInput {
    /// An input from parsed files. As with kubectl, an object without a namespace is in `default`.
    /// One of Argo CD is in `argocd`.
    pub fn from_files(mut objects: Vec<Object>) -> Result<Self, Error> {
        objects.iter_mut().for_each(put_into_argo_namespace);
        freshet_manifest::assign_namespaces_checked(&mut objects, "default")?;
        for object in objects.iter_mut().filter(|object| object.id().group == CROSSPLANE) {
            object.set_namespace(None);
        }
        Ok(Self::new(objects, false))
    }

    pub(crate) fn new(objects: Vec<Object>, is_live: bool) -> Self {
        Self { objects, is_live, folders: BTreeMap::new() }
    }

    pub(crate) fn get(&self, id: &ObjectId) -> Option<&Object> {
        self.objects.iter().find(|it| it.id() == id)
    }

    pub(crate) fn of_kind<'a>(
        &'a self,
        group: &'a str,
        kind: &'a str,
    ) -> impl Iterator<Item = &'a Object> {
        self.objects.iter().filter(move |it| it.id().is(group, kind))
    }

    pub(crate) fn folder(&self, old: &ObjectId, source: usize) -> Option<&Folder> {
        self.folders.get(&(old.clone(), source))
    }

    pub(crate) fn all<'a>(
        &'a self,
        group: &'a str,
        kind: &'a str,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Object> {
        self.objects
            .iter()
            .filter(move |it| it.id().is(group, kind) && it.id().namespace.as_deref() == namespace)
    }

    pub(crate) fn find(
        &self,
        group: &str,
        kind: &str,
        namespace: Option<&str>,
        name: &str,
    ) -> Option<&Object> {
        self.objects.iter().find(|it| {
            let id = it.id();
            id.is(group, kind) && id.namespace.as_deref() == namespace && id.name == name
        })
    }

    /// The names of a Secret's keys. `None` if the Secret is not in the input.
    pub(crate) fn keys_of_secret(&self, namespace: &str, name: &str) -> Option<Vec<&str>> {
        let secret = self.find("", "Secret", Some(namespace), name)?.body();
        let maps = ["data", "stringData"].into_iter().filter_map(|field| secret[field].as_object());
        Some(maps.flat_map(|map| map.keys()).map(String::as_str).collect())
    }
}

pub fn put_into_argo_namespace(object: &mut Object) {
    if object.id().group == ARGO && object.id().namespace.is_none() {
        object.set_namespace(Some("argocd"));
    }
}
