//! Renders each parent from the rewritten files, and compares the result with what it must give.

use freshet_manifest::{Object, ObjectId};
use freshet_ops::spec::is_component;
use freshet_service::with_causes;
use serde_json::Value;

use super::drafts::Draft;
use super::placeholders::Render;
use crate::conversion::Conversion;
use crate::fields::{annotation, entries, label, object, text, without_hash};
use crate::kind::{IMPORTED_FROM, OldKind, needs_old_tool};
use crate::repository::{Follower, LocalCheckout};

/// Checks one cluster.
pub struct Verifier<'a> {
    pub follower: &'a Follower<'a>,
    pub local: &'a LocalCheckout,
    pub conversions: &'a [Conversion],
    pub drafts: &'a [&'a Draft],
}

impl Verifier<'_> {
    /// `renders` are those of the original files. Returns a line for each difference.
    pub async fn run(&self, renders: &[Render]) -> Vec<String> {
        let mut errors = Vec::new();
        for render in renders {
            let Some(by @ (id, part)) = &render.delivery.by else { continue };
            let is_written = self.drafts.iter().any(|it| (&it.from, it.part) == (id, *part));
            let parent = self.printed(id, *part).cloned().and_then(object).filter(|_| is_written);
            let Some(parent) = parent.and_then(|it| self.follower.repository.local_component(&it))
            else {
                continue;
            };
            let near: Vec<_> = render.delivery.near.iter().collect();
            let children: Vec<_> = self
                .drafts
                .iter()
                .filter(|it| it.origin.delivery.by.as_ref() == Some(by))
                .collect();
            let differences =
                match self.local.outline(self.follower.previewer, &parent, &near).await {
                    Ok(outline) => {
                        let is_chart = parent.body()["spec"]["helmRelease"].is_object();
                        let mut all = other_objects(&render.objects, &outline.objects, is_chart);
                        all.extend(
                            children.iter().filter_map(|it| self.child(it, &outline.objects)),
                        );
                        all.extend(self.strangers(&render.objects, &outline.objects));
                        all
                    }
                    Err(error) => vec![with_causes(&error)],
                };
            errors.extend(differences.into_iter().map(|it| format!("{id}: {it}")));
        }
        errors
    }

    fn printed(&self, from: &ObjectId, part: usize) -> Option<&Value> {
        self.conversions.iter().find(|it| it.from == *from)?.components.get(part)
    }

    fn child(&self, draft: &Draft, rendered: &[Object]) -> Option<String> {
        let (wanted, name) = (self.printed(&draft.from, draft.part)?, &draft.name);
        let is_it = |it: &&Object| {
            is_component(it)
                && it.id().name == *name
                && it.id().namespace.as_deref() == Some(text(&wanted["metadata"]["namespace"]))
        };
        let Some(found) = rendered.iter().find(is_it) else {
            return Some(format!("Component {name} is missing"));
        };
        first_difference(&wanted["spec"], &found.body()["spec"])
            .map(|path| format!("Component {name} differs in spec{path}"))
    }

    /// The imported Components that belong to another cluster.
    fn strangers(&self, before: &[Object], after: &[Object]) -> Vec<String> {
        let imported = after
            .iter()
            .filter(|it| is_component(it) && annotation(it.body(), IMPORTED_FROM).is_some());
        let new = imported.filter(|it| !before.iter().any(|old| old.id() == it.id()));
        let strangers =
            new.filter(|it| !self.drafts.iter().any(|draft| draft.name == it.id().name));
        strangers.map(|it| format!("{} is delivered, and should not be", it.id())).collect()
    }
}

/// A chart may generate values, so only the identities of its objects are compared.
fn other_objects(before: &[Object], after: &[Object], is_chart: bool) -> Vec<String> {
    let stays = |it: &&Object| {
        !needs_old_tool(it.id())
            && OldKind::of(it.id()).is_none()
            && label(it.body(), "app.kubernetes.io/part-of") != Some("flux")
    };
    let compare = |old: &Object| match after.iter().find(|it| it.id() == old.id()) {
        None => Some(format!("{} is missing", old.id())),
        Some(new) => {
            (!is_chart && new.body() != old.body()).then(|| format!("{} differs", old.id()))
        }
    };
    before.iter().filter(stays).filter_map(compare).collect()
}

fn first_difference(wanted: &Value, found: &Value) -> Option<String> {
    if let (Value::Array(wanted), Value::Array(found)) = (wanted, found)
        && wanted.len() == found.len()
    {
        let mut pairs = wanted.iter().zip(found).enumerate();
        return pairs.find_map(|(at, (a, b))| Some(format!("[{at}]{}", first_difference(a, b)?)));
    } else if !wanted.is_object() || !found.is_object() {
        return (wanted != found).then(String::new);
    } else if let [Some(a), Some(b)] =
        [wanted, found].map(|it| without_hash(text(&it["secretRef"]["name"])))
    {
        // The name of a Secret with encrypted content cannot be computed here.
        return (a != b).then(|| ".secretRef".into());
    }
    let mut keys = entries(wanted).chain(entries(found)).map(|(key, _)| key);
    keys.find_map(|key| match (wanted.get(key), found.get(key)) {
        (Some(wanted), Some(found)) => Some(format!(".{key}{}", first_difference(wanted, found)?)),
        _ => Some(format!(".{key}")),
    })
}
