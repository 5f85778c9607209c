//! Creating a Component from a URL.
//!
//! [`NewComponent::manifest`] guesses the kind of source from the URL, with no request. [`create`]
//! sends that manifest, and [`Created::wait`] follows the first revision.

mod source;

use freshet_api::FETCHED;
use freshet_apply::ApiError;
use freshet_lifecycle::{COMPONENTS, ObservedComponent};
use serde_json::{Value, json};
use tokio::time::Instant;

use self::source::{SourceGuess, guess_source};
use crate::cache::DEFAULT_NAMESPACE;
use crate::component::ComponentName;
use crate::session::{Session, SessionError};
use crate::wait::{Awaited, Follower, Healthy, Progress, WaitError};

/// What the user said about a Component to create. A field that is `None` is left out of the spec.
#[derive(Default)]
#[non_exhaustive]
pub struct NewComponent {
    /// A file, an archive, an asset of a release, a Git repository, or an `oci://` reference.
    pub url: String,
    /// Without it, the name comes from the URL.
    pub name: Option<String>,
    /// `metadata.namespace`.
    pub namespace: Option<String>,
    /// `spec.path`. Without it, a link to a folder on GitHub gives the path.
    pub path: Option<String>,
    /// `spec.targetNamespace`.
    pub target_namespace: Option<String>,
    /// `spec.source.interval`.
    pub interval: Option<String>,
    /// `spec.source.secretRef.name`.
    pub secret: Option<String>,
    /// `spec.serviceAccountName`.
    pub service_account: Option<String>,
    /// Whether each new digest waits for an approval.
    pub requires_approval: bool,
}

/// A Component that was just created.
#[derive(Debug)]
#[non_exhaustive]
pub struct Created {
    /// The Component.
    pub component: ComponentName,
    /// The Component as the API server returned it.
    pub object: Value,
    /// Whether it acts as the ServiceAccount `default`, unless Freshet trusts its namespace.
    pub may_act_as_default_account: bool,
}

/// Why no Component was created.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CreateError {
    /// The URL is of no known kind.
    #[error(
        "the URL must begin with https://, http://, oci://, s3://, gs:// or ssh://, or be user@host:path"
    )]
    UnsupportedUrl,
    /// The URL holds credentials, which would be stored in the Component.
    #[error(
        "the URL contains a user name or a password; put the credentials in a Secret, \
         and pass --secret"
    )]
    LoginInUrl,
    /// No name was given, and the URL suggests none.
    #[error("cannot derive a Component name from the URL; give a name before the URL")]
    NoName,
    /// The spec does not fit the CRD's types.
    #[error("{0}")]
    Malformed(String),
    /// The spec breaks a rule of the CRD.
    #[error("{0}")]
    BrokenRule(String),
    /// A Component of that name exists.
    #[error("{0}; give another name before the URL, or edit the existing Component")]
    AlreadyExists(ApiError),
    /// The namespace does not exist.
    #[error("{0}; create the namespace, or choose another namespace with -n")]
    NoNamespace(ApiError),
    /// The request failed in another way.
    #[error(transparent)]
    Session(SessionError),
}

impl NewComponent {
    /// The Component as an object.
    pub fn manifest(&self) -> Result<Value, CreateError> {
        let SourceGuess { source, path, name } = guess_source(&self.url)?;
        let name = self.name.clone().unwrap_or(name);
        if name.is_empty() {
            return Err(CreateError::NoName);
        }
        let mut object = json!({
            "apiVersion": "freshet.dev/v1alpha1",
            "kind": "Component",
            "metadata": {"name": name},
            "spec": {"source": source},
        });
        let mut set = |path: &str, value: Option<&str>| {
            if let Some(value) = value {
                *path.split('.').fold(&mut object, |parent, key| &mut parent[key]) = value.into();
            }
        };
        set("metadata.namespace", self.namespace.as_deref());
        set("spec.path", self.path.as_deref().or(path.as_deref()));
        set("spec.targetNamespace", self.target_namespace.as_deref());
        set("spec.source.interval", self.interval.as_deref());
        set("spec.source.secretRef.name", self.secret.as_deref());
        set("spec.serviceAccountName", self.service_account.as_deref());
        set("spec.revision.policy", self.requires_approval.then_some("Approve"));
        let spec = ObservedComponent::new(&object).spec;
        let spec = spec.map_err(|error| CreateError::Malformed(error.to_string()))?;
        spec.validate().map_err(CreateError::BrokenRule)?;
        Ok(object)
    }
}

/// Creates the Component of [`NewComponent::manifest`] in the session's namespace.
pub async fn create(session: &Session, mut manifest: Value) -> Result<Created, CreateError> {
    manifest["metadata"]["namespace"] = session.namespace().into();
    let collection = COMPONENTS.collection(Some(session.namespace()));
    let object: Value = session.client().create(&collection, &manifest).await.map_err(explain)?;
    let names_account = manifest["spec"]["serviceAccountName"].is_string();
    Ok(Created {
        component: ComponentName::of(&ObservedComponent::new(&object)),
        may_act_as_default_account: session.namespace() != DEFAULT_NAMESPACE && !names_account,
        object,
    })
}

fn explain(error: ApiError) -> CreateError {
    let details = error.status().and_then(|status| status.details.as_ref());
    let is_about_namespace = details.is_some_and(|details| details.kind == "namespaces");
    match error.code() {
        Some(409) => CreateError::AlreadyExists(error),
        Some(404) if is_about_namespace => CreateError::NoNamespace(error),
        _ => CreateError::Session(SessionError::of(error)),
    }
}

impl Created {
    /// Waits until what the source has is applied and healthy.
    pub async fn wait(
        self,
        session: &Session,
        deadline: Instant,
        mut on_progress: impl FnMut(Progress),
    ) -> Result<Healthy, WaitError> {
        let mut follower = Follower::new(session, ObservedComponent::new(&self.object), deadline);
        follower.until_fetched().await?;
        while let Some(digest) = follower.offered_digest() {
            on_progress(Progress::Fetched(digest.clone()));
            let mut awaited = Awaited::named(digest);
            if let Some(healthy) =
                follower.until_healthy(&mut awaited, None, &mut on_progress).await?
            {
                return Ok(healthy);
            }
        }
        let fetched = follower.component.status.condition(FETCHED);
        let message = fetched.map(|fetched| fetched.message.clone()).unwrap_or_default();
        Err(WaitError::NotFetched { component: self.component, message })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_namespace_is_told_from_a_missing_crd_by_the_details() {
        let not_found = |kind| {
            let status = json!({"code": 404, "message": "namespaces", "details": {"kind": kind}});
            explain(ApiError::Status(serde_json::from_value(status).unwrap()))
        };
        assert!(matches!(not_found("namespaces"), CreateError::NoNamespace(_)));
        assert!(matches!(not_found(""), CreateError::Session(SessionError::NotInstalled)));
    }
}
