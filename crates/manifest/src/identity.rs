use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

/// What makes two objects the same object. The API version is not part of it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ObjectId {
    /// Empty for the core group.
    pub group: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
    #[serde(default, skip_serializing_if = "Concealed::is_not")]
    pub concealed: Concealed,
}

/// Whether a name was made from a Secret's value, and so is never shown. It is no part of the
/// identity, but stays with it, since an object is pruned when that value is long forgotten.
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

/// By group, kind, namespace and name.
impl Ord for ObjectId {
    fn cmp(&self, other: &Self) -> Ordering {
        // The core group is an empty string, on which `memcmp` stalls where it uses masked loads.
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
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// The namespace and the name, for a status, a log or a trace.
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
