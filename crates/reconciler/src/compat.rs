//! The items that this crate had in its first release. They now live in `freshet-lifecycle`,
//! `freshet-record` and `freshet-render`.

#![allow(deprecated)]

mod archive;

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use bytes::Bytes;
use freshet_api::{ComponentSpec, ComponentStatus, KeyReference, Revisions};
use freshet_apply::{ApiError, Client, Cluster, Owner, Policy, Redactor, Resource};
use freshet_lifecycle::{DEFAULT_PROTECTED_KINDS, ObservedComponent};
use freshet_manifest::{Limits, Object};
use freshet_proto::{Digest, SourceId, v1};
pub use freshet_render::compat::{Problem, Referents};
use freshet_render::{GeneratedValues, LocalSource, RenderContext};
#[deprecated(note = "use the item of `freshet_render`")]
pub use freshet_render::{Inputs, LimitArgs};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde_json::Value;

pub use self::archive::{Archive, Revision};

/// The earlier form of [`freshet_lifecycle::COMPONENTS`].
#[deprecated(note = "use `freshet_lifecycle::COMPONENTS`")]
pub const COMPONENTS: Resource = freshet_lifecycle::COMPONENTS;

/// The earlier form of [`freshet_lifecycle::DEFAULT_PROTECTED_KINDS`].
#[deprecated(note = "use `freshet_lifecycle::DEFAULT_PROTECTED_KINDS`")]
pub fn usually_protected() -> Vec<String> {
    DEFAULT_PROTECTED_KINDS.split(',').map(Into::into).collect()
}

/// The earlier form of [`freshet_lifecycle::ObservedComponent`].
#[deprecated(note = "use `freshet_lifecycle::ObservedComponent`")]
#[derive(Debug, Clone, PartialEq)]
pub struct Observed {
    /// See [`ObservedComponent::uid`].
    pub uid: String,
    /// See [`ObservedComponent::namespace`].
    pub namespace: String,
    /// See [`ObservedComponent::name`].
    pub name: String,
    /// See [`ObservedComponent::generation`].
    pub generation: i64,
    /// See [`ObservedComponent::resource_version`].
    pub resource_version: String,
    /// See [`ObservedComponent::refresh`].
    pub refresh: Option<String>,
    /// See [`ObservedComponent::approved_prune`].
    pub approved_prune: Option<String>,
    /// See [`ObservedComponent::approval`].
    pub approval: Option<String>,
    /// See [`ObservedComponent::rollback_to`].
    pub rollback_to: Option<String>,
    /// See [`ObservedComponent::finalizers`].
    pub finalizers: Vec<String>,
    /// See [`ObservedComponent::deleted_at`].
    pub deleted_at: Option<jiff::Timestamp>,
    /// See [`ObservedComponent::spec`].
    pub spec: Result<ComponentSpec, Problem>,
    /// See [`ObservedComponent::status`].
    pub status: ComponentStatus,
}

impl Observed {
    /// See [`ObservedComponent::new`].
    pub fn new(object: &Value) -> Self {
        let new = ObservedComponent::new(object);
        Self {
            uid: new.uid,
            namespace: new.namespace,
            name: new.name,
            generation: new.generation,
            resource_version: new.resource_version,
            refresh: new.refresh,
            approved_prune: new.approved_prune,
            approval: new.approval,
            rollback_to: new.rollback_to,
            finalizers: new.finalizers,
            deleted_at: new.deleted_at,
            spec: new.spec.map_err(Into::into),
            status: new.status,
        }
    }

    /// The new type, with the fields that its methods read.
    fn to_new(&self) -> ObservedComponent {
        let mut new = ObservedComponent::new(&Value::Null);
        new.uid.clone_from(&self.uid);
        new.namespace.clone_from(&self.namespace);
        new.name.clone_from(&self.name);
        new.resource_version.clone_from(&self.resource_version);
        new.approved_prune.clone_from(&self.approved_prune);
        new.finalizers.clone_from(&self.finalizers);
        new.spec = self.spec.clone().map_err(Into::into);
        new
    }

    /// See [`ObservedComponent::is_suspended`].
    pub fn is_suspended(&self) -> bool {
        self.to_new().is_suspended()
    }

