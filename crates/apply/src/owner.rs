//! The owner mark: a label and an annotation that say which Component an object belongs to.
//!
//! All Components share one field manager, so `managedFields` cannot tell them apart.

use async_trait::async_trait;
use freshet_manifest::ObjectId;
use serde_json::Value;

use crate::ApiError;

/// The key of the label that has the owner's UID, and of the annotation that has its name.
pub(crate) const MARK: &str = "freshet.dev/owner";

/// The annotation with which a restored owner names the UID that it had: `namespace/name/uid`.
pub(crate) const RECORD: &str = "freshet.dev/record";

/// Whether the object is of the kind that owners have.
pub(crate) fn can_own(id: &ObjectId) -> bool {
    id.is("freshet.dev", "Component")
}

/// The record that `live` names, if it is an owner that had another UID before a restore.
pub(crate) fn earlier_record(id: &ObjectId, live: &Value) -> Option<String> {
    let uid = live["metadata"]["uid"].as_str()?;
    let record = live["metadata"]["annotations"][RECORD].as_str()?;
    (can_own(id) && !record.ends_with(uid)).then(|| record.into())
}

/// Who a set of objects belongs to.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Owner {
    /// The owner's UID. An owner that was restored from a backup keeps the UID that it first had.
    pub uid: String,
    /// `namespace/name`. In a cluster other than the owner's own, `namespace/name@<id of the
    /// owner's cluster>`.
    pub name: String,
}

impl Owner {
    /// Reads the owner mark of `object`.
    pub fn of(object: &Value) -> Option<Self> {
        let mark = |map: &str| object["metadata"][map][MARK].as_str().map(str::to_owned);
        Some(Self { uid: mark("labels")?, name: mark("annotations").unwrap_or_default() })
    }

    /// Adds the id of the owner's own cluster, for marking objects in another cluster. `None`
    /// changes nothing.
    #[must_use]
    pub fn with_home_cluster(self, home: Option<&str>) -> Self {
        Self { name: home.map(|home| format!("{}@{home}", self.name)).unwrap_or(self.name), ..self }
    }

    /// Whether `object` is this owner itself, as it was created or as it was restored.
    pub fn is(&self, object: &Value) -> bool {
        let name = self.name.split('@').next().unwrap_or_default();
        let record = format!("{name}/{}", self.uid);
        let metadata = &object["metadata"];
        let own_name = [&metadata["namespace"], &metadata["name"]].map(Value::as_str);
        metadata["uid"] == *self.uid
            || name.split_once('/').is_some_and(|(a, b)| own_name == [Some(a), Some(b)])
                && [&metadata["annotations"][RECORD], &object["status"]["record"]]
                    .contains(&&record.into())
    }

    /// The name in the mark. It stays when the label is removed.
    pub(crate) fn name_in(object: &Value) -> Option<&str> {
        object["metadata"]["annotations"][MARK].as_str()
    }

    pub(crate) fn home(&self) -> Option<&str> {
        self.name.split_once('@').map(|(_, home)| home)
    }

    /// The label selector for this owner's objects.
    pub fn selector(&self) -> String {
        format!("{MARK}={}", self.uid)
    }

    /// Adds the mark. `metadata` must be a mapping, and its labels and annotations must be mappings
    /// or null.
    pub(crate) fn mark(&self, metadata: &mut Value) {
        metadata["labels"][MARK] = self.uid.as_str().into();
        metadata["annotations"][MARK] = self.name.as_str().into();
    }
}

/// Looks up owners. An object whose owner no longer exists can be taken by another owner.
#[async_trait]
pub trait Owners: Send + Sync {
    /// Whether `owner` still exists.
    async fn exists(&self, owner: &Owner) -> Result<bool, ApiError>;
}
