//! Items that `freshet-reconciler` had in its first release, and that `Inputs::gather` needs.

#![allow(deprecated)]

use freshet_api::{ComponentSpec, Reference};
use freshet_reason::{Fault, Reason};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};

use crate::chart::{Chart, Hook};
use crate::gather::{ReferenceReader, gather_inputs};
use crate::inputs::Inputs;
use crate::program::panicked;

/// A reason as text, and a message.
#[deprecated(note = "use `freshet_reason::Fault`")]
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    /// The name of the reason.
    pub reason: String,
    /// The details, for a person.
    pub message: String,
}

impl Problem {
    /// A problem with this reason and message.
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into() }
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        Self::new(fault.reason.as_str(), fault.message)
    }
}

/// A reason that this build does not know becomes `InternalError`.
impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        Self::new(Reason::parse(&problem.reason).unwrap_or(Reason::InternalError), problem.message)
    }
}

impl From<freshet_manifest::Error> for Problem {
    fn from(error: freshet_manifest::Error) -> Self {
        Fault::from(error).into()
    }
}

impl From<freshet_proto::v1::Failure> for Problem {
    fn from(failure: freshet_proto::v1::Failure) -> Self {
        Self { reason: failure.reason, message: failure.message }
    }
}

impl From<tokio::task::JoinError> for Problem {
    fn from(_: tokio::task::JoinError) -> Self {
        panicked().into()
    }
}

impl From<freshet_service::program::Error> for Problem {
    fn from(error: freshet_service::program::Error) -> Self {
        Fault::from(error).into()
    }
}

/// Reads the Secrets and ConfigMaps that a spec names.
#[deprecated(note = "use `freshet_render::ReferenceReader`")]
pub trait Referents {
    /// The Secret. An absent one is `NotFound`.
    fn secret(&mut self, name: &Reference) -> impl Future<Output = Result<Secret, Problem>> + Send;
    /// The ConfigMap. An absent one is `NotFound`.
    fn config_map(
        &mut self,
        name: &Reference,
    ) -> impl Future<Output = Result<ConfigMap, Problem>> + Send;
}

struct Adapter<'a, R>(&'a mut R);

impl<R: Referents> ReferenceReader for Adapter<'_, R> {
    fn secret(&mut self, name: &Reference) -> impl Future<Output = Result<Secret, Fault>> + Send {
        let read = self.0.secret(name);
        async { Ok(read.await?) }
    }

    fn config_map(
        &mut self,
        name: &Reference,
    ) -> impl Future<Output = Result<ConfigMap, Fault>> + Send {
        let read = self.0.config_map(name);
        async { Ok(read.await?) }
    }
}

impl Inputs {
    #[deprecated(note = "use `freshet_render::gather_inputs`")]
    #[doc(hidden)]
    pub async fn gather(
        spec: &ComponentSpec,
        component: (&str, &str),
        keys: &[String],
        referents: &mut impl Referents,
    ) -> Result<Self, Problem> {
        Ok(gather_inputs(spec, component, keys, &mut Adapter(referents)).await?)
    }
}

impl Hook {
    #[deprecated(note = "use `is_deleted_on_success` or `is_deleted_on_failure`")]
    #[doc(hidden)]
    pub fn is_deleted_on(&self, policy: &str) -> bool {
        self.has_delete_policy(policy)
    }
}

/// Splits Helm's output into hooks and other objects, for the old `Chart::take_hooks`.
#[deprecated(note = "`freshet_render::render` takes the hooks out")]
pub fn split_hooks(
    all: Vec<freshet_manifest::Object>,
    event: &str,
    unsupported: &mut std::collections::BTreeSet<String>,
) -> (Chart, Vec<freshet_manifest::Object>) {
    Chart::split_as_first_release(all, event, unsupported)
}
