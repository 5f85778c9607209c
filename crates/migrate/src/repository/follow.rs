//! Follows old objects to the old objects that they deliver.

mod references;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use freshet_apply::Cluster;
use freshet_manifest::{Object, ObjectId};
use freshet_ops::preview::{Outline, Previewer, Subject};
use freshet_service::with_causes;

use self::references::variable_sources;
use super::estate::{Delivery, Estate, Origin};
use super::local::{LocalCheckout, needs_network};
use super::{Repository, application_set};
use crate::conversion::Conversion;
use crate::import::{ImportContext, Names, Options, convert, is_referenced_kind};
use crate::input::{ImportInput, put_into_argo_namespace};
use crate::kind::{OldKind, is_application_set};
use crate::probe;
use crate::spec_reader::Note;

/// What is the same for every cluster of a repository.
pub struct Follower<'a> {
    pub repository: &'a Repository,
    pub previewer: &'a Previewer,
    pub options: &'a Options,
    /// The objects that the user has passed beside the repository.
    pub more: &'a ImportInput,
    /// Has the values of variables, if it may be read.
    pub cluster: Option<&'a Cluster>,
    pub may_fetch: bool,
    /// Whether a root Kustomization that Flux's installation creates is imported too.
    pub adds_root: bool,
}

/// The state of following the roots of one folder.
pub(super) struct Walk<'a> {
    pub follower: &'a Follower<'a>,
    pub local: &'a LocalCheckout,
    pub estate: Estate,
    pub queue: VecDeque<ObjectId>,
    /// The old objects that earlier roots have led to.
    pub earlier: BTreeSet<ObjectId>,
    /// Whether one of those was found again, with other content.
    pub has_conflict: bool,
}

