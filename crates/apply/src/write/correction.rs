//! What a write can do beside sending the manifest as it is. No I/O.

use serde_json::{Value, json};

use crate::field_path::FieldPath;
use crate::managed_fields;

#[derive(Debug, Clone, PartialEq)]
pub enum Correction {
    /// The manifest leaves the field blank, and the cluster has filled it in. The blank is not sent.
    Omit(FieldPath),
    /// The manifest stands for this value, but the server does not arrive at it by itself. It is sent.
    Carry(FieldPath, Value),
    /// The manifest no longer has a field that must stay, such as a replica count. We stop owning it.
    HandOver(FieldPath),
    /// The field is a default that no longer fits. We take it, so that the apply removes it.
    Clear(FieldPath),
    /// The manifest empties a mapping of a custom resource. An apply would make the mapping null,
    /// which the schema refuses, so a patch empties it first.
    Empty(FieldPath),
}

impl Correction {
    /// Changes what is sent.
    pub fn edit(&self, body: &mut Value) {
        match self {
            Self::Omit(path) | Self::HandOver(path) => path.remove(body),
            Self::Carry(path, value) => path.set(body, value.clone()),
            Self::Clear(_) | Self::Empty(_) => {}
        }
    }

    /// Changes `managedFields`.
    pub fn reassign(&self, live: &mut Value) {
        match self {
            Self::HandOver(path) => managed_fields::hand_over(live, path),
            Self::Clear(path) => managed_fields::claim(live, path),
            Self::Omit(_) | Self::Carry(..) | Self::Empty(_) => {}
        }
    }

    /// The pointer and the value to patch before the apply.
    pub fn patch(&self, live: &Value) -> Option<(String, Value)> {
        let Self::Empty(path) = self else { return None };
        Some((path.pointer(live)?, json!({})))
    }

    /// If all of `corrections` are hand-overs, has them send the live values and keep the fields ours.
    /// Returns whether it has.
    pub fn carry_instead(corrections: &mut Vec<Self>, live: &Value) -> bool {
        let carry = |correction: &Self| {
            let Self::HandOver(path) = correction else { return None };
            Some(Self::Carry(path.clone(), path.get(live)?.clone()))
        };
        let carried: Option<Vec<_>> = corrections.iter().map(carry).collect();
        carried.filter(|it| !it.is_empty()).map(|it| *corrections = it).is_some()
    }

    /// Whether a dry run of the apply alone cannot show the effect.
    pub fn needs_simulation(&self) -> bool {
        matches!(self, Self::Clear(_) | Self::Empty(_))
    }
}
