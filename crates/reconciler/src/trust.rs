//! What a Component may do. That depends on whether its namespace is trusted.
//!
//! A trusted Component acts as the reconciler, unless it names a ServiceAccount. Any other always acts
//! as a ServiceAccount of its own namespace, and may refer to no other namespace.

use freshet_api::{Login, Reference};
use freshet_apply::{Identity, RequestQueue};
use freshet_reason::{Fault, Reason};

use crate::args::Args;

/// The rights of the Components in one namespace.
pub struct Trust<'a> {
    namespace: &'a str,
    pub trusted: bool,
}

impl<'a> Trust<'a> {
    pub fn of(namespace: &'a str, args: &Args) -> Self {
        let trusted =
            args.trusted_namespaces.as_deref().unwrap_or(std::slice::from_ref(&args.namespace));
        Self { namespace, trusted: trusted.iter().any(|trusted| trusted == namespace) }
    }

    /// Where the requests wait that the reconciler makes as itself for these Components.
    pub fn request_queue(&self) -> RequestQueue {
        RequestQueue::of(self.namespace, self.trusted)
    }

    pub fn identity(&self, service_account: Option<&str>) -> Identity {
        match service_account {
            None if self.trusted => Identity::Own,
            name => Identity::ServiceAccount {
                namespace: self.namespace.into(),
                name: name.unwrap_or("default").into(),
            },
        }
    }

    /// [`Login::name`], if these Components may use the login.
    pub fn name_of(&self, login: &Login) -> Result<String, Fault> {
        if let Login::Secret(reference) = login {
            self.namespace_of(reference)?;
        }
        Ok(login.name(self.namespace))
    }

    pub fn namespace_of<'r>(&self, reference: &'r Reference) -> Result<&'r str, Fault>
    where
        'a: 'r,
    {
        match reference.namespace.as_deref() {
            Some(other) if other != self.namespace && !self.trusted => Err(Fault::new(
                Reason::ReferenceNotAllowed,
                format!(
                    "only a Component in a trusted namespace may refer to {other}/{}, \
                     which is in another namespace",
                    reference.name
                ),
            )),
            namespace => Ok(namespace.unwrap_or(self.namespace)),
        }
    }
}
