//! Renders with the files of the checkout alone.
//!
//! A kustomization may have a remote base beside its old objects. Without the network, the old
//! objects are still found: in a copy of the checkout whose kustomizations name nothing remote.

use std::collections::BTreeMap;

use freshet_manifest::{Limits, Object, join_path, to_yaml};
use freshet_ops::checkout::Checkout;
use freshet_ops::preview::{Outline, Previewer, Subject};
use freshet_ops::render::RenderError;
use freshet_reason::Reason;
use serde_json::{Value, json};

use super::Repository;
use super::documents::{PATCH_LISTS, mentions_old_tool};
use super::reach::RESOURCE_LISTS;
use crate::fields::{given, items, text};

pub struct LocalCheckout {
    pub whole: Checkout,
    without_remote: Checkout,
}

impl LocalCheckout {
    /// The repository, with `edits` in place of its files.
    pub fn of(repository: &Repository, edits: &BTreeMap<String, Option<String>>) -> Self {
        let whole = repository.checkout.edited(edits);
        let text_of =
            |file: &String| edits.get(file).map_or(repository.texts.get(file), Option::as_ref);
        let mut pruned = BTreeMap::new();
        for (folder, (file, _)) in &repository.kustomizations {
            let parsed = text_of(file)
                .and_then(|it| freshet_manifest::parse(it.as_bytes(), &Limits::default()).ok());
            let Some(mut content) = parsed.filter(Value::is_object) else { continue };
            let is_local = |entry: &Value| {
                join_path(folder, text(entry))
                    .is_some_and(|it| repository.has(&it) || edits.contains_key(&it))
            };
            // A patch with no target fails if its object is absent.
            let can_stay = |patch: &Value| {
                let written = given(&patch["path"]).or(patch.as_str()).unwrap_or_default();
                let own = join_path(folder, written).and_then(|it| text_of(&it));
                let own = own.map_or(given(&patch["patch"]).unwrap_or(written), String::as_str);
                patch["target"].is_object()
                    || mentions_old_tool(own)
                    || own.contains("freshet.dev/v1")
            };
            let adds = |generator: &Value| matches!(text(&generator["behavior"]), "" | "create");
            keep(&mut content, &RESOURCE_LISTS, is_local);
            keep(&mut content, &PATCH_LISTS, can_stay);
            keep(&mut content, &["configMapGenerator", "secretGenerator"], adds);
            keep(&mut content, &["helmCharts", "replicas", "vars", "generators"], |_| false);
            if content["resources"].is_null() {
                content["resources"] = json!([]);
            }
            pruned.insert(file.clone(), Some(to_yaml(&content)));
        }
        Self { without_remote: whole.edited(&pruned), whole }
    }

    /// Renders all that needs no network.
    pub async fn outline(
        &self,
        previewer: &Previewer,
        component: &Object,
        near: &[&Object],
    ) -> Result<Outline, RenderError> {
        let subject =
            |checkout| Subject { component, near, checkout: Some(checkout), may_fetch: false };
        match Box::pin(previewer.outline(subject(&self.whole))).await {
            Ok(outline) => Ok(outline),
            Err(first) => Box::pin(previewer.outline(subject(&self.without_remote)))
                .await
                .map_err(|second| if needs_network(&first) { second } else { first }),
        }
    }
}

pub fn needs_network(error: &RenderError) -> bool {
    matches!(error, RenderError::Fault(fault) if fault.reason == Reason::ContentUnavailable)
}

fn keep(content: &mut Value, lists: &[&str], stays: impl Fn(&Value) -> bool) {
    for list in lists.iter().filter(|list| content[list].is_array()).collect::<Vec<_>>() {
        content[list] = items(&content[list]).iter().filter(|it| stays(it)).cloned().collect();
    }
}
