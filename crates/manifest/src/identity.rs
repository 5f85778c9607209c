//! The identity of an object: its group, kind, namespace and name. Inventories store it, so its
//! serialised form must not change.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

/// What makes two objects the same object. The API version is not part of it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ObjectId {
    /// Empty for the core group.
    pub group: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// `None` for a cluster-scoped object, or until a namespace is assigned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The value of `metadata.name`.
    pub name: String,
    /// Whether the name and namespace must not be shown.
    #[serde(default, skip_serializing_if = "Concealed::is_not")]
    pub concealed: Concealed,
}

/// Whether a name contains a secret value, and so must never be shown.
///
/// Comparisons and hashes ignore it. It is stored with the identity, because an object can be
/// pruned after the secret value is no longer known.
#[derive(Debug, Clone, Copy, Default, Eq, Serialize, Deserialize)]
pub struct Concealed(pub bool);

impl Concealed {
    #[expect(clippy::trivially_copy_pass_by_ref, reason = "for serde")]
    fn is_not(&self) -> bool {
        !self.0
    }
}

impl PartialEq for Concealed {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Hash for Concealed {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// Sorts by group, kind, namespace and name.
impl Ord for ObjectId {
    fn cmp(&self, other: &Self) -> Ordering {
        // Compared byte by byte: the core group is an empty string, on which `memcmp` is slow on
        // CPUs where it uses masked loads.
        let group = self.group.bytes().cmp(other.group.bytes());
        group.then_with(|| {
            (&self.kind, &self.namespace, &self.name).cmp(&(
                &other.kind,
                &other.namespace,
                &other.name,
            ))
        })
    }
}

impl PartialOrd for ObjectId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl ObjectId {
    /// Whether the object has this group and kind.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    /// Whether the object is a CustomResourceDefinition.
    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// The namespace and the name, for a status, a log or a trace. A concealed name is `***`.
    pub fn redacted_parts(&self) -> (Option<&str>, &str) {
        if self.concealed.0 { (None, "***") } else { (self.namespace.as_deref(), &self.name) }
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.redacted_parts() {
            (Some(namespace), name) => write!(f, "{} {namespace}/{name}", self.kind),
            (None, name) => write!(f, "{} {name}", self.kind),
        }
    }
}
