//! Makes the changes that a spec asks for, the same way for every kind of source.
//!
//! Variables are substituted while the text is parsed. The objects are then changed in the order
//! that Cluster API Operator uses: namespace, a provider's labels and overrides, patches, images.

use std::sync::{Arc, Mutex};

use freshet_api::{PatchTarget, PatchType};
use freshet_apply::Redactor;
use freshet_manifest::{
    File, ImageRule, Limits, ListStrategy, Object, ObjectSelector, Patch, RelocationScope,
    Substitution, assign_namespaces, only_namespace, relocate, rewrite_images,
};
use freshet_reason::{Fault, Reason};
use freshet_service::sync::lock;

use crate::files::NamedFile;
use crate::inputs::{Customization, Inputs};
use crate::program::blocking;
use crate::provider;
use crate::rendered::RenderWarnings;
use crate::sops::Decryptor;

const FLUX_PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";

/// The customization of one render. Clones share what the substitution has found.
#[derive(Clone)]
pub struct PostRenderer(Arc<Shared>);

struct Shared {
    inputs: Inputs,
    limits: Limits,
    decryptor: Decryptor,
    substitution: Option<Mutex<Substitution>>,
    patches: Vec<Patch>,
}

impl PostRenderer {
    /// Fails if a patch cannot be parsed.
    pub fn new(inputs: &Inputs, decryptor: Decryptor, limits: &Limits) -> Result<Self, Fault> {
        let customization = &inputs.customization;
        let mut substitution = customization
            .variables
            .clone()
            .map(|values| Substitution::new(values, customization.allow_unset, limits));
        let mut patches = Vec::new();
        for (index, patch) in customization.patches.iter().enumerate() {
            let target = patch.target.clone().map(selector_of);
            let lists = if patch.r#type == Some(PatchType::Merge) {
                ListStrategy::Replace
            } else {
                ListStrategy::Merge
            };
            let parsed = match &mut substitution {
                Some(substitution) => substitution.patch(&patch.patch, target.as_ref(), lists),
                None => Patch::parse(&patch.patch, target.as_ref(), lists, limits),
            };
            patches.push(parsed.map_err(|error| patch_failed(index, &error))?);
        }
        let substitution = substitution.map(Mutex::new);
        let inputs = inputs.clone();
        Ok(Self(Shared { inputs, limits: *limits, decryptor, substitution, patches }.into()))
    }

    /// The decryption of this render.
    pub fn decryptor(&self) -> &Decryptor {
        &self.0.decryptor
    }

    /// The limits for parsing.
    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// Notes which placeholders are quoted in the input of kustomize, which drops the quotes.
    pub fn learn_quotes<'a>(&self, files: impl Iterator<Item = &'a [u8]>) {
        if let Some(substitution) = &self.0.substitution
            && !self.0.inputs.customization.ignores_quotes
        {
            files.for_each(|bytes| lock(substitution).learn_quotes(bytes));
        }
    }

    /// Parses the files into objects, with the variables substituted.
    pub async fn parse(&self, files: Vec<NamedFile>) -> Result<Vec<Object>, Fault> {
        let shared = self.0.clone();
        blocking(move || {
            files.iter().try_for_each(|(_, bytes)| shared.decryptor.refuse_unreadable_in(bytes))?;
            let Some(substitution) = &shared.substitution else {
                return Ok(freshet_manifest::read_partial(borrowed(&files), &shared.limits)?);
            };
            let literals = shared.decryptor.literals();
            let files: Vec<_> =
                files.into_iter().map(|(name, bytes)| (name, literals.protect(bytes))).collect();
            Ok(literals.restore(lock(substitution).read(borrowed(&files))?)?)
        })
        .await
    }

    /// A redactor for all values from Secrets, and all decrypted values, that have been used so far.
    pub fn redactor(&self) -> Redactor {
        let mut redactor = self.0.inputs.redactor();
        redactor.extend(&self.0.decryptor.redactor());
        if let Some(substitution) = &self.0.substitution {
            lock(substitution).secrets().for_each(|secret| redactor.add(&secret));
        }
        redactor
    }

    /// Applies the namespace, a provider's overrides, the patches and the images.
    pub fn finish(
        &self,
        mut objects: Vec<Object>,
        is_chart: bool,
    ) -> Result<(Vec<Object>, RenderWarnings), Fault> {
        let Shared { inputs, limits, patches, .. } = &*self.0;
        let customization = &inputs.customization;
        let mut warnings = RenderWarnings::default();
        let provider_namespace = only_namespace(&objects)
            .filter(|_| customization.provider.is_some() && !customization.has_target_namespace);
        let namespace = provider_namespace.unwrap_or(&inputs.target_namespace).to_owned();
        assign_namespaces(&mut objects, &namespace);
        if customization.force_namespace {
            objects = relocate(objects, &namespace, RelocationScope::Everything)?;
        } else if customization.has_target_namespace && !is_chart {
            // A chart is told its namespace. So a Namespace that a chart declares is an extra one.
            objects = relocate(objects, &namespace, RelocationScope::Declared)?;
        }
        if let Some(wanted) = &customization.provider {
            objects = provider::customize(objects, &wanted.spec, &mut warnings.unmatched)?;
        }
        for (index, patch) in patches.iter().enumerate() {
            let has_matched;
            (objects, has_matched) =
                patch.apply(objects, limits).map_err(|error| patch_failed(index, &error))?;
            if !has_matched && !may_match_nothing(&customization.patches[index], customization) {
                warnings.unmatched.push(format!("patches[{index}]"));
            }
        }
        assign_namespaces(&mut objects, &namespace);
        let images = customization.images.iter().cloned();
        let rules: Vec<_> = images
            .map(|it| ImageRule { from: it.from, to: it.to, tag: it.tag, digest: it.digest })
            .collect();
        let finished =
            objects.into_iter().map(|object| keep_as_flux(rewrite_images(object, &rules)?));
        Ok((finished.collect::<Result<_, _>>()?, warnings))
    }
}