impl Walk<'_> {
    /// Adds the old objects of a delivery, and what they refer to.
    pub fn add(&mut self, delivery: Delivery, depth: usize) {
        let (repository, delivery) = (self.follower.repository, Arc::new(delivery));
        self.estate.deliveries.push(delivery.clone());
        for object in &delivery.objects {
            let mut object = object.clone();
            put_into_argo_namespace(&mut object);
            let id = object.id().clone();
            let is_old = OldKind::of(&id).is_some() || is_application_set(&id);
            let is_controller = id.kind != "Deployment" || id.name.ends_with("-controller");
            if !(is_old || is_referenced_kind(&id) && is_controller) {
                continue;
            }
            let document = repository.declaration_of(&object, &delivery.files);
            let is_encrypted = document.is_some_and(|at| repository.documents[at].is_encrypted())
                || repository.has_encrypted_patch(&id, &delivery.files);
            let origin = Origin { delivery: delivery.clone(), document, set: None, depth };
            if is_old && is_encrypted {
                let text =
                    "the object or a patch for it is encrypted with SOPS; import it with --live"
                        .into();
                self.estate
                    .refused
                    .push(Conversion::refused(&id, Note { field: "sops".into(), text }));
                self.estate.origins.insert(id, origin);
            } else if is_old {
                self.add_old(object, origin);
            } else if !is_encrypted && self.follower.more.get(&id).is_none() {
                self.put(object);
            }
        }
    }

    fn put(&mut self, object: Object) {
        let objects = &mut self.estate.input.objects;
        match objects.iter_mut().find(|it| it.id() == object.id()) {
            Some(known) => *known = object,
            None => objects.push(object),
        }
    }

    pub fn add_old(&mut self, object: Object, origin: Origin) {
        let id = object.id().clone();
        let Some(known) = self.estate.origins.get(&id) else {
            self.queue.push_back(id.clone());
            self.estate.origins.insert(id, origin);
            return self.put(object);
        };
        let is_same =
            self.estate.input.get(&id).is_some_and(|it| it.body()["spec"] == object.body()["spec"]);
        if known.delivery.by.is_none()
            && (known.document == origin.document || !self.earlier.contains(&id))
        {
            // A root that is also delivered gets the patches and the variables of its parent.
            let depth = if self.queue.contains(&id) { origin.depth } else { known.depth };
            self.estate.origins.insert(id, Origin { depth, ..origin });
            self.put(object);
        } else if self.earlier.contains(&id) {
            self.has_conflict |= !is_same;
        } else if !is_same {
            self.estate
                .note(&id, "it is delivered twice, with different specs; the first counts".into());
        }
    }

    /// Follows the queue to its end. An old object waits while another may still deliver what it needs.
    pub async fn run(&mut self) {
        while !self.queue.is_empty() && !self.has_conflict {
            let ready = self.queue.iter().position(|id| self.has_references(id));
            if ready.is_none() {
                self.add_undelivered();
            }
            let Some(id) = self.queue.remove(ready.unwrap_or(0)) else { break };
            Box::pin(self.follow(&id)).await;
        }
        self.add_undelivered();
    }

    fn convert(&self, id: &ObjectId) -> Option<Conversion> {
        let (input, options) = (&self.estate.input, self.follower.options);
        let (names, repositories) = (&Names::default(), &BTreeMap::new());
        let context =
            ImportContext { input, options, names, repositories, has_placeholders: false };
        Some(convert(input.get(id)?, OldKind::of(id)?, &context))
    }

    fn has_references(&self, id: &ObjectId) -> bool {
        self.convert(id).is_none_or(|conversion| {
            let mut variables = conversion.components.iter().flat_map(variable_sources);
            conversion.refusal.is_none() && variables.all(|it| self.estate.input.get(&it).is_some())
        })
    }

    async fn follow(&mut self, id: &ObjectId) {
        let depth = self.estate.origins.get(id).map_or(0, |it| it.depth);
        if is_application_set(id) {
            return self.generate(id).await;
        }
        let Follower { repository, previewer, may_fetch, .. } = *self.follower;
        let Some(first) = self.convert(id) else { return };
        let secrets = first.secret_objects();
        for (source, component) in first.objects() {
            let local = repository.local_component(&component);
            let (is_own, component) = (local.is_some(), local.unwrap_or(component));
            let (near, checkout) =
                (&secrets.iter().collect::<Vec<_>>(), is_own.then_some(&self.local.whole));
            let found = probe::folder(
                previewer,
                id,
                Subject { component: &component, near, checkout, may_fetch },
            )
            .await;
            self.estate.input.folders.extend(found.map(|it| ((id.clone(), source), it)));
        }
        let parts = self.convert(id).map(|it| it.objects()).unwrap_or_default();
        let mut is_rendered = !parts.is_empty();
        for (part, (_, component)) in parts.into_iter().enumerate() {
            let (mut delivery, mut is_whole) = self.render(id, &component, &secrets).await;
            // A Kustomization may deliver the ConfigMap with its own variables.
            let own = delivery
                .iter()
                .flat_map(|it| it.objects.iter().filter(|own| it.lacking.contains(own.id())));
            let own: Vec<_> = own.filter(|it| it.id().kind == "ConfigMap").cloned().collect();
            if !own.is_empty() {
                (delivery, is_whole) =
                    self.render(id, &component, &[&secrets[..], &own].concat()).await;
            }
            is_rendered &= is_whole;
            if let Some(delivery) = delivery {
                self.add(Delivery { by: Some((id.clone(), part)), ..delivery }, depth + 1);
            }
        }
        self.estate.is_rendered.insert(id.clone(), is_rendered);
    }

    async fn generate(&mut self, id: &ObjectId) {
        let Follower { repository, previewer, may_fetch, .. } = *self.follower;
        let (Some(set), Some(origin)) =
            (self.estate.input.get(id), self.estate.origins.get(id).cloned())
        else {
            return;
        };
        let generator = application_set::Generator {
            previewer,
            repository: Some(repository),
            input: &self.estate.input,
            may_fetch,
        };
        match Box::pin(generator.applications(set)).await {
            Ok(all) => {
                for application in all {
                    self.add_old(application, Origin { set: Some(id.clone()), ..origin.clone() });
                }
            }
            Err(why) => self.estate.refused.push(Conversion::refused(id, why)),
        }
    }

    /// Renders one Component of `id`. Also says whether nothing was left out.
    async fn render(
        &mut self,
        id: &ObjectId,
        component: &Object,
        known: &[Object],
    ) -> (Option<Delivery>, bool) {
        let Follower { repository, previewer, may_fetch, .. } = *self.follower;
        let local = repository.local_component(component);
        let (is_own, component) = (local.is_some(), local.as_ref().unwrap_or(component));
        let spec = &component.body()["spec"];
        if !is_own && (spec["source"]["helm"].is_object() || id.kind == "HelmRelease") {
            return (None, false);
        }
        let (mut objects, lacking) = self.references(component, known).await;
        objects.extend(known.iter().cloned());
        let near: Vec<_> = objects.iter().collect();
        let checkout = is_own.then_some(&self.local.whole);
        let subject = |may_fetch| Subject { component, near: &near, checkout, may_fetch };
        let reach = if is_own { repository.reach_of_spec(spec) } else { BTreeSet::new() };
        let is_parent = repository.has_old_objects_in(&reach);
        if spec["kubeConfig"].is_object() && (is_parent || !is_own) {
            let text =
                "any old objects that it delivers are in another cluster, and are not imported";
            self.estate.note(id, text.into());
            return (None, false);
        }

        let mut outline =
            Box::pin(previewer.outline(subject(may_fetch && (is_parent || !is_own)))).await;
        let is_whole = outline.is_ok();
        if let Err(error) = &outline {
            let why = with_causes(error);
            let is_quiet = needs_network(error) && is_own && !is_parent;
            if is_parent {
                outline = self.local.outline(previewer, component, &near).await;
            }
            match &outline {
                _ if is_quiet => {}
                Ok(_) => self.estate.note(id, format!("only its local files were followed: {why}")),
                Err(_) => self
                    .estate
                    .note(id, format!("not rendered, so old objects in it are not found: {why}")),
            }
        }
        let Ok(Outline { objects: mut rendered, files, has_stand_ins }) = outline else {
            self.estate.leaves.extend((is_own && !is_parent).then(|| id.clone()));
            self.estate.unread.extend(reach.into_iter().filter(|_| is_parent));
            return (None, false);
        };
        if has_stand_ins {
            self.correct_generated_names(&mut rendered).await;
            rendered.retain(|it| !it.id().is("", "Secret"));
        }
        let delivery = Delivery {
            by: None,
            component: is_own.then(|| component.clone()),
            files: files.into_iter().filter(|_| is_own).collect(),
            near: objects,
            objects: rendered,
            lacking,
        };
        (Some(delivery), is_whole)
    }
}