    /// See [`ObservedComponent::revisions`].
    pub fn revisions(&self) -> Revisions {
        self.to_new().revisions()
    }

    /// Whether the spec has a pin, or needs approvals.
    pub fn holds_back(&self) -> bool {
        let rules = self.revisions();
        rules.policy == freshet_api::RevisionPolicy::Approve || rules.pin.is_some()
    }

    /// See [`ObservedComponent::destination`].
    pub fn destination(&self) -> String {
        self.to_new().destination()
    }

    /// See [`ObservedComponent::timeout`].
    pub fn timeout(&self) -> Duration {
        self.to_new().timeout()
    }

    /// See [`ObservedComponent::owner`].
    pub fn owner(&self) -> Owner {
        self.to_new().owner()
    }

    /// See [`ObservedComponent::path`].
    pub fn path(&self) -> String {
        self.to_new().path()
    }
}

/// The earlier form of [`ObservedComponent::policy`].
#[deprecated(note = "use `ObservedComponent::policy`")]
pub fn policy_of(component: &Observed, hidden: Redactor, protected: &[String]) -> Policy {
    component.to_new().policy(hidden, protected)
}

/// The earlier form of [`ObservedComponent::has_finalizer`].
#[deprecated(note = "use `ObservedComponent::has_finalizer`")]
pub fn has_finalizer(component: &Observed) -> bool {
    component.to_new().has_finalizer()
}

/// The earlier form of [`freshet_record::set_finalizer`].
#[deprecated(note = "use `freshet_record::set_finalizer`")]
pub async fn set_finalizer(
    client: &Client,
    component: &Observed,
    wanted: bool,
) -> Result<(), ApiError> {
    freshet_record::set_finalizer(client, &component.to_new(), wanted).await
}

/// The earlier form of [`freshet_record::list_records`].
#[deprecated(note = "use `freshet_record::list_records`")]
pub async fn survey_records(
    client: &Client,
    namespace: &str,
    only: Option<&Owner>,
) -> Result<HashMap<Owner, BTreeSet<String>>, ApiError> {
    freshet_record::list_records(client, namespace, only).await
}

/// The earlier form of [`freshet_record::record_namespaces`].
#[deprecated(note = "use `freshet_record::record_namespaces`")]
pub async fn record_namespaces(client: &Client) -> Result<BTreeSet<String>, ApiError> {
    freshet_record::record_namespaces(client).await
}

/// The earlier form of [`freshet_record::discard_record`].
#[deprecated(note = "use `freshet_record::discard_record`")]
pub async fn discard_record(
    client: &Client,
    namespace: &str,
    owner: &Owner,
) -> Result<(), ApiError> {
    freshet_record::discard_record(client, namespace, owner).await
}

/// The earlier form of [`freshet_render::RenderContext`].
#[deprecated(note = "use `freshet_render::RenderContext`")]
#[derive(Default)]
pub struct Site<'a> {
    /// See [`RenderContext::cluster`].
    pub cluster: Option<(&'a Cluster, Client)>,
    /// See [`RenderContext::version`].
    pub version: String,
    /// See [`RenderContext::is_upgrade`].
    pub is_upgrade: bool,
    /// See [`RenderContext::is_rollback`].
    pub is_rollback: bool,
    /// See [`RenderContext::generated_values`].
    pub drawn: GeneratedValues,
}

/// The earlier form of [`freshet_render::Rendered`].
#[deprecated(note = "use `freshet_render::Rendered`")]
pub struct Rendered {
    /// See [`freshet_render::Rendered::objects`].
    pub objects: Vec<Object>,
    /// See [`freshet_render::Rendered::chart`].
    pub chart: unnamed::Chart,
    /// See [`freshet_render::Rendered::redactor`].
    pub hidden: Redactor,
    /// See [`freshet_render::Rendered::warnings`].
    pub remarks: freshet_render::RenderWarnings,
}

/// Types that could be reached through [`Rendered`], and could not be named.
mod unnamed {
    use std::collections::BTreeSet;

    use freshet_manifest::Object;
    use freshet_render::GeneratedValues;

