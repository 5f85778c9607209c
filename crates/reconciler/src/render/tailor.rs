//! What a spec does to the source. Variables act on its text. Then come, in the order of Cluster API
//! Operator: the namespace, a provider's labels and overrides, patches, and images.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use freshet_api::{PatchTarget, PatchType};
use freshet_apply::Hidden;
use freshet_manifest::{
    File, ImageRule, Limits, Lists, Object, Patch, Reach, Substitution, Target, assign_namespaces,
    only_namespace, relocate, rewrite_images,
};
use freshet_service::sync::lock;

use super::{Remarks, blocking, provider};
use crate::{Inputs, Problem};

/// Each with what errors call it.
pub type Files = Vec<(Option<String>, Bytes)>;

/// Flux's instructions that would have an object left alone, and that have no counterpart.
const FLUX_ONLY: [(&str, &[&str]); 2] = [
    ("kustomize.toolkit.fluxcd.io/reconcile", &["disabled"]),
    ("kustomize.toolkit.fluxcd.io/ssa", &["ignore", "ifnotpresent"]),
];

#[derive(Clone)]
pub struct Tailor(Arc<Shared>);

struct Shared {
    inputs: Inputs,
    limits: Limits,
    substitution: Option<Mutex<Substitution>>,
    patches: Vec<Patch>,
}

impl Tailor {
    pub fn new(inputs: &Inputs, limits: &Limits) -> Result<Self, Problem> {
        let tailoring = &inputs.tailoring;
        let mut substitution = tailoring
            .variables
            .clone()
            .map(|values| Substitution::new(values, tailoring.allow_unset, limits));
        let mut patches = Vec::new();
        for (index, patch) in tailoring.patches.iter().enumerate() {
            let target = patch.target.clone().map(target_of);
            let lists =
                if patch.r#type == Some(PatchType::Merge) { Lists::Replace } else { Lists::Merge };
            let parsed = match &mut substitution {
                Some(substitution) => substitution.patch(&patch.patch, target.as_ref(), lists),
                None => Patch::parse(&patch.patch, target.as_ref(), lists, limits),
            };
            patches.push(parsed.map_err(|error| patch_failed(index, &error))?);
        }
        let substitution = substitution.map(Mutex::new);
        Ok(Self(Shared { inputs: inputs.clone(), limits: *limits, substitution, patches }.into()))
    }

    /// Of the files that kustomize is about to read.
    pub fn learn_quotes<'a>(&self, files: impl Iterator<Item = &'a [u8]>) {
        if let Some(substitution) = &self.0.substitution {
            files.for_each(|bytes| lock(substitution).learn_quotes(bytes));
        }
    }

    pub async fn read(&self, files: Files) -> Result<Vec<Object>, Problem> {
        let shared = self.0.clone();
        blocking(move || {
            let files = files.iter().map(|(name, bytes)| File { name: name.as_deref(), bytes });
            Ok(match &shared.substitution {
                Some(substitution) => lock(substitution).read(files)?,
                None => freshet_manifest::read_each(files, &shared.limits)?,
            })
        })
        .await
    }

    /// What has been read so far from Secrets.
    pub fn hidden(&self) -> Hidden {
        let mut hidden = self.0.inputs.hidden();
        if let Some(substitution) = &self.0.substitution {
            lock(substitution).secrets().for_each(|secret| hidden.add(&secret));
        }
        hidden
    }

    pub fn finish(
        &self,
        mut objects: Vec<Object>,
        is_chart: bool,
    ) -> Result<(Vec<Object>, Remarks), Problem> {
        let Shared { inputs, limits, patches, .. } = &*self.0;
        let (tailoring, mut remarks) = (&inputs.tailoring, Remarks::default());
        let own = only_namespace(&objects)
            .filter(|_| tailoring.provider.is_some() && !tailoring.has_target);
        let namespace = own.unwrap_or(&inputs.target_namespace).to_owned();
        assign_namespaces(&mut objects, &namespace);
        if tailoring.force_namespace {
            objects = relocate(objects, &namespace, Reach::Everything)?;
        } else if tailoring.has_target && !is_chart {
            // A chart is told its namespace, so one that it declares is meant to be another.
            objects = relocate(objects, &namespace, Reach::Declared)?;
        }
        if let Some(wanted) = &tailoring.provider {
            objects = provider::customize(objects, &wanted.spec, &mut remarks.unmatched)?;
        }
        for (index, patch) in patches.iter().enumerate() {
            let has_matched;
            (objects, has_matched) =
                patch.apply(objects, limits).map_err(|error| patch_failed(index, &error))?;
            remarks.unmatched.extend((!has_matched).then(|| format!("patches[{index}]")));
        }
        assign_namespaces(&mut objects, &namespace);
        let images = tailoring.images.iter().cloned();
        let rules: Vec<_> = images
            .map(|it| ImageRule { from: it.from, to: it.to, tag: it.tag, digest: it.digest })
            .collect();
        let finished = objects
            .into_iter()
            .map(|object| heed_flux(rewrite_images(object, &rules)?, &mut remarks));
        Ok((finished.collect::<Result<_, _>>()?, remarks))
    }
}

/// Manifests that were written for Flux stay as safe from pruning as they were.
fn heed_flux(object: Object, remarks: &mut Remarks) -> Result<Object, freshet_manifest::Error> {
    let says = |key: &str, word: &str| {
        let values =
            ["annotations", "labels"].map(|map| object.body()["metadata"][map][key].as_str());
        values.iter().flatten().any(|value| value.eq_ignore_ascii_case(word))
    };
    for (key, words) in FLUX_ONLY {
        if words.iter().any(|word| says(key, word)) {
            remarks
                .unsupported
                .insert(format!("{key} on {}, which is applied all the same", object.id()));
        }
    }
    if !says("kustomize.toolkit.fluxcd.io/prune", "disabled") {
        return Ok(object);
    }
    object.edited(|body| body["metadata"]["annotations"]["freshet.dev/prune"] = "false".into())
}

fn target_of(target: PatchTarget) -> Target {
    let PatchTarget { group, version, kind, name, namespace, label_selector, annotation_selector } =
        target;
    Target { group, version, kind, name, namespace, label_selector, annotation_selector }
}

fn patch_failed(index: usize, error: &freshet_manifest::Error) -> Problem {
    Problem::new("PatchFailed", format!("patches[{index}]: {error}"))
}
