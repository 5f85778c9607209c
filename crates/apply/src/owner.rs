//! The owner mark. All Components share one field manager, so the server cannot tell them apart.

use async_trait::async_trait;
use serde_json::Value;

use crate::ApiError;

/// As a label it holds the owner's UID, and as an annotation its name.
pub(crate) const MARK: &str = "freshet.dev/owner";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Owner {
    pub uid: String,
    /// "namespace/name", and in a mark in another cluster than its own, "@" and the id of its own.
    pub name: String,
}

impl Owner {
    pub fn of(object: &Value) -> Option<Self> {
        let mark = |map: &str| object["metadata"][map][MARK].as_str().map(str::to_owned);
        Some(Self { uid: mark("labels")?, name: mark("annotations").unwrap_or_default() })
    }

    /// As it marks objects in another cluster than `home`, if that is set.
    #[must_use]
    pub fn with_home_cluster(self, home: Option<&str>) -> Self {
        Self { name: home.map(|home| format!("{}@{home}", self.name)).unwrap_or(self.name), ..self }
    }

    pub(crate) fn home(&self) -> Option<&str> {
        self.name.split_once('@').map(|(_, home)| home)
    }

    /// The label selector of its objects.
    pub fn selector(&self) -> String {
        format!("{MARK}={}", self.uid)
    }

    /// `metadata` is a mapping, and its labels and annotations are mappings or null.
    pub(crate) fn mark(&self, metadata: &mut Value) {
        metadata["labels"][MARK] = self.uid.as_str().into();
        metadata["annotations"][MARK] = self.name.as_str().into();
    }
}

/// Says whether an owner still exists. An object whose owner is gone is free.
#[async_trait]
pub trait Owners: Send + Sync {
    async fn exists(&self, owner: &Owner) -> Result<bool, ApiError>;
}