    #[derive(Default)]
    pub struct Chart {
        pub before: Vec<Hook>,
        pub after: Vec<Hook>,
        pub foundation: Vec<Object>,
        pub unsupported: BTreeSet<String>,
        pub drawn: GeneratedValues,
    }

    impl Chart {
        pub fn hooks(&self) -> impl Iterator<Item = &Object> {
            self.before.iter().chain(&self.after).map(|hook| &hook.0)
        }

        pub fn take_hooks(&mut self, all: Vec<Object>, event: &str) -> Vec<Object> {
            let (chart, objects) =
                freshet_render::compat::split_hooks(all, event, &mut self.unsupported);
            self.add(chart);
            objects
        }

        pub(super) fn add(&mut self, chart: freshet_render::Chart) {
            self.before.extend(chart.pre_hooks.into_iter().map(|hook| Hook(hook.object)));
            self.after.extend(chart.post_hooks.into_iter().map(|hook| Hook(hook.object)));
            self.foundation = chart.prerequisites;
        }
    }

    #[derive(Clone)]
    pub struct Hook(pub Object);

    impl Hook {
        pub fn is_deleted_on(&self, policy: &str) -> bool {
            freshet_render::Hook::new(self.0.clone()).is_deleted_on(policy)
        }
    }
}

impl Rendered {
    fn of(new: freshet_render::Rendered) -> Self {
        let mut chart = unnamed::Chart { drawn: new.generated_values, ..Default::default() };
        chart.add(new.chart);
        Self { objects: new.objects, chart, hidden: new.redactor, remarks: new.warnings }
    }
}

/// The earlier form of [`freshet_render::render`].
#[deprecated(note = "use `freshet_render::render`")]
pub async fn render(
    blob: Bytes,
    inputs: &Inputs,
    site: Site<'_>,
    args: &LimitArgs,
) -> Result<Rendered, Problem> {
    let mut context = RenderContext::default();
    context.cluster = site.cluster;
    context.version = site.version;
    context.is_upgrade = site.is_upgrade;
    context.is_rollback = site.is_rollback;
    context.generated_values = site.drawn;
    Ok(Rendered::of(freshet_render::render(blob, inputs, context, args).await?))
}

/// The earlier form of [`freshet_render::LocalSource`].
#[deprecated(note = "use `freshet_render::LocalSource`")]
#[derive(Clone)]
pub struct Local {
    /// See [`LocalSource::blob`].
    pub blob: Bytes,
    /// See [`LocalSource::digest`].
    pub digest: Digest,
    /// See [`LocalSource::keys`].
    pub keys: Vec<String>,
    /// See [`LocalSource::version`].
    pub version: String,
}

impl Local {
    /// See [`LocalSource::inline`].
    pub fn inline(text: &str) -> Self {
        Self::from_new(LocalSource::inline(text))
    }

    /// See [`LocalSource::from_config_map`].
    pub fn of(map: ConfigMap, key: Option<&str>, limits: &Limits) -> Result<Self, Problem> {
        Ok(Self::from_new(LocalSource::from_config_map(map, key, limits)?))
    }

    fn from_new(LocalSource { blob, digest, keys, version, .. }: LocalSource) -> Self {
        Self { blob, digest, keys, version }
    }
}

/// The earlier form of [`freshet_render::kubeconfig_in`].
#[deprecated(note = "use `freshet_render::kubeconfig_in`")]
pub fn kubeconfig_in(secret: Secret, reference: &KeyReference) -> Result<Bytes, Problem> {
    Ok(freshet_render::kubeconfig_in(secret, reference)?)
}

/// The earlier form of [`freshet_render::credentials_of`].
#[deprecated(note = "use `freshet_render::credentials_of`")]
pub fn credentials_of(secret: Secret, spec: &ComponentSpec) -> Option<v1::Credentials> {
    freshet_render::credentials_of(secret, spec)
}

/// The earlier form of [`freshet_render::remote_source`].
#[deprecated(note = "use `freshet_render::remote_source`")]
pub fn remote_source(
    spec: &ComponentSpec,
    credential: &str,
    trusted: bool,
    public_keys: Option<Secret>,
) -> Result<(SourceId, v1::Source), Problem> {
    Ok(freshet_render::remote_source(spec, credential, trusted, public_keys)?)
}
