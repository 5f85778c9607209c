//! The old objects of one cluster in a repository, and where each comes from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use freshet_manifest::{Object, ObjectId};

use super::Repository;
use crate::conversion::Conversion;
use crate::input::ImportInput;
use crate::spec_reader::Note;

/// The objects of one render, or of files that were taken as they are.
pub struct Delivery {
    /// The old object, and the number of its Component. `None` for a root.
    pub by: Option<(ObjectId, usize)>,
    /// What was rendered from the checkout. `None` for another source, and for plain files.
    pub component: Option<Object>,
    /// The Secrets and ConfigMaps with the Component's variables and values.
    pub near: Vec<Object>,
    /// Those that were not found.
    pub lacking: Vec<ObjectId>,
    pub objects: Vec<Object>,
    /// The files of the checkout that were read.
    pub files: BTreeSet<String>,
}

/// Where an old object comes from.
#[derive(Clone)]
pub struct Origin {
    pub delivery: Arc<Delivery>,
    /// The number of the document that declares the object, or its ApplicationSet.
    pub document: Option<usize>,
    /// The ApplicationSet that generates the object.
    pub set: Option<ObjectId>,
    /// How many old objects are between a root and the object.
    pub depth: usize,
}

#[derive(Clone)]
pub struct Estate {
    /// The folder of the first root.
    pub folder: String,
    pub input: ImportInput,
    pub origins: BTreeMap<ObjectId, Origin>,
    pub deliveries: Vec<Arc<Delivery>>,
    /// What could not be made an old object.
    pub refused: Vec<Conversion>,
    pub notes: Vec<(ObjectId, Note)>,
    /// For each old object that was followed, whether all of its sources were rendered in full.
    pub is_rendered: BTreeMap<ObjectId, bool>,
    /// The old objects that were not rendered, and whose files have no old objects.
    pub leaves: BTreeSet<ObjectId>,
    /// The files that may have old objects which were not found, because a render failed.
    pub unread: BTreeSet<String>,
    /// The root Kustomization, if no file declares it.
    pub implied_root: Option<ObjectId>,
}

impl Estate {
    pub(super) fn new(folder: &str, input: ImportInput) -> Self {
        Self {
            folder: folder.into(),
            input,
            origins: BTreeMap::new(),
            deliveries: Vec::new(),
            refused: Vec::new(),
            notes: Vec::new(),
            is_rendered: BTreeMap::new(),
            leaves: BTreeSet::new(),
            unread: BTreeSet::new(),
            implied_root: None,
        }
    }

    pub(super) fn note(&mut self, id: &ObjectId, text: String) {
        self.notes.push((id.clone(), Note { field: "files".into(), text }));
    }

    /// The files that any render has read.
    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.deliveries.iter().flat_map(|it| &it.files)
    }

    /// Whether `id`, or an old object that leads to it, is declared in the folder that the user chose.
    pub fn is_in_scope(&self, id: &ObjectId, repository: &Repository) -> bool {
        let parent = |origin: &&Origin| {
            let parent = self.origins.get(&origin.delivery.by.as_ref()?.0);
            parent.filter(|it| it.depth < origin.depth)
        };
        let is_declared_there = |origin: &Origin| match origin.document {
            Some(at) => repository.is_in_scope(&repository.documents[at].file),
            None => origin.delivery.files.iter().any(|it| repository.is_in_scope(it)),
        };
        repository.scope.is_empty()
            || std::iter::successors(self.origins.get(id), parent).any(is_declared_there)
    }

    /// Whether the folder that the user chose has an old object of this cluster.
    pub fn begins_in(&self, repository: &Repository) -> bool {
        self.origins.keys().any(|id| self.is_in_scope(id, repository))
    }

    /// Adds what following an old object has shown.
    pub fn describe(&self, conversion: &mut Conversion) {
        let from = conversion.from.clone();
        if conversion.refusal.is_some() {
            return;
        }
        conversion
            .notes
            .extend(self.notes.iter().filter(|(id, _)| *id == from).map(|(_, it)| it.clone()));
        conversion.is_rendered = self.is_rendered.get(&from) == Some(&true);
        for delivery in &self.deliveries {
            if let Some((_, part)) = delivery.by.as_ref().filter(|(id, _)| *id == from) {
                conversion
                    .applied
                    .insert(*part, delivery.objects.iter().map(|it| it.id().clone()).collect());
            }
        }
    }

    /// A Component that is created by itself has no parent to replace its placeholders. So it waits.
    pub fn guard_placeholders(&self, conversion: &mut Conversion) {
        let Some(Origin { delivery, .. }) = self.origins.get(&conversion.from) else { return };
        let is_from_chart = delivery
            .component
            .as_ref()
            .is_some_and(|it| it.body()["spec"]["helmRelease"].is_object());
        let has_placeholders = conversion.components.iter().any(|it| it.to_string().contains("${"));
        if let Some(lacking) =
            delivery.lacking.first().filter(|_| has_placeholders || is_from_chart)
        {
            for component in &mut conversion.components {
                component["spec"]["revision"]["policy"] = "Approve".into();
            }
            let text = format!(
                "the files do not have the values of {lacking}, so the printed Component lacks \
                 those and waits for an approval; --check reads the values from the cluster"
            );
            conversion.note("spec", text);
        }
    }
}