fn borrowed(files: &[NamedFile]) -> impl Iterator<Item = File<'_>> {
    files.iter().map(|(name, bytes)| File { name: name.as_deref(), bytes })
}

/// An imported provider has a patch that leaves out its Namespace, and some providers declare none.
fn may_match_nothing(patch: &freshet_api::Patch, customization: &Customization) -> bool {
    let namespaces = PatchTarget { kind: Some("Namespace".into()), ..PatchTarget::default() };
    let leaves_out_namespace = patch.target == Some(namespaces) && patch.patch == "$patch: delete";
    patch.optional || leaves_out_namespace && customization.provider.is_some()
}

/// Honours `prune: disabled` of Flux.
fn keep_as_flux(object: Object) -> Result<Object, freshet_manifest::Error> {
    let metadata = &object.body()["metadata"];
    let values = ["annotations", "labels"].map(|map| metadata[map][FLUX_PRUNE].as_str());
    if !values.iter().flatten().any(|value| value.eq_ignore_ascii_case("disabled")) {
        return Ok(object);
    }
    object.edited(|body| body["metadata"]["annotations"]["freshet.dev/prune"] = "false".into())
}

fn selector_of(target: PatchTarget) -> ObjectSelector {
    let PatchTarget { group, version, kind, name, namespace, label_selector, annotation_selector } =
        target;
    ObjectSelector { group, version, kind, name, namespace, label_selector, annotation_selector }
}

fn patch_failed(index: usize, error: &freshet_manifest::Error) -> Fault {
    Fault::new(Reason::PatchFailed, format!("patches[{index}]: {error}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::object;

    #[test]
    fn flux_keeps_an_object_from_pruning() {
        let map = object("v1", "ConfigMap", "a", &json!({FLUX_PRUNE: "Disabled"}));
        let map = keep_as_flux(map).unwrap();
        assert_eq!(map.body()["metadata"]["annotations"]["freshet.dev/prune"], "false");
    }
}
