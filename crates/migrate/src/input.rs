//! The objects that an import reads, from files or from a cluster.

use freshet_manifest::{Error, Object};

use crate::tool::CROSSPLANE;

/// The old objects, and the objects that they refer to, such as Secrets and sources.
pub struct ImportInput {
    pub(crate) objects: Vec<Object>,
    /// Whether the objects were read from a cluster. Their namespaces exist then, and a referenced
    /// object that is missing here does not exist.
    pub(crate) is_live: bool,
}

impl ImportInput {
    /// An input from parsed files. As with kubectl, an object without a namespace is in `default`.
    pub fn from_files(mut objects: Vec<Object>) -> Result<Self, Error> {
        freshet_manifest::assign_namespaces_checked(&mut objects, "default")?;
        for object in objects.iter_mut().filter(|object| object.id().group == CROSSPLANE) {
            object.set_namespace(None);
        }
        Ok(Self { objects, is_live: false })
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
