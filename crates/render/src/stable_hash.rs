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

mod fields;
pub(crate) mod json;
mod protobuf;
#[cfg(test)]
mod tests;

use freshet_api::ComponentSpec;
use freshet_proto::{Digest, SourceId, v1};

use self::json::StableJson;
use crate::inputs::Inputs;
use crate::revision::Revision;

/// Identifies a revision among those of its Component: by source, bytes and inputs.
pub fn of_revision(revision: &Revision) -> Digest {
    key_of(revision, revision.blob_digest())
}

fn key_of(Revision { source_id, inputs, .. }: &Revision, bytes: Digest) -> Digest {
    let parts = [source_id.stable_json(), bytes.to_string().stable_json(), inputs.stable_json()];
    Digest::of(json::array(parts))
}

impl Revision {
    /// Identifies this revision among those of its Component. The same as [`of_revision`].
    pub fn key(&self) -> Digest {
        of_revision(self)
    }

    /// Whether `key` is this revision's, or is what the first release stored for the same source.
    pub fn has_key(&self, key: Digest) -> bool {
        key == self.key() || key == key_of(self, self.digest)
    }
}

/// Covers the fields of a spec that say which revision is wanted. A rollback ends when it changes.
pub fn of_spec(spec: &ComponentSpec) -> Digest {
    Digest::of(spec.stable_json())
}

/// Covers all of a revision except its bytes, so it changes with the Secrets that a spec names.
pub fn of_inputs(source_id: &str, inputs: &Inputs) -> Digest {
    Digest::of(json::array([source_id.stable_json(), inputs.stable_json()]))
}

/// The id of an inline source whose text has the digest `content`.
pub fn of_inline_source(content: Digest) -> SourceId {
    SourceId::derive("inline", &[&content.hex()])
}

/// The id of a ConfigMap source.
pub fn of_config_map_source(namespace: &str, name: &str, key: Option<&str>) -> SourceId {
    SourceId::derive("configmap", &[namespace, name, key.unwrap_or_default()])
}

/// The id of a remote source. `credential` is the namespace and the name of its Secret.
pub(crate) fn of_remote_source(source: &v1::Source, credential: &str) -> SourceId {
    let (kind, identity) = protobuf::identify(source);
    let trust = if source.trusted { "trusted" } else { "tenant" };
    SourceId::derive(kind, &[&identity, credential, trust])
}
