//! Creates a namespace that an owner's objects need, and that is not one of those objects.
//!
//! Such a namespace has no owner mark and is in no inventory, so it is never changed or deleted.
//! An account may have rights in a namespace that it can neither read nor create. So a refusal here
//! is not a failure by itself: it only explains a write that fails afterwards.

use freshet_manifest::ObjectId;
use freshet_reason::Reason;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::{ApiError, Client, Failure, Identity, Resource};

/// A namespace that could not be created.
#[derive(Debug)]
pub struct NamespaceNotCreated {
    name: String,
    account: String,
    /// False if the namespace could not be read either.
    is_absent: bool,
    error: ApiError,
}

impl Client {
    /// Creates the namespace `name`, unless it exists.
    pub async fn ensure_namespace(&self, name: &str) -> Result<(), NamespaceNotCreated> {
        let is_absent = match self.get::<IgnoredAny>(&Resource::NAMESPACES.object(None, name)).await
        {
            Ok(Some(_)) => return Ok(()),
            Ok(None) => true,
            Err(_) => false,
        };
        let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        match self.create_unmanaged(&Resource::NAMESPACES.collection(None), &body).await {
            Err(error) if error.code() != Some(409) => {
                let account = match self.identity() {
                    Identity::ServiceAccount { namespace, name } => {
                        format!("system:serviceaccount:{namespace}:{name}")
                    }
                    Identity::Own => "Freshet's account in the cluster".into(),
                };
                Err(NamespaceNotCreated { name: name.into(), account, is_absent, error })
            }
            _ => Ok(()),
        }
    }
}

impl NamespaceNotCreated {
    /// The failure to report without trying a write. `None` if the namespace may exist.
    pub fn if_absent(&self) -> Option<Failure> {
        self.is_absent.then(|| self.absent())
    }

    /// The failure of a write of `id`, in words that name the namespace if that may be the cause.
    pub fn explain(&self, id: &ObjectId, failure: Failure) -> Failure {
        let Self { name, account, error, .. } = self;
        match failure.typed_reason() {
            _ if id.namespace.as_ref() != Some(name) => failure,
            Reason::NotFound => self.absent(),
            // The server checks permissions first, and an absent namespace has no RoleBindings.
            Reason::Forbidden if is_rbac(&failure.message) && is_rbac(&error.to_string()) => {
                let message = format!(
                    "{account} may not write the object, and may not create the namespace {name}. \
                     Create the namespace if it does not exist, and bind the account to a role \
                     with get, create, patch and delete on the kind {} there",
                    id.kind
                );
                Failure::with_reason(Reason::Forbidden, message)
            }
            _ => failure,
        }
    }

    fn absent(&self) -> Failure {
        let Self { name, account, error, .. } = self;
        let why = if is_rbac(&error.to_string()) {
            format!(
                "{account} may not create it. Create the namespace, \
                 or bind the account to a ClusterRole with create on namespaces"
            )
        } else {
            format!("Freshet cannot create it: {error}")
        };
        let message = format!("the namespace {name} does not exist, and {why}");
        Failure::with_reason(error.typed_reason(), message)
    }
}

/// A quota or a webhook refuses with the same status. Only the API server's words tell them apart.
fn is_rbac(message: &str) -> bool {
    message.contains("is forbidden: User \"")
}
