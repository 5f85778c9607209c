//! Finds the ComponentSet that a name stands for, and its members.
//!
//! A name means a Component if there is one, and otherwise a set. `componentset:NAME` means only a set.

use freshet_api::SET_LABEL;
use freshet_apply::{ApiError, Resource};
use freshet_lifecycle::COMPONENTS;
use serde_json::Value;

use super::{Session, SessionError};
use crate::component::ComponentName;

/// Begins the name of a set, on the command line and among the consumers of a source in the cache.
pub const SET_PREFIX: &str = "componentset:";

pub const COMPONENT_SETS: Resource =
    Resource::from_static("freshet.dev", "v1alpha1", "componentsets", true);
pub const NOTIFIERS: Resource = Resource::from_static("freshet.dev", "v1alpha1", "notifiers", true);

/// What a name stands for, as the API server has it.
pub enum Named {
    Component(Value),
    Set(Value),
}

/// The name by which every command finds `set`, even if a Component has the same name.
pub fn name_of_set(set: &Value) -> ComponentName {
    let ComponentName { namespace, name } = ComponentName::of_object(set);
    set_name(&namespace, &name)
}

/// As [`name_of_set`], for the set `name`.
pub fn set_name(namespace: &str, name: &str) -> ComponentName {
    ComponentName { namespace: namespace.into(), name: format!("{SET_PREFIX}{name}") }
}

/// An installation may lack the newer CRDs, and a user's Role may be older than those.
fn is_out_of_reach(error: &ApiError) -> bool {
    matches!(error.code(), Some(403 | 404))
}

impl Session {
    pub(crate) async fn get_named(&self, name: &str) -> Result<Named, SessionError> {
        let mut asked = self.resolve(name);
        let only_set = asked.name.strip_prefix(SET_PREFIX).map(str::to_owned);
        if only_set.as_ref().unwrap_or(&asked.name).is_empty() {
            return Err(SessionError::EmptyName);
        } else if let Some(name) = only_set {
            asked.name = name;
            let set = self.get_set(&asked).await.map_err(SessionError::of)?;
            return set.map(Named::Set).ok_or(SessionError::NoSet(asked));
        }
        let path = COMPONENTS.object(Some(&asked.namespace), &asked.name);
        if let Some(component) = self.client().get(&path).await.map_err(SessionError::of)? {
            return Ok(Named::Component(component));
        }
        match self.get_set(&asked).await {
            Ok(Some(set)) => Ok(Named::Set(set)),
            Err(error) if !is_out_of_reach(&error) => Err(SessionError::of(error)),
            _ => Err(self.explain_absence(asked).await),
        }
    }

    async fn get_set(&self, name: &ComponentName) -> Result<Option<Value>, ApiError> {
        self.client().get(&COMPONENT_SETS.object(Some(&name.namespace), &name.name)).await
    }

    /// Empty if the cluster lacks the kind, or the user may not list it.
    pub(crate) async fn list_if_allowed(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Vec<Value>, SessionError> {
        match self.client().list_objects(&resource.collection(namespace), selector).await {
            Err(error) if is_out_of_reach(&error) => Ok(Vec::new()),
            listed => listed.map_err(SessionError::of),
        }
    }

    pub(crate) async fn members_of(&self, set: &Value) -> Result<Vec<Value>, SessionError> {
        let ComponentName { namespace, name } = ComponentName::of_object(set);
        self.list_if_allowed(&COMPONENTS, Some(&namespace), &format!("{SET_LABEL}={name}")).await
    }

    pub(crate) async fn patch_set(
        &self,
        set: &Value,
        mut patch: Value,
    ) -> Result<(), SessionError> {
        // With the UID, the patch fails if the set was deleted and created again meanwhile.
        patch["metadata"]["uid"] = set["metadata"]["uid"].clone();
        let ComponentName { namespace, name } = ComponentName::of_object(set);
        let path = COMPONENT_SETS.object(Some(&namespace), &name);
        let patched = self.client().merge_patch::<Value>(&path, &patch).await;
        patched.map(drop).map_err(|error| match error.code() {
            Some(404) => SessionError::NoSet(ComponentName { namespace, name }),
            _ => SessionError::of(error),
        })
    }
}
