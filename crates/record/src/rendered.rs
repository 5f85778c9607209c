//! The JSON of the `rendered` item: the current revision's objects and hooks.
//!
//! With this item, a restart runs no Helm or kustomize, and a newer Freshet or Helm changes no object
//! until the next revision. The objects are stored exactly as they are sent.

use std::borrow::Cow;
use std::sync::Arc;

use freshet_apply::{Bundle, Owner, Redactor, restore_object};
use freshet_lifecycle::RenderedRevision;
use freshet_manifest::{ObjectId, assign_namespaces_checked};
use freshet_proto::Digest;
use freshet_render::{Chart, ClusterReads, RenderWarnings, Rendered, Revision};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct StoredObjects<'a> {
    /// The key of the revision.
    revision: Digest,
    cluster: Cow<'a, str>,
    /// Each body is JSON text, because an object may nest deeper than `serde_json` reads.
    objects: Vec<(Cow<'a, ObjectId>, Cow<'a, str>)>,
    chart: Cow<'a, Chart>,
    redactor: Cow<'a, Redactor>,
    warnings: Cow<'a, RenderWarnings>,
    #[serde(default, skip_serializing_if = "ClusterReads::is_empty")]
    reads: Cow<'a, ClusterReads>,
}

impl<'a> StoredObjects<'a> {
    pub fn of(rendered: &'a RenderedRevision) -> Self {
        let objects = rendered.bundle.as_sent();
        Self {
            revision: rendered.revision.key(),
            cluster: Cow::Borrowed(&rendered.cluster),
            objects: objects.map(|(id, body)| (Cow::Borrowed(id), Cow::Borrowed(body))).collect(),
            chart: Cow::Borrowed(&rendered.chart),
            redactor: Cow::Borrowed(&rendered.redactor),
            warnings: Cow::Borrowed(&rendered.warnings),
            reads: Cow::Borrowed(&rendered.reads),
        }
    }

    /// `None` if the item is damaged, or is for another revision. The header says which cluster has the
    /// objects, because a restore may have moved them.
    pub fn parse(json: &[u8], revision: &Revision) -> Option<Self> {
        let stored: Self = serde_json::from_slice(json).ok()?;
        (stored.revision == revision.key()).then_some(stored)
    }

    /// Each object as it was stored.
    pub fn bodies(&self) -> impl Iterator<Item = (&ObjectId, &str)> {
        self.objects.iter().map(|(id, body)| (&**id, &**body))
    }

    /// The objects, with the mark of `owner`.
    pub fn bundle(&self, owner: &Owner) -> Option<Bundle> {
        let objects = self.bodies().map(|(id, body)| (id.clone(), body));
        Bundle::from_sent(objects, owner, self.chart.annotations).ok()
    }

    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    pub fn into_reads(self) -> ClusterReads {
        self.reads.into_owned()
    }

    pub fn into_revision(
        self,
        revision: Arc<Revision>,
        cluster: String,
        owner: &Owner,
    ) -> Option<RenderedRevision> {
        let mut rendered = RenderedRevision::new(revision, cluster, self.bundle(owner)?);
        rendered.chart = self.chart.into_owned();
        rendered.redactor = self.redactor.into_owned();
        rendered.warnings = self.warnings.into_owned();
        rendered.reads = self.reads.into_owned();
        Some(rendered)
    }

    /// The same in the form that a render gives.
    pub fn into_rendered(self) -> Option<Rendered> {
        let mut rendered = Rendered::default();
        for (id, body) in self.objects {
            let mut object = [restore_object(&id, &body).ok()?];
            // A body is sent with no namespace, because the request's path has it.
            if let Some(namespace) = &id.namespace {
                assign_namespaces_checked(&mut object, namespace).ok()?;
            }
            rendered.objects.extend(object);
        }
        rendered.chart = self.chart.into_owned();
        rendered.redactor = self.redactor.into_owned();
        rendered.warnings = self.warnings.into_owned();
        rendered.reads = self.reads.into_owned();
        Some(rendered)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn revision(content: &str) -> Arc<Revision> {
        let revision = json!({"sourceId": "http-0", "digest": Digest::of(content), "inputs": {}});
        Arc::new(serde_json::from_value(revision).unwrap())
    }

    fn owner() -> Owner {
        Owner { uid: "uid".into(), name: "shop/app".into() }
    }

    /// The item as the first release that has it writes it.
    fn item() -> Value {
        let metadata = json!({
            "annotations": {"freshet.dev/owner": "shop/app"},
            "labels": {"freshet.dev/owner": "uid"},
            "name": "app",
        });
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        let id =
            |name| json!({"group": "", "kind": "ConfigMap", "namespace": "shop", "name": name});
        let metadata = json!({"name": "hook", "namespace": "shop"});
        let hook = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        json!({
            "revision": revision("one").key(),
            "cluster": "home",
            "objects": [[id("app"), map.to_string()]],
            "chart": {"postHooks": [{"object": {"id": id("hook"), "body": hook.to_string()}}]},
            "redactor": ["hunter2"],
            "warnings": {"unmatched": ["patches[0]"]},
        })
    }

    fn parse(item: &Value, content: &str) -> Option<StoredObjects<'static>> {
        StoredObjects::parse(item.to_string().as_bytes(), &revision(content))
    }

    #[test]
    fn the_item_is_written_back_as_it_was_read() {
        let stored = parse(&item(), "one").unwrap();
        let rendered = stored.into_revision(revision("one"), "home".into(), &owner()).unwrap();
        assert_eq!(json!(StoredObjects::of(&rendered)), item());
    }

    #[test]
    fn a_reader_gets_the_objects_in_their_namespaces() {
        let rendered = parse(&item(), "one").unwrap().into_rendered().unwrap();
        assert_eq!(rendered.objects[0].id().to_string(), "ConfigMap shop/app");
        assert_eq!(rendered.chart.hooks().count(), 1);
    }

    #[test]
    fn the_objects_of_another_revision_are_not_used() {
        assert!(parse(&item(), "two").is_none());
    }

    #[test]
    fn one_damaged_object_makes_the_whole_item_unusable() {
        let mut item = item();
        item["objects"][0][1] = "{".into();
        let stored = parse(&item, "one").unwrap();
        assert!(stored.into_revision(revision("one"), "home".into(), &owner()).is_none());
    }
}
