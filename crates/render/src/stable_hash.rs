//! The hashes that Freshet stores in a cluster. They must be the same in every release.
//!
//! | Hash | If an upgrade changed it |
//! |---|---|
//! | [`of_revision`] | Every hook would run again |
//! | [`of_spec`], [`of_inputs`] | Every rollback would end |
//! | A source's id | Every Component would start a new revision |
//!
//! So no hash is taken of what serde or prost writes. The hashed fields are listed in
//! `stable_hash/fields.rs` and `stable_hash/protobuf.rs`, and golden values test the results.
//!
//! # Adding a field
//!
//! A new field in the spec, in the inputs or in the fetcher's `Source` does not compile until it is
//! listed there. In `fields.rs`, choose one of two rules:
//!
//! - `if_set("name")`, if the field changes which objects are applied, or where. While the field is
//!   `None`, false or empty, every hash stays as it was.
//! - `ignored`, if the field says how a revision is kept, as `drift` and `timeout` do. Leave such a
//!   field out of [`Inputs`] too. It then starts no revision and ends no rollback. Add it to
//!   `POLICY_FIELDS` in the tests, which check both. A field under `spec.revision` is ignored in
//!   the same way, in the implementation for `Revisions`.
//!
//! Give the field no default in the CRD: the API server would set it in every stored Component.
//!
//! # An empty `helmRelease`
//!
//! `helmRelease: {}` renders a chart as no `helmRelease` does, but has hashes of its own. A policy
//! field may be added to either. So compare with [`is_of_spec`], [`is_of_inputs`] and
//! [`Revision::has_key`], which take both forms.

mod fields;
pub(crate) mod json;
mod protobuf;
#[cfg(test)]
mod tests;

use freshet_api::{ComponentSpec, HelmRelease};
use freshet_proto::{Digest, SourceId, v1};

use self::json::StableJson;
use crate::inputs::{Inputs, Release};
use crate::revision::Revision;

/// Identifies a revision among those of its Component: by source, bytes and inputs.
pub fn of_revision(revision: &Revision) -> Digest {
    key_of(revision, revision.blob_digest(), &revision.inputs)
}

fn key_of(revision: &Revision, bytes: Digest, inputs: &Inputs) -> Digest {
    let Revision { source_id, repeat, .. } = revision;
    let parts = [source_id.stable_json(), bytes.to_string().stable_json(), inputs.stable_json()];
    let repeat = (*repeat > 0).then(|| repeat.to_string());
    Digest::of(json::array(parts.into_iter().chain(repeat)))
}

impl Revision {
    /// Identifies this revision among those of its Component. The same as [`of_revision`].
    pub fn key(&self) -> Digest {
        of_revision(self)
    }

    /// Whether `key` is this revision's, or is what the first release stored for the same source.
    pub fn has_key(&self, key: Digest) -> bool {
        let has_it = |inputs: &Inputs| {
            let digests = [self.blob_digest(), self.digest];
            digests.into_iter().any(|bytes| key == key_of(self, bytes, inputs))
        };
        has_it(&self.inputs) || other_form(&self.inputs).is_some_and(|it| has_it(&it))
    }
}

/// Covers the fields of a spec that say which revision is wanted. A rollback ends when it changes.
pub fn of_spec(spec: &ComponentSpec) -> Digest {
    if spec.helm_release.as_ref().is_some_and(has_only_policies) {
        return of_spec(&ComponentSpec { helm_release: None, ..spec.clone() });
    }
    Digest::of(spec.stable_json())
}

/// Whether `hash` is [`of_spec`] of a spec that wants the same revision as `spec`.
pub fn is_of_spec(hash: Digest, spec: &ComponentSpec) -> bool {
    let is_with = |helm_release| hash == of_spec(&ComponentSpec { helm_release, ..spec.clone() });
    hash == of_spec(spec)
        || spec.helm_release.as_ref().is_none_or(HelmRelease::is_unset)
            && (is_with(None) || is_with(Some(HelmRelease::default())))
}

/// Whether `release` sets a field, and only fields that say how a revision is kept.
pub(crate) fn has_only_policies(release: &HelmRelease) -> bool {
    release.is_unset() && *release != HelmRelease::default()
}

/// Covers all of a revision except its bytes, so it changes with the Secrets that a spec names.
pub fn of_inputs(source_id: &str, inputs: &Inputs) -> Digest {
    Digest::of(json::array([source_id.stable_json(), inputs.stable_json()]))
}

/// Whether `hash` is [`of_inputs`] of inputs that are equal to `inputs`.
pub fn is_of_inputs(hash: Digest, source_id: &str, inputs: &Inputs) -> bool {
    let is_of = |inputs: &Inputs| hash == of_inputs(source_id, inputs);
    is_of(inputs)
        || other_form(inputs).is_some_and(|it| is_of(&it))
        || is_of(&with_first_documents(inputs))
}

/// `inputs` as the first release gathered them, which read one document of each values file.
fn with_first_documents(inputs: &Inputs) -> Inputs {
    let mut inputs = inputs.clone();
    for layer in inputs.release.iter_mut().flat_map(|release| &mut release.layers) {
        layer.later_documents.0 = None;
    }
    inputs
}

/// `inputs` with an empty release in place of none, or the reverse.
fn other_form(inputs: &Inputs) -> Option<Inputs> {
    let release = match &inputs.release {
        None => Some(Release::empty()),
        Some(release) if *release == Release::empty() => None,
        Some(_) => return None,
    };
    Some(Inputs { release, ..inputs.clone() })
}

/// The id of an inline source whose text has the digest `content`.
pub fn of_inline_source(content: Digest) -> SourceId {
    SourceId::derive("inline", &[&content.hex()])
}

/// The id of a ConfigMap source.
pub fn of_config_map_source(namespace: &str, name: &str, key: Option<&str>) -> SourceId {
    SourceId::derive("configmap", &[namespace, name, key.unwrap_or_default()])
}

/// The id of a remote source. `credential` is the name of its login.
pub(crate) fn of_remote_source(source: &v1::Source, credential: &str) -> SourceId {
    let (kind, identity) = protobuf::identify(source);
    let trust = if source.trusted { "trusted" } else { "tenant" };
    SourceId::derive(kind, &[&identity, credential, trust])
}
